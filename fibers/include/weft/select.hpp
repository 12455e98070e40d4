#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include <weft/channel.hpp>

namespace weft {
namespace detail {

struct channel_access {
  template <class T>
  static channel_state<T>& state_of(const channel<T>& handle) noexcept {
    return *handle.state_;
  }
};

/// An arm of `select`, as the code that chooses sees it. A timeout has no channel.
struct select_case {
  channel_base* channel = nullptr;
  wait_queue* line = nullptr;
  attempt (*try_now)(select_case&, wait_queue::claimed&) = nullptr;
  timespan limit = unlimited;
  transfer place{nullptr};
};

/// Makes exactly one case happen and returns its index. `space` is for as many locks.
[[nodiscard]] std::size_t choose(fiber& f, std::span<select_case> cases, std::span<spinlock*> space);

template <class T, class Handler>
struct recv_arm {
  channel<T> source;
  Handler handler;
  std::optional<T> value{};

  select_case describe() noexcept {
    auto& state = channel_access::state_of(source);
    const auto take = [](select_case& self, wait_queue::claimed& woken) {
      auto& into = *static_cast<std::optional<T>*>(self.place.value);
      return static_cast<channel_state<T>*>(self.channel)->take(into, woken);
    };
    return {&state, &state.receivers, take, unlimited, transfer(std::addressof(value))};
  }
  auto finish() { return std::invoke(handler, std::exchange(value, std::nullopt)); }
};

/// `Value` is `T&` for the caller's own value, or `T` for a copy.
template <class T, class Value, class Handler>
struct send_arm {
  channel<T> target;
  Value value;
  Handler handler;

  select_case describe() noexcept {
    auto& state = channel_access::state_of(target);
    const auto put = [](select_case& self, wait_queue::claimed& woken) {
      auto& from = *static_cast<T*>(self.place.value);
      const attempt outcome = static_cast<channel_state<T>*>(self.channel)->put(from, woken);
      if (outcome == attempt::closed) throw channel_closed();
      return outcome;
    };
    return {&state, &state.senders, put, unlimited, transfer(std::addressof(value))};
  }
  auto finish() { return std::invoke(handler); }
};

template <class Handler>
struct timeout_arm {
  timespan limit;
  Handler handler;

  select_case describe() noexcept { return {.limit = limit}; }
  auto finish() { return std::invoke(handler); }
};

template <class Arm>
concept select_arm = requires(Arm& arm) {
  { arm.describe() } -> std::same_as<select_case>;
};

/// The handlers' common result, or `void` if they have none.
template <class... Results>
using select_result = typename std::conditional_t<requires { typename std::common_type_t<Results...>; },
                                                  std::common_type<Results...>, std::type_identity<void>>::type;

template <class Result, class First, class... Rest>
Result finish_arm(std::size_t index, First& first, Rest&... rest) {
  if constexpr (sizeof...(Rest) != 0) {
    if (index != 0) return finish_arm<Result>(index - 1, rest...);
  }
  return static_cast<Result>(first.finish());
}

}  // namespace detail

/// An arm of `select` that receives. `handler` gets the value, or nullopt if the channel is closed and drained.
template <class T, std::invocable<std::optional<T>> Handler>
[[nodiscard]] auto on_recv(const channel<T>& source, Handler handler) {
  return detail::recv_arm<T, Handler>{source, std::move(handler)};
}

/// An arm of `select` that sends. A `T` passed with `std::move` is moved from only if this arm happens, and must last
/// as long as the arm. A value of another type is converted at once.
/// If the channel is closed, `select` may choose this arm by throwing `channel_closed`.
template <class T, std::convertible_to<T> Value, std::invocable Handler>
[[nodiscard]] auto on_send(const channel<T>& target, Value&& value, Handler handler) {
  if constexpr (std::same_as<Value, T> && !std::is_trivially_copyable_v<T>) {
    return detail::send_arm<T, T&, Handler>{target, value, std::move(handler)};
  } else {
    return detail::send_arm<T, T, Handler>{target, T(std::forward<Value>(value)), std::move(handler)};
  }
}

/// An arm of `select` that happens if no other has within `limit`. With zero, `select` does not wait.
template <std::invocable Handler>
[[nodiscard]] auto on_timeout(timespan limit, Handler handler) {
  return detail::timeout_arm<Handler>{limit, std::move(handler)};
}

/// Pauses until one of the arms can happen, makes exactly that one happen, and calls its handler, which may pause.
/// Among several that can, the choice is random. It returns the handler's result if all have a common type.
/// If it throws `cancelled`, no arm happened.
template <detail::select_arm... Arms>
  requires(sizeof...(Arms) != 0)
auto select(detail::located_fiber caller, Arms&&... arms) {
  checkpoint(caller.f, "select", caller.site);
  std::array<detail::select_case, sizeof...(Arms)> cases{arms.describe()...};
  std::array<detail::spinlock*, sizeof...(Arms)> locks{};
  const std::size_t chosen = detail::choose(caller.f, cases, locks);
  return detail::finish_arm<detail::select_result<decltype(arms.finish())...>>(chosen, arms...);
}

}  // namespace weft
