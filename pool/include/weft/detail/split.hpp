#pragma once

// Lazy splitting of an index range, on which every loop is built.

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <weft/detail/cpu.hpp>
#include <weft/detail/fork.hpp>

namespace weft::detail {

/// Chooses the size of the pieces that one thread runs without a fork. A piece cannot be stolen or cancelled, so it
/// should take a few microseconds; sizes start at one and follow the measured speed.
class piece_pacer {
 public:
  explicit piece_pacer(std::uint64_t largest) noexcept : largest_(largest) {}

  /// A pacer for a loop of `count` items.
  static piece_pacer for_loop(std::uint64_t count) noexcept {
    // The bounds limit the harm when cheap items are followed by costly ones.
    return piece_pacer(std::clamp<std::uint64_t>((count + 7) / 8, 1, 2048));
  }

  [[nodiscard]] piece_pacer for_thief() const noexcept { return piece_pacer(largest_); }
  [[nodiscard]] bool belongs_to_this_thread() const noexcept { return thread_ == &this_thread; }
  [[nodiscard]] std::uint64_t piece() const noexcept { return std::min(per_reading_, largest_); }

  void ran(std::uint64_t items) noexcept {
    since_reading_ += items;
    if (since_reading_ < per_reading_) return;
    const std::int64_t now = ticks();
    const std::int64_t elapsed = now - std::exchange(read_at_, now);
    since_reading_ = 0;
    if (elapsed < aim) {
      per_reading_ = std::min(per_reading_ * (elapsed < aim / 8 ? 8 : 2), 8 * largest_);
    } else if (elapsed > 4 * aim) {
      per_reading_ = std::max<std::uint64_t>(per_reading_ / static_cast<std::uint64_t>(elapsed / aim), 1);
    }
  }

 private:
  static constexpr std::int64_t aim = 2000;  // ticks; reading the clock and forking then cost about 1%

  const thread_state* thread_ = &this_thread;
  std::uint64_t largest_;
  std::uint64_t per_reading_ = 1;
  std::uint64_t since_reading_ = 0;
  std::int64_t read_at_ = ticks();
};

/// Calls `piece(begin, end)` on consecutive pieces of a range. While a piece runs, all that lies to its right is in
/// latent forks, the farthest half in the oldest.
template <class Piece>
void split(std::uint64_t begin, std::uint64_t end, piece_pacer& pacer, Piece& piece) {
  const std::uint64_t count = end - begin;
  if (count <= pacer.piece()) {
    piece(begin, end);
    pacer.ran(count);
    return;
  }
  // Cutting at multiples of 16 leaves vectorised bodies no remainder.
  const std::uint64_t middle = begin + (count >= 32 ? (count / 2) & ~std::uint64_t{15} : count / 2);
  const auto left = [=, &pacer, &piece] { split(begin, middle, pacer, piece); };
  const auto right = [=, &pacer, &piece] {
    if (pacer.belongs_to_this_thread()) return split(middle, end, pacer, piece);
    piece_pacer own = pacer.for_thief();
    split(middle, end, own, piece);
  };
  fork_join<decltype(left), decltype(right)>(left, right);
}

/// Calls `piece(begin, end)`, in parallel, on pieces that cover `[0, count)`. It is a cancellation point.
template <class Piece>
void for_pieces(std::uint64_t count, Piece&& piece) {
  const fork_section section;
  if (count == 0) return;
  piece_pacer pacer = piece_pacer::for_loop(count);
  split(0, count, pacer, piece);
}

template <class T>
concept index = std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= sizeof(std::uint64_t);

/// `[first, last)` in the bounds' common type. It is empty if they are reversed.
template <index First, index Last>
class index_range {
 public:
  using index_type = std::common_type_t<First, Last>;

  index_range(First first, Last last, const char* operation) : first_(static_cast<index_type>(first)) {
    if (std::cmp_greater_equal(+first, +last)) return;
    if (std::is_unsigned_v<index_type> && std::cmp_less(+first, 0))
      refuse(operation, "the first index is negative and the last is unsigned. Give both a signed type.");
    size_ = static_cast<std::uint64_t>(last) - static_cast<std::uint64_t>(first);
  }

  [[nodiscard]] std::uint64_t size() const noexcept { return size_; }
  [[nodiscard]] index_type operator[](std::uint64_t offset) const noexcept {
    return static_cast<index_type>(static_cast<std::uint64_t>(first_) + offset);
  }

 private:
  index_type first_;
  std::uint64_t size_ = 0;
};

}  // namespace weft::detail
