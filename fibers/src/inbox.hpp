#pragma once

#include <cstdint>

#include <boost/intrusive/slist.hpp>

#include <weft/detail/cpu.hpp>
#include <weft/detail/poller.hpp>
#include <weft/detail/runnable.hpp>

#include "futex.hpp"

namespace weft::detail {

using runnable_list =
    boost::intrusive::slist<runnable, boost::intrusive::cache_last<true>, boost::intrusive::linear<true>>;

/// How other threads hand a loop its tasks, and how the loop sleeps until they do.
/// One word holds the newest task posted and the loop's state, so a delivery to a loop that is awake moves one cache
/// line once. A sender sets the state to `signalled`. The loop resets it before looking for work, and sleeps only if it
/// can then replace a bare `awake`; so no delivery is slept through.
class alignas(cache_line) inbox {
 public:
  inbox() = default;
  inbox(const inbox&) = delete;
  inbox& operator=(const inbox&) = delete;
  ~inbox() { wait_for_senders(); }

  // From any thread.
  void post(runnable& task) noexcept { signal(&task); }
  void nudge() noexcept { signal(nullptr); }
  void close() noexcept;
  [[nodiscard]] bool is_closed() const noexcept { return closed_.load(acquire); }
  [[nodiscard]] bool empty() const noexcept { return word_.load(relaxed) <= state_bits; }

  // From the loop.
  [[nodiscard]] runnable_list collect() noexcept;
  /// Forgets the signals so far. The loop must then look for work once more before it sleeps.
  void reset() noexcept { word_.fetch_and(~state_bits); }
  /// Sleeps until signalled, at most until `deadline`. It may return early.
  void sleep(clock::time_point deadline) noexcept;
  /// The same in `events`, whose exceptions pass through.
  void sleep_in(poller& events, clock::time_point deadline);
  /// A task that a sender delivered may end the loop while that sender is still signalling.
  void wait_for_senders() const noexcept;

 private:
  static constexpr std::uintptr_t awake = 0;
  static constexpr std::uintptr_t signalled = 1;
  static constexpr std::uintptr_t sleeping = 2;
  static constexpr std::uintptr_t polling = 3;
  static constexpr std::uintptr_t state_bits = 3;

  static runnable* newest_in(std::uintptr_t word) noexcept { return reinterpret_cast<runnable*>(word & ~state_bits); }
  void signal(runnable* delivered) noexcept;
  [[nodiscard]] bool spin(steady_time start, steady_time until) noexcept;

  atomic<std::uintptr_t> word_{awake};
  atomic<bool> closed_{false};
  bool spinning_pays_ = false;
  bool shares_processor_ = false;
  wake_flag bell_;
  atomic<std::uint32_t> senders_{0};  // those who touch the inbox after the loop may have seen their signal
  atomic<poller*> poller_{nullptr};
};

}  // namespace weft::detail
