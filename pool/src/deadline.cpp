#include <ctime>

#include <weft/cancel.hpp>
#include <weft/detail/cpu.hpp>

#include "timer.hpp"
#include "watchdog.hpp"

namespace weft {

clock::time_point clock::now() noexcept {
  const time_point* const simulated = detail::timekeeping.virtual_now;
  return simulated != nullptr ? *simulated : time_point(duration(detail::steady_nanoseconds()));
}

namespace detail {
namespace {

template <class Timer>
struct canceller final : Timer {
  explicit canceller(region& cancelled_region) noexcept : target(cancelled_region) {}
  void fire() noexcept override { target.cancel(); }
  region& target;
};

/// Cancels a region at a moment, for as long as it exists.
class deadline {
 public:
  deadline(region& target, clock::time_point due) : by_loop_(target), by_watchdog_(target) {
    if (due == never) return;
    if (due <= clock::now()) {
      target.cancel();
      return;
    }
    // A fiber thread fires it in order with its sleeps. The watchdog stands in when that thread is computing.
    if (timekeeping.timers != nullptr) {
      by_loop_.due = due;
      timekeeping.timers->add(by_loop_);
    }
    if (timekeeping.virtual_now == nullptr) by_watchdog_.watch(due);
  }
  deadline(const deadline&) = delete;
  deadline& operator=(const deadline&) = delete;
  ~deadline() { by_watchdog_.unwatch(); }

 private:
  canceller<timer> by_loop_;
  canceller<watched_timer> by_watchdog_;
};

}  // namespace

[[gnu::tls_model("initial-exec")]] __thread thread_timekeeping timekeeping{nullptr, nullptr};

std::int64_t steady_nanoseconds() noexcept { return std::chrono::steady_clock::now().time_since_epoch().count(); }

void run_with_deadline(clock::time_point due, function_ref<void()> body) {
  check_cancel();
  const region& outer = current_region();
  nested_region limited;
  const deadline alarm(limited, due);
  try {
    body();
  } catch (const cancelled&) {
    if (!limited.is_cancelled() || outer.is_being_cancelled()) throw;
    throw timed_out();
  }
}

}  // namespace detail
}  // namespace weft
