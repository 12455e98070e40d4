#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <mutex>
#include <source_location>

#include <weft/runtime.hpp>

#include "scope_state.hpp"

namespace weft::detail {

/// How `run_main` steers its run from another thread. It outlives the run.
class run_control {
 public:
  /// Cancelling it cancels the root alone. The run attaches it.
  region root;
  /// The graces and budgets in force, in milliseconds.
  atomic<std::int64_t> allowance{0};

  virtual void on_root_end() noexcept {}

  run_control() = default;
  run_control(const run_control&) = delete;
  run_control& operator=(const run_control&) = delete;
  virtual ~run_control() = default;
};

/// One call of `run`, or one posted task: its root, and everything that the run owns.
class run_state {
 public:
  /// Calls `root` as the running task's body. Then cancels and awaits what the run still owns, and throws what should
  /// escape. The run's tasks that may start anywhere wait at `home`.
  static void host(fiber& f, loop& home, run_control& control, root_body root);

  /// The running code's run. Throws a `usage_error` about `operation` outside any.
  static run_state& current(const char* operation, std::source_location site);

  [[nodiscard]] loop& home() const noexcept { return home_; }
  /// The owner of what `weft::spawn` starts.
  [[nodiscard]] scope_state& spawned() noexcept { return spawned_; }
  /// A parent for work that no task's cancellation or deadline should reach. Nothing cancels it.
  [[nodiscard]] region& detached() noexcept { return detached_; }
  /// The region of the root's body.
  [[nodiscard]] region& root() const noexcept { return control_.root; }

  /// Cancels the root, and makes the run throw `failure`. A later one is reported. May be called from any thread.
  void fail(const std::exception_ptr& failure) noexcept;

  /// Makes `run_main` allow that much more for a shutdown, for as long as this exists.
  class [[nodiscard]] allowance {
   public:
    allowance(run_state& run, timespan length) noexcept;
    allowance(const allowance&) = delete;
    allowance& operator=(const allowance&) = delete;
    ~allowance();

   private:
    run_control& control_;
    std::int64_t milliseconds_;
  };

 private:
  /// Points the running task at this run, and gives the run a region beside the root's.
  struct anchor : region {
    explicit anchor(run_state& run) noexcept;
  };

  run_state(loop& home, run_control& control);
  void conclude(std::exception_ptr from_root);

  loop& home_;
  run_control& control_;
  anchor detached_;
  scope_state spawned_;
  std::mutex lock_;
  std::exception_ptr failure_;
};

}  // namespace weft::detail
