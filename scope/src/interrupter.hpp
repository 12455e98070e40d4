#pragma once

#include "environment.hpp"
#include "stall_watch.hpp"

namespace weft::detail {

/// Lets a signal, stop token or deadline reach work that holds the only thread of a run at `parallelism::no`.
/// What `weft::spawn`, a supervisor or a work group owns is stopped by a task that cannot run meanwhile. So the
/// watchdog does what that task would: it cancels the spawned task or child around the holder, after its grace.
class interrupter final : public hold_listener {
 public:
  explicit interrupter(environment& env) noexcept : env_(env) {}

 private:
  void on_hold(const long_turn& turn) noexcept override;

  environment& env_;
  const region* due_ = nullptr;  // only compared
  clock::time_point due_since_ = never;
};

}  // namespace weft::detail
