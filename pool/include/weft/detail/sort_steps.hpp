#pragma once

// The serial steps of both sorts.
//
// Invariants:
//  - Whenever a comparison is made, the range holds every item or a guard will put it back. So a sort that is
//    cancelled, or whose comparison throws, loses none.
//  - No bound rests on a comparison's answer, so an order that is not strict and weak cannot lead out of the range.

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <span>
#include <type_traits>
#include <utility>

#include <weft/detail/context.hpp>

namespace weft::detail {

/// Items that are cheaper to copy every time than to branch on, since half such branches are mispredicted.
template <class Iterator, class T = std::iter_value_t<Iterator>>
concept cheap_items = std::same_as<std::iter_reference_t<Iterator>, T&> && std::is_trivially_copy_constructible_v<T> &&
                      std::is_trivially_destructible_v<T> && std::is_convertible_v<T&, T> &&
                      std::is_copy_assignable_v<T> && sizeof(T) <= 32;

template <class T, class... Candidates>
concept one_of = (std::same_as<T, Candidates> || ...);

/// The caller's order. Each comparison is a cancellation point, unless it is known to be one instruction.
template <class T, class Compare>
struct checked_order {
  static constexpr bool is_instant =
      std::is_scalar_v<T> && one_of<std::remove_cv_t<Compare>, std::less<>, std::less<T>, std::greater<>,
                                    std::greater<T>, std::ranges::less, std::ranges::greater>;

  Compare& compare;

  template <class Left, class Right>
  [[gnu::always_inline]] bool operator()(Left&& left, Right&& right) const {
    if (!is_instant && this_thread.current->is_cancelled(relaxed)) [[unlikely]]
      throw_cancelled();
    return static_cast<bool>(std::invoke(compare, left, right));
  }
};

template <class Bits, class T>
[[gnu::always_inline]] inline void swap_bits_if(bool wanted, const std::array<T, 2>& both, T& low, T& high) {
  const Bits change = (std::bit_cast<Bits>(both[0]) ^ std::bit_cast<Bits>(both[1])) & -static_cast<Bits>(wanted);
  low = std::bit_cast<T>(std::bit_cast<Bits>(both[0]) ^ change);
  high = std::bit_cast<T>(std::bit_cast<Bits>(both[1]) ^ change);
}

/// Swaps two cheap items if they are out of order. Compilers would turn a plain choice into a branch.
template <class T, class Less>
[[gnu::always_inline]] inline void order_pair(T& low, T& high, Less less) {
  std::array<T, 2> both{low, high};
  const bool swapped = less(both[1], both[0]);
  if constexpr (std::is_scalar_v<T> && sizeof(T) == sizeof(std::uint64_t)) {
    swap_bits_if<std::uint64_t>(swapped, both, low, high);
  } else if constexpr (std::is_scalar_v<T> && sizeof(T) == sizeof(std::uint32_t)) {
    swap_bits_if<std::uint32_t>(swapped, both, low, high);
  } else {
    low = both[swapped];
    high = both[!swapped];
  }
}

/// Two positions to put in order.
struct network_step {
  std::uint8_t low;
  std::uint8_t high;
};

inline constexpr std::ptrdiff_t largest_network = 32;

/// Steps that sort any `count` items, up to `largest_network`.
[[nodiscard]] std::span<const network_step> sorting_network(std::ptrdiff_t count) noexcept;

/// A stable sort for a few items.
template <class Iterator, class Less>
void sort_few(Iterator first, std::ptrdiff_t count, Less less) {
  if constexpr (cheap_items<Iterator>) {
    for (std::ptrdiff_t round = 0; round != count; ++round) {
      for (std::ptrdiff_t i = round % 2; i + 1 < count; i += 2) order_pair(first[i], first[i + 1], less);
    }
  } else {
    for (Iterator next = first + std::min<std::ptrdiff_t>(count, 1); next != first + count; ++next) {
      if (!less(*next, next[-1])) continue;
      const Iterator place = std::partition_point(first, next - 1, [&](auto&& each) { return !less(*next, each); });
      std::iter_value_t<Iterator> item = std::ranges::iter_move(next);
      std::ranges::move_backward(place, next, next + 1);
      *place = std::move(item);
    }
  }
}

/// Moves the items that satisfy `goes_left` to the front, and returns their number.
template <class Iterator, class Predicate>
[[gnu::noinline]] std::ptrdiff_t partition_serially(Iterator first, std::ptrdiff_t count, Predicate goes_left) {
  std::ptrdiff_t left = 0;
  if constexpr (cheap_items<Iterator>) {
#pragma GCC unroll 4
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      auto item = first[i];
      const bool goes = goes_left(item);
      first[i] = first[left];
      first[left] = item;
      left += static_cast<std::ptrdiff_t>(goes);
    }
  } else {
    for (std::ptrdiff_t right = count; left != right; ++left) {
      if (goes_left(first[left])) continue;
      do {
        if (--right == left) return left;
      } while (!goes_left(first[right]));
      std::ranges::iter_swap(first + left, first + right);
    }
  }
  return left;
}

/// The last resort, for input that defeats the choice of pivots.
template <class Iterator, class Less>
[[gnu::cold]] void heap_sort(Iterator first, std::ptrdiff_t count, Less less) {
  const auto sift_down = [&](std::ptrdiff_t parent, std::ptrdiff_t size) {
    if (this_thread.current->is_cancelled(relaxed)) throw_cancelled();
    for (std::ptrdiff_t child = (2 * parent) + 1; child < size; parent = child, child = (2 * child) + 1) {
      if (child + 1 < size && less(first[child], first[child + 1])) ++child;
      if (!less(first[parent], first[child])) return;
      std::ranges::iter_swap(first + parent, first + child);
    }
  };
  for (std::ptrdiff_t parent = count / 2; parent-- != 0;) sift_down(parent, count);
  while (--count > 0) {
    std::ranges::iter_swap(first, first + count);
    sift_down(0, count);
  }
}

}  // namespace weft::detail
