#include "inbox.hpp"

#include <sched.h>

#include <algorithm>
#include <mutex>

#include "futex.hpp"

namespace weft::detail {
namespace {

/// Sleeping and being woken costs about this much, so spinning for as long at most doubles the cost.
constexpr steady_time spinning = 30'000;
/// After this a spinner lets others have its processor, since the thread it waits for may be among them.
constexpr steady_time before_yielding = 2'000;

}  // namespace

void inbox::post(runnable& task) noexcept {
  senders_.fetch_add(1, relaxed);
  {
    const std::lock_guard hold(lock_);
    tasks_.push_back(task);
    has_tasks_.store(true, relaxed);
  }
  signal_and_leave();
}

void inbox::nudge() noexcept {
  senders_.fetch_add(1, relaxed);
  signal_and_leave();
}

void inbox::close() noexcept {
  senders_.fetch_add(1, relaxed);
  closed_.store(true, release);
  signal_and_leave();
}

void inbox::signal_and_leave() noexcept {
  const auto* const word = &state_;
  const std::uint32_t was = state_.exchange(signalled);
  if (was == polling) poller_.load(relaxed)->interrupt();
  senders_.fetch_sub(1, release);
  if (was == sleeping) futex_wake(word);
}

void inbox::wait_for_senders() const noexcept {
  while (senders_.load(acquire) != 0) sched_yield();
}

runnable_list inbox::collect() noexcept {
  runnable_list collected;
  const std::lock_guard hold(lock_);
  collected.swap(tasks_);
  has_tasks_.store(false, relaxed);
  return collected;
}

void inbox::sleep(clock::time_point deadline) noexcept {
  const steady_time until = deadline.time_since_epoch().count();
  const steady_time start = steady_nanoseconds();
  // It spins only while answers come quickly, so a loop that waits for slow things wastes nothing.
  if (spinning_pays_) {
    for (steady_time now = start; now < std::min(start + spinning, until); now = steady_nanoseconds()) {
      if (state_.load(relaxed) == signalled) return;
      if (now - start > before_yielding) sched_yield();
      cpu_relax();
    }
  }
  if (std::uint32_t expected = awake; state_.compare_exchange(expected, sleeping)) futex_wait(state_, sleeping, until);
  const bool was_signalled = state_.exchange(awake) == signalled;
  spinning_pays_ = was_signalled && steady_nanoseconds() - start < 4 * spinning;
}

void inbox::sleep_in(poller& events, clock::time_point deadline) {
  poller_.store(&events, relaxed);
  if (std::uint32_t expected = awake; !state_.compare_exchange(expected, polling)) return;
  events.wait(deadline);
  reset();
}

}  // namespace weft::detail
