#include "run_state.hpp"

#include <algorithm>

#include "environment.hpp"
#include "services.hpp"

namespace weft::detail {

run_state::anchor::anchor(run_state& run) noexcept : region(barrier::shield) {
  region& parent = *this_thread.current;
  parent.task->run = &run;
  listener = parent.listener;
  attach_within(parent);
}

run_state::run_state(loop& home, run_control& control)
    : home_(home),
      control_(control),
      detached_(*this),
      spawned_(detached_, nullptr, &home, true, unlimited, crash_rule::leave_to_joiner) {}

void run_state::host(fiber& f, loop& home, run_control& control, root_body root) {
  region& own = *this_thread.current;
  run_state run(home, control);
  control.root.attach_within(own);
  std::exception_ptr thrown;
  {
    const service_owner services(f);
    try {
      // `control.root` outlives this task, so it cannot be the one that listens.
      region listening;
      listening.listener = own.listener;
      listening.attach_within(control.root);
      const scoped_value inside(this_thread.current, &listening);
      root(f);
    } catch (...) {
      thrown = std::current_exception();
    }
    control.on_root_end();
    run.spawned_.cancel();
  }
  run.spawned_.close(&f);
  control.root.detach();
  own.task->run = nullptr;
  run.conclude(std::move(thrown));
}

void run_state::conclude(std::exception_ptr from_root) {
  spawned_.failures().conclude();
  if (failure_ != nullptr) {
    if (from_root != nullptr && !is_cancellation(from_root))
      crashed(from_root, *detached_.task).report_once(*detached_.task->env->reports);
    std::rethrow_exception(failure_);
  }
  if (from_root != nullptr) std::rethrow_exception(std::move(from_root));
}

run_state& run_state::current(const char* operation, std::source_location site) {
  const region* const here = this_thread.current;
  if (here == nullptr || here->task->run == nullptr)
    refuse(operation, "there is no run to own the work. Call it from a task, or use runtime::post.", site);
  return *here->task->run;
}

void run_state::fail(const std::exception_ptr& failure) noexcept {
  std::unique_lock hold(lock_);
  const bool first = failure_ == nullptr;
  if (first) failure_ = failure;
  hold.unlock();
  if (first) {
    control_.root.cancel();
  } else {
    environment::report_failure(report_kind::failure, detached_, failure);
  }
}

run_state::allowance::allowance(run_state& run, timespan length) noexcept
    : control_(run.control_),
      // Capped, so that the sum cannot overflow.
      milliseconds_(std::chrono::ceil<std::chrono::milliseconds>(
                        std::clamp<clock::duration>(length.value(), clock::duration::zero(), std::chrono::years(1)))
                        .count()) {
  if (milliseconds_ != 0) control_.allowance.fetch_add(milliseconds_, relaxed);
}

run_state::allowance::~allowance() {
  if (milliseconds_ != 0) control_.allowance.fetch_sub(milliseconds_, relaxed);
}

}  // namespace weft::detail
