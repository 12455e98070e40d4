#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

#include "run_state.hpp"
#include "stall_watch.hpp"

namespace weft::detail {

/// Lets a signal, stop token or deadline end a run at `parallelism::no` whose only thread is held by sync work.
/// The root's cancellation does not reach what `weft::spawn`, a supervisor or a work group owns: those are stopped by
/// tasks that cannot run meanwhile. So once the graces in force have passed, the holder is cancelled directly.
class interrupter final : public hold_listener {
 public:
  interrupter(run_control& control, ref<task_record> root) noexcept : control_(control), root_(std::move(root)) {}

 private:
  void on_hold(const task_info* task) noexcept override {
    if (!control_.root.is_cancelled()) return;
    cancelled_at_ = std::min(cancelled_at_, clock::now());
    if (clock::now() - cancelled_at_ <= std::chrono::milliseconds(control_.allowance.load(relaxed))) return;
    root_->context.cancel_task(task, [&](const region& shield) { return &shield == control_.detached.load(relaxed); });
  }

  run_control& control_;
  const ref<task_record> root_;
  clock::time_point cancelled_at_ = never;
};

}  // namespace weft::detail
