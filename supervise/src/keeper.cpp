#include "keeper.hpp"

#include <algorithm>
#include <stdexcept>

#include <weft/detail/mailbox.hpp>

#include "loop.hpp"
#include "loop_group.hpp"
#include "pool.hpp"
#include "reporting.hpp"

namespace weft::detail {
namespace {

using kind = ledger_event::kind;

const char* problem_of(fault why) noexcept {
  if (why == fault::returned) return "it returned, but is permanent";
  return why == fault::late ? "it was not ready in time" : "it returned before it was ready";
}

}  // namespace

crashed ward::crash_because(const char* problem) const {
  return {std::make_exception_ptr(std::runtime_error(problem)), display_name(), plan.site};
}

void ward::fire() noexcept { boss->on_timer(*this); }

// The inbox.

keeper::keeper(bool pooled) noexcept : pooled_(pooled) { open_.listener = this; }

keeper::~keeper() {
  inbox_.clear_and_dispose([](notice* item) { item->discard(); });
  for (const auto& [id, listed] : book_.state().children) intrusive_ptr_release(listed.tag);
}

bool keeper::post(notice& item) noexcept {
  wait_queue::claimed woken;
  const std::lock_guard hold(inbox_lock_);
  if (sealed_) return false;
  inbox_.push_back(item);
  sleeping_.claim_all(woken);
  return true;
}

void keeper::on_cancel(const region& /*where*/) noexcept {
  wait_queue::claimed woken;
  const std::lock_guard hold(inbox_lock_);
  sleeping_.claim_all(woken);
}

bool keeper::await_notices(fiber& f, list_of<notice>& into) noexcept {
  std::unique_lock hold(inbox_lock_);
  if (inbox_.empty()) {
    sealed_ = book_.state().now == ledger::stage::closed;
    if (sealed_) return false;
    if (open_.level() == heeded_) {
      wait_queue::entry place;
      std::ignore = sleeping_.wait(waiter(f, "its children", cancellable::no), hold, place, timers_.earliest());
      hold.lock();
    }
  }
  into.swap(inbox_);
  return true;
}

void keeper::serve(fiber& f, const ledger_rules& rules, function_ref<void()> list_first) noexcept {
  open_.attach_within(*this_thread.current);
  ordered_.attach_within(open_);
  sheltered_.attach_within(ordered_);
  const scoped_value inside(this_thread.current, &sheltered_);
  const auto step = [&](auto&& work) {
    {
      const sync_code no_pausing;
      heed_cancellation();
      work();
    }
    runnable::of(f).home->count_operation(runnable::of(f));
  };
  book_ = ledger(rules);
  {
    const sync_code no_pausing;
    list_first();
    if (!open_.is_cancelled()) feed({.what = kind::open});
    heed_cancellation();
  }
  for (list_of<notice> batch; await_notices(f, batch);) {
    batch.clear_and_dispose([&](notice* item) { step([item] { item->handle(); }); });
    // Cancellation and the timers that are due now, but none that these set, so that the inbox gets its turn.
    const clock::time_point now = timers_.empty() ? clock::time_point::min() : clock::now();
    do {
      step([&] {
        if (timer* const due = timers_.take_due(now)) due->fire();
      });
    } while (timers_.earliest() <= now);
  }
  open_.detach();
}

void keeper::turn_away() noexcept {
  feed({.what = kind::shut_down});
  std::unique_lock hold(inbox_lock_);
  sealed_ = true;
  hold.unlock();
  inbox_.clear_and_dispose([](notice* item) { item->handle(); });
}

// Before every event, so that nothing is restarted once the keeper has been cancelled.
void keeper::heed_cancellation() {
  const cancel_level level = open_.level();
  if (std::exchange(heeded_, level) != level)
    feed({.what = level == cancel_level::killed ? kind::kill : kind::shut_down});
}

// Events.

void keeper::add(ref<ward> child) {
  ward& added = *child.detach();
  added.boss = this;
  added.id = next_id_++;
  has_actors_ |= added.plan.mail != nullptr;
  feed({.what = kind::add,
        .child = added.id,
        .incarnation = added.incarnation,
        .restart = added.plan.restart,
        .awaits_ready = added.plan.ready_within.has_value(),
        .tag = &added});
}

void keeper::on_ready(child_attempt& attempt) {
  feed({.what = kind::ready, .child = attempt.child.id, .incarnation = attempt.number});
}

void keeper::on_ended(child_attempt& attempt) {
  const task_outcome result = attempt.outcome();
  const outcome how = result == task_outcome::crashed    ? outcome::crashed
                      : result == task_outcome::returned ? outcome::returned
                                                         : outcome::cancelled;
  const ledger_event event{.what = kind::ended, .child = attempt.child.id, .incarnation = attempt.number, .how = how};
  ward& child = attempt.child;
  child.has_returned = how == outcome::returned;
  child.has_thrown = how == outcome::crashed;
  child.ended_as = child.has_returned && !attempt.stop_request.is_cancelled() ? ending::returned : ending::stopped;
  child.attempt.reset();
  feed(event);
}

void keeper::on_timer(ward& child) {
  if (child.due >= child.kill_expires) return feed({.what = kind::timer, .child = child.id});
  // A killed actor's grace has run out before its stop timeout.
  child.attempt->context.cancel(cancel_level::killed);
  arm(child, child.kill_expires);
}

void keeper::feed(const ledger_event& event) {
  const bool outermost = changes_.empty();
  book_.apply(event, changes_);
  if (!pooled_) last_of_several_.store(book_.state().live > 1 ? book_.state().children.rbegin()->first : 0, relaxed);
  if (!outermost) return;
  // Acting may feed further events, whose changes are appended.
  for (std::size_t next = 0; next < changes_.size(); ++next) {  // NOLINT(modernize-loop-convert)
    const phase_change change = changes_[next];
    act(*change.tag, change);
  }
  changes_.clear();
  on_rest();
}

// Actions.

void keeper::act(ward& child, const phase_change& change) {
  child.unlink();  // a timer belongs to one phase
  if (is_live(change.from) && !is_live(change.to)) note_end(child, change);
  enter(child, change);
  if (mailbox* const mail = child.plan.mail) {
    const bool for_good = change.to == phase::down || change.to == phase::gone;
    if (change.to == phase::queued) mail->open_for(child);
    if (for_good || ends_attempt(change)) mail->conclude(child, child.has_thrown ? child.end : failure(), for_good);
    if (change.to == phase::queued || change.to == phase::delayed || change.to == phase::starting)
      mail->set_dormant(child, change.to != phase::starting);
  }
  on_change(child, change);
  if (change.to == phase::gone) intrusive_ptr_release(&child);
}

void keeper::enter(ward& child, const phase_change& change) {
  switch (change.to) {
    case phase::starting: return launch(child);
    case phase::running: child.was_ready = true; return;
    case phase::failed: return charge(child);
    case phase::delayed: return arm(child, deadline_after(child.delay));
    case phase::asked:
      child.attempt->stop_request.cancel();
      if (child.plan.grace > timespan()) return arm(child, deadline_after(*child.plan.grace));
      // Unless the same event has already killed it.
      if (heeded_ != cancel_level::killed) feed({.what = kind::timer, .child = child.id});
      return;
    case phase::cancelled: return cancel(child);
    case phase::overdue: return report_overdue(child);
    case phase::killed: return kill(child, change.from);
    case phase::lingering: child.attempt->context.cancel(cancel_level::killed); return report_overdue(child);
    default: return;
  }
}

void keeper::cancel(ward& child) {
  child_attempt& attempt = *child.attempt;
  const clock::time_point graces_end = deadline_after(attempt.graces_below());
  arm(child, deadline_after(child.plan.stop_timeout, graces_end));
  // An actor's handler is spared, unless a grace was set.
  if (!attempt.is_serving() || child.plan.grace) attempt.context.cancel();
  if (child.is_doomed) attempt.holds_up_restart.cancel();
}

// A kill has reached every child but the actors by itself. A handler keeps what is left of its grace.
void keeper::kill(ward& child, phase from) {
  child_attempt& attempt = *child.attempt;
  attempt.stop_request.cancel();
  child.kill_expires = deadline_after(child.plan.stop_timeout);
  clock::time_point spared_until = never;
  if (!attempt.is_serving() || attempt.context.is_cancelled()) {
    attempt.context.cancel(cancel_level::killed);
  } else if (child.plan.grace) {
    spared_until =
        from == phase::asked && child.plan.grace > timespan() ? child.due : deadline_after(*child.plan.grace);
  }
  arm(child, std::min(spared_until, child.kill_expires));
}

void keeper::launch(ward& child) {
  // While a sync child runs inline the keeper cannot pass a cancellation on, and there is no order to keep.
  const bool runs_inline = !child.plan.body->pausing && open_.task->env->workers->size() == 0;
  region& usual = child.plan.mail != nullptr ? sheltered_ : runs_inline ? open_ : ordered_;
  child.end.reset();
  child.was_ready = child.has_begun = child.is_doomed = false;
  child.kill_expires = clock::time_point::min();
  child.launched = clock::now();
  child.attempt = {new child_attempt(*this, child, ++child.incarnation, child.perch != nullptr ? *child.perch : usual),
                   false};
  if (child.plan.ready_within) arm(child, deadline_after(*child.plan.ready_within));
  loop& home = open_.task->run->home();
  // A supervisor waits for each child it starts, but a group starts many at once.
  pooled_ ? home.group().offer(*child.attempt, home) : home.group().place(*child.attempt, home);
}

void keeper::note_end(ward& child, const phase_change& change) {
  child.uptime = clock::now() - child.launched;
  if (change.why != fault::none) {
    if (change.why != fault::crashed) child.end = child.crash_because(problem_of(change.why));
    if (change.why != fault::returned) child.ended_as = ending::crashed;
    if (change.to != phase::failed) on_uncharged(child, change.absorbed);
  }
  if (child.was_ready || !child.plan.ready_within) child.cycle.note_end(child.uptime, child.end);
}

void keeper::charge(ward& child) {
  const crashed& last = child.last_failure();
  const clock::time_point now = child.launched + child.uptime;
  const next answer = child.cycle.charge(last, child.uptime, now);
  const verdict decided = judge(child, answer, now);
  if (decided == verdict::now || decided == verdict::later) restart_cycle::announce(child.display_name(), last);
  child.delay = answer.delay();
  feed({.what = kind::judged, .child = child.id, .answer = decided});
  if (has_actors_ && !is_closing()) mark_doomed();
}

// Nothing starts while anything is doomed, so a further crash can only doom children that are listed earlier.
void keeper::mark_doomed() noexcept {
  for (const child_id id : book_.state().doomed) {
    const ledger::entry& listed = book_.state().children.find(id)->second;
    ward& child = *listed.tag;
    if (std::exchange(child.is_doomed, true)) return;
    const bool is_never_cancelled = child.plan.mail != nullptr && !child.plan.grace;
    if (is_never_cancelled || listed.now >= phase::cancelled) child.attempt->holds_up_restart.cancel();
  }
}

void keeper::report_overdue(const ward& child) const noexcept {
  open_.task->env->reports->send([&] {
    return report{report_kind::unresponsive, child.display_name(), "it has not stopped in the time allowed",
                  child.plan.site};
  });
}

void keeper::arm(ward& child, clock::time_point due) noexcept {
  child.due = due;
  if (child.due != never) timers_.add(child);
}

}  // namespace weft::detail
