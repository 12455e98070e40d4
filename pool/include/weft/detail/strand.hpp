#pragma once

// What the threads that share a loop know of their own speed and of each other.
//
// A strand is one thread's run through consecutive items: the caller's, and one more for each steal. Thieves take
// the farthest fork first, so every strand that begins after an item lies wholly to its right.

#include <bit>
#include <cstdint>
#include <exception>
#include <limits>

#include <weft/detail/cpu.hpp>
#include <weft/detail/fork.hpp>

namespace weft::detail {

/// Learns how many items take about `aim` ticks. It starts at one, since any item may be costly.
class pacer {
 public:
  static constexpr std::uint64_t longest_stride = 1 << 17;

  explicit pacer(std::int64_t aim) noexcept : aim_(aim) {}

  /// The latest estimate, a power of two.
  [[nodiscard]] std::uint64_t pace() const noexcept { return pace_; }
  /// The same, but growing at most sixteenfold with each reading.
  [[nodiscard]] std::uint64_t stride() const noexcept { return stride_; }

  /// Counts finished items, and reads the clock once per stride.
  void ran(std::uint64_t items) noexcept {
    since_reading_ += items;
    if (since_reading_ >= stride_) read_clock();
  }

  void read_clock() noexcept;

 private:
  std::int64_t aim_;
  std::uint64_t pace_ = 1;
  std::uint64_t stride_ = 1;
  std::uint64_t since_reading_ = 0;
  std::int64_t read_at_ = ticks();
};

/// The region of the piece that this thread is running, if that piece's items have been taking under a microsecond.
[[gnu::tls_model("initial-exec")]] extern __thread const region* brisk_region;

class stolen_strand;

/// One call of a loop over `[0, count)`.
class split_loop {
 public:
  /// The ticks that a piece should take: stealing a shorter one, and moving its data, costs more than it saves.
  static constexpr std::int64_t usual_aim = 12'000;

  /// Throws `cancelled` if the caller is. The rest of the block is sync code.
  explicit split_loop(std::uint64_t count, std::int64_t aim = usual_aim)
      : aim_(aim), share_(std::bit_floor((count / 8) | 1)) {}

  /// The most items to run blindly, lest a short loop whose first items are cheap end up on one thread.
  [[nodiscard]] std::uint64_t share() const noexcept { return share_; }

  /// Declares the items after `index` unwanted, and cancels the strands that run them.
  void stop_after(std::uint64_t index) noexcept;
  [[nodiscard]] bool wants(std::uint64_t index) const noexcept { return index <= last_wanted_.load(relaxed); }

  /// Returns `work()`, which handles items from `index` on. If it throws, everything to the right stops at once,
  /// rather than when the exception has waited for the strands to the left.
  template <class Work>
  [[gnu::always_inline]] decltype(auto) attempt(std::uint64_t index, Work&& work) {
    try {
      return work();
    } catch (...) {
      stop_after(index);
      throw;
    }
  }

 private:
  friend class strand;
  friend class stolen_strand;

  fork_section section_;
  std::int64_t aim_;
  std::uint64_t share_;
  atomic<std::uint64_t> last_wanted_{std::numeric_limits<std::uint64_t>::max()};
  // Guards `stolen_` and changes of `last_wanted_`. Thieves write it, so it is kept from what every piece reads.
  alignas(cache_line) spinlock lock_;
  list_of<stolen_strand> stolen_;
};

class strand : public pacer {
 public:
  explicit strand(split_loop& owner) noexcept : pacer(owner.aim_), loop_(owner) {}
  strand(const strand&) = delete;
  strand& operator=(const strand&) = delete;

  [[nodiscard]] split_loop& whole() const noexcept { return loop_; }
  [[nodiscard]] region& where() const noexcept { return where_; }
  [[nodiscard]] bool is_on_this_thread() const noexcept { return &where_ == this_thread.current; }

 private:
  split_loop& loop_;
  region& where_ = *this_thread.current;
};

/// A thief's strand, which `split_loop::stop_after` can find.
class stolen_strand : public strand, public list_hook {
 public:
  /// Throws `cancelled` if the item `first` is no longer wanted.
  stolen_strand(split_loop& owner, std::uint64_t first);
  ~stolen_strand();

 private:
  friend class split_loop;

  std::uint64_t first_;
};

/// Reports a failure that another one, or a match, to its left has made irrelevant. Does nothing for null.
void report_unreached(const std::exception_ptr& failure) noexcept;

/// Where to halve `[begin, end)`. Cutting at multiples of 16 leaves vectorised bodies no remainder.
[[nodiscard]] constexpr std::uint64_t middle_of(std::uint64_t begin, std::uint64_t end) noexcept {
  const std::uint64_t half = (end - begin) / 2;
  return begin + (half >= 16 ? half & ~std::uint64_t{15} : half);
}

template <class Job>
[[gnu::noinline]] auto run_as_thief(Job& job, split_loop& whole, std::uint64_t begin, std::uint64_t end) {
  stolen_strand own(whole, begin);
  return job(own, begin, end);
}

/// Returns the results of `job(strand, begin, end)` for both halves of a range. The right one may be stolen.
template <class Job>
[[gnu::always_inline]] inline auto fork_halves(Job& job, strand& here, std::uint64_t begin, std::uint64_t end) {
  const std::uint64_t middle = middle_of(begin, end);
  const auto left = [=, &job, &here] { return job(here, begin, middle); };
  const auto right = [=, &job, &here] {
    if (here.is_on_this_thread()) [[likely]]
      return job(here, middle, end);
    return run_as_thief(job, here.whole(), middle, end);
  };
  return fork_join<decltype(left), decltype(right)>(left, right);
}

}  // namespace weft::detail
