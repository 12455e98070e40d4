#pragma once

// Invariants, all under `lock`:
//  - Receivers wait only while the buffer is empty, and senders only while it is full.
//  - A value passes to or from a waiter only after that waiter was claimed, so a wait that is cancelled or times out
//    has moved nothing.
//  - A waiter that is woken with its transfer not `done` found the channel closed, unless it is told to try again
//    because a move threw. Only then does it touch the channel, whose last handle may have gone meanwhile.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>

#include <weft/detail/counted.hpp>
#include <weft/detail/spinlock.hpp>
#include <weft/waiter.hpp>

namespace weft::detail {

/// A waiting sender with its `T`, or a waiting receiver with its `std::optional<T>`.
struct transfer : wait_queue::entry {
  explicit transfer(void* at) noexcept : value(at) {}

  void* value;
  bool done = false;
  ref<counted> try_again;  ///< The channel, if so.
};

/// A channel's lock, and perhaps a reference to the channel that lasts until it is unlocked. A waiter must hold none,
/// or the channel would not close when its last handle goes.
struct channel_lock {
  spinlock& inner;
  ref<counted> kept;

  void lock() noexcept { inner.lock(); }
  void unlock() noexcept {
    inner.unlock();
    kept.reset();
  }
};

enum class attempt : std::uint8_t { done, must_wait, closed, cancelled };

/// The part of a channel that does not depend on the type of its values.
class channel_base : public counted {
 public:
  channel_base() = default;
  ~channel_base() override {
    close();
    senders.wait_until_unused(lock);
    receivers.wait_until_unused(lock);
  }

  void close() noexcept {
    wait_queue::claimed woken;
    const std::lock_guard hold(lock);
    closed = true;
    senders.claim_all(woken);
    receivers.claim_all(woken);
  }

  spinlock lock;
  bool closed = false;
  wait_queue senders;
  wait_queue receivers;

 protected:
  /// Completes a claimed waiter's transfer by calling `move`.
  template <class Move>
  void serve(transfer& waiting, Move move) {
    try {
      move();
    } catch (...) {
      waiting.try_again = this;
      throw;
    }
    waiting.done = true;
  }
};

template <class T>
class channel_state final : public channel_base {
 public:
  explicit channel_state(std::size_t room) : capacity(room) {}

  /// Moves from `value` only if it returns `done`.
  attempt put(T& value, wait_queue::claimed& woken) {
    if (closed) return attempt::closed;
    if (auto* const receiver = static_cast<transfer*>(receivers.claim_first(woken))) {
      serve(*receiver, [&] { static_cast<std::optional<T>*>(receiver->value)->emplace(std::move(value)); });
      return attempt::done;
    }
    if (size == capacity) return attempt::must_wait;
    push(value);
    return attempt::done;
  }

  attempt take(std::optional<T>& into, wait_queue::claimed& woken) {
    if (size != 0) {
      into.emplace(std::move(buffer_.front()));
      drop_front();
      if (!senders.empty()) admit_sender(woken);
      return attempt::done;
    }
    if (auto* const sender = static_cast<transfer*>(senders.claim_first(woken))) {
      serve(*sender, [&] { into.emplace(std::move(*static_cast<T*>(sender->value))); });
      return attempt::done;
    }
    return closed ? attempt::closed : attempt::must_wait;
  }

  // The commonest cases, in which nobody is to be woken.
  [[nodiscard]] bool has_quiet_room() const noexcept { return !closed && size != capacity && receivers.empty(); }
  [[nodiscard]] bool has_quiet_value() const noexcept { return size != 0 && senders.empty(); }

  [[gnu::always_inline]] void push(T& value) {
    buffer_.push_back(std::move(value));
    ++size;
  }

  [[gnu::always_inline]] T pop() {
    T value(std::move(buffer_.front()));
    drop_front();
    return value;
  }

  const std::size_t capacity;
  std::size_t size = 0;  // the deque's own takes a division

 private:
  [[gnu::always_inline]] void drop_front() noexcept {
    buffer_.pop_front();
    --size;
  }

  void admit_sender(wait_queue::claimed& woken) noexcept {
    while (auto* const sender = static_cast<transfer*>(senders.claim_first(woken))) {
      try {
        serve(*sender, [&] { push(*static_cast<T*>(sender->value)); });
        return;
      } catch (...) {  // NOLINT(bugprone-empty-catch): the sender tries again, and meets the failure itself
      }
    }
  }

  std::deque<T> buffer_;
};

}  // namespace weft::detail
