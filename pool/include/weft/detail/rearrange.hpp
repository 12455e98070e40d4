#pragma once

// Parallel steps that move items by swaps alone, so that they can be cancelled anywhere. Their results depend only on
// their input.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <vector>

#include <weft/detail/sort_steps.hpp>
#include <weft/parallel_for.hpp>

namespace weft::detail {

template <class Iterator>
void swap_in_parallel(Iterator left, Iterator right, std::ptrdiff_t count) {
  parallel_for(std::ptrdiff_t{0}, count, [=](std::ptrdiff_t i) { std::ranges::iter_swap(left + i, right + i); });
}

template <class Iterator>
void reverse_in_parallel(Iterator first, std::ptrdiff_t count) {
  parallel_for(std::ptrdiff_t{0}, count / 2,
               [=](std::ptrdiff_t i) { std::ranges::iter_swap(first + i, first + (count - 1 - i)); });
}

/// Exchanges the first `left` items with the `right` that follow them.
template <class Iterator>
void rotate_in_parallel(Iterator first, std::ptrdiff_t left, std::ptrdiff_t right) {
  if (left == 0 || right == 0) return;
  if (left == right) return swap_in_parallel(first, first + left, left);
  reverse_in_parallel(first, left);
  reverse_in_parallel(first + left, right);
  reverse_in_parallel(first, left + right);
}

/// Two runs of items to exchange.
struct run_swap {
  std::ptrdiff_t left;
  std::ptrdiff_t right;
  std::ptrdiff_t count;
};

/// The swaps that join partitioned chunks of `count` items into one partition at `boundary`. Each chunk but the last
/// has `chunk` items, and begins with `lefts[i]` that belong on the left.
[[nodiscard]] std::vector<run_swap> plan_swaps(const std::vector<std::ptrdiff_t>& lefts, std::ptrdiff_t chunk,
                                               std::ptrdiff_t count, std::ptrdiff_t boundary);

/// As `partition_serially`: it partitions chunks, and then swaps the runs that lie on the wrong side.
template <class Iterator, class Predicate>
std::ptrdiff_t partition_in_parallel(Iterator first, std::ptrdiff_t count, Predicate goes_left) {
  const std::ptrdiff_t chunk = std::clamp<std::ptrdiff_t>(count / 64, 256, 1 << 15);
  std::vector<std::ptrdiff_t> lefts(static_cast<std::size_t>((count + chunk - 1) / chunk));
  for_items(lefts.size(), [&](std::uint64_t i) {
    const std::ptrdiff_t begin = static_cast<std::ptrdiff_t>(i) * chunk;
    lefts[i] = partition_serially(first + begin, std::min(chunk, count - begin), goes_left);
  });
  const std::ptrdiff_t boundary = std::accumulate(lefts.begin(), lefts.end(), std::ptrdiff_t{0});
  const std::vector<run_swap> swaps = plan_swaps(lefts, chunk, count, boundary);
  for_items(swaps.size(),
            [&](std::uint64_t i) { swap_in_parallel(first + swaps[i].left, first + swaps[i].right, swaps[i].count); });
  return boundary;
}

}  // namespace weft::detail
