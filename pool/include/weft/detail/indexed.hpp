#pragma once

// Gives algorithms access by index, safe from several threads, to any range and any output iterator.

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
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

  [[nodiscard]] Iterator position(std::uint64_t index) const { return detail::advanced(first, index); }
  decltype(auto) operator()(std::uint64_t index) const { return *position(index); }
};

template <std::forward_iterator Iterator>
struct listed_items {
  const Iterator* positions;

  [[nodiscard]] Iterator position(std::uint64_t index) const { return positions[index]; }
  decltype(auto) operator()(std::uint64_t index) const { return *positions[index]; }
};

/// An item of a range that can be read only once. Unlike a bare `bool`, a vector does not pack it.
template <class Value>
struct kept_item {
  Value value;
};

/// Such items, handed out as `Access&`.
template <class Access>
struct kept_items {
  kept_item<std::remove_const_t<Access>>* first;

  Access& operator()(std::uint64_t index) const { return first[index].value; }
};

/// Whether reading an item gives it away, rather than referring to something that the range's owner still has.
template <class Range>
concept gives_items_away = std::same_as<std::ranges::range_reference_t<Range>&&, std::ranges::range_value_t<Range>&&>;

/// Returns what `note` makes of each iterator of `range`, and the iterator at its end.
template <class Entry, class Range, class Note>
[[nodiscard]] auto walk(Range& range, Note note) {
  std::vector<Entry> entries;
  if constexpr (std::ranges::sized_range<Range>) entries.reserve(std::ranges::size(range) + 1);
  auto at = std::ranges::begin(range);
  for (const auto end = std::ranges::end(range); at != end; ++at) {
    check_cancel();
    entries.push_back(note(at));
  }
  return std::pair(std::move(entries), std::move(at));
}

/// Returns `use(items, count)`. A range without random access is walked first: its iterators are listed, or if it can
/// be read only once, its values. Values that had to be copied are const, since a change to them would be lost.
template <std::ranges::input_range Range, class Use>
decltype(auto) with_items(Range& range, Use&& use) {
  static_assert(!std::same_as<std::ranges::sentinel_t<Range>, std::unreachable_sentinel_t>,
                "weft: a parallel algorithm needs a range that ends. Bound it with std::views::take.");
  using iterator = std::ranges::iterator_t<Range>;
  using value = std::ranges::range_value_t<Range>;
  if constexpr (std::ranges::random_access_range<Range>) {
    return use(direct_items<iterator>{std::ranges::begin(range)},
               static_cast<std::uint64_t>(std::ranges::distance(range)));
  } else if constexpr (std::ranges::forward_range<Range>) {
    auto [positions, end] = walk<iterator>(range, std::identity{});
    positions.push_back(std::move(end));
    return use(listed_items<iterator>{positions.data()}, std::uint64_t{positions.size() - 1});
  } else if constexpr (std::constructible_from<value, std::iter_reference_t<iterator>>) {
    auto kept = walk<kept_item<value>>(range, [](iterator& at) { return kept_item<value>{value(*at)}; }).first;
    using access = std::conditional_t<gives_items_away<Range>, value, const value>;
    return use(kept_items<access>{kept.data()}, std::uint64_t{kept.size()});
  } else {
    static_assert(std::ranges::forward_range<Range>,
                  "weft: this range can be read only once, and its items cannot be copied. Move them into a vector.");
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
    fill([out]<class Given>(std::uint64_t index, Given&& value) {
      *detail::advanced(out, index) = std::forward<Given>(value);
    });
    return detail::advanced(out, count);
  } else {
    std::vector<std::optional<Value>> waiting(count);
    const auto store = [places = waiting.data()]<class Given>(std::uint64_t index, Given&& value) {
      places[index].emplace(std::forward<Given>(value));
    };
    then_always([&] { fill(store); },
                [&] {
                  for (auto each = waiting.begin(); each != waiting.end() && each->has_value(); ++each, void(++out)) {
                    if (cancel_requested()) return;
                    *out = std::move(**each);
                  }
                });
    check_cancel();
    return out;
  }
}

}  // namespace weft::detail
