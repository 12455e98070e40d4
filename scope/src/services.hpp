#pragma once

#include <mutex>
#include <vector>

#include <weft/detail/counted.hpp>
#include <weft/detail/region.hpp>
#include <weft/fiber.hpp>

namespace weft::detail {

/// Something that lives as long as the task that made it, such as a work group.
class service : public counted {
 public:
  /// Begins to stop, without waiting.
  virtual void begin_stop() noexcept = 0;
  /// Pauses until it has stopped. Cancellation does not end the wait.
  virtual void await_stop(fiber& f) noexcept = 0;
};

/// Lets the running task own services until the end of the block, where all are stopped together and awaited.
class service_owner {
 public:
  explicit service_owner(fiber& f) noexcept : f_(f), task_(*this_thread.current->task) { task_.services = this; }
  service_owner(const service_owner&) = delete;
  service_owner& operator=(const service_owner&) = delete;

  ~service_owner() {
    task_.services = nullptr;
    for (const ref<service>& each : services_) each->begin_stop();
    for (const ref<service>& each : services_) each->await_stop(f_);
  }

  /// May be called by the task's forks and `compute` calls too.
  void add(ref<service> made) {
    const std::lock_guard hold(lock_);
    services_.push_back(std::move(made));
  }

 private:
  fiber& f_;
  const task_info& task_;
  spinlock lock_;
  std::vector<ref<service>> services_;
};

}  // namespace weft::detail
