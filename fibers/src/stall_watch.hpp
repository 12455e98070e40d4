#pragma once

#include <cstdint>
#include <optional>

#include <weft/detail/region.hpp>

#include "os_thread.hpp"
#include "watchdog.hpp"

namespace weft::detail {

class loop;

/// A turn that has held a loop for long, and what the watchdog has noted about it. What it points to may have ended.
struct long_turn {
  const cancel_listener* task = nullptr;
  const task_info* errand_of = nullptr;  ///< Whose sync work that task is running inline, if any.
  const region* due_to_stop = nullptr;
  clock::time_point due_since = never;
};

/// Reports a task that holds a loop for over a second while others wait. It looks a few times a second while the
/// loop is busy, and not at all while it is idle.
class stall_watch final : private watched_timer {
 public:
  explicit stall_watch(loop& watched) noexcept : loop_(watched) { keep_watching(); }
  stall_watch(const stall_watch&) = delete;
  stall_watch& operator=(const stall_watch&) = delete;
  ~stall_watch() { unwatch(); }

  /// The loop calls this after it has stopped being idle.
  void keep_watching() noexcept;

 private:
  void fire() noexcept override;
  [[nodiscard]] bool others_wait() const noexcept;
  void report_stall() noexcept;

  loop& loop_;
  atomic<bool> delivering_{false};
  atomic<bool> watching_{false};
  // The watchdog's own.
  std::uint64_t turn_ = 0;
  clock::time_point turn_seen_at_ = never;
  bool reported_ = false;
  long_turn held_;
  std::optional<os_thread> courier_;
};

}  // namespace weft::detail
