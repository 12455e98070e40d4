#pragma once

// Lazy splitting of an index range, on which every loop is built.
//
// A range is halved until a piece takes a few microseconds. While a piece runs, all that lies to its right is in
// latent forks, the farthest half in the oldest.

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>

#include <weft/detail/blocks.hpp>
#include <weft/detail/strand.hpp>

namespace weft::detail {

/// Tells whether another thread is asking this one for work, or `where` has been cancelled.
class interruptions {
 public:
  explicit interruptions(const region& where) noexcept : where_(where) {}

  [[nodiscard]] bool has_one() const noexcept { return stack_.is_asked() || where_.is_cancelled(relaxed); }

 private:
  const region& where_;
  const fork_stack_head& stack_ = *this_thread.forks;
};

/// Runs a piece block by block, and breaks off if another thread asks for work or the strand is cancelled. So costly
/// items that follow cheap ones hold up their thread for one block, not for a piece. Returns how far it got.
template <class Items>
WEFT_VECTORISED std::uint64_t run_blocks(const Items& shared_items, const region& where, std::uint64_t block,
                                         std::uint64_t begin, std::uint64_t end) {
  const Items items = shared_items;  // no store of the body's can change a copy
  const interruptions watch(where);
  return in_blocks<length_for_stores>(block, begin, end, items, [&watch] { return watch.has_one(); });
}

/// How a loop's items are handed to its body.
enum class portion : std::uint8_t {
  item,   ///< One by one, so a block costs little more than its items.
  chunk,  ///< A block in each call, for which the body may set something up.
};

/// Shares out the calls of `items(begin, end)`, which returns false if it has stopped the loop.
template <portion Portion, class Items>
class splitter {
 public:
  splitter(const Items& items, std::uint64_t count) noexcept : items_(items), count_(count) {}

  /// Runs the items from `begin` on.
  void run(split_loop& whole, std::uint64_t begin = 0) const {
    if (begin == count_) return;
    strand first(whole);
    if (begin != 0 || count_ <= few || count_ > many) return (*this)(first, begin, count_);
    probe(first, 0);
  }

  void operator()(strand& here, std::uint64_t begin, std::uint64_t end) const {
    while (here.whole().wants(begin)) {
      if (end - begin > std::min(here.stride(), longest_piece)) {
        fork_halves(*this, here, begin, end);
        return;
      }
      const std::uint64_t reached = here.whole().attempt(begin, [&] {
        const bool brisk = Portion == portion::item && here.stride() >= 16;
        const scoped_value<const region*> hint(brisk_region, brisk ? &here.where() : nullptr);
        return run_blocks(items_, here.where(), block_for(here), begin, end);
      });
      if (count_ <= few) return;
      here.ran(reached - begin);
      if (reached == end) return;
      // A thief may be waiting for an answer, or the items may have become costly.
      attend();
      here.read_clock();
      if (here.where().is_cancelled()) throw_cancelled();
      begin = reached;
    }
  }

 private:
  /// So few items are each given a fork, which is cheaper than timing them and suits any mix of costs.
  static constexpr std::uint64_t few = 8;
  /// More than this are worth sharing however cheap. Plain halving then gives each thread the same items each time the
  /// loop is run, and they stay in its cache.
  static constexpr std::uint64_t many = 1 << 15;
  static constexpr std::uint64_t longest_piece = Portion == portion::chunk ? 1 << 16 : pacer::longest_stride;

  /// Times the first items, with all the rest in one fork, for as long as the stride keeps growing.
  /// So a short, cheap loop makes three or four forks, and offers thieves almost nothing.
  void probe(strand& here, std::uint64_t begin) const {
    const std::uint64_t cut = here.stride();
    const bool too_short_to_steal = begin == 0 || here.pace() >= std::min(8 * cut, count_);
    if (cut <= begin || cut >= count_ || !too_short_to_steal) return (*this)(here, begin, count_);
    const auto timed = [=, this, &here] {
      (*this)(here, begin, cut);
      if (begin != 0) here.read_clock();
    };
    const auto rest = [=, this, &here] {
      if (here.is_on_this_thread()) [[likely]]
        return probe(here, cut);
      run_as_thief(*this, here.whole(), cut, count_);
    };
    fork_join<decltype(timed), decltype(rest)>(timed, rest);
  }

  /// Never so much of the loop that one thread could end up with most of its cost.
  [[nodiscard]] std::uint64_t block_for(const strand& here) const noexcept {
    const std::uint64_t share = here.whole().share();
    if constexpr (Portion == portion::chunk) return std::min(share, std::clamp<std::uint64_t>(share / 32, 2048, 16384));
    return here.stride() < full_block ? 1 : std::min(share, full_block);
  }

  // Thieves read these for each piece, so they share no line with what the caller writes on its stack.
  alignas(cache_line) Items items_;
  std::uint64_t count_;
};

/// Calls `items(begin, end)`, in parallel, on blocks that cover `[0, count)`. `items` returns true, and is copied
/// often. It is a cancellation point.
template <class Items>
void for_blocks(std::uint64_t count, const Items& items) {
  std::uint64_t done = 0;
  // A loop inside a brisk item is as short as its predecessors were, until another thread's hunger says otherwise.
  if (const region* const where = this_thread.current;
      where == brisk_region && where != nullptr && count >= 4 && !interruptions(*where).has_one()) {
    done = run_blocks(items, *where, std::min(count / 4, full_block), 0, count);
    if (done == count) return;
    brisk_region = nullptr;
  }
  split_loop whole(count);
  splitter<portion::item, Items>(items, count).run(whole, done);
}

/// Calls `item(i)` for each `i` of `[0, count)`, in the same way.
template <class Item>
void for_items(std::uint64_t count, Item item) {
  for_blocks(count, [item](std::uint64_t begin, std::uint64_t end) {
    for (std::uint64_t i = begin; i != end; ++i) item(i);
    return true;
  });
}

/// A temporary that nothing can change, and whose copies nobody can tell from it: in practice, a small lambda.
template <class Body, class Index>
concept copied_freely = std::is_class_v<Body> && std::is_trivially_copy_constructible_v<Body> && sizeof(Body) <= 64 &&
                        !std::is_copy_assignable_v<Body> && std::invocable<const Body&, Index>;

/// How a loop holds its body. A copy's captures stay in registers; an original's are loaded again for each block.
template <class Body, class Index>
using held_body =
    std::conditional_t<copied_freely<Body, Index>, Body, std::reference_wrapper<std::remove_reference_t<Body>>>;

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

  /// Calls `use` with the indices at the offsets `[begin, end)`, which are at most a full block.
  template <class Use>
  [[gnu::always_inline]] void for_each(std::uint64_t begin, std::uint64_t end, Use&& use) const {
    const index_type start = (*this)[begin];
    if constexpr (std::is_unsigned_v<index_type> && sizeof(index_type) < sizeof(std::uint64_t)) {
      // Only such a comparison shows the compiler that a narrow unsigned index does not wrap.
      for (index_type i = start, stop = (*this)[end]; i < stop; ++i) static_cast<void>(use(index_type{i}));
    } else {
      // This shows it how long a full block is.
      for (index_type step = 0, count = static_cast<index_type>(end - begin); step != count; ++step)
        static_cast<void>(use(static_cast<index_type>(start + step)));
    }
  }

 private:
  index_type first_;
  std::uint64_t size_ = 0;
};

}  // namespace weft::detail
