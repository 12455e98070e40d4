#include "loop.hpp"

#include <algorithm>
#include <chrono>

#include <weft/waiter.hpp>

#include "environment.hpp"
#include "loop_group.hpp"
#include "overflow.hpp"
#include "pool.hpp"
#include "simulator.hpp"
#include "stall_watch.hpp"
#include "trace.hpp"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

/// Timers and I/O are late by about this much when tasks keep the thread busy in short turns.
constexpr clock::duration visit_interval = 50us;
constexpr std::int64_t ticks_between_visits = 50'000;
/// Reading the clock costs about as much as a switch. Turns that suddenly get long delay a visit by this many.
constexpr int most_switches_per_reading = 8;
/// A task does a number of operations in a row before the clock is read, and so before it can be made to yield.
/// It starts at the first after each visit home, and doubles with each reading.
constexpr int fewest_operations_per_reading = 8;
constexpr int most_operations_per_reading = 256;

/// With this many tasks ready, the stack of each has probably left the cache by its turn.
constexpr std::size_t long_queue = 16;

/// The frame of the thread's outermost `run_on_thread_stack`, or zero.
[[gnu::tls_model("initial-exec")]] __thread std::uintptr_t outermost_errand = 0;

[[gnu::always_inline]] inline std::uintptr_t this_frame() noexcept {
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
}

struct wait_timer final : timer {
  explicit wait_timer(runnable& waiting) noexcept : task(waiting) {}
  void fire() noexcept override {
    if (task.claim(static_cast<std::uintptr_t>(wait_result::timed_out))) task.resume();
  }
  runnable& task;
};

}  // namespace

[[gnu::tls_model("initial-exec")]] __thread loop* loop::current = nullptr;
[[gnu::tls_model("initial-exec")]] __thread int operations_left = 0;

loop::loop(loop_group& group, simulator* simulated) noexcept
    : group_(group), simulator_(simulated), idle_carriers_(group.stacks()) {}

// Tasks' side.

runnable& loop::dequeue() noexcept {
  runnable& first = ready_.front();
  ready_.pop_front();
  const std::size_t left = ready_count_.load(relaxed) - 1;
  ready_count_.store(left, relaxed);
  if (left >= long_queue) [[unlikely]] {
    if (const runnable& second = ready_.front(); second.stack != nullptr) second.stack->prefetch(second.paused_at);
  }
  return first;
}

void loop::read_mail() noexcept {
  inbox_.collect().clear_and_dispose([this](runnable* task) { enqueue(*task); });
}

void loop::begin_turn(runnable& task) noexcept {
  running_task_.store(&task, relaxed);
  turns_.store(turns_.load(relaxed) + 1, relaxed);
  operations_left = operations_per_reading_;
}

inline bool loop::may_stay_out() noexcept {
  if (--switches_left_ > 0) return true;
  switches_left_ = 0;
  if (ticks() >= visit_by_ || group_.has_unstarted()) return false;
  switches_left_ = switches_per_reading_ = std::min(2 * switches_per_reading_, most_switches_per_reading);
  return true;
}

inline runnable* loop::next_without_home(bool has_carrier) noexcept {
  if (has_mail()) [[unlikely]]
    read_mail();
  if (ready_.empty() || !may_stay_out()) return nullptr;
  if (ready_.front().stack == nullptr && !has_carrier && idle_carriers_.empty()) return nullptr;
  runnable& next = dequeue();
  begin_turn(next);
  return &next;
}

inline void loop::switch_to(carrier& next) noexcept { std::exchange(running_, &next)->switch_to(next); }

inline void loop::hand_over(runnable* next) noexcept {
  if (next != nullptr && next->stack == nullptr) next->stack = &idle_carriers_.pop();
  switch_to(next != nullptr ? *next->stack : *home_);
}

void loop::suspend(runnable& self, const char* what) noexcept {
  region* const inside = this_thread.current;
  const exceptions_set_aside own_exceptions(*exceptions_);
  self.waits_for.store(what, relaxed);
  self.paused_at = __builtin_frame_address(0);
  self.waiting_since.store(now_.time_since_epoch().count(), relaxed);
  if (self.tells_first_pause) [[unlikely]] {
    self.tells_first_pause = false;
    self.tell_first_pause();
  }
  if (runnable* const next = next_without_home(false); next != &self) {
    if (tracing()) [[unlikely]] {
      trace_pause(what);
      hand_over(next);
      trace_begin("pausing", *inside->task);
    } else {
      hand_over(next);
    }
  }
  self.waits_for.store(nullptr, relaxed);
  this_thread.current = inside;
  this_thread.pausable = &self;
}

void loop::suspend_until(runnable& self, const char* what, clock::time_point deadline) noexcept {
  wait_timer alarm(self);
  alarm.due = deadline;
  timers_.add(alarm);
  first_timer_.store(timers_.earliest().time_since_epoch().count(), relaxed);
  if (deadline <= now_) go_home_next();
  suspend(self, what);
}

void loop::yield_if_due(runnable& self) noexcept {
  if (simulator_ == nullptr)
    operations_per_reading_ = std::min(2 * operations_per_reading_, most_operations_per_reading);
  operations_left = operations_per_reading_;
  if (simulator_ != nullptr ? !simulator_->should_preempt(self) : ticks() < visit_by_) return;
  go_home_next();
  yield(self);
}

void loop::run_at_home(const task_info& task, function_ref<void()> errand) noexcept {
  const auto run = [&] {
    const task_info* const outer = errand_of_.load(relaxed);
    errand_of_.store(&task, relaxed);
    errand();
    errand_of_.store(outer, relaxed);
  };
  if (running_ == home_) return run();
  carrier& caller = *running_;
  const auto there_and_back = [&] {
    run();
    switch_to(caller);
  };
  const function_ref<void()> trip = there_and_back;
  errand_ = &trip;
  switch_to(*home_);
}

void loop::carry_tasks(void* self) noexcept {
  loop& owner = *static_cast<loop*>(self);
  for (;;) {
    runnable& task = *owner.running_task_.load(relaxed);
    const bool roamed = task.roamed;
    task.started_on.store(&owner, release);
    this_thread.current = &owner.group_.env().outside;
    this_thread.pausable = &task;
    task.run_fiber();
    if (roamed) owner.residents_.fetch_sub(1, relaxed);
    runnable* const next = owner.next_without_home(true);
    if (next != nullptr && next->stack == nullptr) {
      next->stack = owner.running_;
    } else {
      owner.idle_carriers_.push(*owner.running_);
      owner.hand_over(next);
    }
  }
}

poller& loop::attach_poller(poller_factory make) {
  if (poller_ == nullptr) poller_ = &group_.pollers().borrow(make);
  return *poller_;
}

std::uint32_t loop::random() noexcept {
  if (simulator_ != nullptr) return simulator_->random();
  // A linear congruential step; only its high bits are any good.
  random_state_ = (random_state_ * 1664525U) + 1013904223U;
  return random_state_ >> 16U;
}

// Home's side.

void loop::serve() {
  carrier home;
  home_ = running_ = &home;
  exceptions_ = &exception_state::of_this_thread();
  const exceptions_set_aside callers_exceptions;
  const scoped_value as_loop(current, this);
  const scoped_value in_runtime(this_thread.current, &group_.env().outside);
  const scoped_value own_time(timekeeping, {&timers_, simulator_ != nullptr ? &simulator_->now() : nullptr});
  const overflow_watch overflows(group_.stacks());
  stall_watch stalls(*this);

  while (!inbox_.is_closed()) {
    keep_house();
    if (simulator_ != nullptr) {
      if (runnable* const chosen = simulator_->choose(ready_, timers_)) run_from_home(*chosen);
      ready_count_.store(ready_.size(), relaxed);
    } else if (ready_.empty()) {
      idle(stalls);
    } else {
      visit_by_ = ticks() + ticks_between_visits;
      operations_per_reading_ = fewest_operations_per_reading;
      switches_left_ = switches_per_reading_ = 1;
      do {
        run_from_home(dequeue());
      } while (has_next_turn());
    }
  }

  idle_carriers_.clear();
  inbox_.wait_for_senders();
  if (poller_ != nullptr) group_.pollers().give_back(*std::exchange(poller_, nullptr));
}

void loop::quit() noexcept { inbox_.close(); }

void loop::keep_house() noexcept {
  now_ = clock::now();
  if (has_mail()) read_mail();
  while (timer* const due = timers_.take_due(now_)) due->fire();
  first_timer_.store(timers_.earliest().time_since_epoch().count(), relaxed);
  idle_carriers_.tidy(now_);
  if (ready_.empty()) return;
  if (poller_ != nullptr && now_ - polled_at_ > visit_interval) {
    use_poller([](poller& events) {
      // Bounded, because a chain of callbacks may always have another ready.
      for (int handled = 0; handled < 256 && events.poll();) ++handled;
    });
  }
  group_.take_unstarted(*this);
}

/// Whether an event that is ready gives a task its turn, so that there is no need to keep house or prepare for sleep.
bool loop::has_next_turn() noexcept {
  if (poller_ == nullptr || !ready_.empty() || has_mail() || !may_stay_out()) return false;
  use_poller([this](poller& events) {
    while (events.poll() && ready_.empty() && !has_mail() && may_stay_out()) {
    }
  });
  return !ready_.empty();
}

void loop::run_from_home(runnable& task) noexcept {
  if (task.stack == nullptr && idle_carriers_.empty()) {
    try {
      idle_carriers_.push(carrier::create(*home_, idle_carriers_.take_stack(), carry_tasks, this));
    } catch (...) {
      if (task.roamed) residents_.fetch_sub(1, relaxed);
      task.fail_to_start(std::current_exception());
      return;
    }
  }
  begin_turn(task);
  hand_over(&task);
  while (errand_ != nullptr) (*std::exchange(errand_, nullptr))();
  running_task_.store(nullptr, relaxed);
  this_thread.current = &group_.env().outside;
  this_thread.pausable = nullptr;
}

void loop::idle(stall_watch& stalls) noexcept {
  inbox_.reset();
  // Sequentially consistent: whoever offers a task publishes it and then looks for an idle loop.
  is_idle_.store(true);
  group_.take_unstarted(*this);
  if (ready_.empty() && !has_mail() && !inbox_.is_closed()) {
    group_.env().workers->hurry();
    const clock::time_point deadline = std::min(timers_.earliest(), idle_carriers_.next_tidying());
    if (poller_ != nullptr) {
      use_poller([&](poller& events) { inbox_.sleep_in(events, deadline); });
    } else {
      inbox_.sleep(deadline);
    }
  }
  is_idle_.store(false);
  // It may have been counted on to take one, and be about to run something long instead.
  group_.take_unstarted(*this);
  stalls.keep_watching();
}

void loop::use_poller(function_ref<void(poller&)> use) noexcept {
  polled_at_ = now_;
  try {
    use(*poller_);
  } catch (...) {
    environment::report_failure(report_kind::failure, group_.env().outside, std::current_exception());
  }
}

void run_on_thread_stack(const task_info& task, function_ref<void()> errand) noexcept {
  const sync_code no_pausing;
  const exceptions_set_aside callers_exceptions;
  const auto marked = [&] {
    const scoped_value mark(outermost_errand, outermost_errand != 0 ? outermost_errand : this_frame());
    errand();
  };
  if (loop* const here = loop::of_this_thread()) {
    here->run_at_home(task, marked);
  } else {
    marked();
  }
}

bool is_deep_in_errand() noexcept {
  constexpr std::uintptr_t deep = 512 << 10;
  return outermost_errand != 0 && outermost_errand - this_frame() > deep;
}

}  // namespace weft::detail
