#pragma once

#include <concepts>
#include <tuple>
#include <utility>

#include <weft/detail/fork.hpp>

namespace weft {

/// Calls two or more callables, in parallel where threads are free, and returns their results in order: a pair for
/// two, otherwise a tuple, with `std::monostate` for `void`. A fork that nobody steals costs about a function call.
///
/// May be called anywhere. The branches are sync code, and all have ended when it returns or throws.
/// It throws what the serial program would: the leftmost failure, after cancelling the branches to its right.
/// It is a cancellation point.
template <class Left, class Right>
[[gnu::always_inline]] inline auto join(Left&& left, Right&& right) {
  constexpr bool both_are_sync = std::invocable<Left&> && std::invocable<Right&>;
  static_assert(both_are_sync,
                "weft: the branches of join take no arguments and cannot pause. For pausing ones use weft::all.");
  if constexpr (both_are_sync) {
    using detail::held_branch;
    return detail::fork_join<typename held_branch<Left>::type, typename held_branch<Right>::type>(left, right);
  }
}

template <class First, class Second, class Third, class... More>
auto join(First&& first, Second&& second, Third&& third, More&&... more) {
  auto [head, tail] = weft::join(first, [&] { return weft::join(second, third, more...); });
  return std::tuple_cat(std::tuple<decltype(head)>(std::move(head)), std::move(tail));
}

}  // namespace weft
