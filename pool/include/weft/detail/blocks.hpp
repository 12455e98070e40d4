#pragma once

// How one thread runs consecutive items: in blocks, between which it looks for a cancellation.
//
// A look after every item would keep the compiler from vectorising. No timing can show that the next item is as cheap
// as the last, so even the cheapest come in short blocks, and that alone bounds how late a cancellation is seen.

#include <algorithm>
#include <cstdint>

#include <weft/detail/strand.hpp>

// At -O2 g++ vectorises only loops that need no remainder and no test for overlap, which leaves out nearly all.
#if defined(__GNUC__) && !defined(__clang__)
#define WEFT_VECTORISED [[gnu::noinline, gnu::optimize("vect-cost-model=dynamic")]]
#else
#define WEFT_VECTORISED [[gnu::noinline]]
#endif

namespace weft::detail {

/// The most items that a thread starts without looking for a cancellation.
inline constexpr std::uint64_t full_block = 32;

/// Whether the compiler is told how long a full block is. If it is, it needs no code for a remainder.
enum class block_length : std::uint8_t { hidden, shown };

/// For bodies that store. clang would unroll a block of known length, and then could not test its arrays for overlap.
#if defined(__clang__)
inline constexpr block_length length_for_stores = block_length::hidden;
#else
inline constexpr block_length length_for_stores = block_length::shown;
#endif

/// Calls `run(from, to)` on blocks of `[begin, end)`, until `interrupted()` holds after one.
/// Returns how far it got, or `end` once `run` has returned false.
template <block_length Length, class Run, class Interrupted>
[[gnu::always_inline]] inline std::uint64_t in_blocks(std::uint64_t block, std::uint64_t begin, std::uint64_t end,
                                                      const Run& run, const Interrupted& interrupted) {
  if (Length == block_length::shown && block == full_block) {
    while (end - begin >= full_block) {
      if (!run(begin, begin + full_block)) return end;
      begin += full_block;
      if (interrupted()) [[unlikely]]
        return begin;
    }
  }
  while (begin != end) {
    const std::uint64_t next = begin + std::min(block, end - begin);
    if (!run(begin, next)) return end;
    begin = next;
    if (interrupted()) [[unlikely]]
      break;
  }
  return begin;
}

/// Calls `run(from, to)` on blocks that cover `[begin, end)`, with a cancellation point before each. A block is no
/// longer than `pace`'s stride, so costly items come one by one.
template <class Run>
[[gnu::always_inline]] inline void run_paced(pacer& pace, std::uint64_t begin, std::uint64_t end, const Run& run) {
  const region& where = *this_thread.current;
  const auto cancelled = [&where] { return where.is_cancelled(relaxed); };
  const auto block = [&run](std::uint64_t from, std::uint64_t to) { return run(from, to), true; };
  while (begin != end) {
    if (cancelled()) throw_cancelled();
    const std::uint64_t stop = begin + std::min(pace.stride(), end - begin);
    const std::uint64_t reached = in_blocks<block_length::shown>(full_block, begin, stop, block, cancelled);
    pace.ran(reached - begin);
    begin = reached;
  }
}

}  // namespace weft::detail
