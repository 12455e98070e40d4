#pragma once

#include <cxxabi.h>

#include <utility>

namespace weft::detail {

/// What the C++ runtime knows about a thread's exceptions, as the Itanium ABI lays it out.
struct exception_state {
  void* being_handled = nullptr;
  unsigned int uncaught = 0;

  /// The calling thread's. Its address never changes.
  static exception_state& of_this_thread() noexcept {
    return *reinterpret_cast<exception_state*>(abi::__cxa_get_globals());
  }
};

/// Hides the thread's exceptions until the end of the block, so that other tasks can run on it.
class [[nodiscard]] exceptions_set_aside {
 public:
  explicit exceptions_set_aside(exception_state& live = exception_state::of_this_thread()) noexcept
      : live_(live), saved_(std::exchange(live, {})) {}
  exceptions_set_aside(const exceptions_set_aside&) = delete;
  exceptions_set_aside& operator=(const exceptions_set_aside&) = delete;
  ~exceptions_set_aside() { live_ = saved_; }

 private:
  exception_state& live_;
  exception_state saved_;
};

}  // namespace weft::detail
