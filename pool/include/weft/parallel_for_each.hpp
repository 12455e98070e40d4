#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <iterator>
#include <type_traits>
#include <utility>

#include <weft/detail/indexed.hpp>
#include <weft/detail/split.hpp>

namespace weft {
namespace detail {

/// Calls `fn` with the item at `index`. An item that the range makes on the fly is passed as an lvalue where `fn`
/// asks for one, so that `auto&` suits every range.
template <class Fn, class Items>
[[gnu::always_inline]] inline decltype(auto) call_on_item(Fn& fn, const Items& items, std::uint64_t index) {
  using item = decltype(items(index));
  if constexpr (std::is_lvalue_reference_v<item>) {
    if constexpr (std::invocable<Fn&, item>) {
      return std::invoke(fn, items(index));
    } else {
      constexpr bool would_change = std::invocable<Fn&, std::remove_cvref_t<item>&>;
      static_assert(would_change, "weft: the callable must take one item of the range, and cannot pause.");
      static_assert(!would_change,
                    "weft: these items cannot be changed: they are const, or copies from a range that can be read only "
                    "once. Take them as const, or loop over the containers that hold them.");
    }
  } else {
    // The result is copied, because it may refer to the item.
    auto&& made = items(index);
    using passed = std::conditional_t<std::invocable<Fn&, item>, item&&, item&>;
    return static_cast<std::decay_t<std::invoke_result_t<Fn&, passed>>>(std::invoke(fn, static_cast<passed>(made)));
  }
}

}  // namespace detail

/// Calls `body(item)` for each item of `range`, in parallel where threads are free. Any range will do: one without
/// random access is walked first, and the items of a `std::vector<bool>` arrive as `bool&`. A range that can be read
/// only once is copied, and unless it yields values or rvalues the copies are const.
///
/// May be called anywhere, and ends as `parallel_for` does.
template <std::ranges::input_range Range, class Body>
void parallel_for_each(Range&& range, Body&& body) {
  detail::with_changeable_items(range, [&](auto items, std::uint64_t count) {
    detail::for_items(count,
                      [items, &body](std::uint64_t i) { static_cast<void>(detail::call_on_item(body, items, i)); });
  });
}

/// The same for `[first, last)`.
template <std::input_iterator Iterator, std::sentinel_for<Iterator> Sentinel, class Body>
void parallel_for_each(Iterator first, Sentinel last, Body&& body) {
  weft::parallel_for_each(std::ranges::subrange(std::move(first), last), body);
}

/// Writes `fn(item)` for each item of `in` to `out`, in order, and returns the end of the output. `out` may be the
/// start of `in`. It may be any output iterator: one such as `std::back_inserter` or a `std::vector<bool>`'s is written
/// by the caller, from a buffer.
///
/// May be called anywhere, and ends as `parallel_for` does.
template <std::ranges::input_range Range, std::input_or_output_iterator Out, class Fn>
Out parallel_transform(Range&& in, Out out, Fn&& fn) {
  return detail::with_items(in, [&](auto items, std::uint64_t count) {
    using value = std::remove_cvref_t<decltype(detail::call_on_item(fn, items, 0))>;
    return detail::with_output<value>(std::move(out), count, [&](auto store) {
      detail::for_items(count, [items, store, &fn](std::uint64_t i) { store(i, detail::call_on_item(fn, items, i)); });
    });
  });
}

}  // namespace weft
