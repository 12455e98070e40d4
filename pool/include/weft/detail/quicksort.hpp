#pragma once

// The unstable sort: a quicksort that forks at every level, and partitions in parallel at the top ones.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <type_traits>

#include <weft/detail/rearrange.hpp>
#include <weft/detail/sort_steps.hpp>
#include <weft/join.hpp>

namespace weft::detail {

template <class Iterator, class Less>
class quicksort {
 public:
  static void run(Iterator first, std::ptrdiff_t count, Less less) {
    const auto levels = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count)));
    quicksort(first, count, less).sort(first, count, 2 * levels);
  }

 private:
  static constexpr std::ptrdiff_t few = cheap_items<Iterator> ? largest_network : 12;

  quicksort(Iterator first, std::ptrdiff_t count, Less less)
      : start_(first), less_(less), serial_limit_(std::clamp<std::ptrdiff_t>(count / 12, 1 << 13, 1 << 19)) {}

  void sort(Iterator first, std::ptrdiff_t count, int levels_left) const {
    if (count <= few) return sort_leaf(first, count);
    if (levels_left == 0) return heap_sort(first, count, less_);
    const std::ptrdiff_t eighth = count / 8;
    std::ranges::iter_swap(first, median(first + (eighth / 2), eighth));

    // The item before a part is in its final place, and no greater than any in it. A pivot equal to it is the least,
    // so its equals need no more sorting: few distinct values take linear time.
    if (first != start_ && !less_(first[-1], *first)) {
      const std::ptrdiff_t equal = 1 + partition<true>(first, count);
      return sort(first + equal, count - equal, levels_left - 1);
    }
    const std::ptrdiff_t lower = partition<false>(first, count);
    if (lower != 0) std::ranges::iter_swap(first, first + lower);
    weft::join([=, this] { sort(first, lower, levels_left - 1); },
               [=, this] { sort(first + lower + 1, count - lower - 1, levels_left - 1); });
  }

  void sort_leaf(Iterator first, std::ptrdiff_t count) const {
    if constexpr (cheap_items<Iterator>) {
      const Less less = less_;
      for (const network_step& step : sorting_network(count)) order_pair(first[step.low], first[step.high], less);
    } else {
      sort_few(first, count, less_);
    }
  }

  /// The median of three samples of the `8 * eighth` items around `first`, each itself such a median if there are many.
  Iterator median(Iterator first, std::ptrdiff_t eighth) const {
    const auto sample = [&](std::ptrdiff_t at) { return eighth >= 8 ? median(first + at, eighth / 8) : first + at; };
    const std::array<Iterator, 3> three{sample(0), sample(3 * eighth), sample(6 * eighth)};
    const bool below_second = less_(*three[0], *three[1]);
    const bool below_third = less_(*three[0], *three[2]);
    const bool ascending = less_(*three[1], *three[2]);
    return three[static_cast<std::size_t>(below_second == below_third) << static_cast<int>(ascending != below_second)];
  }

  /// Partitions the items after the pivot at `first`, and returns how many went left.
  template <bool EqualGoLeft>
  std::ptrdiff_t partition(Iterator first, std::ptrdiff_t count) const {
    // A copy of the pivot can stay in a register.
    using held =
        std::conditional_t<cheap_items<Iterator>, std::iter_value_t<Iterator>, std::iter_reference_t<Iterator>>;
    struct {
      held pivot;
      Less less;
      bool operator()(std::iter_reference_t<Iterator> item) {
        return EqualGoLeft ? !less(pivot, item) : less(item, pivot);
      }
    } const goes_left{*first, less_};
    if (count <= serial_limit_) return partition_serially(first + 1, count - 1, goes_left);
    return partition_in_parallel(first + 1, count - 1, goes_left);
  }

  Iterator start_;
  Less less_;
  std::ptrdiff_t serial_limit_;
};

}  // namespace weft::detail
