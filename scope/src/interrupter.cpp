#include "interrupter.hpp"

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

/// The region of the task at or above `inner` that its owner would be stopping by now if `held` were free, or null.
const region* task_due_to_stop(const region& inner, const loop& held) noexcept {
  const region* topmost_task = nullptr;
  const region* due = nullptr;
  const auto note_owner = [&](const region& owners) {
    const runnable* const owner = pausing_task_around(owners);
    due = owner != nullptr && owner->started_on.load(acquire) == &held ? topmost_task : nullptr;
  };
  for (const region* each = &inner; each != nullptr; each = each->parent()) {
    if (each->is_cancelled()) return due;
    if (each->kept_out() == barrier::shield) {
      run_state* const run = each->task->run;
      if (run == nullptr || each != &run->detached() || !run->is_root_due_to_end()) return nullptr;
      note_owner(*each);
      return due;
    }
    if (each->kept_out() == barrier::supervisor) note_owner(*each);
    if (is_task(*each)) topmost_task = each;
  }
  return nullptr;
}

}  // namespace

void interrupt_holder(const loop& held, long_turn& turn) noexcept {
  region& runs = held.group().env().runs;
  bool found_holder = false;
  const region* due = nullptr;
  timespan patience;
  const auto look = [&](const region& each) {
    if (found_holder) return false;
    found_holder = turn.errand_of != nullptr ? each.task == turn.errand_of : each.listener == turn.task;
    if (found_holder) due = task_due_to_stop(each, held);
    if (const runnable* const task = due != nullptr ? pausing_task_around(*due) : nullptr) patience = task->patience();
    return !found_holder;
  };
  if (turn.task != nullptr) runs.walk(look, [](region&) {});

  if (std::exchange(turn.due_to_stop, due) != due) turn.due_since = clock::now();
  if (due == nullptr || clock::now() < deadline_after(patience, turn.due_since)) return;
  // It is judged again, because no lock has been held meanwhile.
  runs.cancel_first([&](const region& each) { return &each == due && task_due_to_stop(each, held) == due; });
}

}  // namespace weft::detail
