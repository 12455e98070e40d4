#pragma once

#include <chrono>
#include <cstdint>

namespace weft::stress {

/// A SplitMix64 generator. It is one word, so every task can carry its own, and what a task draws does not depend on
/// how tasks are scheduled.
class dice {
 public:
  explicit dice(std::uint64_t seed) noexcept : state_(seed) {}

  std::uint64_t next() noexcept {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31U);
  }

  /// Both ends are included.
  int between(int least, int most) noexcept {
    return least + static_cast<int>(next() % static_cast<std::uint64_t>(most - least + 1));
  }
  bool one_in(int count) noexcept { return between(1, count) == 1; }

  /// From nothing to a quarter of a millisecond, evenly over the magnitudes, so that it races with steps of any length.
  std::chrono::microseconds moment() noexcept { return std::chrono::microseconds(between(0, 1 << between(0, 8))); }

  template <class Range>
  auto pick(const Range& choices) noexcept {
    return choices[next() % choices.size()];
  }

 private:
  std::uint64_t state_;
};

}  // namespace weft::stress
