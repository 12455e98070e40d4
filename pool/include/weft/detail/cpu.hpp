#pragma once

// All of weft's code that is particular to a processor.

#include <cstddef>
#include <cstdint>

namespace weft::detail {

/// Data that different threads write is kept this far apart: processors fetch lines of 64 bytes in pairs.
inline constexpr std::size_t cache_line = 128;

/// Tells the processor that this is a spin loop.
inline void spin_pause() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

/// Starts to fetch the lines of an object that is about to be written.
inline void prefetch_to_write(const void* object, std::size_t size) noexcept {
  for (std::size_t offset = 0; offset < size; offset += 64) {
    const char* const line = static_cast<const char*>(object) + offset;
#if defined(__x86_64__)
    // Without -mprfchw the built-in fetches a line only to read it, and the write then waits a second time.
    __asm__ volatile("prefetchw (%0)" : : "r"(line));
#else
    __builtin_prefetch(line, 1);
#endif
  }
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
