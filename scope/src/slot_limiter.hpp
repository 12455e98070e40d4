#pragma once

#include <cstddef>
#include <mutex>

#include <weft/detail/spinlock.hpp>
#include <weft/detail/task_record.hpp>
#include <weft/waiter.hpp>

#include "job_queue.hpp"

namespace weft::detail {

/// The slots of a scope that has a limit. Queued tasks and waiting spawners get them in the order they came.
class slot_limiter {
 public:
  explicit slot_limiter(std::size_t slots) : free_(slots) {}

  /// Gives `task` a slot and returns true, or queues it.
  [[nodiscard]] bool admit(task_record& task) noexcept {
    const std::lock_guard hold(lock_);
    if (free_ != 0) {
      --free_;
      return true;
    }
    task.mark(task_record::standing::held_back);
    tasks_.push_back(task);
    ++tasks_queued_;
    return false;
  }

  /// Pauses for a slot. If it throws `cancelled`, none was taken.
  void reserve(fiber& f) {
    std::unique_lock hold(lock_);
    if (free_ != 0) {
      --free_;
      return;
    }
    spawner place;
    place.behind = tasks_queued_;
    woken_or_throw(spawners_.wait(waiter(f, "a slot of its scope"), hold, place));
  }

  /// Gives a slot back. Returns the queued task that now has it, if any.
  [[nodiscard]] task_record* release() noexcept {
    wait_queue::claimed woken;
    const std::lock_guard hold(lock_);
    const std::size_t tasks_admitted = tasks_queued_ - tasks_.size();
    const auto is_next = [&](const wait_queue::entry& first) {
      return static_cast<const spawner&>(first).behind <= tasks_admitted;
    };
    if (spawners_.claim_first_if(woken, is_next) != nullptr) return nullptr;
    if (tasks_.empty()) {
      ++free_;
      return nullptr;
    }
    auto& next = static_cast<task_record&>(tasks_.front());
    tasks_.pop_front();
    return &next;
  }

 private:
  struct spawner : wait_queue::entry {
    std::size_t behind = 0;  ///< How many tasks had ever been queued when it came.
  };

  spinlock lock_;
  std::size_t free_;
  std::size_t tasks_queued_ = 0;
  job_list tasks_;
  wait_queue spawners_;
};

}  // namespace weft::detail
