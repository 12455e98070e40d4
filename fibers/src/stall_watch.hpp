#pragma once

#include <cstdint>

#include <weft/detail/atomic.hpp>

#include "watchdog.hpp"

namespace weft::detail {

class loop;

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
  void report_stall() const noexcept;

  loop& loop_;
  atomic<bool> watching_{false};
  // The watchdog's own.
  std::uint64_t turn_ = 0;
  clock::time_point turn_seen_at_ = never;
  bool reported_ = false;
};

}  // namespace weft::detail
