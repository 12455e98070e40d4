#pragma once

#include <concepts>
#include <source_location>
#include <string>
#include <utility>

#include <weft/detail/child_body.hpp>

namespace weft {
namespace detail {

/// A child's name and the line that gave it.
struct located_name {
  template <class Text>
    requires std::constructible_from<std::string, Text>
  located_name(Text&& text, std::source_location at = std::source_location::current())
      : name(std::forward<Text>(text)), site(at) {}

  std::string name;
  std::source_location site;
};

}  // namespace detail

/// What a supervisor needs to start a child any number of times. Made by `child` and `actor`.
/// Copies share the stored function and arguments. Each setting returns the spec, so that they chain, and a
/// negative time is a `usage_error`.
class [[nodiscard]] child_spec {
 public:
  explicit child_spec(detail::child_plan plan) noexcept : plan_(std::move(plan)) {}

  [[nodiscard]] const std::string& name() const noexcept { return plan_.name; }

  /// Which ends lead to a restart. The default is `permanent`.
  child_spec& restart(weft::restart kind) & { return set(plan_.restart, kind); }
  child_spec restart(weft::restart kind) && { return std::move(restart(kind)); }

  /// When to restart, and when to give up. The default is `backoff{}`.
  child_spec& policy(restart_policy decide) & { return set(plan_.policy, std::move(decide)); }
  child_spec policy(restart_policy decide) && { return std::move(policy(std::move(decide))); }
  child_spec& policy(const backoff& delays) & { return policy(restart_policy(delays)); }
  child_spec policy(const backoff& delays) && { return std::move(policy(delays)); }

  /// The uptime after which earlier failures are forgotten. The default is 60 s.
  child_spec& healthy_after(timespan uptime) & {
    return set(plan_.healthy_after, uptime.not_negative("healthy_after"));
  }
  child_spec healthy_after(timespan uptime) && { return std::move(healthy_after(uptime)); }

  /// Holds back later children until this one calls `ready`. Taking longer than `limit`, or returning first, is a
  /// crash. By default a child is ready when it first pauses, and a sync one when it has begun.
  child_spec& awaits_ready(timespan limit) & { return set(plan_.ready_within, limit.not_negative("awaits_ready")); }
  child_spec awaits_ready(timespan limit) && { return std::move(awaits_ready(limit)); }

  /// The time between asking the child to stop and cancelling it. The default is none, but see `actor`.
  child_spec& grace(timespan length) & { return set(plan_.grace, length.not_negative("grace")); }
  child_spec grace(timespan length) && { return std::move(grace(length)); }

  /// The time between cancelling the child and reporting it as unresponsive. The default is 5 s, and the graces
  /// of a subtree's children are added to it.
  child_spec& stop_timeout(timespan limit) & { return set(plan_.stop_timeout, limit.not_negative("stop_timeout")); }
  child_spec stop_timeout(timespan limit) && { return std::move(stop_timeout(limit)); }

 private:
  friend class supervisor;

  template <class Field, class Value>
  child_spec& set(Field& field, Value&& value) {
    field = std::forward<Value>(value);
    return *this;
  }

  detail::child_plan plan_;
};

/// Describes a child that calls `fn(args...)`, or `fn(f, args...)` if that is pausing. May be called anywhere.
///
/// A child keeps no changeable state across a restart. So `fn` has no captures, and each argument is stored once and
/// lent to every attempt as `const T&`. A `lent<T>` arrives as `const T&`, and a string literal as a `std::string`.
/// Pointers, smart pointers to non-const, `std::ref` and views are refused at compile time; see `unchecked`.
template <class Fn, class... Args>
child_spec child(detail::located_name&& name, Fn&& fn, Args&&... args) {
  return child_spec(
      {.name = std::move(name.name),
       .site = name.site,
       .body = detail::make_body<detail::runs::repeatedly>(std::forward<Fn>(fn), std::forward<Args>(args)...)});
}

}  // namespace weft
