#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include <weft/detail/split.hpp>

namespace weft {

/// Calls `body(i)` for each integer of `[first, last)`, in parallel where threads are free. There is no grain size to
/// choose. The index has the bounds' common type; reversed bounds are empty. A small temporary lambda that is not
/// `mutable` may be copied.
///
/// May be called anywhere. The body is sync code. If calls throw, the caller gets the lowest index's exception: lower
/// indices finish, higher ones are cancelled, and all calls have ended first. It is a cancellation point, and never
/// returns normally with work left undone.
template <detail::index First, detail::index Last, class Body>
void parallel_for(First first, Last last, Body&& body) {
  using index = std::common_type_t<First, Last>;
  static_assert(std::invocable<Body&, index>,
                "weft: the body of parallel_for takes one index and cannot pause. For pausing work use with_scope.");
  const detail::index_range indices(first, last, "parallel_for");
  const detail::held_body<Body, index> held(body);
  detail::for_blocks(indices.size(), [indices, held](std::uint64_t begin, std::uint64_t end) {
    if constexpr (std::invocable<Body&, index>) indices.for_each(begin, end, held);
    return true;
  });
}

/// Calls `body(begin, end)` on chunks that together cover `[first, last)` once, for bodies that set something up for
/// each chunk. weft chooses the chunks by timing them, so they differ between runs, and none is empty.
///
/// May be called anywhere, and ends as `parallel_for` does.
template <detail::index First, detail::index Last, class Body>
void parallel_for_chunks(First first, Last last, Body&& body) {
  using index = std::common_type_t<First, Last>;
  static_assert(std::invocable<Body&, index, index>,
                "weft: the body of parallel_for_chunks takes two indices, begin and end, and cannot pause.");
  const detail::index_range indices(first, last, "parallel_for_chunks");
  // Long enough to pay for what a body sets up for each chunk, and short enough for deadlines.
  constexpr std::int64_t ticks_per_chunk = 100'000;
  detail::split_loop whole(indices.size(), ticks_per_chunk);
  const auto chunk = [indices, &body](std::uint64_t begin, std::uint64_t end) {
    if constexpr (std::invocable<Body&, index, index>) static_cast<void>(body(indices[begin], indices[end]));
    return true;
  };
  detail::splitter<detail::portion::chunk, decltype(chunk)>(chunk, indices.size()).run(whole);
}

}  // namespace weft
