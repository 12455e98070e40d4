#pragma once

// What a supervised task says to its supervisor, and hears from it. Everything here concerns the innermost supervised
// task around the caller, so it works in that task's scopes and forks too.

#include <concepts>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include <weft/detail/callable.hpp>
#include <weft/fiber.hpp>

namespace weft {
namespace detail {
/// Returns false if the stop request cut `body` short.
bool run_until_stop(fiber& f, function_ref<void()> body, std::source_location site);
}  // namespace detail

/// Says that the child has finished starting; see `child_spec::awaits_ready`. May be called anywhere.
/// It does nothing the second time, or outside a supervised task.
void ready() noexcept;

/// Whether the child has been asked to stop. May be called anywhere. Outside a supervised task it is
/// `cancel_requested()`.
[[nodiscard]] bool stop_requested() noexcept;

/// Pauses until the child is asked to stop. It is a cancellation point, which is all it is outside a supervised task.
void wait_for_stop(fiber& f, std::source_location site = std::source_location::current());

/// Calls `body`, which may take a `fiber&`, and cancels only that when the child is asked to stop.
/// Returns its result in an optional, or true for `void`; if the request cut it short or came first, nullopt or false.
/// Throws `cancelled` if the caller itself is.
template <class Body>
auto until_stop(fiber& f, Body&& body, std::source_location site = std::source_location::current()) {
  using result = detail::task_result<Body>;
  if constexpr (!detail::check_task<Body>()) {
    return false;
  } else if constexpr (std::is_void_v<result>) {
    return detail::run_until_stop(f, [&] { detail::invoke_task(&f, std::forward<Body>(body)); }, site);
  } else {
    std::optional<result> value;
    detail::run_until_stop(f, [&] { value.emplace(detail::invoke_task(&f, std::forward<Body>(body))); }, site);
    return value;
  }
}

}  // namespace weft
