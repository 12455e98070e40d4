#pragma once

#include <cstdint>
#include <limits>

#include <weft/detail/atomic.hpp>

namespace weft::detail {

/// A moment of the steady clock in nanoseconds, as `steady_nanoseconds` gives it.
using steady_time = std::int64_t;
inline constexpr steady_time steady_never = std::numeric_limits<steady_time>::max();

/// Sleeps while `word` holds `expected`, at most until `deadline`. It may return early.
void futex_wait(const atomic<std::uint32_t>& word, std::uint32_t expected, steady_time deadline) noexcept;

/// Wakes the threads that sleep on `word`. Only the address is used, so the word may already be gone.
void futex_wake(const atomic<std::uint32_t>* word) noexcept;

/// A flag that one thread can sleep on. `raise` is the raiser's last access, so the sleeper may then destroy it.
class wake_flag {
 public:
  [[nodiscard]] bool is_raised() const noexcept { return state_.load(acquire) == raised; }

  void raise() noexcept {
    raise([] {});
  }

  /// The same, and calls `last_access` before the slow part, in which the sleeper may take over the processor.
  template <class LastAccess>
  void raise(LastAccess last_access) noexcept {
    const auto* const word = &state_;
    const bool was_sleeping = state_.exchange(raised, release) == sleeping;
    last_access();
    if (was_sleeping) futex_wake(word);
  }

  /// Sleeps until the flag is raised, at most until `deadline`. It may return early.
  void sleep(steady_time deadline) noexcept {
    std::uint32_t seen = lowered;
    if (state_.compare_exchange(seen, sleeping) || seen == sleeping) futex_wait(state_, sleeping, deadline);
  }

  void wait() noexcept {
    while (!is_raised()) sleep(steady_never);
  }

  /// For the sleeper, before it looks for what the raiser left.
  void lower() noexcept { state_.exchange(lowered); }

 private:
  static constexpr std::uint32_t lowered = 0;
  static constexpr std::uint32_t sleeping = 1;
  static constexpr std::uint32_t raised = 2;

  atomic<std::uint32_t> state_{lowered};
};

}  // namespace weft::detail
