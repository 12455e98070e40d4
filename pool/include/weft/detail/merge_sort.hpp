#pragma once

// The stable sort: a merge sort that cuts a long merge into two by exchanging the middle of its runs. Only short
// merges need a buffer, so memory stays small, and a cancelled sort has little to put back.

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <memory>
#include <utility>

#include <weft/detail/indexed.hpp>
#include <weft/detail/rearrange.hpp>
#include <weft/detail/sort_steps.hpp>
#include <weft/join.hpp>

namespace weft::detail {

/// Items moved out of a range.
template <class T>
class moved_items {
 public:
  template <class Iterator>
  moved_items(Iterator first, std::ptrdiff_t count)
      : storage_(std::allocator<T>().allocate(static_cast<std::size_t>(count)), {static_cast<std::size_t>(count)}),
        end_(std::ranges::uninitialized_move(first, first + count, begin(), begin() + count).out) {}
  moved_items(const moved_items&) = delete;
  moved_items& operator=(const moved_items&) = delete;
  ~moved_items() { std::destroy(begin(), end()); }

  [[nodiscard]] T* begin() const noexcept { return storage_.get(); }
  [[nodiscard]] T* end() const noexcept { return end_; }

 private:
  struct deallocator {
    std::size_t count;
    void operator()(T* memory) const noexcept { std::allocator<T>().deallocate(memory, count); }
  };

  std::unique_ptr<T, deallocator> storage_;
  T* end_;
};

template <class Iterator, class Less>
class merge_sort {
 public:
  static void run(Iterator first, std::ptrdiff_t count, Less less) { merge_sort(count, less).sort(first, count); }

 private:
  using item = std::iter_value_t<Iterator>;

  static constexpr std::ptrdiff_t few = 12;
  /// A buffered merge of this many stays in the second-level cache, and takes well under a millisecond.
  static constexpr auto longest_merge =
      static_cast<std::ptrdiff_t>(std::max<std::size_t>((1 << 19) / sizeof(item), 64));

  merge_sort(std::ptrdiff_t count, Less less)
      : less_(less), serial_limit_(std::clamp<std::ptrdiff_t>(count / 16, 64, longest_merge)) {}

  void sort(Iterator first, std::ptrdiff_t count) const {
    if (count <= few) return sort_few(first, count, less_);
    const std::ptrdiff_t half = count / 2;
    weft::join([=, this] { sort(first, half); }, [=, this] { sort(first + half, count - half); });
    merge(first, half, count - half);
  }

  /// Merges the `left` items at `first` with the `right` that follow them.
  void merge(Iterator first, std::ptrdiff_t left, std::ptrdiff_t right) const {
    if (left == 0 || right == 0 || !less_(first[left], first[left - 1])) return;
    const std::ptrdiff_t count = left + right;
    if (count <= serial_limit_) return merge_through_buffer(first, left, right);
    // Cutting where the runs meet makes the exchange a plain swap, but lopsided runs must be cut in the middle.
    const std::ptrdiff_t cut = std::min(left, right) >= count / 4 ? left : count / 2;
    const std::ptrdiff_t from_left = share_of_left(first, left, right, cut);
    const std::ptrdiff_t from_right = cut - from_left;
    rotate_in_parallel(first + from_left, left - from_left, from_right);
    weft::join([=, this] { merge(first, from_left, from_right); },
               [=, this] { merge(first + cut, left - from_left, right - from_right); });
  }

  /// How many of the first `cut` merged items come from the left run.
  [[nodiscard]] std::ptrdiff_t share_of_left(Iterator first, std::ptrdiff_t left, std::ptrdiff_t right,
                                             std::ptrdiff_t cut) const {
    std::ptrdiff_t low = std::max<std::ptrdiff_t>(cut - right, 0);
    for (std::ptrdiff_t high = std::min(cut, left); low != high;) {
      const std::ptrdiff_t guess = low + ((high - low) / 2);
      if (less_(first[left + cut - guess - 1], first[guess])) {
        high = guess;
      } else {
        low = guess + 1;
      }
    }
    return low;
  }

  void merge_through_buffer(Iterator out, std::ptrdiff_t left_count, std::ptrdiff_t right_count) const {
    const moved_items<item> buffer(out, left_count);
    const Less less = less_;
    item* left = buffer.begin();
    Iterator right = out + left_count;
    const auto interleave = [&, left_end = buffer.end(), right_end = right + right_count] {
      for (; left != left_end && right != right_end; ++out) {
        const bool from_right = less(*right, *left);
        if constexpr (cheap_items<Iterator>) {
          *out = *(from_right ? std::addressof(*right) : left);
          right += static_cast<std::ptrdiff_t>(from_right);
          left += static_cast<std::ptrdiff_t>(!from_right);
        } else if (from_right) {
          *out = std::ranges::iter_move(right++);
        } else {
          *out = std::move(*left++);
        }
      }
    };
    // The gap before `right` is always as long as what remains in the buffer.
    then_always(interleave, [&] { std::move(left, buffer.end(), out); });
  }

  Less less_;
  std::ptrdiff_t serial_limit_;
};

}  // namespace weft::detail
