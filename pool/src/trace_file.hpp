#pragma once

#include <sys/types.h>

#include <array>
#include <mutex>
#include <string>
#include <string_view>

#include <weft/detail/atomic.hpp>
#include <weft/detail/cpu.hpp>

#include "watchdog.hpp"

namespace weft::detail {

/// A JSON array on disk that any thread may add to. Each write ends with the closing bracket, which the next one
/// replaces, so the file is whole even if the process is killed. It is never closed.
class trace_file final : private watched_timer {
 public:
  /// Begins the array with `first`. If another process is writing `path`, it adds its own number to that name.
  /// Throws `std::system_error`.
  trace_file(const std::string& path, std::string_view first);

  /// `element` begins with its comma. It reaches the file within about a second, in the order of its `thread`.
  void add(pid_t thread, std::string_view element);
  void flush() noexcept;

 private:
  /// Threads are spread over several, so that they seldom meet.
  struct alignas(cache_line) buffer {
    std::mutex lock;
    std::string text;
  };

  void fire() noexcept override;
  void empty_into_file(buffer& full) noexcept;
  [[nodiscard]] bool extend(std::string_view text) noexcept;

  std::array<buffer, 64> buffers_;
  atomic<bool> flush_is_planned_{false};
  std::mutex writing_;
  int descriptor_;
  off_t end_ = 0;  // where the closing bracket is
  bool failed_ = false;
};

}  // namespace weft::detail
