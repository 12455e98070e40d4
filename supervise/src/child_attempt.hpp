#pragma once

#include <cstdint>
#include <optional>

#include <weft/detail/child_body.hpp>
#include <weft/detail/task_record.hpp>

#include "run_state.hpp"
#include "services.hpp"

namespace weft::detail {

class keeper;
class ward;

/// Something for a keeper to do in its own task. It is linked into the inbox, so posting one cannot fail.
class notice : public list_hook {
 public:
  virtual void handle() = 0;
  /// Called instead if the keeper is destroyed without having run.
  virtual void discard() noexcept {}

 protected:
  ~notice() = default;
};

/// One incarnation of a child: a pausing task that runs the child's body, through `compute` if that is sync.
/// Its ward holds the only reference, and lets go once the keeper has heard of its end.
class child_attempt final : public pausing_task_of<void>, private task_owner {
 public:
  child_attempt(keeper& boss, ward& child, std::uint64_t number, region& parent);
  ~child_attempt() override { count_grace(-1); }

  /// The innermost attempt that the running code is part of, or null.
  [[nodiscard]] static child_attempt* current() noexcept {
    return this_thread.current != nullptr ? this_thread.current->task->attempt : nullptr;
  }

  /// The innermost one that `matches`, or null.
  [[nodiscard]] static child_attempt* enclosing(function_ref<bool(const child_attempt&)> matches) noexcept;

  /// May be called from any thread, and again.
  void announce_ready() noexcept;
  [[nodiscard]] bool is_ready() const noexcept { return announced_.load(relaxed); }

  /// An actor has been built, and is about to look for a stop request and then for mail.
  void begin_serving() noexcept;
  /// If this is false once a stop has been requested, no handler will ever begin.
  [[nodiscard]] bool is_serving() const noexcept { return serving_.load(); }

  /// The sum of the graces of the live attempts below this one, which its own stop has to sit out.
  [[nodiscard]] timespan graces_below() const noexcept {
    return std::chrono::seconds(seconds_of_grace_below_.load(relaxed));
  }

  /// Whether the running code is the attempt's own task rather than one below it.
  [[nodiscard]] bool is_running_task() const noexcept { return this_thread.current->task == &info; }

  keeper& boss;
  ward& child;
  const std::uint64_t number;
  /// Outside the cancel tree, and cancelled when the attempt is asked to stop. Listeners hang below it.
  region stop_request;
  /// Likewise, once a group restart waits for the attempt and no further cancellation will come. See `sibling_wait`.
  region holds_up_restart;
  /// Set while it does what a stop waits for: an actor's handler or destructor, or the stopping of its work groups.
  atomic<bool> is_finishing{false};

 private:
  struct news final : notice {
    using handler = void (keeper::*)(child_attempt&);
    news(child_attempt& about, handler act) noexcept : about(about), act(act) {}
    void handle() override;

    child_attempt& about;
    handler act;
  };

  void count_grace(int sign) const noexcept;

  [[nodiscard]] stop_terms terms() const noexcept override;
  void invoke(fiber* f) override;
  void destroy_captures() noexcept override;

  bool on_crash(task_record& task, const crashed& failure, const std::exception_ptr& thrown) noexcept override;
  void on_end(ref<task_record> task) noexcept override;
  void on_first_pause(task_record& /*task*/) noexcept override { announce_ready(); }

  child_attempt* const outer_;
  run_state::allowance allowance_;
  // Not on the stack, where its cleanup would slow every unwinding.
  std::optional<service_owner> services_;
  atomic<bool> announced_{false};
  atomic<bool> serving_{false};
  atomic<std::int64_t> seconds_of_grace_below_{0};
  news ready_;
  news ended_;
};

template <class Action>
struct listener_of final : cancel_listener {
  explicit listener_of(Action act) noexcept : act(act) {}
  void on_cancel(const region& /*where*/) noexcept override { act(); }
  Action act;
};

/// Tells `listener` when the innermost attempt is asked to stop, at once if it has been, until the end of the block.
class [[nodiscard]] stop_watch : public region {
 public:
  explicit stop_watch(cancel_listener& told) noexcept {
    listener = &told;
    if (child_attempt* const attempt = child_attempt::current()) attach(attempt->stop_request);
  }
};

}  // namespace weft::detail
