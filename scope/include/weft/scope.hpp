#pragma once

#include <concepts>
#include <cstdint>
#include <source_location>
#include <utility>

#include <weft/detail/call_site.hpp>
#include <weft/task.hpp>
#include <weft/units.hpp>

namespace weft {

/// What a scope does when one of its tasks crashes.
enum class on_crash : std::uint8_t {
  fail,    ///< Cancel the body and the other tasks, and throw `crashed`.
  report,  ///< Report it, and cancel nothing.
};

struct scope_options {
  /// How many tasks may be started and unfinished at once; at least 1. Background tasks do not count.
  quantity limit = unlimited;
  weft::on_crash on_crash = on_crash::fail;
};

class scope;
class sync_scope;

namespace detail {

class scope_state;

/// What becomes of a crash. The first two are `on_crash`'s.
enum class crash_rule : std::uint8_t {
  fail,
  report,
  pass_first,       ///< Cancel the rest, throw the first exception unchanged, and report the others.
  leave_to_joiner,  ///< Report it only if nobody joins the task.
};

/// How a task enters its scope.
enum class admission : std::uint8_t { queued, with_slot, background };

void enrol(scope_state& owner, ref<task_record> task, admission how);
void cancel_tasks(scope_state& owner) noexcept;
/// `f` is null for a `sync_scope`.
void run_scope(fiber* f, quantity limit, crash_rule rule, function_ref<void(scope&)> body, std::source_location site);
[[nodiscard]] inline scope_state& state_of(const sync_scope& handle) noexcept;
[[nodiscard]] scope_state& scope_of_run(std::source_location site);

/// Keeps a scope from ending while someone who may be outside it starts a task in it.
class [[nodiscard]] scope_hold {
 public:
  /// Throws `usage_error` if the scope has just ended.
  scope_hold(scope_state& owner, std::source_location site);
  scope_hold(const scope_hold&) = delete;
  scope_hold& operator=(const scope_hold&) = delete;
  ~scope_hold();

 private:
  scope_state* held_;  // null for the scope's body
};

/// A slot under a scope's limit, which is given back unless a task takes it over.
class slot_reservation {
 public:
  slot_reservation(scope_state& owner, fiber& f, std::source_location site);
  slot_reservation(const slot_reservation&) = delete;
  slot_reservation& operator=(const slot_reservation&) = delete;
  ~slot_reservation();

  void fill(ref<task_record> task) { enrol(*std::exchange(owner_, nullptr), std::move(task), admission::with_slot); }

 private:
  scope_hold hold_;
  scope_state* owner_;
};

template <class... Args>
auto spawn_into(scope_state& owner, std::source_location site, Args&&... args) {
  return start_task([&](auto record) { detail::enrol(owner, std::move(record), admission::queued); }, site,
                    std::forward<Args>(args)...);
}

template <class... Args>
auto spawn_into_run(std::source_location site, Args&&... args) {
  return spawn_into(scope_of_run(site), site, std::forward<Args>(args)...);
}

}  // namespace detail

/// The owner of sync tasks, for code that has no `fiber&`. Its tasks and any thread may use it until it ends.
/// A `spawn` from outside that comes just as it ends is either awaited or refused with `usage_error`.
class sync_scope {
 public:
  sync_scope(const sync_scope&) = delete;
  sync_scope& operator=(const sync_scope&) = delete;

  /// `spawn([named,] fn, args...)` starts `fn(args...)` and returns its `task`. The arguments are stored by value.
  /// Under a limit the task is queued; `spawn` never waits, and never throws the task's failure.
  WEFT_DETAIL_WITH_CALL_SITE(spawn, const, spawn_sync)

  /// Cancels the scope's tasks, later ones too, but not its body. That is not a failure.
  void cancel() const noexcept { detail::cancel_tasks(state_); }

 protected:
  explicit sync_scope(detail::scope_state& state) noexcept : state_(state) {}
  ~sync_scope() = default;

 private:
  friend detail::scope_state& detail::state_of(const sync_scope& handle) noexcept;

  template <class... Args>
  auto spawn_sync(std::source_location site, Args&&... args) const {
    const auto start = [this](auto record) {
      static_assert(!detail::pausing_record<decltype(record)>,
                    "weft: a sync_scope cannot run a pausing task. Open the scope with weft::with_scope(f, ...).");
      detail::enrol(state_, std::move(record), detail::admission::queued);
    };
    return detail::start_task(start, site, std::forward<Args>(args)...);
  }

  detail::scope_state& state_;
};

inline detail::scope_state& detail::state_of(const sync_scope& handle) noexcept { return handle.state_; }

/// The owner of tasks of both kinds. Its pausing tasks run on the thread that opened it, one at a time.
class scope : public sync_scope {
 public:
  explicit scope(detail::scope_state& state) noexcept : sync_scope(state) {}

  /// As `sync_scope::spawn`. If `fn` takes a `weft::fiber&` first, the task is a pausing one.
  WEFT_DETAIL_WITH_CALL_SITE(spawn, const, spawn_any)

  /// Like `spawn`, but first pauses until a slot under the limit is free. It is a cancellation point, and if it throws
  /// `cancelled`, the arguments have not been moved from.
  template <class... Args>
  auto spawn_wait(detail::located_fiber caller, Args&&... args) const {
    detail::slot_reservation slot(detail::state_of(*this), caller.f, caller.site);
    return detail::start_task([&](auto record) { slot.fill(std::move(record)); }, caller.site,
                              std::forward<Args>(args)...);
  }

  /// Like `spawn`, for a pausing task that is cancelled once the body and all other tasks have ended.
  WEFT_DETAIL_WITH_CALL_SITE(spawn_background, const, spawn_in_background)

 private:
  template <class... Args>
  auto spawn_any(std::source_location site, Args&&... args) const {
    return detail::spawn_into(detail::state_of(*this), site, std::forward<Args>(args)...);
  }

  template <class... Args>
  auto spawn_in_background(std::source_location site, Args&&... args) const {
    const auto start = [this](auto record) {
      static_assert(detail::pausing_record<decltype(record)>,
                    "weft: a background task must be pausing. Give it a weft::fiber& first parameter.");
      detail::enrol(detail::state_of(*this), std::move(record), detail::admission::background);
    };
    return detail::start_task(start, site, std::forward<Args>(args)...);
  }
};

namespace detail {

template <class Scope, class Body>
decltype(auto) open_scope(fiber* f, quantity limit, crash_rule rule, Body&& body, std::source_location site) {
  return call_through<Scope&>([&](auto&& call) { run_scope(f, limit, rule, call, site); }, std::forward<Body>(body));
}

}  // namespace detail

/// Calls `body` with a new scope, and returns its result once every task of the scope has ended and its captures are
/// destroyed. Tasks may borrow whatever outlives this call, but not the locals of `body`.
///
/// It throws `crashed` if a task crashed. If only `body` throws, the tasks are cancelled and its exception passes
/// unchanged. It is a cancellation point, and throws `cancelled` if its tasks were cut short from outside.
template <class Body>
decltype(auto) with_scope(fiber& f, const scope_options& options, Body&& body,
                          std::source_location site = std::source_location::current()) {
  return detail::open_scope<scope>(&f, options.limit, static_cast<detail::crash_rule>(options.on_crash),
                                   std::forward<Body>(body), site);
}

template <class Body>
decltype(auto) with_scope(fiber& f, Body&& body, std::source_location site = std::source_location::current()) {
  return weft::with_scope(f, scope_options{}, std::forward<Body>(body), site);
}

/// The same for sync tasks only, from any task or thread. The calling thread works on the tasks while it waits.
template <class Body>
decltype(auto) with_scope(const scope_options& options, Body&& body,
                          std::source_location site = std::source_location::current()) {
  if constexpr (std::invocable<Body, sync_scope&>) {
    return detail::open_scope<sync_scope>(nullptr, options.limit, static_cast<detail::crash_rule>(options.on_crash),
                                          std::forward<Body>(body), site);
  } else {
    static_assert(std::invocable<Body, sync_scope&>,
                  "weft: without a fiber the body takes a weft::sync_scope&. For a weft::scope&, pass f first.");
  }
}

template <class Body>
decltype(auto) with_scope(Body&& body, std::source_location site = std::source_location::current()) {
  return weft::with_scope(scope_options{}, std::forward<Body>(body), site);
}

/// `spawn([named,] fn, args...)` starts a task of either kind that outlives its caller, and returns its `task`.
/// The run owns it and cancels it when the root ends, so it must own its captures. A pausing one starts on any fiber
/// thread. A crash that nobody joins is reported. Outside a run it is a `usage_error`.
WEFT_DETAIL_WITH_CALL_SITE(spawn, , detail::spawn_into_run)

/// `timeout` for a body that pauses, and may take the `fiber&`. Its deadline also stops the sync work that the body has
/// started.
template <class Body>
decltype(auto)(timeout)(fiber& f, timespan limit, Body&& body,
                        std::source_location site = std::source_location::current()) {
  checkpoint(f, "timeout", site);
  if constexpr (std::invocable<Body>) {
    return (weft::timeout)(limit, std::forward<Body>(body));
  } else if constexpr (detail::check_task<Body>()) {
    return (weft::timeout)(limit, [&]() -> decltype(auto) { return std::invoke(std::forward<Body>(body), f); });
  }
}

}  // namespace weft
