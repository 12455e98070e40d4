#include "watchdog.hpp"

#include <sched.h>

#include <algorithm>
#include <mutex>
#include <optional>

#include <weft/detail/cpu.hpp>
#include <weft/detail/spinlock.hpp>

#include "futex.hpp"
#include "os_thread.hpp"
#include "process.hpp"
#include "thread_slots.hpp"

namespace weft::detail {

/// One thread's timers, so that threads that set deadlines write no common line.
struct alignas(cache_line) watch_list {
  spinlock lock;
  timer_queue timers;
  const timer* firing = nullptr;
  std::uint32_t generation = process_generation();
};

namespace {

steady_time steady(clock::time_point moment) { return moment.time_since_epoch().count(); }

class watchdog {
 public:
  thread_slots<watch_list> lists;

  void start() {
    if (started_.load(acquire)) return;
    const std::lock_guard hold(starting_);
    if (!thread_) thread_.emplace("weft-watchdog", [this] { serve(); });
    started_.store(true, release);
  }

  /// Call after adding a timer.
  void notice(clock::time_point due) noexcept {
    if (steady(due) < next_look_.load()) changed_.raise();
  }

 private:
  [[noreturn]] void serve() noexcept {
    prefer_prompt_wakeups();
    for (;;) {
      // A timer added to a list that was already scanned sees `steady_never`, and asks for another scan.
      changed_.lower();
      const steady_time planned = next_look_.exchange(steady_never);
      // Keeping the old plan spares the next caller a system call when deadlines are set and met in quick turns.
      steady_time next = planned > steady_nanoseconds() ? planned : steady_never;
      lists.for_each([&](watch_list& list) { next = std::min(next, fire_due(list)); });
      next_look_.store(next);
      changed_.sleep(next);
    }
  }

  static steady_time fire_due(watch_list& list) noexcept {
    std::unique_lock hold(list.lock);
    while (timer* const due = list.timers.take_due(clock::now())) {
      list.firing = due;
      hold.unlock();
      due->fire();
      hold.lock();
      list.firing = nullptr;
    }
    return steady(list.timers.earliest());
  }

  atomic<steady_time> next_look_{0};
  atomic<bool> started_{false};
  wake_flag changed_;
  std::mutex starting_;
  std::optional<os_thread> thread_;
};

watch_list& list_of_this_thread(watchdog& dog) {
  // A list that was given back stays valid, so sharing it late in a thread's exit is only slower.
  thread_local constinit watch_list* list = nullptr;
  thread_local const struct returner {
    ~returner() {
      if (list != nullptr) thread_slots<watch_list>::give_back(*list);
    }
  } at_thread_exit;
  if (list == nullptr || list->generation != process_generation()) list = &dog.lists.borrow();
  return *list;
}

}  // namespace

void watched_timer::watch(clock::time_point when) {
  auto& dog = per_process<watchdog>();
  dog.start();
  if (list_ == nullptr) list_ = &list_of_this_thread(dog);
  {
    const std::lock_guard hold(list_->lock);
    due = when;
    list_->timers.add(*this);
  }
  dog.notice(when);
}

void watched_timer::unwatch() noexcept {
  if (list_ == nullptr) return;
  std::unique_lock hold(list_->lock);
  while (list_->firing == this) {
    hold.unlock();
    sched_yield();
    hold.lock();
  }
  unlink();
}

}  // namespace weft::detail
