#pragma once

// What reductions and scans share: which result types are allowed, and the serial folds.

#include <bit>
#include <concepts>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>

#include <weft/detail/blocks.hpp>
#include <weft/detail/context.hpp>

namespace weft::detail {

/// Whether storing a `From` in a `To` would drop a fraction or high bits. Numbers only: classes guard themselves.
template <class From, class To>
concept narrows =
    std::is_arithmetic_v<From> && std::is_arithmetic_v<To> &&
    (std::floating_point<From> == std::floating_point<To> ? sizeof(From) > sizeof(To) : std::floating_point<From>);

/// Whether folding `Item`s into a `T` loses anything. Promotion to `int` is not the caller's doing, and is let pass.
template <class T, class Item, class Op, class Result = std::remove_cvref_t<std::invoke_result_t<Op&, T, Item>>>
concept fold_narrows = narrows<std::remove_cvref_t<Item>, T> || (narrows<Result, T> && !std::same_as<Result, int>);

/// A power of two within a factor of two of the square root of `count`.
[[nodiscard]] constexpr std::uint64_t rough_root(std::uint64_t count) noexcept {
  return std::uint64_t{1} << (std::bit_width(count) / 2);
}

/// `total = op(std::move(total), item)`.
template <class T, class Op, class Item>
[[gnu::always_inline]] inline void fold_in(T& total, Op& op, Item&& item) {
  // Through a new object, because `op` may return a reference to `total`.
  total = static_cast<T>(std::invoke(op, std::move(total), std::forward<Item>(item)));
}

/// Folds `item(i)` for each `i` of `[begin, end)` into `start`, with a cancellation point before each.
/// It is never inlined, so an item meets the same instructions in every run: a compiler may round two copies of one
/// loop differently, by fusing a multiplication with an addition in only one.
template <class T, class Items, class Op>
[[gnu::noinline]] T fold_singly(T start, Items item, Op& op, std::uint64_t begin, std::uint64_t end) {
  const region& where = *this_thread.current;
  const auto checked = [&](std::uint64_t i) -> decltype(auto) {
    if (where.is_cancelled(relaxed)) [[unlikely]]
      throw_cancelled();
    return item(i);
  };
  T total = std::move(start);
  if constexpr (std::floating_point<T> && std::convertible_to<decltype(item(begin)), T>) {
    // Each addition to the total waits for the last one, so items are first combined in fours.
    for (; end - begin >= 4; begin += 4) {
      auto four = static_cast<T>(checked(begin));
      fold_in(four, op, checked(begin + 1));
      fold_in(four, op, checked(begin + 2));
      fold_in(four, op, checked(begin + 3));
      fold_in(total, op, std::move(four));
    }
  }
  for (; begin != end; ++begin) fold_in(total, op, checked(begin));
  return total;
}

/// Such a type holds no floating-point number, so a result does not depend on where the clock makes the blocks fall.
template <class T>
concept exact = std::has_unique_object_representations_v<T>;

/// No grouping of a sum of integers can be told from another, so it may follow the clock and the thieves.
template <class T, class Item, class Op>
concept integer_sum = std::integral<T> && std::integral<std::remove_cvref_t<Item>> &&
                      (std::same_as<Op, std::plus<>> || std::same_as<Op, std::plus<T>>);

/// As `fold_singly`, with cancellation points only between blocks, so that it can be vectorised.
template <exact T, class Items, class Op>
WEFT_VECTORISED T fold_blocks(T start, Items items, Op& op, pacer& pace, std::uint64_t begin, std::uint64_t end) {
  T total = std::move(start);
  run_paced(pace, begin, end, [&](std::uint64_t from, std::uint64_t to) {
    T running = std::move(total);  // no item can overlap a local, so it stays in a register
    items.for_each(from, to, [&]<class Item>(Item&& item) { fold_in(running, op, std::forward<Item>(item)); });
    total = std::move(running);
  });
  return total;
}

/// Folds the items of `[begin, end)` into `start`, with a result that does not depend on the clock.
template <class T, class Items, class Op>
T fold(T start, const Items& items, Op& op, pacer& pace, std::uint64_t begin, std::uint64_t end) {
  if constexpr (exact<T>) {
    return fold_blocks(std::move(start), items, op, pace, begin, end);
  } else {
    return fold_singly(std::move(start), items, op, begin, end);
  }
}

}  // namespace weft::detail
