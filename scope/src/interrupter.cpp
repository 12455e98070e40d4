#include "interrupter.hpp"

#include "pool.hpp"
#include "run_state.hpp"

namespace weft::detail {
namespace {

/// The region of the task at or above `inner` that its owner would be stopping by now, or null.
const region* task_due_to_stop(const region& inner) noexcept {
  const region* topmost_task = nullptr;
  const region* supervised_child = nullptr;
  for (const region* each = &inner; each != nullptr; each = each->parent()) {
    if (each->is_cancelled()) return supervised_child;
    if (each->kept_out() == barrier::shield) {
      run_state* const run = each->task->run;
      return run != nullptr && each == &run->detached() && run->is_root_cancelled() ? topmost_task : nullptr;
    }
    if (each->kept_out() == barrier::supervisor) supervised_child = topmost_task;
    if (each->parent() != nullptr && each->parent()->task != each->task) topmost_task = each;
  }
  return nullptr;
}

}  // namespace

void interrupter::on_hold(const long_turn& turn) noexcept {
  if (env_.workers->size() != 0) return;
  bool found_holder = false;
  const region* due = nullptr;
  timespan grace;
  const auto look = [&](const region& each) {
    if (found_holder) return false;
    found_holder = turn.errand_of != nullptr ? each.task == turn.errand_of : each.listener == turn.task;
    if (found_holder) due = task_due_to_stop(each);
    // Only a pausing task listens to its own region.
    if (due != nullptr && due->listener != nullptr) grace = static_cast<const runnable*>(due->listener)->grace();
    return !found_holder;
  };
  if (turn.task != nullptr) env_.runs.walk(look, [](region&) {});

  if (std::exchange(due_, due) != due || due_since_ < turn.since) due_since_ = clock::now();
  if (due == nullptr || clock::now() < deadline_after(grace, due_since_)) return;
  // It is judged again, because no lock has been held meanwhile.
  env_.runs.cancel_first([due](const region& each) { return &each == due && task_due_to_stop(each) == due; });
}

}  // namespace weft::detail
