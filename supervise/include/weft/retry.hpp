#pragma once

#include <source_location>
#include <utility>

#include <weft/detail/callable.hpp>
#include <weft/policy.hpp>

namespace weft {
namespace detail {
void run_with_retries(fiber& f, restart_policy policy, function_ref<void()> body, std::source_location site);
}

/// Calls `body`, which may take a `fiber&`, until it returns, pausing between tries as `policy` says.
/// When the policy gives up it rethrows the last failure; earlier ones are reported as restarts. However long a try
/// took, it counts. It is a cancellation point, and cancellation is never retried.
template <class Body>
decltype(auto) retry(fiber& f, restart_policy policy, Body&& body,
                     std::source_location site = std::source_location::current()) {
  if constexpr (detail::check_task<Body&>())
    return detail::call_through([&](auto&& call) { detail::run_with_retries(f, std::move(policy), call, site); },
                                [&]() -> decltype(auto) { return detail::invoke_task(&f, body); });
}

/// The same, so that the policy can be written as `{.max_restarts = 3}`.
template <class Body>
decltype(auto) retry(fiber& f, const backoff& policy, Body&& body,
                     std::source_location site = std::source_location::current()) {
  return weft::retry(f, restart_policy(policy), std::forward<Body>(body), site);
}

}  // namespace weft
