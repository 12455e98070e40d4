#pragma once

#include <sched.h>

#include <algorithm>
#include <cstdint>

#include <weft/detail/cpu.hpp>

#include "futex.hpp"

namespace weft::detail {

/// How long a thread that wants work lets pass between two looks at other threads' stacks.
/// Each look costs an owner a cache miss, and a steal costs it about a microsecond.
class look_pacer {
 public:
  [[nodiscard]] std::int64_t interval() const noexcept { return interval_; }

  /// Tells of a steal that gave `worked` ticks of work, or zero if the owner took the fork back first.
  /// Returns whether it was worth its cost. If not, looks get rarer, which leaves short loops to their owner.
  bool record(std::int64_t worked) noexcept {
    const bool worthwhile = worked >= shortest;
    interval_ = worthwhile ? shortest : std::min(interval_ * 2, longest);
    return worthwhile;
  }

 private:
  static constexpr std::int64_t shortest = 2'000;
  static constexpr std::int64_t longest = 32'000;

  std::int64_t interval_ = shortest;
};

/// The waiting of a thread that may help with what it waits for, and so must look up now and then.
class helping_wait {
 public:
  /// Calls `help` from time to time until `finished`. `help` is told whether it has long found none, and returns
  /// whether it found work. `done` is raised when there is no point in sleeping on.
  template <class Finished, class Help>
  static void until(wake_flag& done, Finished finished, Help help) noexcept {
    look_pacer pacer;
    for (std::int64_t idle_since = ticks(); !finished();) {
      const std::int64_t start = ticks();
      if (help(start - idle_since > before_yielding)) {
        if (pacer.record(ticks() - start)) {
          idle_since = ticks();
          continue;
        }
      }
      const std::int64_t idle = ticks() - idle_since;
      if (idle > spinning) {
        // Sleeping for a share of the time already waited bounds both the wake-ups and the help that is missed.
        done.sleep(steady_nanoseconds() + std::min(idle / 4, longest_sleep));
        continue;
      }
      if (idle > before_yielding) sched_yield();
      for (const std::int64_t begun = ticks(); !finished() && ticks() - begun < pacer.interval();) cpu_relax();
    }
  }

 private:
  static constexpr std::int64_t before_yielding = 10'000;
  static constexpr std::int64_t spinning = 100'000;
  static constexpr std::int64_t longest_sleep = 1'000'000;
};

}  // namespace weft::detail
