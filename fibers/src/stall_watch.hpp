#pragma once

#include <cstdint>
#include <optional>

#include <weft/detail/region.hpp>

#include "os_thread.hpp"
#include "watchdog.hpp"

namespace weft::detail {

class loop;

/// A turn that has gone on for long. What it points to may have ended since.
struct long_turn {
  const cancel_listener* task;
  const task_info* errand_of;  ///< Whose sync work that task is running inline, if any.
  clock::time_point since;
};

/// Told by the watchdog, a few times a second, while one turn holds a loop.
class hold_listener {
 public:
  virtual void on_hold(const long_turn& turn) noexcept = 0;

 protected:
  ~hold_listener() = default;
};

/// Reports a task that holds a loop for over a second while others wait. It looks a few times a second while the
/// loop is busy, and not at all while it is idle.
class stall_watch final : private watched_timer {
 public:
  stall_watch(loop& watched, hold_listener* on_hold) noexcept : loop_(watched), on_hold_(on_hold) { keep_watching(); }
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
  hold_listener* const on_hold_;
  atomic<bool> delivering_{false};
  atomic<bool> watching_{false};
  // The watchdog's own.
  std::uint64_t turn_ = 0;
  clock::time_point turn_seen_at_ = never;
  bool reported_ = false;
  std::optional<os_thread> courier_;
};

}  // namespace weft::detail
