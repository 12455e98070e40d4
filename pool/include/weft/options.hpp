#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include <weft/report.hpp>
#include <weft/units.hpp>

namespace weft {

/// Whether a runtime uses more than the calling thread. A program behaves the same either way.
enum class parallelism : std::uint8_t { no, yes };

/// Which runtime gets oneTBB's threads first when several want them.
enum class priority : std::uint8_t { low, normal, high };

/// How a runtime is set up. A value out of range is a `usage_error` that names the field.
struct runtime_options {
  weft::parallelism parallelism = parallelism::yes;
  /// How many threads compute at once, and how many may run pausing tasks: at most 4096.
  /// 0 and `unlimited` mean one for each usable processor.
  quantity threads = 0;
  weft::priority priority = priority::normal;
  /// The bytes of stack of each pausing task, from 32 KiB to 1 GiB. Only the pages it touches take memory.
  quantity fiber_stack = 1 << 20;
  /// Gets every failure that no caller will see, dropped work, restarts, give-ups and stalls. It is called as sync
  /// code on any thread, one call at a time. Empty means `print_report`.
  std::function<void(const report&)> on_report{};
};

/// How many threads the caller's runtime computes on: 1 at `parallelism::no`. Outside any runtime it is the default
/// runtime's count, which follows `WEFT_THREADS`, or else the affinity mask and the cgroup's CPU quota.
[[nodiscard]] std::size_t concurrency();

}  // namespace weft
