#pragma once

// Telling a pausing callable from a sync one, and calling either.

#include <concepts>
#include <functional>
#include <source_location>
#include <type_traits>
#include <utility>

#include <weft/compute.hpp>
#include <weft/detail/call.hpp>
#include <weft/fiber.hpp>

namespace weft::detail {

template <class Fn, class... Args>
  requires(!std::is_member_pointer_v<std::remove_cvref_t<Fn>>)
auto invoke_pausing(fiber& f, Fn&& fn, Args&&... args) -> std::invoke_result_t<Fn, fiber&, Args...> {
  return std::invoke(std::forward<Fn>(fn), f, std::forward<Args>(args)...);
}

/// A member function's `fiber&` comes after its object.
template <class Fn, class Object, class... Args>
  requires std::is_member_pointer_v<std::remove_cvref_t<Fn>>
auto invoke_pausing(fiber& f, Fn&& fn, Object&& object, Args&&... args)
    -> std::invoke_result_t<Fn, Object, fiber&, Args...> {
  return std::invoke(fn, std::forward<Object>(object), f, std::forward<Args>(args)...);
}

template <class Fn, class... Args>
concept pausing_callable =
    requires(fiber& f) { detail::invoke_pausing(f, std::declval<Fn>(), std::declval<Args>()...); };

/// Whether `Fn` is a task of exactly one kind. If not, it says why, and the caller should compile nothing further.
template <class Fn, class... Args>
consteval bool check_task() {
  constexpr bool pausing = pausing_callable<Fn, Args...>;
  constexpr bool sync = std::is_invocable_v<Fn, Args...>;
  static_assert(!(pausing && sync),
                "weft: this callable could be sync or pausing. Wrap it in a lambda whose parameters say which.");
  static_assert(pausing || sync,
                "weft: this callable cannot be called with these arguments, with or without a weft::fiber& first. "
                "Arguments are stored by value and passed as rvalues; use std::ref to pass a reference.");
  return pausing != sync;
}

/// Calls a task of either kind on the present stack. `f` is null for a sync one.
template <class Fn, class... Args>
decltype(auto) invoke_task([[maybe_unused]] fiber* f, Fn&& fn, Args&&... args) {
  if constexpr (pausing_callable<Fn, Args...>) {
    return detail::invoke_pausing(*f, std::forward<Fn>(fn), std::forward<Args>(args)...);
  } else {
    return std::invoke(std::forward<Fn>(fn), std::forward<Args>(args)...);
  }
}

template <class Fn, class... Args>
using task_result =
    std::remove_cvref_t<decltype(detail::invoke_task(nullptr, std::declval<Fn>(), std::declval<Args>()...))>;

/// Calls a task of either kind as a part of the task of `f`: a pausing one directly, a sync one through `compute`.
template <class Fn, class... Args>
auto invoke_within(fiber& f, std::source_location site, Fn&& fn, Args&&... args) {
  if constexpr (!check_task<Fn, Args...>()) {
    return;
  } else if constexpr (pausing_callable<Fn, Args...>) {
    return detail::invoke_pausing(f, std::forward<Fn>(fn), std::forward<Args>(args)...);
  } else {
    return weft::compute(f, [&] { return std::invoke(std::forward<Fn>(fn), std::forward<Args>(args)...); }, site);
  }
}

}  // namespace weft::detail
