#pragma once

// A keeper is the one task behind a supervisor or a work group. It reads notices and timers, feeds them to the ledger,
// and acts on each phase that a child enters. It never waits for a child: it raises the stop and goes back to its
// inbox.
//
// Its part of the cancel tree:
//
//   open_           cancelling it shuts the keeper down, and killing it kills; holds sync children that run inline
//    `- ordered_    lets only a kill in; holds the children
//        `- sheltered_   lets nothing in; holds actors, and the keeper itself with the callbacks it makes
//
// Only the inbox and one number are shared with other threads. Everything else belongs to the keeper's task.

#include <optional>
#include <string>
#include <vector>

#include <weft/supervisor.hpp>

#include "child_attempt.hpp"
#include "ledger.hpp"
#include "timer.hpp"

namespace weft::detail {

/// A listed child: its plan, its history of failures and its live attempt.
class ward : public counted, public timer, public block_allocated {
 public:
  explicit ward(child_plan given) : plan(std::move(given)), cycle(plan.policy, plan.healthy_after) {}

  [[nodiscard]] std::string display_name() const { return plan.name.empty() ? describe(plan.site) : plan.name; }
  /// `end`, which must be set.
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
  [[nodiscard]] const crashed& last_failure() const { return end.value(); }
  /// A crash of this child that no exception stands behind.
  [[nodiscard]] crashed crash_because(const char* problem) const;

  child_plan plan;
  restart_cycle cycle;
  keeper* boss = nullptr;
  child_id id = 0;
  region* perch = nullptr;  ///< Where its attempts hang, if not in the keeper's own regions.
  ref<child_attempt> attempt;
  std::uint64_t incarnation = 0;
  clock::time_point launched{};
  clock::duration uptime{};
  clock::duration delay{};
  clock::time_point kill_expires = clock::time_point::min();  ///< The end of the stop timeout that a kill began.
  bool is_doomed = false;  ///< Whether a group restart waits for its attempt. Only kept if there are actors.
  bool was_ready = false;
  bool has_returned = false;
  bool has_thrown = false;  ///< Unlike `end`, it is not set by a late start.
  ending ended_as = ending::stopped;
  // The attempt writes these, and the keeper reads them after its end.
  bool has_begun = false;
  failure end;

 private:
  void fire() noexcept override;
};

class keeper : private cancel_listener {
 public:
  keeper(const keeper&) = delete;
  keeper& operator=(const keeper&) = delete;

  // From any thread.

  /// Returns false if the keeper has ended, which it does not while an attempt lives.
  bool post(notice& item) noexcept;
  void shut_down(cancel_level how) noexcept { open_.cancel(how); }
  [[nodiscard]] bool is_pooled() const noexcept { return pooled_; }
  [[nodiscard]] bool is_killed() const noexcept { return level() == cancel_level::killed; }
  /// Whether a shutdown may have to stop another child before it gets to this one.
  [[nodiscard]] bool may_stop_another_before(child_id child) const noexcept {
    return child < last_of_several_.load(relaxed);
  }

  // From its own task.

  void on_ready(child_attempt& attempt);
  void on_ended(child_attempt& attempt);
  void on_timer(ward& child);
  /// Applies `event` and acts on all that follows from it.
  void feed(const ledger_event& event);

 protected:
  explicit keeper(bool pooled) noexcept;
  ~keeper();

  /// Calls `list_first` and keeps the children until the ledger has closed, below the running code's region.
  /// Running out of memory here ends the process, since the ledger and the tasks would no longer agree.
  void serve(fiber& f, const ledger_rules& rules, function_ref<void()> list_first) noexcept;

  /// Closes a keeper that will never serve, and has it refuse what was posted.
  void turn_away() noexcept;

  /// Lists `child` last. Its attempts are numbered from `child.incarnation` + 1.
  void add(ref<ward> child);

  [[nodiscard]] const ledger& book() const noexcept { return book_; }
  [[nodiscard]] bool is_closing() const noexcept { return book_.state().now >= ledger::stage::closing; }
  [[nodiscard]] cancel_level level() const noexcept { return open_.level(); }
  [[nodiscard]] region& ordered() noexcept { return ordered_; }

  /// Whether `change` is the last that the end of an attempt leads to.
  [[nodiscard]] static constexpr bool ends_attempt(const phase_change& change) noexcept {
    return (is_live(change.from) || change.from == phase::failed) && !is_live(change.to) && change.to != phase::failed;
  }

  /// Called after the keeper has acted on `change`.
  virtual void on_change(ward& child, const phase_change& change) = 0;
  /// Decides on a child whose policy has answered `answer` to `child.end`.
  [[nodiscard]] virtual verdict judge(ward& child, next answer, clock::time_point now) = 0;
  /// `child.end` is a failure that no policy will be asked about.
  virtual void on_uncharged(ward& child, bool absorbed) = 0;
  /// Called when the ledger has come to rest after an event.
  virtual void on_rest() {}

 private:
  void on_cancel(const region& where) noexcept override;
  [[nodiscard]] bool await_notices(fiber& f, list_of<notice>& into) noexcept;
  void heed_cancellation();

  void act(ward& child, const phase_change& change);
  void enter(ward& child, const phase_change& change);
  void cancel(ward& child);
  void kill(ward& child, phase from);
  void launch(ward& child);
  void mark_doomed() noexcept;
  void note_end(ward& child, const phase_change& change);
  void charge(ward& child);
  void report_overdue(const ward& child) const noexcept;
  void arm(ward& child, clock::time_point due) noexcept;

  const bool pooled_;
  region open_;
  region ordered_{barrier::supervisor};
  region sheltered_{barrier::shield};
  cancel_level heeded_ = cancel_level::none;

  ledger book_;  // holds a reference to each listed ward
  std::vector<phase_change> changes_;
  bool has_actors_ = false;
  child_id next_id_ = 0;
  timer_queue timers_;

  atomic<child_id> last_of_several_{0};  // the last listed child, or zero unless several are live
  spinlock inbox_lock_;
  bool sealed_ = false;
  list_of<notice> inbox_;
  wait_queue sleeping_;
};

}  // namespace weft::detail
