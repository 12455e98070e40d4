#pragma once

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <optional>

#include <weft/detail/cpu.hpp>

#include "futex.hpp"

namespace weft::detail {

/// What came of a look for work: nothing if none was on offer, and otherwise the ticks of work that it gave, which are
/// zero if its owner took it back first.
using haul = std::optional<std::int64_t>;

/// When a thread that wants work next looks at other threads' stacks or queues.
/// Each look costs an owner a cache miss, and losing work to the looker costs it about what the looker spent on it.
class look_pacer {
 public:
  explicit constexpr look_pacer(std::int64_t longest_interval) noexcept : longest_(longest_interval) {}

  [[nodiscard]] bool is_due(std::int64_t now) const noexcept { return now >= next_look_; }

  /// Calls `take`, which returns a `haul`, and plans the next look. If the haul was not worth its cost, looks get
  /// rarer, which leaves short work to its owner. `lookers` look less often each, and so disturb no more than one.
  template <class Take>
  haul look(Take take, std::int64_t lookers = 1) noexcept {
    const std::int64_t start = ticks();
    const haul worked = take();
    const std::int64_t now = ticks();
    paid_ = worked && *worked >= std::clamp(dearness * (now - start - *worked), shortest, surely_worthwhile);
    // Work that paid is often followed at once by more of its kind.
    interval_ = paid_ ? after_success : std::min(interval_ * 2, worked ? longest_ : std::max(interval_, shortest));
    next_look_ = paid_ ? now : now + (interval_ * lookers);
    return worked;
  }

  /// Whether the last look was worth its cost.
  [[nodiscard]] bool paid() const noexcept { return paid_; }

 private:
  static constexpr std::int64_t after_success = 250;
  static constexpr std::int64_t shortest = 2'000;
  static constexpr std::int64_t surely_worthwhile = 8'000;
  static constexpr std::int64_t dearness = 2;  // the owner pays too

  std::int64_t longest_;
  std::int64_t interval_ = shortest;
  std::int64_t next_look_ = 0;
  bool paid_ = false;
};

/// The waiting of a thread that may help with what it waits for, and so must look up now and then.
class helping_wait {
 public:
  /// Calls `help` from time to time until `finished`. `help` is told whether it has long found no work, and returns
  /// a `haul`. `done` is raised when there is no point in sleeping on.
  template <class Finished, class Help>
  static void until(wake_flag& done, Finished finished, Help help) noexcept {
    look_pacer pacer(longest_interval);
    for (std::int64_t idle = 0, idle_since = ticks(); !finished();) {
      pacer.look([&] { return help(idle > before_yielding); });
      if (finished()) return;
      if (pacer.paid()) idle_since = ticks();
      idle = ticks() - idle_since;
      if (idle > spinning) {
        // Sleeping for a share of the time already waited bounds both the wake-ups and the help that is missed.
        done.sleep(steady_nanoseconds() + std::min(idle / 4, longest_sleep));
        continue;
      }
      if (idle > before_yielding) sched_yield();
      while (!finished() && !pacer.is_due(ticks())) spin_pause();
    }
  }

 private:
  static constexpr std::int64_t longest_interval = 32'000;
  static constexpr std::int64_t before_yielding = 10'000;
  static constexpr std::int64_t spinning = 100'000;
  static constexpr std::int64_t longest_sleep = 1'000'000;
};

}  // namespace weft::detail
