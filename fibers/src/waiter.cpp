#include <weft/waiter.hpp>

#include <sched.h>

#include <weft/detail/poller.hpp>

#include "futex.hpp"
#include "loop.hpp"

namespace weft {
namespace detail {
namespace {

constexpr auto as_state(wait_result result) noexcept { return static_cast<std::uintptr_t>(result); }

[[noreturn, gnu::cold]] void refuse_pause(const fiber& f, const char* operation, std::source_location site) {
  if (this_thread.pausable == &f)
    refuse(operation,
           "the body of a oneTBB algorithm is sync code, so it cannot pause. Call oneTBB through weft::compute.", site);
  if (this_thread.pausable != nullptr)
    refuse(operation, "that weft::fiber& belongs to another task. Pass the one that this task was given.", site);
  refuse(operation,
         "this code is sync, so it cannot pause. "
         "Run it as a task with a weft::fiber& parameter of its own instead of capturing the parent's.",
         site);
}

}  // namespace

void require_pausable(const fiber& f, const char* operation, std::source_location site) {
  if (this_thread.pausable != &f || inside_onetbb()) [[unlikely]]
    refuse_pause(f, operation, site);
}

void share_thread_now(fiber& f, const char* operation, std::source_location site) {
  require_pausable(f, operation, site);
  runnable& self = runnable::of(f);
  self.home->yield_if_due(self);
}

void yield_thread(fiber& f, std::source_location site) {
  require_pausable(f, "yield", site);
  runnable& self = runnable::of(f);
  self.home->yield(self);
}

bool sleep(fiber& f, clock::time_point deadline, const char* operation, std::source_location site) {
  share_thread(f, operation, site);
  return waiter(f, operation).wait(deadline) != wait_result::cancelled;
}

poller& poller_of(fiber& f, poller_factory make, std::source_location site) {
  if (this_thread.pausable != &f) refuse_pause(f, "Asio", site);
  loop& here = *runnable::of(f).home;
  if (here.simulation() != nullptr)
    refuse("Asio", "real I/O cannot run in a simulation. Put it behind a channel that the test feeds.", site);
  return here.attach_poller(make);
}

void sleeper::resume() noexcept {
  if (home != nullptr) {
    home->schedule(static_cast<runnable&>(*this));
  } else {
    static_cast<blocked_thread&>(*this).unblock();
  }
}

void sleeper::on_cancel(const region& where) noexcept {
  auto watching = reinterpret_cast<std::uintptr_t>(&where);
  if (state.load() == watching && state.compare_exchange(watching, as_state(wait_result::cancelled))) resume();
}

blocked_thread::blocked_thread(const char* operation, std::source_location site) : operation_(operation), site_(site) {
  if (this_thread.pausable != nullptr)
    refuse(operation, "it would block every task of this thread. Call the form that takes a weft::fiber&.", site);
  check_cancel();
  if (outer_ == nullptr) return;
  watched_.listener = this;
  watched_.attach_within(*outer_);
  this_thread.current = &watched_;
}

void blocked_thread::require_real_time() const {
  if (timekeeping.virtual_now != nullptr)
    refuse(operation_, "it would block the only thread of a simulation. Call the form that takes a weft::fiber&.",
           site_);
}

void blocked_thread::block(clock::time_point deadline) noexcept {
  while (resumed_.exchange(0) == 0) {
    if (deadline != never && clock::now() >= deadline) {
      if (claim(as_state(wait_result::timed_out))) return;
      deadline = never;
    }
    futex_wait(resumed_, 0, deadline.time_since_epoch().count());
  }
}

void blocked_thread::unblock() noexcept {
  const auto* const word = &resumed_;
  resumed_.store(1);
  futex_wake(word);
}

}  // namespace detail

void wait_queue::await_leavers() const noexcept {
  while (leavers_.load(detail::acquire) != 0) sched_yield();
}

wait_result waiter::wait(clock::time_point deadline) noexcept {
  const char* const what = std::exchange(what_, nullptr);
  if (watched_ != nullptr && watched_->is_cancelled(detail::seq_cst) &&
      who_.claim(detail::as_state(wait_result::cancelled)))
    return wait_result::cancelled;
  if (who_.home == nullptr) {
    static_cast<detail::blocked_thread&>(who_).block(deadline);
  } else if (deadline == never) {
    who_.home->suspend(static_cast<detail::runnable&>(who_), what);
  } else {
    who_.home->suspend_until(static_cast<detail::runnable&>(who_), what, deadline);
  }
  return static_cast<wait_result>(who_.state.load(detail::relaxed));
}

}  // namespace weft
