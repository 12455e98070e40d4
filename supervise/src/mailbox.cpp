#include <weft/detail/mailbox.hpp>

#include <weft/actor.hpp>

#include "environment.hpp"
#include "keeper.hpp"
#include "registry.hpp"
#include "sibling_wait.hpp"

namespace weft::detail {
namespace {

/// A waiting sender. It is woken without a place when the mailbox closes.
struct sender : wait_queue::entry {
  bool has_place = false;
};

}  // namespace

mailbox::~mailbox() {
  letters_.clear_and_dispose([](letter* unread) { delete unread; });
}

// Senders.

void mailbox::await_place(fiber& f, guard& held, const sibling_wait& cover, const char* operation,
                          std::source_location site) {
  if (closed_) throw actor_stopped();
  if (taken_ < capacity_) [[likely]] {
    ++taken_;
    return;
  }
  if (is_own_actor() && child_attempt::current()->is_running_task())
    refuse(operation, "the actor would wait for room in its own mailbox. Use try_send, or a larger mailbox.", site);
  sender place;
  const wait_result result = senders_.wait(waiter(f, "room in a mailbox"), held, place);
  if (result == wait_result::cancelled && !cover.was_hopeless()) throw_cancelled();
  held.lock();
  if (place.has_place && !closed_) return;
  // Nobody waits at a closed mailbox, so there is nobody to pass the place to.
  if (place.has_place) --taken_;
  throw actor_stopped();
}

letter& mailbox::file(letter_writer write, wait_queue::claimed& woken) {
  try {
    letters_.push_back(*write());
  } catch (...) {
    free_place(woken);
    throw;
  }
  receiver_.claim_first(woken);
  return letters_.back();
}

// The place goes straight to the first sender, so that nobody can overtake it.
void mailbox::free_place(wait_queue::claimed& woken) noexcept {
  if (auto* const first = static_cast<sender*>(senders_.claim_first(woken))) {
    first->has_place = true;
  } else {
    --taken_;
  }
}

void mailbox::send(fiber& f, letter_writer write, std::source_location site) {
  const ref<mailbox> kept(this);  // other tasks may reassign the address during a pause
  checkpoint(f, "address::send", site);
  if (try_send(write)) return;
  const sibling_wait cover(*this);
  wait_queue::claimed woken;
  guard hold(lock_);
  await_place(f, hold, cover, "address::send", site);
  file(write, woken);
}

bool mailbox::try_send(letter_writer write) {
  wait_queue::claimed woken;
  const guard hold(lock_);
  if (closed_ || taken_ == capacity_) return false;
  ++taken_;
  file(write, woken);
  return true;
}

std::unique_ptr<letter> mailbox::call(fiber& f, letter_writer write, std::source_location site) {
  const ref<mailbox> kept(this);
  checkpoint(f, "address::call", site);
  if (is_own_actor()) refuse("address::call", "the actor would wait for itself. Call its handler directly.", site);
  const sibling_wait cover(*this);
  std::optional<waiter> self;
  letter* sent = nullptr;
  {
    wait_queue::claimed woken;
    guard hold(lock_);
    await_place(f, hold, cover, "address::call", site);
    sent = &file(write, woken);
    sent->caller_ = &self.emplace(f, "an actor's reply");
  }
  if (self->wait() == wait_result::cancelled) [[unlikely]]
    abandon(*sent, cover);
  std::unique_ptr<letter> answered(sent);
  if (answered->refusal_ != nullptr) std::rethrow_exception(answered->refusal_);
  return answered;
}

// If this returns, the letter is finished and is the caller's.
void mailbox::abandon(letter& sent, const sibling_wait& cover) {
  wait_queue::claimed woken;
  guard hold(lock_);
  if (std::exchange(sent.caller_, nullptr) == nullptr) return;
  if (!cover.was_hopeless()) {
    hold.unlock();
    throw_cancelled();
  }
  // It has closed since, and the supervisor is disposing of the letter.
  if (!dormant_) throw actor_stopped();
  letters_.erase(letters_.iterator_to(sent));
  free_place(woken);
  sent.refusal_ = std::make_exception_ptr(actor_stopped());
}

bool mailbox::is_closed() noexcept {
  const guard hold(lock_);
  return closed_;
}

// The actor.

bool mailbox::is_own_actor() const noexcept {
  const child_attempt* const attempt = child_attempt::current();
  return attempt != nullptr && attempt->child.plan.mail == this;
}

void mailbox::begin_attempt() {
  const ward& child = child_attempt::current()->child;
  open_for(child);
  if (owner_.load() != &child)
    refuse("actor", "another child already reads this address. Give each actor an address of its own.",
           child.plan.site);
}

void mailbox::serve(fiber& f, void* actor) {
  child_attempt& attempt = *child_attempt::current();
  attempt.begin_serving();
  const stop_watch stop(*this);
  for (;;) {
    // The watchdog cancels without asking for a stop, and a handler must not begin only to be cut short.
    if (!stop.is_cancelled()) check_cancel();
    attempt.is_finishing.store(false, relaxed);
    in_hand_ = take(f, stop);
    attempt.is_finishing.store(true, relaxed);
    if (in_hand_ == nullptr) return;
    in_hand_->hand_to(f, actor);
    finish(*std::exchange(in_hand_, nullptr));
  }
}

void mailbox::on_cancel(const region& /*where*/) noexcept {
  wait_queue::claimed woken;
  const guard hold(lock_);
  receiver_.claim_all(woken);
}

letter* mailbox::take(fiber& f, const region& stop) {
  share_thread(f, "actor", {});
  wait_queue::claimed woken;
  guard hold(lock_);
  while (!stop.is_cancelled()) {
    if (!letters_.empty()) {
      letter& first = letters_.front();
      letters_.pop_front();
      free_place(woken);
      return &first;
    }
    wait_queue::entry place;
    std::ignore = receiver_.wait(waiter(f, "mail", cancellable::no), hold, place);
    hold.lock();
  }
  return nullptr;
}

void mailbox::finish(letter& done) noexcept {
  guard hold(lock_);
  waiter* const caller = std::exchange(done.caller_, nullptr);
  // A caller that has just been cancelled will find the letter finished, and take it.
  const bool claimed = caller != nullptr && caller->claim();
  hold.unlock();
  if (claimed) caller->wake();
  if (caller == nullptr) delete &done;
}

// The supervisor.

void mailbox::open_for(const ward& child) noexcept {
  const guard hold(lock_);
  if (owner_.load(relaxed) != nullptr) return;
  owner_.store(&child, relaxed);
  boss_.store(child.boss, relaxed);
  closed_ = false;
}

void mailbox::set_dormant(const ward& child, bool dormant) noexcept {
  const guard hold(lock_);
  if (owner_.load(relaxed) != &child) return;
  dormant_ = dormant;
  for (sibling_wait& each : sibling_waits_) each.end_if_hopeless();
}

void mailbox::conclude(const ward& child, const failure& crash, bool for_good) noexcept {
  if (owner_.load() != &child) return;
  release_names(*this, for_good);
  letter* const interrupted = std::exchange(in_hand_, nullptr);
  list_of<letter> unhandled;
  if (for_good) {
    wait_queue::claimed woken;
    const guard hold(lock_);
    closed_ = true;
    dormant_ = false;
    owner_.store(nullptr, relaxed);
    unhandled.swap(letters_);
    taken_ -= unhandled.size();
    senders_.claim_all(woken);
  }
  if (interrupted != nullptr && crash) {
    interrupted->refusal_ = std::make_exception_ptr(*crash);
    finish(*interrupted);
  } else if (interrupted != nullptr) {
    unhandled.push_front(*interrupted);
  }
  if (unhandled.empty()) return;
  environment::current().reports->send([&] {
    const std::size_t count = unhandled.size();
    return report{
        report_kind::dropped, child.plan.name,
        "the actor stopped with " + std::to_string(count) + (count == 1 ? " message" : " messages") + " unhandled",
        child.plan.site};
  });
  unhandled.clear_and_dispose([this](letter* unread) {
    unread->refusal_ = std::make_exception_ptr(actor_stopped());
    finish(*unread);
  });
}

}  // namespace weft::detail
