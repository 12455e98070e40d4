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

  static constexpr bool any_grouping = integer_sum<T, item, Op>;
  static constexpr std::uint64_t longest_leaf = 4096;

  T fold_leaf(strand& here, std::uint64_t begin, std::uint64_t end) const {
    if constexpr (any_grouping) {
      return detail::fold(T{}, items_, op_, here, begin, end);
    } else if constexpr (std::convertible_to<item, T>) {
      return detail::fold(static_cast<T>(items_(begin)), items_, op_, here, begin + 1, end);
    } else {
      return detail::fold(identity_, items_, op_, here, begin, end);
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
/// If the values convert implicitly to that type, `identity` is used once, and may be any starting value. If not, as
/// when characters are added to a string, each part starts from a copy of it, so it must leave a total unchanged.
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
