#pragma once

#include <source_location>

#include <weft/detail/spinlock.hpp>
#include <weft/waiter.hpp>

namespace weft {
namespace detail {
class task_record;
}

/// A flag that tasks on any thread can wait for. A task that has seen it set may destroy it at once.
class event {
 public:
  event() = default;
  event(const event&) = delete;
  event& operator=(const event&) = delete;
  ~event() { waiters_.wait_until_unused(lock_); }

  /// Sets the flag and wakes every waiter. May be called anywhere.
  void set() const noexcept {
    wait_queue::claimed woken;
    const std::lock_guard hold(lock_);
    set_.store(true, detail::release);
    waiters_.claim_all(woken);
  }

  /// Clears the flag, so that later waits pause again. May be called anywhere.
  void reset() const noexcept { set_.store(false); }

  [[nodiscard]] bool is_set() const noexcept { return set_.load(detail::acquire); }

  /// Pauses until the flag is set. It is a cancellation point.
  [[gnu::always_inline]] void wait(fiber& f, std::source_location site = std::source_location::current()) const {
    checkpoint(f, "event::wait", site);
    detail::woken_or_throw(try_wait(f, "event::wait"));
  }

  /// The same, but returns false if `limit` passes first.
  [[nodiscard]] bool wait_for(fiber& f, timespan limit,
                              std::source_location site = std::source_location::current()) const {
    checkpoint(f, "event::wait_for", site);
    return detail::woken_or_throw(try_wait(f, "event::wait_for", cancellable::yes, deadline_after(limit)));
  }

  /// The bare wait, for building other operations: it makes no `checkpoint` and throws nothing.
  [[nodiscard]] wait_result try_wait(fiber& f, const char* what, cancellable mode = cancellable::yes,
                                     clock::time_point deadline = never) const noexcept {
    if (is_set()) return wait_result::woken;
    std::unique_lock hold(lock_);
    if (is_set()) return wait_result::woken;
    wait_queue::entry place;
    return waiters_.wait(waiter(f, what, mode), hold, place, deadline);
  }

 private:
  friend detail::task_record;

  mutable wait_queue waiters_;
  mutable detail::spinlock lock_;
  mutable detail::atomic<bool> set_{false};
};

}  // namespace weft
