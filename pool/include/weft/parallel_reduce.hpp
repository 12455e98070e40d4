#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>

#include <weft/detail/fold.hpp>
#include <weft/detail/indexed.hpp>
#include <weft/detail/split.hpp>

namespace weft {
namespace detail {

/// As `fold_singly`, with cancellation points only between blocks, so that it can be vectorised.
template <class T, class Items, class Op>
WEFT_VECTORISED T fold_blocks(T start, Items items, Op& op, pacer& pace, std::uint64_t begin, std::uint64_t end) {
  const region& where = *this_thread.current;
  T total = std::move(start);
  const auto take = [&]<class Item>(Item&& item) { fold_in(total, op, std::forward<Item>(item)); };
  while (begin != end) {
    if (where.is_cancelled(relaxed)) throw_cancelled();
    const std::uint64_t count = std::min({pace.stride(), end - begin, std::uint64_t{512}});
    items.for_each(begin, begin + count, take);
    begin += count;
    pace.ran(count);
  }
  return total;
}

/// The values of `map` over an `index_range`.
template <class Indices, class Map>
struct mapped_indices {
  Indices indices;
  Map& map;

  /// By value, since a reference that `map` returns may be to the index itself.
  auto operator()(std::uint64_t offset) const { return map(indices[offset]); }

  template <class Use>
  void for_each(std::uint64_t begin, std::uint64_t end, Use use) const {
    indices.for_each(begin, end, [&](auto index) { use(map(std::move(index))); });
  }
};

/// Folds `mapped_indices` into `start`, with a result that does not depend on the clock.
template <class T, class Items, class Op>
T fold(T start, const Items& items, Op& op, pacer& pace, std::uint64_t begin, std::uint64_t end) {
  // Such a type holds no floating-point number, so it does not matter where the blocks fall.
  if constexpr (std::has_unique_object_representations_v<T>) {
    pace.ran(1);
    return fold_blocks(std::move(start), items, op, pace, begin, end);
  } else {
    return fold_singly(std::move(start), items, op, begin, end);
  }
}

/// Reduces a range by halving it down to leaves, which are folded from the left. The tree depends only on the count.
template <class T, class Items, class Op>
class reducer {
 public:
  reducer(const T& identity, Items items, Op& op, std::uint64_t count) noexcept
      : identity_(identity),
        items_(items),
        op_(op),
        // Short inputs get a leaf for each item, which may be costly. Long ones get leaves that outweigh a fork.
        leaf_(std::clamp<std::uint64_t>(std::min(count / 32, 2 * rough_root(count)), 1, 1024)) {}

  T operator()(strand& here, std::uint64_t begin, std::uint64_t end) const {
    const std::uint64_t leaf = any_grouping ? std::min({here.stride(), here.whole().share(), longest_leaf}) : leaf_;
    if (end - begin <= leaf) return here.whole().attempt(begin, [&] { return fold_leaf(here, begin, end); });
    auto [left, right] = fork_halves(*this, here, begin, end);
    here.whole().attempt(end - 1, [this, &total = left, &rest = right] { fold_in(total, op_, std::move(rest)); });
    return std::move(left);
  }

 private:
  using item = std::invoke_result_t<const Items&, std::uint64_t>;

  /// No grouping of a sum of integers can be told from another, so its leaves may follow the clock.
  static constexpr bool any_grouping =
      std::integral<T> && std::integral<item> && (std::same_as<Op, std::plus<>> || std::same_as<Op, std::plus<T>>);
  static constexpr std::uint64_t longest_leaf = 4096;

  T fold_leaf(strand& here, std::uint64_t begin, std::uint64_t end) const {
    if constexpr (std::convertible_to<item, T>) {
      return fold(static_cast<T>(items_(begin)), items_, op_, here, begin + 1, end);
    } else {
      return fold(identity_, items_, op_, here, begin, end);
    }
  }

  const T& identity_;
  Items items_;
  Op& op_;
  std::uint64_t leaf_;
};

}  // namespace detail

/// Returns `identity`, `map(first)`, ..., `map(last - 1)` combined in that order by `op`, which must be associative but
/// need not be commutative. The grouping depends only on the number of items, so a floating-point result has the same
/// bits in every run, at any thread count. The result has the type of `identity`, which must not narrow the values.
///
/// May be called anywhere, and ends as `parallel_for` does.
template <detail::index First, detail::index Last, class T, class Map, class Op = std::plus<>>
[[nodiscard]] T parallel_reduce(First first, Last last, T identity, Map&& map, Op op = {}) {
  using index = std::common_type_t<First, Last>;
  static_assert(std::invocable<Map&, index>, "weft: the map of parallel_reduce takes one index and cannot pause.");
  static_assert(!detail::fold_narrows<T, std::invoke_result_t<Map&, index>, Op>,
                "weft: this identity would narrow the result. Give it the type of the values, such as 0.0 for double.");
  using items = detail::mapped_indices<detail::index_range<First, Last>, std::remove_reference_t<Map>>;
  const detail::index_range indices(first, last, "parallel_reduce");
  detail::split_loop whole(indices.size());
  if (indices.size() == 0) return identity;
  detail::strand start(whole);
  const detail::reducer<T, items, Op> reduce(identity, {indices, map}, op, indices.size());
  detail::fold_in(identity, op, reduce(start, 0, indices.size()));
  return identity;
}

/// The same for the items of a range.
template <std::ranges::input_range Range, class T, class Op = std::plus<>>
[[nodiscard]] T parallel_reduce(Range&& range, T identity, Op op = {}) {
  return detail::with_items(range, [&](auto items, std::uint64_t count) {
    return weft::parallel_reduce(std::uint64_t{0}, count, std::move(identity), items, std::move(op));
  });
}

}  // namespace weft
