#include "supervisor_keeper.hpp"

#include <algorithm>
#include <array>

#include "reporting.hpp"

namespace weft::detail {
namespace {

using kind = ledger_event::kind;

constexpr std::array operation_names{"start_child", "stop_child", "restart_child", "delete_child"};

// Refusals are told apart by address.
constexpr const char* has_stopped = "cannot be changed, because the supervisor is shutting down or has ended.";
constexpr const char* is_unknown = "is not listed. A temporary child is removed when it ends.";
constexpr const char* is_taken = "is already listed. Choose another name, or stop and delete that child first.";

[[noreturn]] void refuse_child(const char* operation, std::string_view name, const char* problem,
                               std::source_location site) {
  const std::string text = "the child \"" + printable(name) + "\" " + problem;
  if (problem == has_stopped)
    throw supervisor_stopped("weft: " + std::string(operation) + " (" + describe(site) + "): " + text);
  refuse(operation, text, site);
}

void require_name(const child_plan& plan) {
  if (plan.name.empty()) refuse("child", "its name is empty. A supervisor knows its children by name.", plan.site);
}

child_state state_in(phase now, bool has_run) noexcept {
  if (is_live(now)) return is_stopping(now) ? child_state::stopping : child_state::running;
  return has_run && (now == phase::queued || now == phase::delayed) ? child_state::restarting : child_state::down;
}

}  // namespace

supervisor_keeper::supervisor_keeper(std::vector<child_plan> plans, supervisor_options options)
    : keeper(false), options_(std::move(options)) {
  std::ignore = options_.intensity.restarts.at_least(0, "intensity::restarts");
  std::ignore = options_.intensity.window.not_negative("intensity::window");
  by_name_.reserve(plans.size());
  for (child_plan& plan : plans) {
    require_name(plan);
    const auto child = make_ref<listing>(std::move(plan));
    if (!list(child)) refuse_child("supervisor", child->plan.name, is_taken, child->plan.site);
  }
}

bool supervisor_keeper::list(const ref<listing>& child) {
  const std::lock_guard hold(lock_);
  const bool is_new = by_name_.emplace(child->plan.name, child).second;
  if (is_new) in_order_.push_back(*child);
  return is_new;
}

ref<supervisor_keeper> supervisor_keeper::successor() const {
  auto next = make_ref<supervisor_keeper>(std::vector<child_plan>(), options_);
  next->last_removed_incarnation_ = last_removed_incarnation_;
  for (const listing& child : in_order_) {
    if (child.is_dynamic) {
      next->last_removed_incarnation_ = std::max(next->last_removed_incarnation_, child.incarnation);
    } else {
      const auto again = make_ref<listing>(child.plan);
      again->incarnation = child.incarnation;
      std::ignore = next->list(again);
    }
  }
  return next;
}

std::exception_ptr supervisor_keeper::run(fiber& f, const supervisor& handle, bool until_done) noexcept {
  handle_ = &handle;
  until_done_ = until_done;
  // A child that does nothing but supervise has no use for a grace of its own: its children have theirs.
  child_attempt* const host = child_attempt::current();
  const bool is_subtree = !until_done && host != nullptr && this_thread.current == &host->context;
  listener_of skip_grace([&] {
    if (is_subtree) host->context.cancel();
  });
  const stop_watch watch(skip_grace);
  serve(f, {.strategy = options_.strategy, .until_done = until_done}, [this] {
    for (listing& child : in_order_) add(&child);
  });
  // They will not run again, and may hold a handle to this supervisor.
  for (listing& child : in_order_)
    if (child.is_dynamic) child.plan.body.reset();
  if (escalation_ != nullptr) return escalation_;
  if (!temporary_crashes_.empty())
    return std::make_exception_ptr(temporary_crashes_.front().with_others(temporary_crashes_));
  if (level() == cancel_level::none) return nullptr;
  return level() == cancel_level::killed ? std::make_exception_ptr(killed{}) : std::make_exception_ptr(cancelled{});
}

// The callers' side.

child_monitor supervisor_keeper::start(fiber& f, child_plan plan, std::source_location site) {
  checkpoint(f, "start_child", site);
  require_name(plan);
  const auto asked = make_ref<request>(*this, verb::start, plan.name);
  const auto cell = make_ref<fate_cell>();
  asked->newcomer = make_ref<listing>(std::move(plan));
  asked->newcomer->watched = cell;
  cell->subject = asked->newcomer.get();
  submit(f, asked, site);
  return child_monitor(cell);
}

void supervisor_keeper::ask(fiber& f, verb what, std::string_view name, std::source_location site) {
  const char* const operation = operation_names.at(static_cast<std::size_t>(what));
  checkpoint(f, operation, site);
  if (child_attempt::enclosing(
          [&](const child_attempt& each) { return &each.boss == this && each.child.plan.name == name; }))
    refuse_child(operation, name, "would wait for its own stop. Return from it, or ask from another task.", site);
  submit(f, make_ref<request>(*this, what, name), site);
}

void supervisor_keeper::submit(fiber& f, const ref<request>& asked, std::source_location site) {
  const char* const operation = operation_names.at(static_cast<std::size_t>(asked->what));
  const child_attempt* const asker =
      child_attempt::enclosing([this](const child_attempt& each) { return &each.boss == this; });
  if (asker != nullptr && asker->child.plan.ready_within && !asker->is_ready()) asked->unready_asker = asker->child.id;
  if (ref<request> posted = asked; post(*posted)) {
    std::ignore = posted.detach();  // `handle` takes it over
    woken_or_throw(asked->answered.try_wait(f, operation));
  } else if (asked->what == verb::stop) {
    // Every child is down, and the lists no longer change.
    asked->problem = by_name_.contains(asked->name) ? nullptr : is_unknown;
  } else {
    asked->problem = has_stopped;
  }
  if (asked->problem != nullptr) refuse_child(operation, asked->name, asked->problem, site);
}

std::vector<child_status> supervisor_keeper::snapshot() const {
  const std::lock_guard hold(lock_);
  std::vector<child_status> children;
  children.reserve(by_name_.size());
  for (const listing& child : in_order_) children.push_back(child.status);
  return children;
}

child_monitor supervisor_keeper::monitor(std::string_view name, std::source_location site) {
  const auto cell = make_ref<fate_cell>();
  const std::lock_guard hold(lock_);
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) refuse_child("monitor", name, is_unknown, site);
  listing& child = *found->second;
  if (child.last_fate) {
    cell->value = *child.last_fate;
    cell->written.set();
    return child_monitor(cell);
  }
  cell->subject = &child;
  if (child.watched == nullptr) child.watched = cell;
  return child_monitor(child.watched);
}

// The keeper's side.

void supervisor_keeper::carry_out_start(const ref<request>& asked) {
  const ref<listing> child = std::move(asked->newcomer);
  if (is_closing()) return asked->answer(has_stopped);
  child->is_dynamic = true;
  // So that a name that is used again never repeats a number.
  asked->after = child->incarnation = last_removed_incarnation_;
  if (!list(child)) return asked->answer(is_taken);
  child->starters.push_back(asked);
  add(child);
}

void supervisor_keeper::carry_out(const ref<request>& asked) {
  if (const auto& line = book().state().line; !line.empty() && *line.begin() == asked->unready_asker)
    asking_head_ = asked->unready_asker;
  if (asked->what == verb::start) return carry_out_start(asked);
  const auto found = by_name_.find(asked->name);
  if (found == by_name_.end()) return asked->answer(is_unknown);
  listing& child = *found->second;
  const phase now = book().state().children.at(child.id).now;
  if (asked->what == verb::restart) {
    if (is_closing()) return asked->answer(has_stopped);
    if (child.plan.restart == restart::temporary) return asked->answer("is temporary, so it is never restarted.");
    asked->after = child.incarnation;
    child.starters.push_back(asked);
    awaited_.emplace(child.id, &child);
    feed({.what = kind::restart, .child = child.id});
  } else if (asked->what == verb::remove) {
    if (now != phase::down) return asked->answer("is not down. Call stop_child first.");
    feed({.what = kind::remove, .child = child.id});
    asked->answer();
  } else if (now == phase::down) {
    asked->answer();
  } else {
    child.stoppers.push_back(asked);
    feed({.what = kind::stop, .child = child.id});
  }
}

void supervisor_keeper::on_change(ward& subject, const phase_change& change) {
  auto& child = static_cast<listing&>(subject);
  if (child.id == asking_head_) asking_head_ = ledger::nobody;
  if (change.to == phase::failed) return;
  const bool at_rest = change.to == phase::down || change.to == phase::gone;
  // The last borrower has gone, and whoever sees the end may rely on that.
  if (change.to == phase::gone) child.plan.body.reset();
  publish(child, change);
  if (at_rest || ends_attempt(change)) {
    for (const ref<request>& each : std::exchange(child.stoppers, {})) each->answer();
  }
  if (child.starters.empty()) return;
  const bool failed_before_pausing = change.from == phase::failed && !child.plan.ready_within && !child.was_ready;
  if (at_rest || change.to == phase::running || change.to == phase::delayed || failed_before_pausing) {
    answer_starters(child);
  } else {
    awaited_.emplace(child.id, &child);
  }
}

void supervisor_keeper::publish(listing& child, const phase_change& change) {
  const child_state previous = child.status.state;
  if (is_live(change.from) && state_in(change.to, true) == previous) return;
  ref<fate_cell> watched;
  {
    const std::lock_guard hold(lock_);
    child_status& status = child.status;
    if (change.to == phase::starting) {
      status.incarnation = child.incarnation;
      child.last_fate.reset();
    } else if (!child.last_fate && (ends_attempt(change) || change.to == phase::down || change.to == phase::gone)) {
      child.last_fate = fate{.how = child.ended_as, .incarnation = status.incarnation, .failure = child.end};
      watched = std::move(child.watched);
      if (watched != nullptr) watched->value = *child.last_fate;
      if (child.end) status.last_failure = child.end;
    }
    status.state = state_in(change.to, status.incarnation != 0);
    if (change.from == phase::failed && status.state == child_state::restarting) ++status.restarts;
    if (change.to == phase::gone) {
      last_removed_incarnation_ = std::max(last_removed_incarnation_, child.incarnation);
      in_order_.erase(in_order_.iterator_to(child));
      by_name_.erase(child.plan.name);
    }
  }
  if (options_.on_event && child.status.state != previous) {
    try {
      options_.on_event({child.status, previous});
    } catch (...) {
      const crashed own = crash_here(std::current_exception(), this_thread.current->task->site);
      report_crash(report_kind::failure, own.task(), own, "a supervisor's on_event threw this");
    }
  }
  if (watched != nullptr) watched->written.set();
}

void supervisor_keeper::answer_starters(listing& child) {
  const bool shut_out = is_closing() && child.attempt == nullptr;
  for (const ref<request>& each : std::exchange(child.starters, {})) {
    // One that has begun was started, whatever became of it.
    const bool refused = shut_out && (child.incarnation == each->after || !child.has_begun);
    each->answer(refused ? has_stopped : nullptr);
  }
  awaited_.erase(child.id);
}

void supervisor_keeper::on_rest() {
  const ledger::contents& state = book().state();
  if (!awaited_.empty() && (asking_head_ != ledger::nobody || book().stalled())) {
    for (auto at = awaited_.begin(); at != awaited_.end();) {
      listing& child = *(at++)->second;
      if (state.children.at(child.id).now == phase::queued) answer_starters(child);
    }
  }
  // A subtree is ready once its own children are. One that will return can say so itself.
  if (until_done_) return;
  child_attempt* const host = child_attempt::current();
  if (host != nullptr && host->is_running_task() && state.now == ledger::stage::open && state.line.empty())
    host->announce_ready();
}

bool supervisor_keeper::exceeds_intensity(clock::time_point now) {
  const auto& [limit, window] = options_.intensity;
  if (limit.is_unlimited()) return false;
  while (!recent_restarts_.empty() && now - recent_restarts_.front() >= window) recent_restarts_.pop_front();
  recent_restarts_.push_back(now);
  return recent_restarts_.size() > limit;
}

verdict supervisor_keeper::judge(ward& child, next answer, clock::time_point now) {
  if (!answer.is_escalate() && !exceeds_intensity(now)) return answer.is_immediate() ? verdict::now : verdict::later;
  const std::string why =
      answer.is_escalate() ? "its policy allows no further restart" : "the children restart too often";
  const crashed& last = child.last_failure();
  report_crash(report_kind::give_up, child.plan.name, last, why);
  escalation_ = std::make_exception_ptr(escalated(child.plan.name, last, why));
  return verdict::escalate;
}

void supervisor_keeper::on_uncharged(ward& child, bool absorbed) {
  const crashed& last = child.last_failure();
  report_crash(report_kind::failure, child.plan.name, last);
  if (until_done_ && !absorbed) temporary_crashes_.push_back(last);
}

}  // namespace weft::detail
