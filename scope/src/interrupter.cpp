#include "interrupter.hpp"

#include <algorithm>

#include "environment.hpp"
#include "loop_group.hpp"
#include "run_state.hpp"

namespace weft::detail {
namespace {

bool is_task(const region& each) noexcept { return each.parent() != nullptr && each.parent()->task != each.task; }

/// Null for a sync task. Only a pausing task listens to its own region.
const runnable* pausing_task_around(const region& inner) noexcept {
  const region* each = &inner;
  while (each->parent() != nullptr && !is_task(*each)) each = each->parent();
  return static_cast<const runnable*>(each->listener);
}

/// A task that its owner would be stopping by now if its loop were free, and how long it must be left to run.
struct verdict {
  const region* task = nullptr;
  timespan patience;
};

bool waits_for(const region& owner, const loop& held) noexcept {
  const runnable* const task = pausing_task_around(owner);
  return task != nullptr && task->started_on.load(acquire) == &held;
}

stop_terms terms_of(const region& task) noexcept {
  const runnable* const pausing = pausing_task_around(task);
  return pausing != nullptr ? pausing->terms() : stop_terms{};
}

/// The shield just below a supervisor's barrier is weft's own, and holds the supervisor itself and its actors.
bool is_users_shield(const region& each) noexcept {
  return each.kept_out() == barrier::shield && each.parent()->kept_out() != barrier::supervisor;
}

/// How long the graces and the shielded cleanups below `owner` may go on needing what it owns.
timespan time_to_end(region& owner) noexcept {
  timespan longest;
  const auto look = [&](const region& each) {
    if (is_users_shield(each)) longest = unlimited;
    if (is_task(each)) longest = std::max(longest, terms_of(each).grace);
    return !longest.is_unlimited();
  };
  owner.walk(look, [](region&) {});
  return longest;
}

verdict judge(const region& inner, const loop& held) noexcept;

/// For a task of `weft::spawn` or a work group's own, which is stopped once its owner has ended.
verdict judge_detached(const region& task, run_state& run, const loop& held) noexcept {
  region* const child = terms_of(task).owner;
  region& owner = child != nullptr ? *child : run.root();
  const verdict on_owner = judge(owner, held);
  if (on_owner.task == &owner) return {&task, std::max(terms_of(owner).patience(), time_to_end(owner))};
  // A subtree around the owner is stopped first, and then the owner's place among its siblings is known.
  if (on_owner.task != nullptr) return on_owner;
  const bool is_ending = owner.is_cancelled() || terms_of(owner).is_stopping_itself;
  return is_ending && waits_for(owner, held) ? verdict{&task, time_to_end(owner)} : verdict{};
}

/// Judges the tasks at and above `inner`.
verdict judge(const region& inner, const loop& held) noexcept {
  const region* topmost_task = nullptr;
  const region* child = nullptr;
  for (const region* each = &inner; each != nullptr; each = each->parent()) {
    if (each->kept_out() == barrier::supervisor) {
      // Every child is a pausing task. A sync one there was started by the supervisor's own callback.
      if (topmost_task == nullptr || pausing_task_around(*topmost_task) == nullptr) return {};
      child = waits_for(*each, held) ? topmost_task : nullptr;
    }
    if (each->is_cancelled()) {
      if (child == nullptr) return {};
      const stop_terms terms = terms_of(*child);
      return {child, terms.stops_itself ? unlimited : terms.patience()};
    }
    if (is_users_shield(*each)) {
      run_state* const run = each->task->run;
      const bool is_detached = run != nullptr && each == &run->detached() && topmost_task != nullptr;
      return is_detached ? judge_detached(*topmost_task, *run, held) : verdict{};
    }
    if (is_task(*each)) topmost_task = each;
  }
  return {};
}

}  // namespace

void interrupt_holder(const loop& held, long_turn& turn) noexcept {
  region& runs = held.group().env().runs;
  bool found_holder = false;
  verdict due;
  const auto look = [&](const region& each) {
    if (found_holder) return false;
    found_holder = turn.errand_of != nullptr ? each.task == turn.errand_of : each.listener == turn.task;
    if (found_holder) due = judge(each, held);
    return !found_holder;
  };
  if (turn.task != nullptr) runs.walk(look, [](region&) {});

  if (std::exchange(turn.due_to_stop, due.task) != due.task) turn.due_since = clock::now();
  const auto is_overdue = [&](const verdict& found) {
    return found.task == due.task && clock::now() >= deadline_after(found.patience, turn.due_since);
  };
  if (due.task == nullptr || !is_overdue(due)) return;
  // It is judged again, because no lock has been held meanwhile.
  runs.cancel_first([&](const region& each) { return &each == due.task && is_overdue(judge(each, held)); });
}

}  // namespace weft::detail
