#pragma once

#include <cstdint>

#include <weft/detail/split.hpp>

namespace weft {

/// Calls `body(begin, end)` on pieces that together cover `[first, last)` once, in parallel where threads are free.
/// weft chooses the pieces by timing them. The indices have the bounds' common type; reversed bounds are empty.
///
/// May be called anywhere. The body is sync code. It throws the failure of the lowest piece, or `cancelled`, once
/// every call has ended. It is a cancellation point, and never returns normally with work left undone.
template <detail::index First, detail::index Last, class Body>
void parallel_for_chunks(First first, Last last, Body&& body) {
  const detail::index_range indices(first, last, "parallel_for");
  detail::for_pieces(indices.size(),
                     [&](std::uint64_t begin, std::uint64_t end) { body(indices[begin], indices[end]); });
}

/// Calls `body(i)` for each integer of `[first, last)`, in parallel where threads are free.
/// It ends as `parallel_for_chunks` does.
template <detail::index First, detail::index Last, class Body>
void parallel_for(First first, Last last, Body&& body) {
  parallel_for_chunks(first, last, [&](auto begin, auto end) {
    for (auto i = begin; i < end; ++i) body(decltype(i){i});
  });
}

}  // namespace weft
