#pragma once

#include "timer.hpp"

namespace weft::detail {

struct watch_list;

/// A timer fired by the process's watchdog thread, so it is on time however busy its owner is.
/// The thread starts on first use and sleeps while nothing is due.
class watched_timer : public timer {
 public:
  /// Sets the timer, which must not be set already. `fire` may call this to go again.
  /// Throws `std::system_error` if the watchdog cannot be started.
  void watch(clock::time_point when);

  /// When this returns, `fire` is not running and will not run. A derived class calls it in its destructor.
  void unwatch() noexcept;

 protected:
  ~watched_timer() = default;

 private:
  watch_list* list_ = nullptr;
};

}  // namespace weft::detail
