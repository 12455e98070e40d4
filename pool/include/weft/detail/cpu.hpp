#pragma once

// All of weft's code that is particular to a processor.

#include <cstddef>
#include <cstdint>

namespace weft::detail {

/// Data that different threads write is kept this far apart: processors fetch lines of 64 bytes in pairs.
inline constexpr std::size_t cache_line = 128;

/// Tells the processor that this is a spin loop.
inline void cpu_relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

/// Nanoseconds of the steady clock, never virtual.
[[nodiscard]] std::int64_t steady_nanoseconds() noexcept;

/// A cheap counter of roughly nanoseconds, good within a factor of four. It paces work; no promise rests on it.
[[nodiscard]] inline std::int64_t ticks() noexcept {
#if defined(__x86_64__)
  return static_cast<std::int64_t>(__builtin_ia32_rdtsc() / 2);
#else
  return steady_nanoseconds();
#endif
}

}  // namespace weft::detail
