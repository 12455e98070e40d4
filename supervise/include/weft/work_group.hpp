#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <source_location>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/detail/call_site.hpp>
#include <weft/detail/child_body.hpp>
#include <weft/stop.hpp>
#include <weft/task.hpp>

namespace weft {

/// What a work group does when it gives up on a task.
enum class give_up : std::uint8_t {
  report,  ///< Report it and go on.
  exit,    ///< Shut the run down, which then throws `escalated`.
};

/// A work group's default policy.
inline constexpr backoff work_group_backoff{.first_at_once = false,
                                            .initial = std::chrono::seconds(1),
                                            .ceiling = std::chrono::seconds(60),
                                            .jitter = 0.5,
                                            .max_restarts = 10,
                                            .max_elapsed = std::chrono::minutes(15)};

struct work_group_options {
  /// How many tasks may run or wait to restart at once. It must be given, and at least 1.
  quantity max_running = 0;
  /// How long the tasks may take to end once the owner has, before they are reported as unresponsive.
  timespan shutdown_timeout = std::chrono::seconds(5);
  /// `temporary`, or `transient` where a policy is given. `permanent` is a `usage_error`.
  std::optional<weft::restart> restart{};
  /// Copied for each task. The default is `work_group_backoff`.
  restart_policy policy{};
  give_up on_give_up = give_up::report;
  /// The uptime after which a task's earlier failures are forgotten. By default they never are, since a task that
  /// fails slowly has still not done its work.
  timespan healthy_after = unlimited;
};

/// The answer to a `flush`.
struct flush_result {
  bool flushed = false;      ///< False if the time ran out first.
  std::size_t given_up = 0;  ///< The tasks lost since the last flush: given up on, or cut off by a shutdown.
};

namespace detail {
class group_keeper;
}

/// A copyable handle to a bounded set of tasks that outlive the calls that start them.
///
/// Tasks are of either kind, return `void`, may be `named`, and store their arguments as a `child` does. They inherit
/// their spawner's task-local values, but not its deadline or cancellation. When the task that made the group ends,
/// they are cancelled and awaited; those that had not started, or are spawned later, are reported as dropped.
/// Joining one that was given up on throws `crashed`.
class work_group {
  template <detail::runs often, class Fn, class... Args>
  static detail::child_plan plan(std::source_location site, Fn&& fn, Args&&... args) {
    if constexpr (std::same_as<std::remove_cvref_t<Fn>, named>) {
      detail::child_plan made = plan<often>(site, std::forward<Args>(args)...);
      made.name = std::forward<Fn>(fn).name;
      return made;
    } else {
      using call = detail::stored_call_for<often, Fn, Args...>;
      if constexpr (call::check())
        static_assert(call::returns_void(), "weft: a work group's task returns void. Send its result on a channel.");
      return {.site = site,
              .body = detail::make_body<often>(std::forward<Fn>(fn), std::forward<Args>(args)...),
              .restart = often == detail::runs::once ? restart::temporary : restart::transient};
    }
  }

  template <class... Given>
  task<void> spawn_at(std::source_location site, Given&&... given) const {
    return enrol(nullptr, site, [&] { return plan<detail::runs::repeatedly>(site, std::forward<Given>(given)...); });
  }

  template <class... Given>
  task<void> spawn_once_at(std::source_location site, Given&&... given) const {
    return enrol(nullptr, site, [&] { return plan<detail::runs::once>(site, std::forward<Given>(given)...); });
  }

 public:
  /// Makes a group that the calling task owns. That must be a run's root or a supervisor's child, so that the bound is
  /// the service's and not one request's; anything else, or an option out of range, is a `usage_error`.
  work_group(fiber& f, work_group_options options, std::source_location site = std::source_location::current());
  // There is no move, so a handle is never empty.
  work_group(const work_group& other) noexcept;
  work_group& operator=(const work_group& other) noexcept;
  ~work_group();

  /// `spawn(fn, args...)` queues a task and returns its `task<void>`. It never waits, and may be called anywhere.
  WEFT_DETAIL_WITH_CALL_SITE(spawn, const, spawn_at)

  /// `spawn_once(fn, args...)` is the same for a task that is never restarted, and so gets its arguments as rvalues.
  WEFT_DETAIL_WITH_CALL_SITE(spawn_once, const, spawn_once_at)

  /// Like `spawn`, but pauses until there is a slot. If it throws `cancelled`, nothing was spawned or moved from.
  /// It is a `usage_error` if every slot would then be held by a task that waits here.
  template <class... Given>
  task<void> spawn_wait(detail::located_fiber at, Given&&... given) const {
    return enrol(&at.f, at.site,
                 [&] { return plan<detail::runs::repeatedly>(at.site, std::forward<Given>(given)...); });
  }

  /// The same for `spawn_once`.
  template <class... Given>
  task<void> spawn_once_wait(detail::located_fiber at, Given&&... given) const {
    return enrol(&at.f, at.site, [&] { return plan<detail::runs::once>(at.site, std::forward<Given>(given)...); });
  }

  /// Spawns `fn(item)` for each of `items`, in order. A container given as an rvalue is moved from.
  template <class Range, class Fn>
  std::vector<task<void>> spawn_all(Range&& items, const Fn& fn,
                                    std::source_location site = std::source_location::current()) const {
    std::vector<task<void>> spawned;
    for (auto&& item : items) {
      using passed = std::conditional_t<std::is_reference_v<Range> || detail::view<Range>, decltype(item),
                                        std::remove_reference_t<decltype(item)>&&>;
      spawned.push_back(spawn_at(site, fn, static_cast<passed>(item)));
    }
    return spawned;
  }

  /// Pauses until the tasks spawned before this call, and those that they spawn into the group, have ended for good.
  /// It never cancels them. It is a cancellation point, and from inside the group a `usage_error`.
  flush_result flush(fiber& f, std::source_location site = std::source_location::current()) const {
    return flush_for(f, unlimited, site);
  }

  /// The same, but waits no longer than `limit`.
  flush_result flush_for(fiber& f, timespan limit, std::source_location site = std::source_location::current()) const;

 private:
  /// It pauses for a slot if `f` is given.
  task<void> enrol(fiber* f, std::source_location site, detail::function_ref<detail::child_plan()> make) const;

  detail::ref<detail::group_keeper> keeper_;
};

}  // namespace weft
