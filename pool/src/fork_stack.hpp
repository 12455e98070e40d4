#pragma once

// A thread's latent forks, and how other threads steal them. docs/stealing.md argues for each step.
//
// Invariants:
//  - Slots below `bottom` (the address in `gate`) are claimed, and those from there up to `top` are latent.
//  - Only the owner writes `top` and the slots. `bottom` changes only under the lock.
//  - The owner stores `top` and then loads `gate`; a thief changes `gate` and then loads `top`. One of them must see
//    the other, and the thief pays for that fence: by getting an answer to this very request, or by `membarrier`.
//  - Steals come in runs, so for a while after one the owner pays instead, and fences each push and pop. Thieves rely
//    on that while `owner_fences_` is set, which is cleared only under the lock.
//  - An owner that sees its slot claimed takes the lock, and so learns whether the claim held.
//  - The owner leaves a stolen fork's frame only after `theft::done`, which is the thief's last access.

#include <cstdint>
#include <exception>
#include <memory>

#include <weft/detail/fork.hpp>
#include <weft/detail/spinlock.hpp>

#include "futex.hpp"
#include "thread_slots.hpp"

namespace weft::detail {

class fork_stack;
class pool;

/// The forks at or above `base` in `stack`: those made by whatever its thread has begun at that height.
struct fork_range {
  fork_stack* stack = nullptr;
  fork** base = nullptr;

  /// What the calling thread, which is in a `fork_section`, will fork from now on.
  static fork_range from_here() noexcept;
};

/// A fork being run by a thief. The fork's owner destroys it.
struct theft {
  fork* loot = nullptr;
  region* origin = nullptr;
  fork_range descendants;
  region context;
  std::exception_ptr failure;
  wake_flag done;
};

class fork_stack : public fork_stack_head {
 public:
  /// How many forks may be pending on one thread.
  static constexpr std::size_t capacity = std::size_t{1} << 20;

  /// Throws `std::bad_alloc`.
  fork_stack();
  fork_stack(const fork_stack&) = delete;
  fork_stack& operator=(const fork_stack&) = delete;

  static thread_slots<fork_stack>& all();
  static fork_stack& of_this_thread() noexcept { return static_cast<fork_stack&>(*this_thread.forks); }

  // For the owner.

  /// Puts the empty stack at the disposal of `workers`.
  void open(pool& workers) noexcept;
  void close() noexcept { workers_ = nullptr; }
  [[nodiscard]] pool* workers() const noexcept { return workers_; }
  [[nodiscard]] fork** limit() const noexcept { return slots_ + capacity; }
  [[nodiscard]] bool is_of_this_process() const noexcept;
  void set_guest(bool guest) noexcept {
    if (is_guest() != guest) guest_.store(guest, relaxed);
  }
  /// Completes a push that met the gate.
  void attend() noexcept;
  /// Completes a pop that met the gate. Returns the theft, still on the stack, or null if the fork is the owner's.
  [[nodiscard]] theft* resolve_pop(fork** slot) noexcept;
  /// Pops a stolen fork whose thief is done.
  void forget_stolen(fork** slot) noexcept;

  // For other threads.

  [[nodiscard]] bool serves(const pool& workers) const noexcept;
  /// Whether the forks descend from a thread outside the pool, which counts as one of the pool's number.
  [[nodiscard]] bool is_guest() const noexcept { return guest_.load(relaxed); }
  /// Whether the oldest latent fork, if there is one, lies at or above `base`.
  [[nodiscard]] bool offers(fork** base = nullptr) const noexcept;
  /// Changes the gate harmlessly, which tells an owner in a long piece of a loop that a thread has nothing to do.
  void show_hunger() noexcept;
  /// Like `offers`, but waits out a claim that may yet be withdrawn.
  [[nodiscard]] bool surely_offers() noexcept;
  /// Makes the owner's next fork wake a helper. Returns whether that is new.
  bool arm() noexcept;
  /// Takes the oldest latent fork for the calling thread, if it lies at or above `base` and `still_wanted` agrees
  /// once the fork is certain to be there. The caller must then `run_theft`.
  [[nodiscard]] theft* steal(fork** base, function_ref<bool()> still_wanted) noexcept;

 private:
  [[nodiscard]] fork** bottom() const noexcept;
  /// Returns the gate as it found it.
  std::uintptr_t answer_thieves() noexcept;
  void stop_fencing() noexcept;
  [[nodiscard]] bool synchronise_with_owner() noexcept;

  /// How many pushes and pops the owner fences after a steal. Together they cost about as much as an answer.
  static constexpr int fenced_steps = 256;

  // Thieves peek at these, so they share no line with `top`.
  alignas(cache_line) atomic<std::uint64_t> pool_id_{0};
  atomic<bool> guest_{true};
  fork** slots_;
  std::uint32_t generation_;

  alignas(cache_line) spinlock lock_;
  atomic<std::uint64_t> request_{0};
  atomic<std::uint64_t> answer_{0};
  atomic<bool> owner_fences_{false};
  atomic<bool> membarrier_refused_{false};

  alignas(cache_line) pool* workers_ = nullptr;  // null outside a section
  int fenced_steps_left_ = fenced_steps;
};

/// Runs a stolen fork on the calling thread, and returns the ticks that it took.
std::int64_t run_theft(theft& stolen) noexcept;

/// Has every thread of the process execute a full fence. Returns false if the kernel refuses.
bool fence_all_threads() noexcept;

}  // namespace weft::detail
