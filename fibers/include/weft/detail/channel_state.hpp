#pragma once

// Invariants, all under `lock`:
//  - Receivers wait only while the buffer is empty, and senders only while it is full.
//  - A value passes to or from a waiter only after that waiter was claimed, so a wait that is cancelled or times out
//    has moved nothing.
//  - A waiter that is woken with its transfer not `done` tries again. That covers closing, and a move that threw.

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
  void* value = nullptr;
  bool done = false;
};

enum class attempt : std::uint8_t { done, must_wait, closed };

/// The part of a channel that does not depend on the type of its values.
class channel_base : public counted {
 public:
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
};

template <class T>
class channel_state final : public channel_base {
 public:
  explicit channel_state(std::size_t slots) : capacity(slots) {}

  /// Moves from `value` only if it returns `done`.
  attempt put(T& value, wait_queue::claimed& woken) {
    if (closed) return attempt::closed;
    if (auto* const receiver = static_cast<transfer*>(receivers.claim_first(woken))) {
      static_cast<std::optional<T>*>(receiver->value)->emplace(std::move(value));
      receiver->done = true;
      return attempt::done;
    }
    if (size == capacity) return attempt::must_wait;
    buffer_.push_back(std::move(value));
    ++size;
    return attempt::done;
  }

  attempt take(std::optional<T>& into, wait_queue::claimed& woken) {
    if (size != 0) {
      into.emplace(std::move(buffer_.front()));
      buffer_.pop_front();
      --size;
      if (!senders.empty()) admit_sender(woken);
      return attempt::done;
    }
    if (auto* const sender = static_cast<transfer*>(senders.claim_first(woken))) {
      into.emplace(std::move(*static_cast<T*>(sender->value)));
      sender->done = true;
      return attempt::done;
    }
    return closed ? attempt::closed : attempt::must_wait;
  }

  const std::size_t capacity;
  std::size_t size = 0;  // the deque's own takes a division

 private:
  void admit_sender(wait_queue::claimed& woken) noexcept {
    while (auto* const sender = static_cast<transfer*>(senders.claim_first(woken))) {
      try {
        buffer_.push_back(std::move(*static_cast<T*>(sender->value)));
        ++size;
        sender->done = true;
        return;
      } catch (...) {  // NOLINT(bugprone-empty-catch): the sender tries again, and meets the failure itself
      }
    }
  }

  std::deque<T> buffer_;
};

}  // namespace weft::detail
