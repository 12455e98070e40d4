#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <type_traits>

#include <weft/detail/indexed.hpp>
#include <weft/detail/merge_sort.hpp>
#include <weft/detail/quicksort.hpp>
#include <weft/parallel_find.hpp>

namespace weft {
namespace detail {

/// Sorts input that is already in order, or in strictly the opposite order, and returns whether it was.
template <class Iterator, class Less>
bool sort_if_monotonic(Iterator first, std::ptrdiff_t count, Less less) {
  const bool descending = less(first[1], first[0]);
  const auto turns = [=](std::uint64_t i) {
    return less(*detail::advanced(first, i + 1), *detail::advanced(first, i)) != descending;
  };
  const auto pairs = static_cast<std::uint64_t>(count - 1);
  // Nearly all other input shows itself at once, and is spared the forks.
  const std::uint64_t glance = std::min<std::uint64_t>(pairs, 8);
  for (std::uint64_t i = 1; i < glance; ++i) {
    if (turns(i)) return false;
  }
  if (find_index(pairs, turns) != pairs) return false;
  if (descending) reverse_in_parallel(first, count);
  return true;
}

template <template <class, class> class Sort, class Range, class Compare>
void sort_with(Range& range, Compare& compare) {
  constexpr bool indexable = std::ranges::random_access_range<Range>;
  constexpr bool changeable = std::permutable<std::ranges::iterator_t<Range>> || packed_bits<Range>;
  static_assert(indexable, "weft: sorting needs a range with random access. Copy it into a std::vector first.");
  static_assert(changeable, "weft: sorting needs items that can be moved and swapped, in a range that is not const.");
  if constexpr (indexable && changeable) {
    const fork_section section;
    with_changeable_items(range, [&]<class Iterator>(direct_items<Iterator> items, std::uint64_t size) {
      using order = checked_order<std::iter_value_t<Iterator>, Compare>;
      const auto count = static_cast<std::ptrdiff_t>(size);
      if (count < 2 || sort_if_monotonic(items.first, count, order{compare})) return;
      Sort<Iterator, order>::run(items.first, count, order{compare});
    });
  }
}

}  // namespace detail

/// Sorts `range` by `compare`, a strict weak order, in place and in O(n log n) time. Equal items may change their
/// order, but do so in the same way in every run.
///
/// May be called anywhere. `compare` is sync code, called on several threads at once. It is a cancellation point, and
/// throws what `compare` throws. The range then holds its items in some order, provided that moving one never throws.
template <std::ranges::range Range, class Compare = std::less<>>
void parallel_sort(Range&& range, Compare&& compare = {}) {
  detail::sort_with<detail::quicksort>(range, compare);
}

/// The same for `[first, last)`.
template <std::random_access_iterator Iterator, class Compare = std::less<>>
void parallel_sort(Iterator first, Iterator last, Compare&& compare = {}) {
  weft::parallel_sort(std::ranges::subrange(first, last), compare);
}

/// As `parallel_sort`, but equal items keep their order. It uses at most 512 KiB, or 64 items, for each thread, and
/// may throw `std::bad_alloc`.
template <std::ranges::range Range, class Compare = std::less<>>
void parallel_stable_sort(Range&& range, Compare&& compare = {}) {
  detail::sort_with<detail::merge_sort>(range, compare);
}

/// The same for `[first, last)`.
template <std::random_access_iterator Iterator, class Compare = std::less<>>
void parallel_stable_sort(Iterator first, Iterator last, Compare&& compare = {}) {
  weft::parallel_stable_sort(std::ranges::subrange(first, last), compare);
}

}  // namespace weft
