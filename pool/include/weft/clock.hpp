#pragma once

#include <chrono>

#include <weft/units.hpp>

namespace weft {

/// The clock of every sleep and deadline: the steady clock, or virtual time inside `simulate`.
struct clock {
  using duration = std::chrono::nanoseconds;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<clock>;
  static constexpr bool is_steady = true;

  /// The present. May be called from anywhere.
  [[nodiscard]] static time_point now() noexcept;
};

/// The deadline that never comes.
inline constexpr clock::time_point never = clock::time_point::max();

/// The moment `length` after `start`. It is `never` if the sum would overflow, and `start` if `length` is negative.
[[nodiscard]] constexpr clock::time_point deadline_after(timespan length, clock::time_point start) noexcept {
  if (length.value() <= clock::duration::zero()) return start;
  return start >= never - length.value() ? never : start + length.value();
}

/// The moment `length` from now.
[[nodiscard]] inline clock::time_point deadline_after(timespan length) noexcept {
  return length.is_unlimited() ? never : deadline_after(length, clock::now());
}

}  // namespace weft
