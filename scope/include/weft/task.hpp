#pragma once

#include <optional>
#include <source_location>
#include <string>
#include <type_traits>
#include <utility>

#include <weft/detail/task_record.hpp>

namespace weft {

/// Names a task in crashes, reports and dumps. Pass it before the function: `s.spawn(weft::named("parse"), fn)`.
struct named {
  explicit named(std::string text) : name(std::move(text)) {}
  std::string name;
};

/// A handle to a task that returns `T`. Copies refer to the same task, and dropping one does not affect it.
template <class T>
class task {
 public:
  /// Refers to no task. Using it is a `usage_error`.
  task() = default;
  explicit task(detail::ref<detail::task_of<T>> record) noexcept : record_(std::move(record)) {}

  /// Pauses until the task has ended, and returns its result. It is a cancellation point.
  /// Throws `crashed` if the task crashed, which does not save its scope, and `task_cancelled` if it was cancelled.
  /// A result that is not trivially copyable is moved out, and asking for it again is a `usage_error`.
  T join(fiber& f, std::source_location site = std::source_location::current()) const& {
    return task(*this).join(f, site);  // other tasks may reassign or move this handle during the pause
  }
  T join(fiber& f, std::source_location site = std::source_location::current()) && {
    const task kept = std::move(*this);
    std::ignore = kept.record(site).await(f, never, site);
    return kept.take_result(site);
  }

  /// Like `join`, but gives nullopt, or false for `void`, if `limit` passes first. The task is not cancelled.
  auto join_for(fiber& f, timespan limit, std::source_location site = std::source_location::current()) const {
    const task kept = *this;
    const bool returned = kept.record(site).await(f, deadline_after(limit), site);
    if constexpr (std::is_void_v<T>) {
      return returned;
    } else {
      return returned ? std::optional<T>(kept.take_result(site)) : std::nullopt;
    }
  }

  /// `join` for sync code, which runs the task itself if nobody has begun it. Unless the task belongs to a
  /// `sync_scope`, it is a `usage_error`.
  T join(std::source_location site = std::source_location::current()) const& {
    const task kept = *this;
    kept.record(site).await_in_sync_code(site);
    return kept.take_result(site);
  }

  /// Cancels the task, without waiting for it. One that has not started never will. May be called anywhere.
  void cancel(std::source_location site = std::source_location::current()) const {
    task(*this).record(site).cancel();  // the handle may be among the captures that this destroys
  }

  /// Whether the task has ended and its captures are destroyed. May be called anywhere.
  [[nodiscard]] bool done(std::source_location site = std::source_location::current()) const {
    return record(site).has_ended();
  }

  /// Whether it refers to a task.
  explicit operator bool() const noexcept { return record_ != nullptr; }

 private:
  detail::task_of<T>& record(std::source_location site) const {
    if (record_ == nullptr) detail::refuse("task", "this handle is empty. Assign it the result of a spawn.", site);
    return *record_;
  }

  T take_result([[maybe_unused]] std::source_location site) const {
    if constexpr (!std::is_void_v<T>) {
      if constexpr (!std::is_trivially_copyable_v<T>) record_->claim_result(site);
      return std::move(*record_->result);  // NOLINT(bugprone-unchecked-optional-access): the task returned
    }
  }

  detail::ref<detail::task_of<T>> record_;
};

namespace detail {

/// Makes a task, gives `start` the owner's reference to it, and returns its handle.
/// `start` takes a `ref` to the record's own type, so it can tell the task's kind at compile time.
template <class Start, class Fn, class... Args>
auto start_task(Start start, std::source_location site, Fn&& fn, Args&&... args) {
  if constexpr (std::same_as<std::remove_cvref_t<Fn>, named>) {
    const auto name_and_start = [&](auto record) {
      record->set_name(std::forward<Fn>(fn).name);
      start(std::move(record));
    };
    return detail::start_task(name_and_start, site, std::forward<Args>(args)...);
  } else if constexpr (check_task<std::decay_t<Fn>, std::decay_t<Args>...>()) {
    using record = closure_task<std::decay_t<Fn>, std::decay_t<Args>...>;
    using result = task_result<std::decay_t<Fn>, std::decay_t<Args>...>;
    auto* const made = new record(2, site, std::forward<Fn>(fn), std::forward<Args>(args)...);
    task<result> handle(ref<task_of<result>>(made, false));
    start(ref<record>(made, false));
    return handle;
  } else {
    return task<void>();
  }
}

/// Whether the `ref` that `start_task` passes is to a pausing task.
template <class Ref>
concept pausing_record = std::derived_from<typename Ref::element_type, runnable>;

}  // namespace detail
}  // namespace weft
