#pragma once

// What the running code's thread knows about it, and the ways of changing that for a while.

#include <utility>

#include <weft/detail/region.hpp>
#include <weft/errors.hpp>

namespace weft {
class fiber;
}

namespace weft::detail {

struct fork;
struct fork_stack_head;

struct thread_state {
  region* current;         ///< Null on a plain thread.
  fork_stack_head* forks;  ///< Never null; a thread that has not forked yet has an empty stand-in.
  fork** fork_limit;       ///< Null outside the outermost fork, which sends that fork down the slow path.
  const fiber* pausable;   ///< The task that may pause here. Null in sync code.
};

// `__thread` rather than `thread_local` promises that there is no initialiser to check for.
[[gnu::tls_model("initial-exec")]] extern __thread thread_state this_thread;

/// The running code's region. A plain thread gets the default runtime's, which starts that runtime.
[[nodiscard]] region& default_region();
[[nodiscard]] inline region& current_region() {
  return this_thread.current != nullptr ? *this_thread.current : default_region();
}

/// Gives a variable another value until the end of the block.
template <class T>
class [[nodiscard]] scoped_value {
 public:
  scoped_value(T& variable, std::type_identity_t<T> value) noexcept
      : variable_(variable), saved_(std::exchange(variable, value)) {}
  scoped_value(const scoped_value&) = delete;
  scoped_value& operator=(const scoped_value&) = delete;
  ~scoped_value() { variable_ = saved_; }

 private:
  T& variable_;
  T saved_;
};

/// Marks the rest of the block as sync code, in which pausing is refused.
class [[nodiscard]] sync_code {
 public:
  sync_code() noexcept = default;

 private:
  scoped_value<const fiber*> pausable_{this_thread.pausable, nullptr};
};

/// A new region below the running code's, which that code is in until the end of the block.
class [[nodiscard]] nested_region : public region {
 public:
  /// `replaced_locals`, if given, take the place of the inherited ones.
  explicit nested_region(barrier kept_out = barrier::none, const task_locals* replaced_locals = nullptr);
  ~nested_region() { this_thread.current = outer_; }

 private:
  region* outer_;
};

/// Whether a oneTBB task is running on this thread.
[[nodiscard]] bool inside_onetbb() noexcept;

/// Runs `body` as sync code in `where`, which may belong to another runtime than the calling thread's work.
void run_as_guest(region& where, function_ref<void()> body);

}  // namespace weft::detail
