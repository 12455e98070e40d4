#pragma once

#include <chrono>
#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

namespace weft {

/// The type of `unlimited`.
struct unlimited_t {
  explicit unlimited_t() = default;
};

/// Stands for "no bound" wherever weft takes a count or a time.
inline constexpr unlimited_t unlimited{};

/// A count as callers write it: any integer, or `unlimited`.
class quantity {
 public:
  template <std::integral Integer>
  constexpr quantity(Integer value) noexcept
      : value_(std::cmp_greater(+value, largest) ? largest : static_cast<std::int64_t>(value)) {}
  constexpr quantity(unlimited_t /*tag*/) noexcept : value_(largest) {}

  /// The count as given, which may be negative. `unlimited` is the largest value.
  [[nodiscard]] constexpr std::int64_t value() const noexcept { return value_; }
  [[nodiscard]] constexpr bool is_unlimited() const noexcept { return value_ == largest; }

  /// The count as a size. Throws a `usage_error` that names `what` if it is below `minimum`.
  [[nodiscard]] std::size_t at_least(std::size_t minimum, const char* what) const;

  friend constexpr auto operator<=>(quantity, quantity) = default;

 private:
  static constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();
  std::int64_t value_;
};

/// A length of time as callers write it: any `std::chrono::duration`, or `unlimited`.
/// It is rounded up to whole nanoseconds. Beyond about 292 years it becomes `unlimited`, and NaN becomes zero.
class timespan {
 public:
  constexpr timespan() noexcept = default;
  template <class Rep, class Period>
  constexpr timespan(std::chrono::duration<Rep, Period> length) noexcept : value_(saturate(length)) {}
  constexpr timespan(unlimited_t /*tag*/) noexcept : value_(nanoseconds::max()) {}

  /// The length as given, which may be negative. `unlimited` is the largest value.
  [[nodiscard]] constexpr std::chrono::nanoseconds value() const noexcept { return value_; }
  [[nodiscard]] constexpr bool is_unlimited() const noexcept { return value_ == nanoseconds::max(); }

  /// The length. Throws a `usage_error` that names `what` if it is negative.
  [[nodiscard]] std::chrono::nanoseconds not_negative(const char* what) const;

  friend constexpr auto operator<=>(timespan, timespan) = default;

 private:
  using nanoseconds = std::chrono::nanoseconds;

  template <class Rep, class Period>
  static constexpr nanoseconds saturate(std::chrono::duration<Rep, Period> length) noexcept {
    constexpr double edge = 9.2e18;  // just inside 2^63, with room for the rounding of a double
    const double approximate = std::chrono::duration<double, std::nano>(length).count();
    if (approximate > -edge && approximate < edge) return std::chrono::ceil<nanoseconds>(length);
    if (approximate >= edge) return nanoseconds::max();
    return approximate < 0 ? nanoseconds::min() : nanoseconds::zero();
  }

  nanoseconds value_{};
};

}  // namespace weft
