#pragma once

// The one cancellable wait, on which sleeps, channels, locks, joins and Asio are built.

#include <concepts>
#include <cstdint>
#include <mutex>
#include <utility>

#include <weft/clock.hpp>
#include <weft/detail/context.hpp>
#include <weft/detail/runnable.hpp>
#include <weft/fiber.hpp>

namespace weft {

/// Who decided a wait.
enum class wait_result : std::uint8_t { woken = 1, timed_out, cancelled };

/// Whether cancellation ends a wait.
enum class cancellable : bool { no, yes };

/// One wait of one task. It is decided exactly once: by a waker's `claim`, by its deadline or by cancellation.
///
/// To build an operation that pauses:
///  1. Call `checkpoint`.
///  2. Take your lock. If the operation must wait, make a `waiter`, leave it where wakers look, and unlock.
///  3. Call `wait`. Unless it returns `woken`, take the lock and withdraw the waiter before it is destroyed.
/// A waker calls `claim` under that lock, and if it wins, hands over its goods and calls `wake`.
/// `wait_queue` does all of this for a line of waiters.
class waiter {
 public:
  /// `what` is a literal that a dump shows. The task must not pause again before `wait`.
  waiter(fiber& f, const char* what, cancellable mode = cancellable::yes) noexcept
      : waiter(static_cast<detail::sleeper&>(detail::runnable::of(f)), what, mode) {}
  waiter(detail::sleeper& who, const char* what, cancellable mode = cancellable::yes) noexcept
      : who_(who), what_(what), watched_(mode == cancellable::yes ? detail::this_thread.current : nullptr) {
    // Sequentially consistent, so that either `wait` sees a cancellation or the canceller sees this.
    who.state.store(watched_ != nullptr ? reinterpret_cast<std::uintptr_t>(watched_) : detail::sleeper::armed);
  }
  waiter(const waiter&) = delete;
  waiter& operator=(const waiter&) = delete;
  ~waiter() {
    // A waker that has won will call `wake`, and that must not hit a later wait.
    if (what_ != nullptr && !claim()) [[unlikely]]
      std::ignore = wait();
  }

  /// Pauses until the wait is decided. Call it once. It never throws: for `cancelled`, the caller does.
  [[nodiscard]] wait_result wait(clock::time_point deadline = never) noexcept;

  /// Tries to decide the wait as `woken`. The winner must call `wake`. May be called from any thread.
  [[nodiscard]] bool claim() noexcept { return who_.claim(static_cast<std::uintptr_t>(wait_result::woken)); }

  /// Lets the task go on after a successful `claim`. The waiter may be gone as soon as this is called.
  void wake() noexcept { who_.resume(); }

  /// `claim` and, if that wins, `wake`.
  bool try_wake() noexcept { return claim() && (wake(), true); }

 private:
  detail::sleeper& who_;
  const char* what_;  // null once `wait` was called
  const detail::region* watched_;
};

/// A line of waiters, first come first served. Its user's lock guards it.
class wait_queue {
  enum class standing : std::uint8_t { out, queued, leaving };

 public:
  /// A place in the line. Derive from it to exchange data with the waker.
  struct entry : detail::list_hook {
   private:
    friend wait_queue;
    waiter* owner_ = nullptr;
    detail::atomic<standing> standing_{standing::out};
  };

  /// Waiters that were claimed under a lock. They are woken when this is destroyed, so declare it before the lock's
  /// guard: waking can take a system call, and a woken task may destroy the lock.
  class claimed {
   public:
    claimed() = default;
    claimed(const claimed&) = delete;
    claimed& operator=(const claimed&) = delete;
    ~claimed() {
      while (!entries_.empty()) {
        waiter* const next = entries_.front().owner_;
        entries_.pop_front();
        next->wake();
      }
    }

   private:
    friend wait_queue;
    detail::list_of<entry> entries_;
  };

  /// True also if all who are left have given up but not yet withdrawn.
  [[nodiscard]] bool empty() const noexcept { return entries_.empty(); }

  void push(entry& place, waiter& owner) noexcept {
    place.owner_ = &owner;
    place.standing_.store(standing::queued, detail::relaxed);
    entries_.push_back(place);
  }

  /// Does nothing if a waker has already removed `place`.
  void withdraw(entry& place) noexcept {
    if (place.standing_.load(detail::relaxed) == standing::out) return;
    place.standing_.store(standing::out, detail::relaxed);
    entries_.erase(detail::list_of<entry>::s_iterator_to(place));
  }

  /// Claims the first waiter that is still waiting, and returns its entry or null.
  entry* claim_first(claimed& into) noexcept {
    return claim_first_if(into, [](const entry&) { return true; });
  }

  /// The same, but claims nobody if `may_go` refuses the entry at the head of the line.
  template <std::predicate<const entry&> Predicate>
  entry* claim_first_if(claimed& into, Predicate may_go) noexcept {
    while (!entries_.empty() && may_go(entries_.front())) {
      entry& first = entries_.front();
      entries_.pop_front();
      if (first.owner_->claim()) {
        first.standing_.store(standing::out, detail::relaxed);
        into.entries_.push_back(first);
        return &first;
      }
      // It has given up. From here on it either stays away from the line, or is counted until it has come and gone.
      if (first.standing_.exchange(standing::out, detail::release) == standing::leaving)
        leavers_.fetch_add(1, detail::relaxed);
    }
    return nullptr;
  }

  void claim_all(claimed& into) noexcept {
    while (claim_first(into) != nullptr) {
    }
  }

  /// Joins the line, releases `held` and waits. It returns out of the line, with the lock released.
  template <class Lock>
  [[nodiscard]] wait_result wait(waiter&& self, std::unique_lock<Lock>& held, entry& place,
                                 clock::time_point deadline = never) noexcept {
    push(place, self);
    held.unlock();
    const wait_result result = self.wait(deadline);
    if (standing seen = standing::queued;
        result != wait_result::woken && place.standing_.compare_exchange(seen, standing::leaving)) {
      const std::lock_guard hold(held);
      if (place.standing_.load(detail::relaxed) == standing::out) leavers_.fetch_sub(1, detail::release);
      withdraw(place);
    }
    place.owner_ = nullptr;
    return result;
  }

  /// For the destructor of the line's user, after `claim_all`. Returns once no thread will touch the line or `lock`,
  /// which waiters that gave up may be just about to.
  void wait_until_unused(detail::spinlock& lock) noexcept {
    lock.wait_until_free();
    if (leavers_.load(detail::acquire) != 0) [[unlikely]]
      await_leavers();
    lock.wait_until_free();
  }

 private:
  void await_leavers() const noexcept;

  detail::list_of<entry> entries_;
  detail::atomic<std::uint32_t> leavers_{0};
};

namespace detail {

/// Throws if `result` is `cancelled`, and otherwise returns whether it is `woken`.
[[gnu::always_inline]] inline bool woken_or_throw(wait_result result) {
  if (result == wait_result::cancelled) throw_cancelled();
  return result == wait_result::woken;
}

/// Lets a thread that is not running a pausing task use a `waiter`, until the end of the block.
class blocked_thread final : public sleeper {
 public:
  /// Throws `usage_error` in a pausing task, and `cancelled` in cancelled work.
  blocked_thread(const char* operation, std::source_location site);
  blocked_thread(const blocked_thread&) = delete;
  blocked_thread& operator=(const blocked_thread&) = delete;
  ~blocked_thread() { this_thread.current = outer_; }

  /// Throws `usage_error` in a simulation, whose only thread must not block.
  void require_real_time() const;
  void block(clock::time_point deadline) noexcept;
  void unblock() noexcept;

 private:
  const char* operation_;
  std::source_location site_;
  region* outer_ = this_thread.current;
  atomic<std::uint32_t> resumed_{0};
  region watched_;  // last, so that it has left the tree before the rest is destroyed
};

}  // namespace detail
}  // namespace weft
