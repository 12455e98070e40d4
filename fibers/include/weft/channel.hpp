#pragma once

#include <concepts>
#include <cstddef>
#include <exception>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include <weft/detail/channel_state.hpp>
#include <weft/units.hpp>

namespace weft {

/// Thrown by a send to a channel that is closed.
class channel_closed : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "weft: the channel is closed"; }
};

namespace detail {
struct channel_access;
}

/// A queue between any number of senders and receivers on any threads, who are served in the order they came.
/// It is a handle: copies share one queue. A value that was not sent has not been moved from.
/// A wait stays with its queue whatever becomes of the handle, and the queue is closed when its last handle goes.
/// An arm of `select` is a handle.
template <class T>
class channel {
  static_assert(std::is_object_v<T> && std::move_constructible<T>,
                "weft: a channel carries movable values. Send a std::unique_ptr or a pointer instead.");

 public:
  using value_type = T;

  /// Buffers up to `capacity` values, taking memory as it fills. With 0, a send waits for a receiver.
  /// A negative capacity is a `usage_error`.
  explicit channel(quantity capacity = 0)
      : state_(detail::make_ref<state>(capacity.at_least(0, "the capacity of a channel"))) {}
  // There is no move, so a handle is never empty.
  channel(const channel&) = default;
  channel& operator=(const channel&) = default;
  ~channel() = default;

  /// Sends `value`, pausing while the channel is full. Throws `channel_closed` or `cancelled` without having sent it.
  [[gnu::always_inline]] void send(fiber& f, T&& value,
                                   std::source_location site = std::source_location::current()) const {
    state& queue = *state_;
    if (!lock_at_once(queue, f)) [[unlikely]]
      return throw_unless_sent(send_after_checkpoint(queue, f, value, site));
    if (!queue.has_quiet_room()) return throw_unless_sent(send_or_wait(queue, detail::runnable::of(f), value));
    const std::lock_guard hold(queue.lock, std::adopt_lock);
    queue.push(value);
  }
  void send(fiber& f, const T& value, std::source_location site = std::source_location::current()) const {
    send(f, T(value), site);
  }

  /// Takes the next value, pausing while the channel is empty.
  /// Returns nullopt once the channel is closed and drained. If it throws `cancelled`, no value was taken.
  [[gnu::always_inline]] std::optional<T> recv(fiber& f,
                                               std::source_location site = std::source_location::current()) const {
    if constexpr (std::is_trivially_copyable_v<T>) {
      // Each return makes its own optional: g++ copies one through memory, which stalls for as long as the rest takes.
      state& queue = *state_;
      const bool locked = lock_at_once(queue, f);
      if (locked && queue.has_quiet_value()) {
        const std::lock_guard hold(queue.lock, std::adopt_lock);
        return queue.pop();
      }
      std::optional<T> value = recv_in_general(queue, f, locked, site);
      if (!value) return std::nullopt;
      return std::move(*value);  // NOLINT(bugprone-optional-value-conversion)
    } else {
      return recv_in_general(*state_, f, lock_at_once(*state_, f), site);
    }
  }

  /// Sends `value` if that needs no wait. Returns false if the channel is full or closed. May be called anywhere.
  bool try_send(T&& value) const {
    wait_queue::claimed woken;
    const std::lock_guard hold(state_->lock);
    return state_->put(value, woken) == detail::attempt::done;
  }
  bool try_send(const T& value) const { return try_send(T(value)); }

  /// Takes the next value if there is one. May be called anywhere.
  std::optional<T> try_recv() const {
    std::optional<T> value;
    wait_queue::claimed woken;
    const std::lock_guard hold(state_->lock);
    state_->take(value, woken);
    return value;
  }

  /// `send` for plain threads and `blocking` calls: it blocks the thread. In a pausing task it is a `usage_error`.
  void send_blocking(T&& value, std::source_location site = std::source_location::current()) const {
    detail::blocked_thread thread("channel::send_blocking", site);
    state_->lock.lock();
    throw_unless_sent(send_or_wait(*state_, thread, value));
  }
  void send_blocking(const T& value, std::source_location site = std::source_location::current()) const {
    send_blocking(T(value), site);
  }

  /// `recv` for plain threads and `blocking` calls: it blocks the thread. In a pausing task it is a `usage_error`.
  std::optional<T> recv_blocking(std::source_location site = std::source_location::current()) const {
    detail::blocked_thread thread("channel::recv_blocking", site);
    std::optional<T> value;
    state_->lock.lock();
    if (recv_or_wait(*state_, thread, value) == detail::attempt::cancelled) detail::throw_cancelled();
    return value;
  }

  /// Refuses waiting and later sends. Buffered values can still be received. May be called anywhere, and again.
  void close() const noexcept { state_->close(); }

  [[nodiscard]] bool closed() const noexcept {
    const std::lock_guard hold(state_->lock);
    return state_->closed;
  }

  /// How many values are buffered just now.
  [[nodiscard]] std::size_t size() const noexcept {
    const std::lock_guard hold(state_->lock);
    return state_->size;
  }

  [[nodiscard]] std::size_t capacity() const noexcept { return state_->capacity; }

  /// Whether both are handles to one channel.
  friend bool operator==(const channel&, const channel&) = default;

 private:
  friend detail::channel_access;
  using state = detail::channel_state<T>;

  /// Takes the queue's lock if a `checkpoint` would have nothing to do.
  [[gnu::always_inline]] static bool lock_at_once(state& queue, fiber& f) noexcept {
    return detail::may_carry_on(f) && !cancel_requested() && (queue.lock.lock(), true);
  }

  // These two throw from the caller's own frame, since each frame below it would slow the unwinding.
  [[gnu::always_inline]] static void throw_unless_sent(detail::attempt outcome) {
    if (outcome == detail::attempt::cancelled) detail::throw_cancelled();
    if (outcome == detail::attempt::closed) throw channel_closed();
  }
  [[gnu::always_inline]] static std::optional<T> recv_in_general(state& queue, fiber& f, bool locked,
                                                                 std::source_location site) {
    std::optional<T> value;
    const detail::attempt outcome =
        locked ? recv_or_wait(queue, detail::runnable::of(f), value) : recv_after_checkpoint(queue, f, value, site);
    if (outcome == detail::attempt::cancelled) detail::throw_cancelled();
    return value;
  }

  [[gnu::noinline]] static detail::attempt send_after_checkpoint(state& queue, fiber& f, T& value,
                                                                 std::source_location site) {
    return send_or_wait(queue, detail::runnable::of(f), value, lock_after_checkpoint(queue, f, "channel::send", site));
  }
  [[gnu::noinline]] static detail::attempt recv_after_checkpoint(state& queue, fiber& f, std::optional<T>& into,
                                                                 std::source_location site) {
    return recv_or_wait(queue, detail::runnable::of(f), into, lock_after_checkpoint(queue, f, "channel::recv", site));
  }

  /// Other tasks may run and drop the handle, so it returns a reference to the queue.
  static detail::counted* lock_after_checkpoint(state& queue, fiber& f, const char* what, std::source_location site) {
    detail::ref<state> kept(&queue);
    detail::share_thread_now(f, what, site);
    check_cancel();
    queue.lock.lock();
    return kept.detach();
  }

  /// Repeats `try_now` and a wait in `line` until one of them settles the transfer of `value`.
  /// Like the two below, it takes over the queue's lock from its caller, and the reference `kept` if there is one.
  template <class Sleeper, class Try>
  [[gnu::always_inline]] static detail::attempt transfer(state& queue, Sleeper& who, const char* what, wait_queue& line,
                                                         void* value, detail::counted* kept, Try try_now) {
    for (detail::channel_lock lock{queue.lock, {kept, false}};; lock.lock()) {
      detail::transfer place(value);
      wait_result result{};
      {
        wait_queue::claimed woken;
        std::unique_lock hold(lock, std::adopt_lock);
        if (const detail::attempt outcome = try_now(woken); outcome != detail::attempt::must_wait) return outcome;
        if constexpr (std::same_as<Sleeper, detail::blocked_thread>) who.require_real_time();
        result = line.wait(waiter(static_cast<detail::sleeper&>(who), what), hold, place);
      }
      if (result == wait_result::cancelled) return detail::attempt::cancelled;
      if (place.try_again == nullptr) return place.done ? detail::attempt::done : detail::attempt::closed;
      lock.kept = std::move(place.try_again);
    }
  }

  template <class Sleeper>
  [[gnu::noinline]] static detail::attempt send_or_wait(state& queue, Sleeper& who, T& value,
                                                        detail::counted* kept = nullptr) {
    const auto put = [&](wait_queue::claimed& woken) { return queue.put(value, woken); };
    return transfer(queue, who, "channel::send", queue.senders, std::addressof(value), kept, put);
  }

  template <class Sleeper>
  [[gnu::noinline]] static detail::attempt recv_or_wait(state& queue, Sleeper& who, std::optional<T>& into,
                                                        detail::counted* kept = nullptr) {
    const auto take = [&](wait_queue::claimed& woken) { return queue.take(into, woken); };
    return transfer(queue, who, "channel::recv", queue.receivers, std::addressof(into), kept, take);
  }

  detail::ref<state> state_;
};

}  // namespace weft
