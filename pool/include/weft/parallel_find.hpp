#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>
#include <iterator>

#include <weft/detail/indexed.hpp>
#include <weft/detail/split.hpp>
#include <weft/parallel_for_each.hpp>

namespace weft {
namespace detail {

/// Keeps whatever would have ended a serial search first: a match or a failure.
class search {
 public:
  explicit search(std::uint64_t count) : whole_(count), ended_at_(count), cancelled_at_(count) {}

  [[nodiscard]] split_loop& whole() noexcept { return whole_; }

  /// Tells of a match at `index`, or of what was thrown there.
  void end_at(std::uint64_t index, std::exception_ptr thrown = nullptr) noexcept;

  /// Calls `run`, which searches. Returns the index of the first match, or the count; or throws.
  [[nodiscard]] std::uint64_t conclude(function_ref<void()> run);

 private:
  split_loop whole_;
  spinlock lock_;  // guards the rest
  std::uint64_t ended_at_;
  std::uint64_t cancelled_at_;
  std::exception_ptr failure_;
};

/// The lowest index of `[0, count)` for which `matches` holds, or `count`. `matches` is copied.
template <class Matches>
[[nodiscard]] std::uint64_t find_index(std::uint64_t count, Matches matches) {
  search state(count);
  const auto test_block = [matches, &state](std::uint64_t at, std::uint64_t end) {
    try {
      // A search is not vectorised, so this is what pays for the look after each block.
#pragma GCC unroll 4
      for (; at != end; ++at) {
        if (matches(at)) [[unlikely]]
          break;
      }
    } catch (...) {
      state.end_at(at, std::current_exception());
      return false;
    }
    if (at != end) state.end_at(at);
    return at == end;
  };
  return state.conclude([&] { splitter<portion::item, decltype(test_block)>(test_block, count).run(state.whole()); });
}

}  // namespace detail

/// Returns the iterator to the first item of `range` for which `predicate` holds, or the end. Items beyond it may be
/// tested too; those tests are cancelled, and what they throw is only reported, as `report_kind::unreached`.
///
/// May be called anywhere, and otherwise ends as `parallel_for` does.
template <std::ranges::forward_range Range, class Predicate>
[[nodiscard]] std::ranges::borrowed_iterator_t<Range> parallel_find_if(Range&& range, Predicate&& predicate) {
  return detail::with_items(range, [&](auto items, std::uint64_t count) {
    return items.position(detail::find_index(count, [items, &predicate](std::uint64_t i) {
      return static_cast<bool>(detail::call_on_item(predicate, items, i));
    }));
  });
}

}  // namespace weft
