#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

#include "run_state.hpp"
#include "stall_watch.hpp"

namespace weft::detail {

/// Lets a signal, stop token or deadline reach sync work that holds the only thread of a run at `parallelism::no`.
/// What `weft::spawn`, a supervisor or a work group owns is stopped by tasks that cannot run meanwhile. So once the
/// graces in force have passed, the holder is cancelled directly.
class interrupter final : public hold_listener {
 public:
  interrupter(run_control& control, ref<task_record> root) noexcept : control_(control), root_(std::move(root)) {}

 private:
  void on_hold(const task_info* task) noexcept override {
    bool is_due_to_stop = false;
    root_->context.cancel_task(task, [&](const region& around) {
      is_due_to_stop =
          around.is_cancelled() || (&around == control_.detached.load(relaxed) && control_.root.is_cancelled());
      due_since_ = std::min(due_since_, clock::now());
      return is_due_to_stop && clock::now() - due_since_ >= std::chrono::milliseconds(control_.allowance.load(relaxed));
    });
    if (!is_due_to_stop) due_since_ = never;
  }

  run_control& control_;
  const ref<task_record> root_;
  clock::time_point due_since_ = never;
};

}  // namespace weft::detail
