#pragma once

#include <chrono>
#include <source_location>
#include <type_traits>

#include <weft/cancel.hpp>
#include <weft/clock.hpp>

namespace weft {

/// A pausing task's right to pause. The task gets it as its first parameter and passes it to whatever may pause.
/// Using it in sync code or in another task is a `usage_error`.
class fiber {
 public:
  fiber(const fiber&) = delete;
  fiber& operator=(const fiber&) = delete;

 protected:
  fiber() = default;
  ~fiber() = default;
};

namespace detail {

/// How many more operations the running task does before its loop reads the clock, and may make it yield.
[[gnu::tls_model("initial-exec")]] extern __thread int operations_left;

/// Counts an operation. Returns false if `share_thread_now` must follow, which is the only part that can pause.
[[gnu::always_inline]] inline bool may_carry_on(const fiber& f) noexcept {
  return this_thread.pausable == &f && --operations_left > 0 && !inside_onetbb();
}
[[gnu::cold]] void share_thread_now(fiber& f, const char* operation, std::source_location site);

/// Throws `usage_error` unless the task of `f` is running here and may pause.
void require_pausable(const fiber& f, const char* operation, std::source_location site);
/// The same, and lets other tasks run if this one has long held the thread.
[[gnu::always_inline]] inline void share_thread(fiber& f, const char* operation, std::source_location site) {
  if (!may_carry_on(f)) [[unlikely]]
    share_thread_now(f, operation, site);
}

void yield_thread(fiber& f, std::source_location site);
/// Returns false if it was cancelled.
[[nodiscard]] bool sleep(fiber& f, clock::time_point deadline, const char* operation, std::source_location site);

/// A `fiber&` and the line that passed it, for functions whose parameter pack leaves no room for the line.
struct located_fiber {
  located_fiber(fiber& passed, std::source_location at = std::source_location::current()) noexcept
      : f(passed), site(at) {}
  fiber& f;
  std::source_location site;
};

}  // namespace detail

/// What every operation that can pause does first, whether or not it will wait. It throws `usage_error` if `f` may
/// not pause here and `cancelled` if the task is, and now and then lets other tasks run.
[[gnu::always_inline]] inline void checkpoint(fiber& f, const char* operation,
                                              std::source_location site = std::source_location::current()) {
  detail::share_thread(f, operation, site);
  check_cancel();
}

/// Lets the other ready tasks of this thread run. It is a cancellation point.
inline void yield(fiber& f, std::source_location site = std::source_location::current()) {
  detail::yield_thread(f, site);
  check_cancel();
}

/// Pauses for at least `length`. A length of zero or less yields. It is a cancellation point.
[[gnu::always_inline]] inline void sleep_for(fiber& f, timespan length,
                                             std::source_location site = std::source_location::current()) {
  if (!detail::sleep(f, deadline_after(length), "sleep_for", site)) detail::throw_cancelled();
}

/// Pauses until `moment`, which may be past. A moment of another clock is converted once, at the call.
/// It is a cancellation point.
template <class Clock, class Duration>
void sleep_until(fiber& f, std::chrono::time_point<Clock, Duration> moment,
                 std::source_location site = std::source_location::current()) {
  clock::time_point deadline{timespan(moment.time_since_epoch()).value()};
  if constexpr (!std::is_same_v<Clock, clock>) {
    using exact = std::chrono::duration<long double, std::nano>;  // cannot overflow
    deadline = deadline_after(exact(moment.time_since_epoch()) - exact(Clock::now().time_since_epoch()));
  }
  if (!detail::sleep(f, deadline, "sleep_until", site)) detail::throw_cancelled();
}
inline void sleep_until(fiber& f, unlimited_t /*moment*/, std::source_location site = std::source_location::current()) {
  sleep_until(f, never, site);
}

}  // namespace weft
