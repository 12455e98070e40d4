#pragma once

// Passing a caller's callable, and its result, through code that is compiled once.

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

namespace weft::detail {

template <class Signature>
class function_ref;

/// Borrows a callable.
template <class Result, class... Args>
class function_ref<Result(Args...)> {
 public:
  template <class Fn>
    requires(!std::same_as<std::remove_cvref_t<Fn>, function_ref>)
  function_ref(Fn&& fn) noexcept
      : target_(const_cast<void*>(static_cast<const void*>(std::addressof(fn)))),
        call_([](void* target, Args... args) -> Result {
          return static_cast<Result>((*static_cast<std::remove_reference_t<Fn>*>(target))(std::forward<Args>(args)...));
        }) {}

  Result operator()(Args... args) const { return call_(target_, std::forward<Args>(args)...); }

 private:
  void* target_;
  Result (*call_)(void*, Args...);
};

/// A call's result as a value that can be stored: `void` becomes `std::monostate`.
template <class Result>
using value_of = std::conditional_t<std::is_void_v<Result>, std::monostate, std::remove_cvref_t<Result>>;

template <class Fn, class... Args>
[[gnu::always_inline]] inline auto invoke_for_value(Fn&& fn, Args&&... args)
    -> value_of<std::invoke_result_t<Fn, Args...>> {
  if constexpr (std::is_void_v<std::invoke_result_t<Fn, Args...>>) {
    std::invoke(std::forward<Fn>(fn), std::forward<Args>(args)...);
    return {};
  } else {
    return std::invoke(std::forward<Fn>(fn), std::forward<Args>(args)...);
  }
}

/// Gives `runner` a callable that forwards its arguments to `fn`, and returns what `fn` returned.
/// `runner` must either call it to its end or throw.
template <class... Args, class Runner, class Fn>
decltype(auto) call_through(Runner&& runner, Fn&& fn) {
  using result = std::invoke_result_t<Fn, Args...>;
  const auto call = [&](Args... args) -> result { return std::invoke(std::forward<Fn>(fn), args...); };
  if constexpr (std::is_void_v<result>) {
    runner(call);
  } else if constexpr (std::is_lvalue_reference_v<result>) {
    std::remove_reference_t<result>* target = nullptr;
    runner([&](Args... args) { target = std::addressof(call(args...)); });
    return *target;
  } else {
    std::optional<value_of<result>> slot;
    runner([&](Args... args) { slot.emplace(call(args...)); });
    return value_of<result>(std::move(slot).value());
  }
}

}  // namespace weft::detail
