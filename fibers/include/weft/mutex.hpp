#pragma once

#include <concepts>
#include <optional>
#include <source_location>
#include <utility>

#include <weft/semaphore.hpp>

namespace weft {

/// A lock that may be held across a pause. Tasks on any thread get it in the order they asked.
class mutex {
 public:
  /// Holds the lock until destroyed. It may be moved to any task or thread.
  class [[nodiscard("weft: name the guard, or the mutex is unlocked at once")]] guard {
   public:
    guard(guard&& other) noexcept : owner_(other.owner_), permit_(std::move(other.disown().permit_)) {}
    guard& operator=(guard&& other) noexcept {
      disown().permit_ = std::move(other.disown().permit_);
      owner_ = other.owner_;
      return *this;
    }
    ~guard() { disown(); }

    /// Unlocks early. May be called anywhere.
    void unlock() noexcept { disown().permit_.release(); }
    [[nodiscard]] bool owns_lock() const noexcept { return static_cast<bool>(permit_); }

   private:
    friend mutex;
    friend class condition;

    guard(const mutex& owner, semaphore::permit permit, const fiber* holder) noexcept
        : owner_(&owner), permit_(std::move(permit)) {
      owner.holder_.store(holder, detail::relaxed);
    }

    // Once a guard has moved, nobody knows which task has it.
    guard& disown() noexcept {
      if (owns_lock()) owner_->holder_.store(nullptr, detail::relaxed);
      return *this;
    }

    [[nodiscard]] const fiber* holder() const noexcept { return owner_->holder_.load(detail::relaxed); }

    void relock(fiber& f, const fiber* holder) {
      permit_ = owner_->take(f, cancellable::no);
      owner_->holder_.store(holder, detail::relaxed);
    }

    const mutex* owner_;
    semaphore::permit permit_;
  };

  /// Takes the lock, pausing while another task has it. If it throws `cancelled`, the lock was not taken.
  /// Locking it again in the task that holds it is a `usage_error`.
  guard lock(fiber& f, std::source_location site = std::source_location::current()) const {
    checkpoint(f, "mutex::lock", site);
    if (holder_.load(detail::relaxed) == &f) [[unlikely]]
      detail::refuse("mutex::lock", "this task holds the mutex already, so it would wait for ever.", site);
    return {*this, take(f, cancellable::yes), &f};
  }

  /// Takes the lock if it is free. May be called anywhere.
  [[nodiscard]] std::optional<guard> try_lock() const noexcept {
    std::optional<semaphore::permit> permit = turn_.try_acquire();
    if (!permit) return std::nullopt;
    return guard(*this, std::move(*permit), nullptr);
  }

 private:
  semaphore::permit take(fiber& f, cancellable mode) const { return turn_.take(f, "mutex::lock", mode); }

  semaphore turn_{1};
  mutable detail::atomic<const fiber*> holder_{nullptr};
};

/// A condition variable for `weft::mutex`. It has no spurious wake-ups, and wakes waiters in the order they came.
/// It may be destroyed as soon as all of them have been notified.
class condition {
 public:
  condition() = default;
  condition(const condition&) = delete;
  condition& operator=(const condition&) = delete;
  ~condition() { waiters_.wait_until_unused(lock_); }

  /// Unlocks `held`, pauses until notified, and locks it again, also before it throws `cancelled`.
  /// A task that throws has used up no notification.
  void wait(fiber& f, mutex::guard& held, std::source_location site = std::source_location::current()) const {
    wait_until(f, held, never, site);
  }

  /// Waits until `ready()`, which is called with the lock held.
  template <std::predicate Ready>
  void wait(fiber& f, mutex::guard& held, Ready ready,
            std::source_location site = std::source_location::current()) const {
    checkpoint(f, "condition::wait", site);
    while (!ready()) wait(f, held, site);
  }

  /// Like `wait`, but returns false if `limit` passes first.
  [[nodiscard]] bool wait_for(fiber& f, mutex::guard& held, timespan limit,
                              std::source_location site = std::source_location::current()) const {
    return wait_until(f, held, deadline_after(limit), site);
  }

  /// Wakes the task that has waited longest, if any. May be called anywhere.
  void notify_one() const noexcept {
    wait_queue::claimed woken;
    const std::lock_guard hold(lock_);
    waiters_.claim_first(woken);
  }

  /// Wakes every waiting task. May be called anywhere.
  void notify_all() const noexcept {
    wait_queue::claimed woken;
    const std::lock_guard hold(lock_);
    waiters_.claim_all(woken);
  }

 private:
  bool wait_until(fiber& f, mutex::guard& held, clock::time_point deadline, std::source_location site) const {
    checkpoint(f, "condition::wait", site);
    if (!held.owns_lock()) detail::refuse("condition::wait", "the guard does not hold its mutex.", site);
    const fiber* const holder = held.holder();
    std::unique_lock hold(lock_);
    held.unlock();
    wait_queue::entry place;
    const wait_result result = waiters_.wait(waiter(f, "condition::wait"), hold, place, deadline);
    held.relock(f, holder);
    return detail::woken_or_throw(result);
  }

  mutable wait_queue waiters_;
  mutable detail::spinlock lock_;
};

}  // namespace weft
