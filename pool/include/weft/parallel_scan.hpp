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

#include <weft/detail/fold.hpp>
#include <weft/detail/indexed.hpp>
#include <weft/detail/split.hpp>

namespace weft {
namespace detail {

enum class scan_kind : std::uint8_t { inclusive, exclusive };

/// Scans in blocks whose size depends only on the count: it totals each block, adds the totals up into what each
/// block starts from, and then scans the blocks.
template <scan_kind Kind, class T, class Items, class Op>
class scanner {
 public:
  scanner(Items items, std::uint64_t count, std::optional<T> initial, Op& op)
      : items_(items), count_(count), op_(op), carries_((count / block_) + (count % block_ != 0 ? 1 : 0)) {
    if (count != 0) carries_.front() = std::move(initial);
  }

  template <class Store>
  void run(Store store) {
    const fork_section section;
    if (count_ == 0) return;
    // After a failure the later passes go as far as they can: the serial program would write the blocks before it, and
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
    std::uint64_t ready = 1;
    attempt([&] { total_blocks(); });
    attempt([&] { add_up_totals(ready); });
    attempt([&] { for_items(ready, [&](std::uint64_t block) { scan_block(block, store); }); });
    if (failure != nullptr) std::rethrow_exception(failure);
  }

 private:
  void total_blocks() {
    for_items(carries_.size() - 1, [&](std::uint64_t block) {
      const std::uint64_t begin = block * block_;
      carries_[block + 1].emplace(fold_singly(static_cast<T>(items_(begin)), items_, op_, begin + 1, begin + block_));
    });
  }

  /// Counts in `ready` the blocks that know what they start from.
  void add_up_totals(std::uint64_t& ready) {
    for (; ready != carries_.size() && carries_[ready].has_value(); ++ready) {
      check_cancel();
      if (std::optional<T> carry = carries_[ready - 1]) {
        fold_in(*carry, op_, std::move(*carries_[ready]));
        carries_[ready] = std::move(carry);
      }
    }
  }

  /// Never inlined, for the same reason as `fold_singly`.
  template <class Store>
  [[gnu::noinline]] void scan_block(std::uint64_t block, Store store) {
    const region& where = *this_thread.current;
    const Items items = items_;
    std::uint64_t at = block * block_;
    const std::uint64_t end = std::min(at + block_, count_);
    // An exclusive scan has no use for the very last item, and adding it might overflow.
    const std::uint64_t stop = Kind == scan_kind::exclusive ? end - 1 : end;
    std::optional<T>& carry = carries_[block];
    T total = carry.has_value() ? std::move(*carry) : static_cast<T>(items(at));
    if (!carry.has_value()) store(at++, std::as_const(total));
    for (; at != stop; ++at) {
      if (where.is_cancelled(relaxed)) [[unlikely]]
        throw_cancelled();
      step(total, items, at, store);
    }
    if (stop == end) return;
    if (end == count_) return store(at, std::move(total));
    step(total, items, at, store);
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
  std::uint64_t block_ = std::max<std::uint64_t>(rough_root(count_), std::min<std::uint64_t>(count_ / 16, 1024));
  std::vector<std::optional<T>> carries_;
};

template <scan_kind Kind, class T, class Range, class Out, class Op>
Out scan(Range& in, Out out, std::optional<T> initial, Op& op) {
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

/// The same, starting from `initial`. The totals have its type, which must not narrow the items.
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
