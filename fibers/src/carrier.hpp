#pragma once

// Everything that weft asks of Boost.Fiber, and what the sanitizers must be told about it.

#include <weft/detail/region.hpp>

#include "stack_pool.hpp"

namespace boost::fibers {
class context;
}

namespace weft::detail {

/// A Boost fiber that runs one task after another, or the context that a thread was in when it became a loop.
/// It belongs to one thread. Carriers resume each other directly, so the thread's Boost scheduling algorithm is
/// neither consulted nor replaced.
class carrier : public list_hook {
 public:
  /// The calling context.
  carrier();
  carrier(const carrier&) = delete;
  carrier& operator=(const carrier&) = delete;
  ~carrier();

  /// A carrier that lives at the top of `stack`, and calls `entry(argument)` when first resumed.
  /// `entry` must not return.
  static carrier& create(carrier& thread, stack_memory stack, void (*entry)(void*) noexcept, void* argument) noexcept;

  /// Ends a carrier that is suspended between two tasks, and so has nothing to unwind.
  [[nodiscard]] stack_memory destroy() noexcept;

  /// Suspends this carrier, which is running, and resumes `next`.
  void switch_to(carrier& next) noexcept;

  /// Starts to fetch what resuming this carrier will touch first: the frames around `paused_at`, and Boost's records.
  void prefetch(const void* paused_at) const noexcept;

  /// Empty for a thread's own context.
  [[nodiscard]] stack_memory stack() const noexcept { return stack_; }

  carrier* next_idle = nullptr;

 private:
  friend struct debug_layout;
  struct thread_record;

  carrier(carrier& thread, stack_memory stack) noexcept;
  void switch_sanitized(carrier& next) noexcept;
  void arrive_sanitized() noexcept;

  boost::fibers::context* context_ = nullptr;
  carrier& thread_;
  stack_memory stack_;
  // For the sanitizers, which also need the bounds of a thread's own stack.
  const void* bottom_ = nullptr;
  std::size_t size_ = 0;
  void* fake_stack_ = nullptr;
  void* tsan_fiber_ = nullptr;
};

}  // namespace weft::detail
