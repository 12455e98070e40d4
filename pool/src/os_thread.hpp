#pragma once

#include <pthread.h>

#include <cstddef>
#include <functional>

namespace weft::detail {

/// The stack of every thread that may run a sync task.
inline constexpr std::size_t thread_stack_size = std::size_t{8} << 20;

/// Like `std::jthread`, but named, and with a stack whose size does not depend on `ulimit -s`.
class os_thread {
 public:
  /// Throws a `std::system_error` that names the thread if it cannot be created.
  os_thread(const char* name, std::function<void()> body);
  os_thread(const os_thread&) = delete;
  os_thread& operator=(const os_thread&) = delete;
  ~os_thread() { pthread_join(handle_, nullptr); }

 private:
  const char* name_;
  std::function<void()> body_;
  pthread_t handle_{};
};

/// Asks for short time slices, which makes the kernel run the calling thread soon after it wakes even when every
/// processor is busy. Kernels before 6.12 ignore it.
void prefer_prompt_wakeups() noexcept;

}  // namespace weft::detail
