#pragma once

// A thread that runs pausing tasks.
//
// Invariants:
//  - A started task never leaves its loop, and only the loop's thread touches the ready queue and the timers. Other
//    threads reach it through the inbox. So a wake that overtakes the pause it ends is simply found afterwards.
//  - Tasks hand the thread straight to each other. Its own context, called home, runs when nothing is ready and every
//    few dozen microseconds, to fire timers, poll, and make and free stacks. It also runs sync tasks inline.
//  - The loop outlives every call of `schedule` and `nudge` from another thread.

#include <cstddef>
#include <cstdint>

#include <boost/intrusive/slist.hpp>

#include <weft/detail/cpu.hpp>
#include <weft/detail/poller.hpp>
#include <weft/detail/runnable.hpp>

#include "carrier_cache.hpp"
#include "exception_state.hpp"
#include "inbox.hpp"
#include "timer.hpp"

namespace weft::detail {

class loop_group;
class simulator;
class stall_watch;

class loop : public list_hook {
 public:
  /// With a `simulator`, that one supplies the time and the choice of the next task.
  explicit loop(loop_group& group, simulator* simulated = nullptr) noexcept;
  loop(const loop&) = delete;
  loop& operator=(const loop&) = delete;
  ~loop() = default;

  [[nodiscard]] static loop* of_this_thread() noexcept { return current; }

  /// Makes the calling thread this loop, until `quit`.
  void serve();

  // From any thread.

  /// Queues a task that is new, or whose wait was claimed.
  void schedule(runnable& task) noexcept {
    if (current == this) {
      enqueue(task);
    } else {
      inbox_.post(task);
    }
  }
  /// Makes the loop look for work again.
  void nudge() noexcept { inbox_.nudge(); }
  /// Makes `serve` return. The loop must have no tasks left, but for the caller.
  void quit() noexcept;

  [[nodiscard]] loop_group& group() const noexcept { return group_; }
  [[nodiscard]] simulator* simulation() const noexcept { return simulator_; }
  [[nodiscard]] std::size_t ready_tasks() const noexcept { return ready_count_.load(relaxed); }
  [[nodiscard]] bool is_running(const runnable& task) const noexcept { return running_task_.load(relaxed) == &task; }
  [[nodiscard]] bool has_mail() const noexcept { return !inbox_.empty(); }

  // From the running task.

  /// Pauses `self` until it is scheduled.
  void suspend(runnable& self, const char* what) noexcept;
  /// The same, but at `deadline` its wait is decided as timed out.
  void suspend_until(runnable& self, const char* what, clock::time_point deadline) noexcept;
  void yield(runnable& self) noexcept {
    enqueue(self);
    suspend(self, nullptr);
  }
  [[nodiscard]] bool starts_next(const runnable* task) const noexcept {
    return !ready_.empty() && &ready_.front() == task && task->stack == nullptr;
  }
  /// Counts an operation that may not have to wait, and now and then calls `yield_if_due`.
  void count_operation(runnable& self) noexcept {
    if (--operations_left <= 0) [[unlikely]]
      yield_if_due(self);
  }
  /// Yields if the thread has not been home for long.
  void yield_if_due(runnable& self) noexcept;
  /// Calls `errand`, which is work of `task` and must not throw, on the thread's own stack.
  void run_at_home(const task_info& task, function_ref<void()> errand) noexcept;
  [[nodiscard]] poller& attach_poller(poller_factory make);
  [[nodiscard]] std::uint32_t random() noexcept;
  [[nodiscard]] stack_memory running_stack() const noexcept { return running_->stack(); }

 private:
  friend loop_group;
  friend stall_watch;
  friend struct debug_layout;

  void enqueue(runnable& task) noexcept {
    ready_.push_back(task);
    ready_count_.store(ready_count_.load(relaxed) + 1, relaxed);
  }
  [[nodiscard]] runnable& dequeue() noexcept;
  void read_mail() noexcept;
  [[nodiscard]] bool may_stay_out() noexcept;
  void go_home_next() noexcept { visit_by_ = switches_left_ = 0; }
  [[nodiscard]] runnable* next_without_home(bool has_carrier) noexcept;
  void hand_over(runnable* next) noexcept;
  void switch_to(carrier& next) noexcept;
  void begin_turn(runnable& task) noexcept;
  [[noreturn]] static void carry_tasks(void* self) noexcept;

  void keep_house() noexcept;
  [[nodiscard]] bool has_next_turn() noexcept;
  void run_from_home(runnable& task) noexcept;
  void idle(stall_watch& stalls) noexcept;
  void use_poller(function_ref<void(poller&)> use) noexcept;

  [[gnu::tls_model("initial-exec")]] static __thread loop* current;

  loop_group& group_;
  simulator* const simulator_;
  runnable_list ready_;
  timer_queue timers_;
  carrier_cache idle_carriers_;
  carrier* home_ = nullptr;
  carrier* running_ = nullptr;
  exception_state* exceptions_ = nullptr;
  const function_ref<void()>* errand_ = nullptr;
  poller* poller_ = nullptr;
  int switches_left_ = 0;  // until the clock is read
  int switches_per_reading_ = 1;
  int operations_per_reading_ = 1;
  std::int64_t visit_by_ = 0;  // in ticks
  clock::time_point now_{};    // as of the last visit home
  clock::time_point polled_at_{};
  std::uint32_t random_state_ = 1;

  // Written by this thread and read by the watchdog, at most a few times a second.
  atomic<std::size_t> ready_count_{0};
  atomic<std::uint64_t> turns_{0};
  atomic<runnable*> running_task_{nullptr};
  atomic<const task_info*> errand_of_{nullptr};
  atomic<clock::rep> first_timer_{never.time_since_epoch().count()};

  // The group's, under its lock but for the atomics.
  alignas(cache_line) atomic<bool> is_idle_{false};
  atomic<std::size_t> residents_{0};  // live tasks that could have started elsewhere
  runnable_list unstarted_;
  bool is_worker_ = false;

  inbox inbox_;
};

/// Calls `errand`, which is work of `task` and must not throw, as sync code on the calling thread's own stack.
void run_on_thread_stack(const task_info& task, function_ref<void()> errand) noexcept;

/// Whether the caller is so deep inside such a call that a further one would not get a thread-sized stack.
[[nodiscard]] bool is_deep_in_errand() noexcept;

}  // namespace weft::detail
