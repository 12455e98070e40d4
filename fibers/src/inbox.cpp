#include "inbox.hpp"

#include <sched.h>

#include <algorithm>
#include <tuple>
#include <utility>

namespace weft::detail {
namespace {

/// Sleeping and being woken costs about this much, so spinning for as long at most doubles the cost.
constexpr steady_time spinning = 30'000;
/// After this a spinner lets others have its processor, since the thread it waits for may be among them.
constexpr steady_time before_yielding = 8'000;
/// A yield that takes longer has let another thread run.
constexpr steady_time idle_yield = 2'000;

}  // namespace

void inbox::signal(runnable* delivered) noexcept {
  bool counted = false;
  std::uintptr_t seen = awake;  // a guess, because a load would fetch the line a second time
  for (;;) {
    if ((seen & state_bits) >= sleeping && !std::exchange(counted, true)) senders_.fetch_add(1, relaxed);
    if (delivered != nullptr) delivered->posted_before = newest_in(seen);
    runnable* const newest = delivered != nullptr ? delivered : newest_in(seen);
    if (word_.compare_exchange(seen, reinterpret_cast<std::uintptr_t>(newest) | signalled, release)) break;
  }
  if (!counted) return;
  std::ignore = word_.load(acquire);  // what the loop did before it slept
  if ((seen & state_bits) == polling) poller_.load(relaxed)->interrupt();
  if ((seen & state_bits) == sleeping) return bell_.raise([this] { senders_.fetch_sub(1, release); });
  senders_.fetch_sub(1, release);
}

void inbox::close() noexcept {
  senders_.fetch_add(1, relaxed);
  closed_.store(true, release);
  nudge();
  senders_.fetch_sub(1, release);
}

void inbox::wait_for_senders() const noexcept {
  while (senders_.load(acquire) != 0) sched_yield();
}

runnable_list inbox::collect() noexcept {
  runnable_list collected;
  for (runnable* each = newest_in(word_.exchange(signalled)); each != nullptr; each = each->posted_before)
    collected.push_front(*each);
  return collected;
}

bool inbox::spin(steady_time start, steady_time until) noexcept {
  for (steady_time now = start; now < until;) {
    if (word_.load(relaxed) != awake) return true;
    const bool yields = shares_processor_ || now - start > before_yielding;
    if (yields) sched_yield();
    spin_pause();
    const steady_time before = std::exchange(now, steady_nanoseconds());
    if (yields) shares_processor_ = now - before > idle_yield;
  }
  return false;
}

void inbox::sleep(clock::time_point deadline) noexcept {
  const steady_time until = deadline.time_since_epoch().count();
  const steady_time start = steady_nanoseconds();
  // It spins only while answers come quickly, so a loop that waits for slow things wastes nothing.
  if (spinning_pays_ && spin(start, std::min(start + spinning, until))) return;
  bell_.lower();
  if (std::uintptr_t expected = awake; word_.compare_exchange(expected, sleeping)) bell_.sleep(until);
  const bool was_signalled = (word_.fetch_and(~state_bits) & state_bits) == signalled;
  spinning_pays_ = was_signalled && steady_nanoseconds() - start < 4 * spinning;
}

void inbox::sleep_in(poller& events, clock::time_point deadline) {
  poller_.store(&events, relaxed);
  if (std::uintptr_t expected = awake; !word_.compare_exchange(expected, polling)) return;
  events.wait(deadline);
  reset();
}

}  // namespace weft::detail
