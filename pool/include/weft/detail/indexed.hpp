#pragma once

// Gives algorithms access by index, safe from several threads, to any range and any output iterator.

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/cancel.hpp>

namespace weft::detail {

template <std::random_access_iterator Iterator>
[[nodiscard]] Iterator advanced(const Iterator& first, std::uint64_t offset) {
  return first + static_cast<std::iter_difference_t<Iterator>>(offset);
}

/// Maps an index to an item. It is cheap to copy, so that loops can keep it in registers.
template <std::random_access_iterator Iterator>
struct direct_items {
  Iterator first;

  [[nodiscard]] Iterator position(std::uint64_t index) const { return advanced(first, index); }
  decltype(auto) operator()(std::uint64_t index) const { return *position(index); }
};

template <std::forward_iterator Iterator>
struct listed_items {
  const Iterator* positions;

  [[nodiscard]] Iterator position(std::uint64_t index) const { return positions[index]; }
  decltype(auto) operator()(std::uint64_t index) const { return *positions[index]; }
};

/// Returns `use(items, count)`. A range without random access is walked first: its iterators are listed, or if it can
/// be read only once, its values.
template <std::ranges::input_range Range, class Use>
decltype(auto) with_items(Range& range, Use&& use) {
  static_assert(!std::same_as<std::ranges::sentinel_t<Range>, std::unreachable_sentinel_t>,
                "weft: a parallel algorithm needs a range that ends. Bound it with std::views::take.");
  using iterator = std::ranges::iterator_t<Range>;
  if constexpr (std::ranges::random_access_range<Range>) {
    return use(direct_items<iterator>{std::ranges::begin(range)},
               static_cast<std::uint64_t>(std::ranges::distance(range)));
  } else {
    constexpr bool multipass = std::ranges::forward_range<Range>;
    std::vector<std::conditional_t<multipass, iterator, std::iter_value_t<iterator>>> listed;
    if constexpr (std::ranges::sized_range<Range>) listed.reserve(std::ranges::size(range) + 1);
    auto at = std::ranges::begin(range);
    for (const auto end = std::ranges::end(range); at != end; ++at) {
      check_cancel();
      if constexpr (multipass) {
        listed.push_back(at);
      } else {
        listed.push_back(std::ranges::iter_move(at));
      }
    }
    if constexpr (multipass) {
      listed.push_back(at);
      return use(listed_items<iterator>{listed.data()}, std::uint64_t{listed.size() - 1});
    } else {
      return use(direct_items<decltype(listed.begin())>{listed.begin()}, std::uint64_t{listed.size()});
    }
  }
}

/// Calls `work` and then `finish`, even if `work` throws.
template <class Work, class Finish>
void then_always(Work&& work, Finish&& finish) {
  try {
    work();
  } catch (...) {
    finish();
    throw;
  }
  finish();
}

/// Items of such a range share words, like those of `std::vector<bool>`, so two threads may not write neighbours.
template <class Range>
concept packed_bits =
    std::same_as<std::ranges::range_value_t<Range>, bool> && std::is_class_v<std::ranges::range_reference_t<Range>>;

/// As `with_items`, for a `use` that may change them. Packed bits are unpacked for the duration.
template <std::ranges::input_range Range, class Use>
void with_changeable_items(Range& range, Use&& use) {
  if constexpr (packed_bits<Range> && std::ranges::forward_range<Range>) {
    const auto count = static_cast<std::uint64_t>(std::ranges::distance(range));
    const auto unpacked = std::make_unique<bool[]>(count);  // NOLINT(*-avoid-c-arrays): a vector would pack them
    std::ranges::copy(range, unpacked.get());
    then_always([&] { use(direct_items<bool*>{unpacked.get()}, count); },
                [&] {
                  // A caller that only reads may share the range with other readers.
                  for (const bool* value = unpacked.get(); auto&& bit : range) {
                    if (static_cast<bool>(bit) != *value) bit = *value;
                    ++value;
                  }
                });
  } else {
    with_items(range, use);
  }
}

/// Calls `fill(store)`, which calls `store(index, value)` for each index of `[0, count)` from any thread, and returns
/// the end of the output. Unless `out` leads to separate objects by index, the values wait in a buffer and are written
/// in order; after a failure, those before the first gap are.
template <class Value, class Out, class Fill>
Out with_output(Out out, std::uint64_t count, Fill&& fill) {
  if constexpr (std::random_access_iterator<Out> && std::is_lvalue_reference_v<std::iter_reference_t<Out>>) {
    fill(
        [out]<class Given>(std::uint64_t index, Given&& value) { *advanced(out, index) = std::forward<Given>(value); });
    return advanced(out, count);
  } else {
    std::vector<std::optional<Value>> waiting(count);
    const auto store = [slots = waiting.data()]<class Given>(std::uint64_t index, Given&& value) {
      slots[index].emplace(std::forward<Given>(value));
    };
    then_always([&] { fill(store); },
                [&] {
                  for (auto each = waiting.begin(); each != waiting.end() && each->has_value(); ++each, ++out) {
                    if (cancel_requested()) return;
                    *out = std::move(**each);
                  }
                });
    check_cancel();
    return out;
  }
}

}  // namespace weft::detail
