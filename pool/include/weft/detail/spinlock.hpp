#pragma once

#include <weft/detail/atomic.hpp>

namespace weft::detail {

/// A one-byte lock for a few instructions' work. A waiter soon gives up its processor, so a holder that was
/// descheduled gets to finish.
class spinlock {
 public:
  [[gnu::always_inline]] void lock() noexcept {
    if (held_.exchange(true, acquire)) [[unlikely]]
      lock_contended();
  }
  [[nodiscard]] bool try_lock() noexcept { return !held_.load(relaxed) && !held_.exchange(true, acquire); }
  [[gnu::always_inline]] void unlock() noexcept { held_.store(false, release); }

  /// Returns once the present holder, if any, has let go. Call it before destroying what the lock guards.
  void wait_until_free() noexcept {
    if (held_.load(acquire)) [[unlikely]] {
      lock_contended();
      unlock();
    }
  }

 private:
  void lock_contended() noexcept;

  atomic<bool> held_{false};
};

}  // namespace weft::detail
