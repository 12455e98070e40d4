#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <exception>
#include <functional>
#include <iterator>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/detail/blocks.hpp>
#include <weft/detail/fold.hpp>
#include <weft/detail/indexed.hpp>
#include <weft/detail/strand.hpp>

namespace weft {
namespace detail {

enum class scan_kind : std::uint8_t { inclusive, exclusive };

/// Items for a reading that will not be the last. One that the range offers to be moved from is copied.
template <class Items>
struct preserved_items {
  Items items;

  decltype(auto) operator()(std::uint64_t index) const {
    using item = decltype(items(index));
    if constexpr (std::is_rvalue_reference_v<item>) {
      const auto& original = items(index);
      return std::remove_cvref_t<item>(original);
    } else {
      return items(index);
    }
  }

  template <class Use>
  void for_each(std::uint64_t begin, std::uint64_t end, Use use) const {
    for (; begin != end; ++begin) use((*this)(begin));
  }
};

/// Calls `work(pace, part, leads)` for each part of `[first, last)`, in parallel. `pace` is for timing the items within
/// parts. `leads` holds for the parts that the caller runs in order from `first`, before it meets a stolen one.
template <class Work>
void for_parts(std::uint64_t first, std::uint64_t last, Work work) {
  struct halver {
    Work work;
    const strand* leader;

    void operator()(strand& here, std::uint64_t begin, std::uint64_t end) const {
      if (end - begin == 1) return here.whole().attempt(begin, [&] { work(here, begin, &here == leader); });
      fork_halves(*this, here, begin, end);
    }
  };
  split_loop whole(last);
  strand start(whole);
  if (first != last) halver{work, &start}(start, first, last);
}

/// Scans in parts whose size depends only on the count: it totals each part, adds the totals up into what each part
/// starts from, and then scans the parts.
template <scan_kind Kind, class T, class Items, class Op>
class scanner {
 public:
  scanner(Items items, std::uint64_t count, std::optional<T> initial, Op& op)
      : items_(items), count_(count), op_(op), carries_((count / part_size_) + (count % part_size_ != 0 ? 1 : 0)) {
    if (count != 0) carries_.front() = std::move(initial);
  }

  template <class Store>
  void run(Store store) {
    const fork_section section;
    if (count_ == 0) return;
    // After a failure the later passes go as far as they can: the serial program would write the parts before it, and
    // whatever fails there comes first.
    std::exception_ptr failure;
    const auto attempt = [&](function_ref<void()> pass) {
      try {
        pass();
      } catch (const cancelled&) {
        if (failure == nullptr) failure = std::current_exception();
      } catch (...) {
        report_unreached(std::exchange(failure, std::current_exception()));
      }
    };
    std::uint64_t begun = 0;
    attempt([&] { total_parts(begun, store); });
    // A part that failed in the first pass has handed nothing on.
    std::uint64_t ready = begun == 0 || carries_[begun].has_value() ? begun + 1 : begun;
    attempt([&] { add_up_totals(ready); });
    attempt([&] {
      for_parts(begun, ready, [&](pacer& pace, std::uint64_t part, bool) { scan_part(pace, part, store, false); });
    });
    if (failure != nullptr) std::rethrow_exception(failure);
  }

 private:
  static constexpr bool any_grouping = integer_sum<T, std::invoke_result_t<const Items&, std::uint64_t>, Op>;
  /// A part of this many cheap items outweighs its fork.
  static constexpr std::uint64_t ample_part = any_grouping ? 4096 : 1024;

  /// Where the grouping is free, a part whose start is already known is scanned at once, and counted in `begun`.
  template <class Store>
  void total_parts(std::uint64_t& begun, const Store& store) {
    const preserved_items<Items> items{items_};
    for_parts(0, carries_.size() - 1, [&](pacer& pace, std::uint64_t part, bool leads) {
      if (any_grouping && leads) return scan_part(pace, begun++, store, true);
      const std::uint64_t begin = part * part_size_;
      carries_[part + 1].emplace(
          detail::fold(static_cast<T>(items(begin)), items, op_, pace, begin + 1, begin + part_size_));
    });
  }

  /// Counts in `ready` the parts that know what they start from.
  void add_up_totals(std::uint64_t& ready) {
    for (; ready != carries_.size() && carries_[ready].has_value(); ++ready) {
      check_cancel();
      if (std::optional<T> carry = carries_[ready - 1]) {
        fold_in(*carry, op_, std::move(*carries_[ready]));
        carries_[ready] = std::move(carry);
      }
    }
  }

  /// If it `hands_on`, the next part starts from its last total. Never inlined, for the same reason as `fold_singly`.
  template <class Store>
  [[gnu::noinline]] void scan_part(pacer& pace, std::uint64_t part, Store store, bool hands_on) {
    const Items items = items_;
    std::uint64_t at = part * part_size_;
    const std::uint64_t end = std::min(at + part_size_, count_);
    // An exclusive scan has no use for the very last item, and adding it might overflow.
    const std::uint64_t stop = Kind == scan_kind::exclusive ? end - 1 : end;
    std::optional<T>& carry = carries_[part];
    T total = carry.has_value() ? std::move(*carry) : static_cast<T>(items(at));
    if (!carry.has_value()) store(at++, std::as_const(total));
    if constexpr (exact<T>) {
      run_paced(pace, at, stop, [&](std::uint64_t from, std::uint64_t to) {
        for (; from != to; ++from) step(total, items, from, store);
      });
    } else {
      for (const region& where = *this_thread.current; at != stop; ++at) {
        if (where.is_cancelled(relaxed)) [[unlikely]]
          throw_cancelled();
        step(total, items, at, store);
      }
    }
    if (stop != end) {
      if (end == count_) return store(stop, std::move(total));
      step(total, items, stop, store);
    }
    if (hands_on) carries_[part + 1].emplace(std::move(total));
  }

  template <class Store>
  [[gnu::always_inline]] void step(T& total, const Items& items, std::uint64_t at, const Store& store) {
    if constexpr (Kind == scan_kind::inclusive) {
      fold_in(total, op_, items(at));
      store(at, std::as_const(total));
    } else {
      // The item is read before it is overwritten.
      T before = total;
      fold_in(total, op_, items(at));
      store(at, std::move(before));
    }
  }

  Items items_;
  std::uint64_t count_;
  Op& op_;
  std::uint64_t part_size_ =
      std::max<std::uint64_t>(rough_root(count_), std::min<std::uint64_t>(count_ / 16, ample_part));
  std::vector<std::optional<T>> carries_;
};

template <scan_kind Kind, class T, class Range, class Out, class Op>
Out scan(Range& in, Out out, std::optional<T> initial, Op& op) {
  // Each part's total starts as its first item. An explicit constructor may mean something else, as a vector's does.
  static_assert(std::convertible_to<std::ranges::range_reference_t<Range>, T>,
                "weft: the items of a scan must convert implicitly to its totals. Convert them with views::transform.");
  static_assert(!fold_narrows<T, std::ranges::range_reference_t<Range>, Op>,
                "weft: this scan would narrow its result. Give it an initial value of the wider type, such as 0.0.");
  return with_items(in, [&]<class Items>(Items items, std::uint64_t count) {
    return with_output<T>(std::move(out), count, [&](auto store) {
      scanner<Kind, T, Items, Op>(items, count, std::move(initial), op).run(store);
    });
  });
}

template <class Op, class Range>
concept operation_on = std::invocable<Op&, std::ranges::range_value_t<Range>, std::ranges::range_reference_t<Range>>;

/// The items' type, or the operation's result if that is a wider number.
template <class Range, class Op, class Item = std::ranges::range_value_t<Range>>
using scan_total =
    std::conditional_t<fold_narrows<Item, Item, Op>, std::remove_cvref_t<std::invoke_result_t<Op&, Item, Item>>, Item>;

}  // namespace detail

/// Writes to `out`, for each item of `in`, that item and all before it combined by `op`. Returns the end of the output.
/// `op` must be associative, and is grouped by the number of items alone, as in `parallel_reduce`. `out` may be the
/// start of `in`, or anything that `parallel_transform` takes.
///
/// May be called anywhere, and ends as `parallel_for` does.
template <std::ranges::input_range Range, std::input_or_output_iterator Out, class Op = std::plus<>>
Out parallel_inclusive_scan(Range&& in, Out out, Op op = {}) {
  return detail::scan<detail::scan_kind::inclusive, detail::scan_total<Range, Op>>(in, std::move(out), {}, op);
}

/// The same, starting from `initial`. The totals have its type, to which the items must convert implicitly and
/// without narrowing.
template <std::ranges::input_range Range, std::input_or_output_iterator Out, class Op, class T>
Out parallel_inclusive_scan(Range&& in, Out out, Op op, T initial) {
  return detail::scan<detail::scan_kind::inclusive, T>(in, std::move(out), std::move(initial), op);
}

/// As `parallel_inclusive_scan`, but each output combines `initial` and the items before its own.
template <std::ranges::input_range Range, std::input_or_output_iterator Out, class T, class Op = std::plus<>>
  requires(!detail::operation_on<T, Range>)
Out parallel_exclusive_scan(Range&& in, Out out, T initial, Op op = {}) {
  return detail::scan<detail::scan_kind::exclusive, T>(in, std::move(out), std::move(initial), op);
}

/// The same, starting from a value-initialised item: zero, or an empty string.
template <std::ranges::input_range Range, std::input_or_output_iterator Out,
          detail::operation_on<Range> Op = std::plus<>>
Out parallel_exclusive_scan(Range&& in, Out out, Op op = {}) {
  return weft::parallel_exclusive_scan(in, std::move(out), detail::scan_total<Range, Op>{}, std::move(op));
}

}  // namespace weft
