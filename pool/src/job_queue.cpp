#include "job_queue.hpp"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <optional>

#include "exception_state.hpp"
#include "onetbb.hpp"
#include "pool.hpp"

namespace weft::detail {
namespace {

/// Taking from a stash walks its list under its lock, so the walk is kept short.
constexpr std::size_t most_taken_from_stash = 256;

/// Another core wrote the queued jobs, so each is fetched while this many before it run.
constexpr std::size_t prefetch_distance = 8;
constexpr std::size_t usual_job_size = 320;

/// Each refill costs a thread that is still pushing two cache misses, so it gets this long between them.
constexpr std::int64_t between_refills = 5'000;

/// Moves all of `from` to the end of `to`.
void append(job_list& to, job_list& from) noexcept {
  if (to.empty()) {
    to.swap(from);
  } else if (!from.empty()) {
    to.splice_after(to.last(), from);
  }
}

}  // namespace

void as_temporary_helper(pool& workers, function_ref<void(bool)> body) noexcept {
  const exceptions_set_aside own_exceptions;
  const sync_code no_pausing;
  std::optional<fork_section> section;
  try {
    section.emplace(workers);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a job that forks meets the same error itself
  }
  run_isolated([&] { body(section.has_value()); });
}

drainer::drainer() noexcept : forks_(this_thread.fork_limit != nullptr ? fork_range::from_here() : fork_range{}) {}

bool drainer::try_join(job_queue& queue, bool has_place) noexcept {
  const std::lock_guard hold(queue.lock_);
  if (has_place ? queue.count_waiting() == 0 : !queue.has_room_and_work()) return false;
  queue_ = &queue;
  visit_ = ++queue.visits_;
  queue.drainers_.push_back(*this);
  return true;
}

drainer::~drainer() {
  if (queue_ == nullptr) return;
  job_queue& queue = *queue_;
  std::unique_lock hold_list(queue.list_.lock);
  std::unique_lock hold(queue.lock_);
  queue.drainers_.erase(list_of<drainer>::s_iterator_to(*this));
  append(stash_, queue.jobs_);
  queue.jobs_.swap(stash_);
  queue.lagging_ = {};
  const bool idle = queue.jobs_.empty() && queue.drainers_.empty();
  // A queue that stays active goes to the back, so that the others get their turn.
  queue.list_.queues.erase(list_of<job_queue>::s_iterator_to(queue));
  if (idle) {
    queue.list_.size.store(queue.list_.size.load(relaxed) - 1, relaxed);
  } else {
    queue.list_.queues.push_back(queue);
  }
  hold.unlock();
  hold_list.unlock();
  if (idle) queue.on_idle();
}

// Others reach a stash only under the queue's lock, so its owner needs no more than that to fill it.
void drainer::refill() noexcept {
  if (++refills_ > 2) {
    while (ticks() - refilled_at_ < between_refills) spin_pause();
    refilled_at_ = ticks();
  }
  const std::lock_guard hold(queue_->lock_);
  stash_.swap(queue_->jobs_);
  queue_->lagging_ = {};
  for (auto other = queue_->drainers_.begin(); stash_.empty() && other != queue_->drainers_.end(); ++other) {
    const std::lock_guard hold_stash(other->lock_);
    for (auto count = std::min((other->stash_.size() + 1) / 2, most_taken_from_stash); count != 0; --count) {
      job& taken = other->stash_.front();
      other->stash_.pop_front();
      stash_.push_back(taken);
    }
  }
}

job* drainer::next() noexcept {
  std::unique_lock hold(lock_);
  if (stash_.empty()) {
    hold.unlock();
    refill();
    hold.lock();
    if (stash_.empty()) return nullptr;
  }
  job* const first = &stash_.front();
  stash_.pop_front();
  if (first->ahead != nullptr) prefetch_to_write(first->ahead, usual_job_size);
  return first;
}

std::int64_t drainer::drain(function_ref<bool()> should_stop) noexcept {
  // Jobs hang below a region of this thread's, so that starting one takes no lock that other threads want.
  region local;
  local.attach_within(queue_->parent_);
  const scoped_value inside(this_thread.current, &local);
  const std::int64_t start = ticks();
  while (job* const item = next()) {
    item->run_job(local);
    if (should_stop()) break;
  }
  return ticks() - start;
}

job_queue::job_queue(pool& workers, region& parent) noexcept
    : workers_(workers), list_(workers.list_for_this_thread()), parent_(parent) {}

void job_queue::push(job& item) noexcept {
  std::unique_lock hold(lock_);
  if (jobs_.empty() && drainers_.empty()) {
    hold.unlock();
    const std::lock_guard hold_list(list_.lock);
    hold.lock();
    if (jobs_.empty() && drainers_.empty()) {
      list_.queues.push_back(*this);
      list_.size.store(list_.size.load(relaxed) + 1);
      on_active();
    }
  }
  jobs_.push_back(item);
  if (lagging_ != job_list::iterator()) {
    (lagging_++)->ahead = &item;
  } else if (jobs_.size() == prefetch_distance) {
    lagging_ = jobs_.begin();
  }
  hold.unlock();
  if (!workers_.offer_jobs()) [[unlikely]]
    drain_here();
}

std::size_t job_queue::count_waiting() noexcept {
  std::size_t count = jobs_.size();
  for (drainer& each : drainers_) {
    const std::lock_guard hold(each.lock_);
    count += each.stash_.size();
  }
  return count;
}

// A waiting thread that drains its own scope counts towards the pool's number.
bool job_queue::has_room_and_work() noexcept {
  return drainers_.size() < std::max<std::size_t>(workers_.size(), 1) && count_waiting() != 0;
}

bool job_queue::wants_drainer() noexcept {
  const std::lock_guard hold(lock_);
  return has_room_and_work();
}

std::size_t job_queue::waiting_jobs() noexcept {
  const std::lock_guard hold(lock_);
  return count_waiting();
}

haul job_queue::steal_from_drainers() noexcept {
  if (fork_stack::of_this_thread().is_guest() && workers_.all_busy()) return std::nullopt;
  std::unique_lock hold(lock_);
  const auto victim = std::ranges::find_if(drainers_, [](const drainer& each) {
    return each.forks_.stack != nullptr && each.forks_.stack->offers(each.forks_.base);
  });
  if (victim == drainers_.end()) return std::nullopt;
  const fork_range forks = victim->forks_;
  const std::uint64_t visit = victim->visit_;
  hold.unlock();
  theft* const stolen = forks.stack->steal(forks.base, [&] {
    const std::lock_guard hold_again(lock_);
    return std::ranges::any_of(drainers_, [&](const drainer& each) { return each.visit_ == visit; });
  });
  return stolen != nullptr ? haul(run_theft(*stolen)) : std::nullopt;
}

void job_queue::count_spent_job() noexcept {
  job_list spent;
  std::unique_lock hold(lock_);
  if (++spent_ < std::max<std::size_t>(jobs_.size() / 2, 64) || jobs_.empty()) return;
  spent_ = 0;
  lagging_ = {};
  // The first stays, and with it the queue stays active.
  jobs_.remove_and_dispose_if([first = &jobs_.front()](const job& each) { return &each != first && each.is_spent(); },
                              [&](job* each) { spent.push_back(*each); });
  hold.unlock();
  spent.clear_and_dispose([this](job* each) { each->run_job(parent_); });
}

void job_queue::help_until(wake_flag& done, function_ref<bool()> finished, errands allowed) noexcept {
  if (finished()) return;
  as_temporary_helper(workers_, [&](bool can_steal) {
    helping_wait::until(done, finished, [&](bool /*hungry*/) {
      drainer visit;
      if (allowed != errands::forks && visit.try_join(*this, allowed == errands::jobs_from_a_job))
        return haul(visit.drain(finished));
      return can_steal ? steal_from_drainers() : std::nullopt;
    });
  });
  // This thread may have kept a helper away from jobs that it now leaves.
  if (wants_drainer() && !workers_.offer_jobs()) drain_here();
}

void job_queue::drain_here() noexcept {
  as_temporary_helper(workers_, [&](bool /*can_steal*/) {
    drainer visit;
    if (visit.try_join(*this)) visit.drain([] { return false; });
  });
}

}  // namespace weft::detail
