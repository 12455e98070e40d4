#pragma once

#include <chrono>
#include <compare>
#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>

#include <weft/clock.hpp>
#include <weft/failure.hpp>
#include <weft/units.hpp>

namespace weft {

/// Which ends of a child lead to a restart. No stop or cancellation ever does.
enum class restart : std::uint8_t {
  permanent,  ///< Any end. Returning counts as a failure.
  transient,  ///< A crash.
  temporary,  ///< None. A crash is reported and touches no sibling.
};

/// Which children a supervisor restarts when one fails.
enum class strategy : std::uint8_t {
  one_for_one,   ///< That child.
  one_for_all,   ///< All of them.
  rest_for_one,  ///< That child and those listed after it.
};

/// What a policy is told about the current cycle of failures. A healthy attempt ends a cycle.
struct failures {
  clock::duration last_uptime{};  ///< How long the attempt that just failed had run.
  int consecutive = 1;            ///< The failures in this cycle, this one included.
  clock::duration since_first{};  ///< The time since the first of them.
  failure last{};                 ///< The failure to answer for.
};

/// A policy's answer. Answers are ordered by how long they wait, and `escalate` is the greatest.
class next {
 public:
  /// Restart now.
  [[nodiscard]] static constexpr next immediate() noexcept { return {false, {}}; }
  /// Restart after `length`. Zero equals `immediate()`, and a negative length is a `usage_error`.
  [[nodiscard]] static next delay(timespan length) { return {false, length.not_negative("next::delay")}; }
  /// Give up.
  [[nodiscard]] static constexpr next escalate() noexcept { return {true, {}}; }

  [[nodiscard]] constexpr bool is_immediate() const noexcept { return *this == immediate(); }
  [[nodiscard]] constexpr bool is_delay() const noexcept { return delay_ > clock::duration::zero(); }
  [[nodiscard]] constexpr bool is_escalate() const noexcept { return escalates_; }
  /// The wait before the restart: zero unless `is_delay()`.
  [[nodiscard]] constexpr clock::duration delay() const noexcept { return delay_; }

  friend constexpr auto operator<=>(const next&, const next&) = default;

 private:
  constexpr next(bool escalates, clock::duration length) noexcept : escalates_(escalates), delay_(length) {}

  bool escalates_;
  clock::duration delay_;
};

/// The default policy: delays that double up to a ceiling. As it stands it gives 0, 100, 200, 400 ms and so on.
struct backoff {
  bool first_at_once = true;                          ///< Whether a cycle's first restart skips the delay.
  timespan initial = std::chrono::milliseconds(100);  ///< The first delay.
  timespan ceiling = std::chrono::seconds(30);        ///< No delay is longer.
  double jitter = 0.25;                               ///< Each delay is cut by a random share of up to this, 0 to 1.
  quantity max_restarts = unlimited;                  ///< The failure after this many restarts escalates.
  timespan max_elapsed = std::chrono::minutes(5);     ///< So does one that comes this long after the cycle's first.

  /// The answer to `history`. May be called from anywhere. Throws `usage_error` if a field is out of range.
  [[nodiscard]] next operator()(const failures& history) const;

  /// Throws a `usage_error` that names the first field that is out of range.
  void validate() const;
};

/// Holds any copyable callable `next(const failures&)`. Each child gets a copy of its own, so it may keep state.
/// A policy is sync code and should be quick. One that throws has given up.
class restart_policy {
 public:
  /// No policy: whatever takes it uses its own default.
  restart_policy() = default;

  /// Throws `usage_error` if a field of `policy` is out of range.
  restart_policy(const backoff& policy) : decide_(policy) { policy.validate(); }

  template <class Policy>
    requires(!std::same_as<Policy, restart_policy> && std::is_invocable_r_v<next, Policy&, const failures&>)
  restart_policy(Policy policy) : decide_(std::move(policy)) {}

  explicit operator bool() const noexcept { return static_cast<bool>(decide_); }

  /// Asks the policy, which must be there.
  [[nodiscard]] next operator()(const failures& history) { return decide_(history); }

 private:
  std::function<next(const failures&)> decide_;
};

namespace detail {

inline constexpr std::chrono::seconds default_healthy_after{60};

/// The restart decision, shared by supervisors, work groups, supervised values and `retry`:
/// a policy and the cycle of failures that it is asked about.
class restart_cycle {
 public:
  /// An empty `policy` stands for `backoff{}`. `healthy_after` is the uptime that ends a cycle.
  restart_cycle(restart_policy policy, timespan healthy_after) noexcept
      : policy_(std::move(policy)), healthy_after_(healthy_after.value()) {}

  /// Notes that an attempt ended after `uptime` of service, with `end` if it failed.
  void note_end(clock::duration uptime, const failure& end) noexcept;

  /// Counts `last` against the policy and gives its answer. A policy's own failure is reported, and escalates.
  [[nodiscard]] next charge(const crashed& last, clock::duration uptime, clock::time_point now);

  /// The same for a caller that holds a lock: the policy's failure is left in `own`, for `report_own`.
  [[nodiscard]] next charge(const crashed& last, clock::duration uptime, clock::time_point now, failure& own);
  static void report_own(const failure& own) noexcept;

  /// Leaves out of the cycle a time in which a restart was due but nobody wanted it.
  void skip(clock::duration idle) noexcept { first_ += idle; }

  /// Reports that `subject` will be restarted after `last`, and counts it in the runtime's metrics.
  static void announce(const std::string& subject, const crashed& last) noexcept;

 private:
  restart_policy policy_;
  clock::duration healthy_after_;
  clock::time_point first_{};
  int consecutive_ = 0;
};

}  // namespace detail
}  // namespace weft
