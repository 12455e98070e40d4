#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <source_location>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <weft/clock.hpp>
#include <weft/detail/call.hpp>
#include <weft/detail/context.hpp>
#include <weft/detail/stop_relay.hpp>
#include <weft/errors.hpp>

namespace weft {

/// Whether the next cancellation point would throw. May be called anywhere.
[[nodiscard, gnu::always_inline]] inline bool cancel_requested() noexcept {
  const detail::region* const here = detail::this_thread.current;
  return here != nullptr && here->is_cancelled();
}

/// A cancellation point: throws `cancelled` if the caller has been cancelled. May be called anywhere.
[[gnu::always_inline]] inline void check_cancel() {
  if (cancel_requested()) [[unlikely]]
    detail::throw_cancelled();
}

/// Calls `body` and returns its result. Cancellation from outside waits until it has ended, while deadlines set
/// inside it still work. May be called anywhere, and `body` may pause if its caller may.
template <std::invocable Body>
decltype(auto) shield(Body&& body) {
  const detail::nested_region shielded(detail::barrier::shield);
  return std::invoke(std::forward<Body>(body));
}

namespace detail {
void run_with_deadline(clock::time_point due, function_ref<void()> body);
void report_cleanup_failure(const std::exception_ptr& failure, std::source_location site) noexcept;
}  // namespace detail

/// Calls `body`, and cancels it once `limit` has passed. Returns what `body` returns, even late.
/// Throws `timed_out` if this deadline cut `body` short, and `cancelled` if something outside did.
/// May be called anywhere. It is a cancellation point.
template <std::invocable Body>
decltype(auto)(timeout)(timespan limit, Body&& body) {  // in parentheses, because curses has a macro of that name
  return detail::call_through([&](auto&& call) { detail::run_with_deadline(deadline_after(limit), call); },
                              std::forward<Body>(body));
}

/// Calls `body`, and cancels it when `token` is stopped. Returns its result or throws `cancelled`.
/// May be called anywhere.
template <std::invocable Body>
decltype(auto) with_stop_token(const std::stop_token& token, Body&& body) {
  detail::nested_region stoppable;
  const std::stop_callback relay(token, [&stoppable] { stoppable.cancel(); });
  return std::invoke(std::forward<Body>(body));
}

/// A token that is stopped when the caller is cancelled, for libraries that take one. Its callbacks run as sync code
/// on the cancelling thread and must not block. It follows the innermost task, scope or `timeout` until that ends.
/// May be called anywhere.
[[nodiscard]] inline std::stop_token current_stop_token() {
  detail::region* const here = detail::this_thread.current;
  if (here == nullptr) return {};
  return detail::stop_relay::token_for(*here, std::make_unique<detail::callers_stop_relay>());
}

/// Runs a cleanup when it goes out of scope. Made by `finally`.
template <std::invocable Cleanup>
class [[nodiscard("weft: name the guard, or its cleanup runs at once")]] cleanup_guard {
 public:
  cleanup_guard(Cleanup cleanup, std::source_location site) : cleanup_(std::move(cleanup)), site_(site) {}
  cleanup_guard(const cleanup_guard&) = delete;
  cleanup_guard& operator=(const cleanup_guard&) = delete;

  ~cleanup_guard() noexcept(false) {  // NOLINT(bugprone-exception-escape): throwing is its purpose
    const bool unwinding = std::uncaught_exceptions() > exceptions_at_start_;
    try {
      shield(cleanup_);
    } catch (...) {
      if (!unwinding) throw;
      detail::report_cleanup_failure(std::current_exception(), site_);
    }
  }

 private:
  Cleanup cleanup_;
  std::source_location site_;
  int exceptions_at_start_ = std::uncaught_exceptions();
};

/// Returns a guard that calls `cleanup` under a `shield` on every way out of the block.
/// A failure of `cleanup` is thrown, or reported if another exception is already on its way.
template <std::invocable Cleanup>
cleanup_guard<Cleanup> finally(Cleanup cleanup, std::source_location site = std::source_location::current()) {
  return {std::move(cleanup), site};
}

}  // namespace weft
