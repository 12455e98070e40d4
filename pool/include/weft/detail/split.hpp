#pragma once

// Lazy splitting of an index range, on which every loop is built.
//
// A range is halved until a piece takes a few microseconds. While a piece runs, all that lies to its right is in
// latent forks, the farthest half in the oldest. A thread with no fork on offer halves even a small piece.

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <weft/detail/strand.hpp>

// At -O2 g++ vectorises only loops that need no remainder and no test for overlap, which leaves out nearly all.
#if defined(__GNUC__) && !defined(__clang__)
#define WEFT_VECTORISED [[gnu::noinline, gnu::optimize("vect-cost-model=dynamic")]]
#else
#define WEFT_VECTORISED [[gnu::noinline]]
#endif

namespace weft::detail {

/// Watches the calling thread's fork stack for signs that other threads want work.
class demand {
 public:
  /// Whether a thief would find a fork.
  [[nodiscard]] bool is_met() const noexcept {
    constexpr int attention_bits = 8;
    return (gate_ << attention_bits) < (reinterpret_cast<std::uintptr_t>(stack_.top.load(relaxed)) << attention_bits);
  }

  /// Whether a thief has come since this was made.
  [[nodiscard]] bool has_changed() const noexcept { return stack_.gate.load(relaxed) != gate_; }

 private:
  const fork_stack_head& stack_ = *this_thread.forks;
  std::uintptr_t gate_ = stack_.gate.load(relaxed);
};

/// Splits a range into pieces of at most `largest` items for `run(strand, demand, begin, end)`, which returns how
/// far it got.
template <class Run>
struct splitter {
  Run run;
  std::uint64_t largest;

  void operator()(strand& here, std::uint64_t begin, std::uint64_t end) const {
    while (here.whole().wants(begin)) {
      const std::uint64_t count = end - begin;
      const demand thieves;
      if (count > std::min(here.stride(), largest) || (count > 1 && !thieves.is_met())) {
        fork_halves(*this, here, begin, end);
        return;
      }
      const std::uint64_t reached = here.whole().attempt(begin, [&] { return run(here, thieves, begin, end); });
      here.ran(reached - begin);
      if (reached == end) return;
      // The items may have become costly.
      here.read_clock();
      if (here.where().is_cancelled()) throw_cancelled();
      begin = reached;
    }
  }
};

template <class Run>
void split(loop& whole, std::uint64_t count, std::uint64_t largest, Run run) {
  if (count == 0) return;
  strand first(whole);
  splitter<Run>{run, largest}(first, 0, count);
}

/// Runs a piece block by block, and breaks off if a thief comes or the strand is cancelled. So costly items that
/// follow cheap ones hold up their thread for one block, not for a piece.
template <class Items>
WEFT_VECTORISED std::uint64_t run_blocks(Items items, const strand& here, demand thieves, std::uint64_t begin,
                                         std::uint64_t end) {
  const std::uint64_t block = here.block();
  const region& where = here.where();
  do {
    const std::uint64_t next = begin + std::min(block, end - begin);
    if (!items(begin, next)) return end;
    begin = next;
  } while (begin != end && !thieves.has_changed() && !where.is_cancelled(relaxed));
  return begin;
}

/// Calls `items(begin, end)`, in parallel, on short runs that cover `[0, count)`. It returns false if it has stopped
/// `whole`. `items` is copied, and should be a plain loop.
template <class Items>
void for_blocks(loop& whole, std::uint64_t count, const Items& items) {
  split(whole, count, count, [&items](const strand& here, demand thieves, std::uint64_t begin, std::uint64_t end) {
    return run_blocks(items, here, thieves, begin, end);
  });
}

/// Calls `item(i)`, in parallel, for each `i` of `[0, count)`. `item` is copied. It is a cancellation point.
template <class Item>
void for_items(std::uint64_t count, Item item) {
  loop whole(count);
  for_blocks(whole, count, [item](std::uint64_t begin, std::uint64_t end) {
    for (std::uint64_t i = begin; i != end; ++i) item(i);
    return true;
  });
}

template <class Chunk>
WEFT_VECTORISED void run_chunk(Chunk chunk, std::uint64_t begin, std::uint64_t end) {
  chunk(begin, end);
}

/// Calls `chunk(begin, end)`, in parallel, on pieces that cover `[0, count)`. It is a cancellation point.
template <class Chunk>
void for_chunks(std::uint64_t count, const Chunk& chunk) {
  // Long enough to pay for what a body sets up for each chunk, and short enough for deadlines.
  constexpr std::int64_t aim = 50'000;
  loop whole(count, aim);
  // A chunk cannot be broken off, so this bounds the harm when costly items follow cheap ones.
  const std::uint64_t largest = std::min(whole.share(), std::clamp<std::uint64_t>(count / 256, 2048, 16384));
  split(whole, count, largest, [&chunk](const strand&, demand, std::uint64_t begin, std::uint64_t end) {
    run_chunk(chunk, begin, end);
    return end;
  });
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

  /// Calls `use` with the indices at the offsets `[begin, end)`.
  template <class Use>
  [[gnu::always_inline]] void for_each(std::uint64_t begin, std::uint64_t end, Use&& use) const {
    // Counting in the index's own type lets the compiler see that it does not wrap.
    for (index_type i = (*this)[begin], stop = (*this)[end]; i < stop; ++i) static_cast<void>(use(index_type{i}));
  }

 private:
  index_type first_;
  std::uint64_t size_ = 0;
};

}  // namespace weft::detail
