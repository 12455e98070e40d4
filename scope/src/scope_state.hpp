#pragma once

// Invariants:
//  - `live_` counts the body, every task that is not in the job queue, and the queue as one while it is active.
//    Whoever takes away the last marks it `ended` instead, and touches the scope no more.
//    A pausing body and the pausing tasks that its thread spawns count as one between them; `at_home_` has their
//    number.
//  - So a task can always spawn: it is counted itself, directly or through the queue. Anyone else first adds to
//    the count, and is refused if it is marked.
//  - A task's record is released before its count, because its result may borrow from the scope's caller.

#include <cstdint>
#include <optional>

#include <weft/event.hpp>
#include <weft/scope.hpp>

#include "failure_log.hpp"
#include "futex.hpp"
#include "job_queue.hpp"
#include "slot_limiter.hpp"

namespace weft::detail {

class loop;

class scope_state final : private task_owner, private job_queue {
 public:
  /// Tasks hang below `parent`. Pausing ones run on `home`, or with `roaming` start on any loop of its run.
  /// `home` is null for a `sync_scope`. A crash that fails the scope cancels `body`.
  scope_state(region& parent, region* body, loop* home, bool roaming, quantity limit, crash_rule rule);
  ~scope_state() = default;

  void enrol(ref<task_record> task, admission how);
  void cancel() noexcept { tasks_.cancel(); }

  void reserve_slot(fiber& f);
  void release_slot() noexcept;

  /// Ends the body's share and waits for the rest. `f` is null for a `sync_scope`.
  void close(fiber* f) noexcept;

  [[nodiscard]] failure_log& failures() noexcept { return failures_; }
  /// Whether a task that is not a background one ended by cancellation.
  [[nodiscard]] bool was_cut_short() const noexcept { return cut_short_.load(relaxed); }

 private:
  friend scope_hold;

  static constexpr std::uint64_t ended = std::uint64_t{1} << 63;
  static constexpr std::uint64_t one_foreground = 1;
  static constexpr std::uint64_t one_background = std::uint64_t{1} << 40;

  /// A task's `owner_tag`: how it is counted.
  enum share : std::uint8_t { through_queue, through_body, at_home, foreground, foreground_with_slot, background };

  bool on_crash(task_record& task, const crashed& failure, const std::exception_ptr& thrown) noexcept override;
  void on_end(ref<task_record> task) noexcept override;
  void help_until_ended(task_record& task, std::unique_lock<spinlock> live) noexcept override;
  [[nodiscard]] bool needs_every_result() const noexcept override { return failures_.rule() == crash_rule::pass_first; }
  void on_active() noexcept override { live_.fetch_add(one_foreground, relaxed); }
  void on_idle() noexcept override { leave(one_foreground); }

  [[nodiscard]] bool goes_to_queue() noexcept;
  void launch(task_record* task) noexcept;
  [[nodiscard]] bool start_elsewhere(task_record& task) noexcept;
  [[nodiscard]] task_record* retire(ref<task_record> task) noexcept;
  void enter(std::uint64_t share, std::source_location site);
  void leave(std::uint64_t share) noexcept;
  void leave_at_home() noexcept {
    if (--at_home_ == 0) leave(one_foreground);
  }
  [[nodiscard]] bool is_body() const noexcept { return body_ != nullptr && this_thread.current == body_; }
  [[nodiscard]] share share_for(task_record& task, admission how) noexcept;

  environment& env_;
  region* const body_;
  loop* const home_;
  const bool roaming_;
  const bool has_pool_;
  std::optional<slot_limiter> slots_;
  region tasks_;
  region background_;
  atomic<std::uint64_t> live_{one_foreground};
  std::size_t at_home_ = 1;
  atomic<bool> cut_short_{false};
  atomic<bool> has_deferred_{false};  // whether a task was queued for want of stack, which `launch` then runs
  failure_log failures_;
  event ended_;
  wake_flag ended_in_sync_code_;
};

}  // namespace weft::detail
