#pragma once

#include <cstdint>

#include <boost/intrusive/slist.hpp>

#include <weft/detail/cpu.hpp>
#include <weft/detail/poller.hpp>
#include <weft/detail/runnable.hpp>
#include <weft/detail/spinlock.hpp>

namespace weft::detail {

using runnable_list =
    boost::intrusive::slist<runnable, boost::intrusive::cache_last<true>, boost::intrusive::linear<true>>;

/// How other threads hand a loop its tasks, and how the loop sleeps until they do.
/// A sender sets `state_` to `signalled` after its delivery. The loop resets it before looking for deliveries, and
/// sleeps only if it can then replace `awake`; so no delivery is slept through.
class alignas(cache_line) inbox {
 public:
  inbox() = default;
  inbox(const inbox&) = delete;
  inbox& operator=(const inbox&) = delete;
  ~inbox() { wait_for_senders(); }

  // From any thread.
  void post(runnable& task) noexcept;
  void nudge() noexcept;
  void close() noexcept;
  [[nodiscard]] bool is_closed() const noexcept { return closed_.load(acquire); }
  [[nodiscard]] bool empty() const noexcept { return !has_tasks_.load(relaxed); }

  // From the loop.
  [[nodiscard]] runnable_list collect() noexcept;
  /// Forgets the signals so far. The loop must then look for work once more before it sleeps.
  void reset() noexcept { state_.exchange(awake); }
  /// Sleeps until signalled, at most until `deadline`. It may return early.
  void sleep(clock::time_point deadline) noexcept;
  /// The same in `events`, whose exceptions pass through.
  void sleep_in(poller& events, clock::time_point deadline);
  /// A task that a sender delivered may end the loop while that sender is still signalling.
  void wait_for_senders() const noexcept;

 private:
  static constexpr std::uint32_t awake = 0;
  static constexpr std::uint32_t signalled = 1;
  static constexpr std::uint32_t sleeping = 2;
  static constexpr std::uint32_t polling = 3;

  void signal_and_leave() noexcept;

  spinlock lock_;
  atomic<bool> has_tasks_{false};
  atomic<bool> closed_{false};
  bool spinning_pays_ = false;
  atomic<std::uint32_t> state_{awake};
  atomic<std::uint32_t> senders_{0};
  runnable_list tasks_;
  atomic<poller*> poller_{nullptr};
};

}  // namespace weft::detail
