#pragma once

// The owner's side of a latent fork. The thief's side and the invariants are in src/fork_stack.hpp.

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include <weft/detail/call.hpp>
#include <weft/detail/context.hpp>
#include <weft/detail/cpu.hpp>

namespace weft::detail {

class pool;
struct theft;

/// The right branch of a `join`, in the forking frame. Nothing else happens to it unless it is stolen.
struct fork {
  void (*run)(fork&);
  union {
    region* origin;  ///< Until it is stolen.
    theft* stolen;   ///< Afterwards.
  };
};

/// The part of a thread's fork stack that every fork touches.
struct alignas(cache_line) fork_stack_head {
  /// The next free slot. Only the owner writes it.
  std::atomic<fork**> top{nullptr};
  /// The address of the oldest unclaimed slot, plus high bits that ask for the owner's attention. So one comparison
  /// with a slot's address covers every rare event.
  std::atomic<std::uintptr_t> gate{0};

  // The bits of `gate`, above every address.
  static constexpr std::uintptr_t wake_helper = std::uintptr_t{1} << 63;
  static constexpr std::uintptr_t answer_thief = std::uintptr_t{1} << 62;
  static constexpr std::uintptr_t fence_each_step = std::uintptr_t{1} << 61;

  /// Whether another thread is waiting for the owner's next push or pop.
  [[nodiscard]] bool is_asked() const noexcept { return gate.load(relaxed) >= answer_thief; }

  [[nodiscard]] bool needs_attention(fork** slot) const noexcept {
    // Keeps the compiler from moving this load above the store to `top`. The thief orders the processor.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return gate.load(relaxed) > reinterpret_cast<std::uintptr_t>(slot);
  }
};

/// Answers thieves and wakes helpers.
void attend() noexcept;

/// Finishes the pop of `slot`. Returns false if the fork is the owner's to run. Otherwise waits for the thief, and
/// returns true or throws what the branch threw.
[[nodiscard]] bool await_if_stolen(fork** slot);

/// Pops `slot` from inside the handler of its left branch's exception, cancelling and awaiting a thief.
/// Returns whether the fork holds a result. Throws the right branch's failure if it outranks the left one's.
[[nodiscard]] bool abandon(fork** slot);

/// Prepares the thread for forking until the end of the block, which is sync code.
class [[nodiscard]] fork_section {
 public:
  /// For the running code's pool. Throws `cancelled` if that code is.
  fork_section();
  explicit fork_section(pool& workers);
  fork_section(const fork_section&) = delete;
  fork_section& operator=(const fork_section&) = delete;
  ~fork_section();

 private:
  static pool& pool_unless_cancelled();

  thread_state outer_;
  bool opened_stack_ = false;
};

template <class Branch>
using branch_result = value_of<std::invoke_result_t<Branch&>>;

/// How a fork holds a branch: a small temporary by value, so that the owner's copy can stay in registers.
template <class Branch>
struct held_branch {
  using type = Branch&;
};
template <class Branch>
  requires(std::is_object_v<Branch> && std::is_trivially_copy_constructible_v<Branch> && sizeof(Branch) <= 64)
struct held_branch<Branch> {
  using type = Branch;
};

using word_pair = std::array<std::uintptr_t, 2>;

template <class Branch>
concept two_words = std::is_trivially_copyable_v<Branch> && sizeof(Branch) == sizeof(word_pair);

/// g++ would copy a branch that came in two registers by storing each and loading both at once, which stalls for
/// longer than the rest of the fork takes.
template <two_words Branch>
[[gnu::always_inline]] inline Branch copy_word_by_word(const Branch& original) noexcept {
  auto [low, high] = std::bit_cast<word_pair>(original);
  __asm__("" : "+r"(low), "+r"(high));
  return std::bit_cast<Branch>(word_pair{low, high});
}

template <class Branch>
struct fork_of : fork {
  using result_type = branch_result<Branch>;

  fork_of(Branch& right, region* from) noexcept : fork{&run_stolen, {from}}, branch(right) {}
  fork_of(Branch& right, region* from) noexcept
    requires two_words<Branch>
      : fork{&run_stolen, {from}}, branch(detail::copy_word_by_word(right)) {}
  fork_of(const fork_of&) = delete;
  fork_of& operator=(const fork_of&) = delete;
  ~fork_of() {}  // NOLINT(modernize-use-equals-default): `= default` would be deleted, because of the union

  static void run_stolen(fork& base) {
    auto& self = static_cast<fork_of&>(base);
    ::new (static_cast<void*>(std::addressof(self.result))) result_type(invoke_for_value(self.branch));
  }

  result_type take_result() {
    const std::unique_ptr<result_type, decltype([](auto* value) { std::destroy_at(value); })> owner(
        std::addressof(result));
    return std::move(result);
  }

  Branch branch;
  union {
    result_type result;  ///< Exists only once a thief has finished.
  };
};

template <class Left, class Right>
using fork_results = std::pair<branch_result<Left>, branch_result<Right>>;

template <class Left, class Right>
[[gnu::always_inline]] inline branch_result<Left> run_left(Left& left, fork_of<Right>& right, fork** slot) {
  try {
    return invoke_for_value(left);
  } catch (...) {
    if (abandon(slot)) std::destroy_at(std::addressof(right.result));
    throw;
  }
}

template <class Left, class Right>
[[gnu::always_inline]] inline fork_results<Left, Right> fork_at(fork_stack_head& stack, fork** slot, Left& left,
                                                                Right& right) {
  fork_of<Right> record(right, this_thread.current);
  *slot = &record;
  stack.top.store(slot + 1, release);
  if (stack.needs_attention(slot)) [[unlikely]]
    attend();

  branch_result<Left> first = run_left<Left, Right>(left, record, slot);

  stack.top.store(slot, release);
  if (stack.needs_attention(slot)) [[unlikely]] {
    if (await_if_stolen(slot)) return {std::move(first), record.take_result()};
  }
  if (record.origin->is_cancelled(relaxed)) [[unlikely]]
    throw_cancelled();
  return {std::move(first), invoke_for_value(right)};
}

template <class Left, class Right>
[[gnu::noinline]] fork_results<Left, Right> fork_outermost(Left left, Right right) {
  const fork_section section;
  fork_stack_head& stack = *this_thread.forks;
  return fork_at<Left, Right>(stack, stack.top.load(relaxed), left, right);
}

template <class Left, class Right>
[[gnu::always_inline]] inline fork_results<Left, Right> fork_inline(Left left, Right right) {
  fork_stack_head& stack = *this_thread.forks;
  fork** const slot = stack.top.load(relaxed);
  if (std::greater_equal<>{}(slot, this_thread.fork_limit) || this_thread.current->is_cancelled(relaxed)) [[unlikely]]
    return fork_outermost<Left, Right>(left, right);
  return fork_at<Left, Right>(stack, slot, left, right);
}

template <class Left, class Right>
[[gnu::noinline]] fork_results<Left, Right> fork_out_of_line(Left left, Right right) {
  return fork_inline<Left, Right>(left, right);
}

template <class Branch>
concept fits_registers = std::is_reference_v<Branch> || sizeof(Branch) <= 2 * sizeof(void*);

/// Runs `left` while `right` is open to theft, then `right` if nobody took it. The types are `held_branch` types.
template <class Left, class Right>
[[gnu::always_inline]] inline fork_results<Left, Right> fork_join(Left left, Right right) {
  // Without the fork in it, a recursive caller is small enough to be inlined into its own branches, and then its leaves
  // cost no call. That gain is lost if the branches must be passed through memory.
  if constexpr (fits_registers<Left> && fits_registers<Right>) {
    return fork_out_of_line<Left, Right>(left, right);
  } else {
    return fork_inline<Left, Right>(left, right);
  }
}

}  // namespace weft::detail
