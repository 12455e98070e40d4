#include <weft/detail/task_record.hpp>

#include <sched.h>

#include <new>

#include "environment.hpp"
#include "loop.hpp"
#include "trace.hpp"

namespace weft::detail {

pending_failure::pending_failure(environment& env) noexcept : sink_(env.reports) {}

pending_failure::~pending_failure() { report_if_unseen(); }

void pending_failure::report_if_unseen() noexcept {
  if (failure && !seen_.exchange(true)) failure->report_once(*sink_);
}

void task_record::adopt(task_owner& owner, region& parent, const task_locals* locals) noexcept {
  owner_ = &owner;
  info.env = parent.task->env;
  info.run = parent.task->run;
  info.attempt = parent.task->attempt;
  context.task = &info;
  context.locals = locals;
  // Counting the parent's would make every spawner and every finisher write one line.
  if (locals != parent.locals) kept_locals_ = locals;
  if (runnable* const self = as_runnable()) {
    context.listener = self;
    context.attach(parent);
  }
}

// Inlined by force: each frame between a throw and its handler adds a fraction of a microsecond.
[[gnu::always_inline]] inline void task_record::live_untraced(fiber* f) noexcept {
  region* const outer = std::exchange(this_thread.current, &context);
  task_outcome outcome = task_outcome::cancelled;
  try {
    if (!context.is_cancelled()) {
      invoke(f);
      outcome = task_outcome::returned;
    }
  } catch (const cancelled&) {
    // One that nobody asked for would otherwise end the task without a trace.
    if (!context.is_being_cancelled() &&
        (exception_cast<killed>(std::current_exception()) == nullptr || owner_->needs_every_result()))
      record_crash(std::current_exception());
  } catch (...) {
    record_crash(std::current_exception());
  }
  if (outcome_.load(relaxed) == task_outcome::undecided) outcome_.store(outcome, release);
  destroy_captures();
  this_thread.current = outer;
  finish();
}

[[gnu::noinline]] void task_record::live_traced(fiber* f) noexcept {
  trace_begin(f != nullptr ? "pausing" : "sync", info);
  live_untraced(f);
  const task_outcome ending = outcome();
  trace_end(ending == task_outcome::returned ? "returned" : ending == task_outcome::crashed ? "crashed" : "cancelled");
}

[[gnu::always_inline]] inline void task_record::live(fiber* f) noexcept {
  if (tracing()) [[unlikely]]
    return live_traced(f);
  live_untraced(f);
}

void task_record::record_crash(const std::exception_ptr& thrown) noexcept {
  const crashed failure(thrown, info);
  crash_ = new (std::nothrow) pending_failure(*info.env);
  if (crash_ != nullptr) crash_->failure = failure;
  // Published first, so that a joiner whom the owner now cancels throws this rather than `cancelled`.
  outcome_.store(task_outcome::crashed, release);
  const bool handled = owner_->on_crash(*this, failure, thrown);
  if (crash_ == nullptr) {
    if (!handled) failure.report_once(*info.env->reports);
  } else if (handled) {
    crash_->mark_seen();
  }
}

void task_record::finish() noexcept {
  context.detach();
  kept_locals_.reset();
  // Without a handle there can be no joiner.
  if (use_count() == 1) return ended_.set_.store(true, release);
  ended_.set();
}

void task_record::run_pausing(runnable& self) noexcept {
  live(&self);
  this_thread.pausable = nullptr;
  owner_->on_end({this, false});
}

void task_record::run_sync(region& parent) noexcept {
  context.attach(parent);
  live(nullptr);
}

void task_record::run_job(region& parent) noexcept {
  if (take_from_queue()) {
    run_sync(parent);
  } else if (is_spent()) {
    return intrusive_ptr_release(this);
  }
  owner_->on_end({this, false});
}

void task_record::end_as(task_outcome outcome, const std::exception_ptr& thrown) noexcept {
  if (thrown != nullptr) record_crash(thrown);
  outcome_.store(outcome, release);
  finish();
}

void task_record::crash_unstarted(const std::exception_ptr& why) noexcept {
  if (!context.is_cancelled()) record_crash(why);
  context.cancel();
  live(nullptr);
  owner_->on_end({this, false});
}

bool task_record::leave_queue_as(standing outcome) noexcept {
  standing seen = place();
  while (seen == standing::held_back || seen == standing::queued) {
    if (standing_.compare_exchange(seen, outcome)) return true;
  }
  return false;
}

bool task_record::take_from_queue() noexcept {
  // Only the holder of a handle competes for it.
  if (use_count() == 1 && place() == standing::queued) mark(standing::taken);
  if (leave_queue_as(standing::taken) || place() == standing::taken) return true;
  // A canceller is destroying the captures, and the owner must not end before that is done.
  while (!is_spent() && !has_ended()) sched_yield();
  return false;
}

bool task_record::claim() noexcept {
  standing seen = standing::queued;
  return standing_.compare_exchange(seen, standing::claimed);
}

void task_record::cancel() noexcept {
  context.cancel();
  if (leave_queue_as(standing::withdrawn)) {
    const sync_code no_pausing;
    live(nullptr);
  }
}

void task_record::throw_unless_returned() const {
  const task_outcome ending = outcome();
  if (ending == task_outcome::returned) return;
  if (ending == task_outcome::crashed) {
    if (crash_ == nullptr || !crash_->failure) throw std::bad_alloc();
    crash_->mark_seen();
    throw *crash_->failure;  // NOLINT(misc-throw-by-value-catch-by-reference): every joiner gets a copy
  }
  // What cancelled the task may still be on its way to the joiner.
  if (this_thread.current != nullptr && this_thread.current->is_being_cancelled()) throw_cancelled();
  throw task_cancelled();
}

bool task_record::await(fiber& f, clock::time_point deadline, std::source_location site) {
  share_thread(f, "task::join", site);
  if (this_thread.current->task == &info) refuse("task::join", "a task cannot wait for its own end.", site);
  // A task that is next in line may well end in its first turn, and a yield costs less than a wait.
  if (runnable& self = runnable::of(f); deadline == never && self.home->starts_next(as_runnable()))
    self.home->yield(self);
  const wait_result result =
      cancel_requested() ? wait_result::cancelled : ended_.try_wait(f, "task::join", cancellable::yes, deadline);
  if (result == wait_result::timed_out) return false;
  if (result == wait_result::cancelled) {
    if (outcome() != task_outcome::crashed) throw_cancelled();
    std::ignore = ended_.try_wait(f, "task::join", cancellable::no);
  }
  throw_unless_returned();
  return true;
}

void task_record::await_in_sync_code(std::source_location site) {
  if (this_thread.current != nullptr && this_thread.current->task == &info)
    refuse("task::join", "a task cannot wait for its own end.", site);
  if (!in_sync_scope)
    refuse("task::join", "only a task of a sync_scope can be awaited without pausing. Call join(f).", site);
  if (std::unique_lock live(ended_.lock_); !has_ended()) owner_->help_until_ended(*this, std::move(live));
  if (outcome() != task_outcome::crashed) check_cancel();
  throw_unless_returned();
}

void task_record::claim_result(std::source_location site) {
  if (result_taken_.exchange(true, relaxed))
    refuse("task::join", "an earlier join has moved the result out. Keep what that one returned.", site);
}

}  // namespace weft::detail
