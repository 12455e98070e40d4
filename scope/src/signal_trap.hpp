#pragma once

#include <array>
#include <csignal>
#include <cstdint>
#include <source_location>
#include <utility>

#include "futex.hpp"

namespace weft::detail {

/// Catches SIGINT and SIGTERM for as long as it exists, and lets a thread sleep until one comes.
/// A third ends the process at once.
/// Its state is static, because a handler that another thread has entered may outlast it.
class signal_trap {
 public:
  /// Throws `usage_error` if another exists.
  explicit signal_trap(std::source_location site);
  signal_trap(const signal_trap&) = delete;
  signal_trap& operator=(const signal_trap&) = delete;
  ~signal_trap();

  [[nodiscard]] static int caught() noexcept;
  /// The number of the first signal, or zero.
  [[nodiscard]] static int first() noexcept;

  /// Changes with each signal and each `poke`.
  [[nodiscard]] static std::uint32_t epoch() noexcept;
  static void poke() noexcept;
  /// Sleeps while the epoch is `seen`, at most until `deadline`. It may return early.
  static void sleep(std::uint32_t seen, steady_time deadline) noexcept;

 private:
  std::array<std::pair<int, struct sigaction>, 2> trapped_{{{SIGINT, {}}, {SIGTERM, {}}}};
};

}  // namespace weft::detail
