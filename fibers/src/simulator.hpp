#pragma once

#include <cstdint>
#include <functional>
#include <random>
#include <vector>

#include "inbox.hpp"
#include "timer.hpp"

namespace weft::detail {

/// What makes a loop a simulation: virtual time, and choices drawn from a seed.
class simulator {
 public:
  /// `on_deadlock` is called when no task can ever run again, and must wake one.
  simulator(std::uint64_t seed, std::function<void()> on_deadlock);

  [[nodiscard]] const clock::time_point& now() const noexcept { return now_; }
  [[nodiscard]] std::uint32_t random() noexcept { return static_cast<std::uint32_t>(engine_()); }

  /// Takes the next task to run from all that `ready` has held. If there is none, it lets time pass and returns null.
  [[nodiscard]] runnable* choose(runnable_list& ready, const timer_queue& timers) noexcept;

  /// Whether `task` yields at an operation that need not wait.
  [[nodiscard]] bool should_preempt(const runnable& task) noexcept;

 private:
  std::mt19937_64 engine_;  // its output is fixed by the standard, so a seed means the same everywhere
  std::function<void()> on_deadlock_;
  std::vector<runnable*> candidates_;
  clock::time_point now_{};
  std::uint64_t turns_at_this_moment_ = 0;
  std::uint64_t operations_in_this_turn_ = 0;
};

}  // namespace weft::detail
