#pragma once

#include <memory>
#include <source_location>

#include <weft/clock.hpp>
#include <weft/fiber.hpp>

namespace weft::detail {

/// A source of I/O events that a fiber thread sleeps in and looks at while busy. It keeps Asio out of the library.
/// One thread at a time calls `poll` and `wait`. What they throw is reported.
class poller {
 public:
  poller() = default;
  poller(const poller&) = delete;
  poller& operator=(const poller&) = delete;
  virtual ~poller() = default;

  /// Handles an event if one is ready, and returns whether one was.
  virtual bool poll() = 0;
  /// Handles an event, sleeping for one at most until `deadline`. It may return early.
  virtual void wait(clock::time_point deadline) = 0;
  /// Makes the present or next `wait` return. May be called from any thread.
  virtual void interrupt() noexcept = 0;
};

using poller_factory = std::unique_ptr<poller> (*)();

/// The poller of the thread of `f`, which is made on first use and lives as long as the runtime.
/// Throws `usage_error` in a simulation.
[[nodiscard]] poller& poller_of(fiber& f, poller_factory make, std::source_location site);

}  // namespace weft::detail
