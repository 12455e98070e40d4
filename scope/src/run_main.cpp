#include <fcntl.h>
#include <sysexits.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <optional>

#include <weft/runtime.hpp>

#include "dump.hpp"
#include "os_thread.hpp"
#include "run_state.hpp"
#include "runtime_state.hpp"
#include "signal_trap.hpp"
#include "trace.hpp"

namespace weft::detail {
namespace {

constexpr int status_of_failure = 1;
constexpr int status_of_abandonment = EX_SOFTWARE;
constexpr int status_of_signal = 128;

/// Time for tasks to unwind after the last grace has run out.
constexpr std::chrono::milliseconds after_allowance{500};

void print_line(const std::string& text) {
  std::fputs(((text.starts_with("weft: ") ? "" : "weft: ") + printable(text) + "\n").c_str(), stderr);
}

/// Otherwise the next descriptor that anyone opens would pass for a standard stream. Using these fails, as it should.
void occupy_closed_streams() noexcept {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

/// A thread that turns signals into cancellation and bounds the shutdown, whatever the run's threads are doing.
class shutdown_monitor final : public run_control {
 public:
  shutdown_monitor(environment& env, timespan limit) : env_(env), limit_(limit) {
    thread_.emplace("weft-shutdown", [this] { watch(); });
  }
  shutdown_monitor(const shutdown_monitor&) = delete;
  shutdown_monitor& operator=(const shutdown_monitor&) = delete;
  ~shutdown_monitor() override {
    finished_.store(true);
    signal_trap::poke();
  }

  /// The signal that came before the root ended, or zero.
  [[nodiscard]] int interrupted_by() const noexcept { return interrupted_by_; }

 private:
  void on_root_end() noexcept override {
    interrupted_by_ = signal_trap::first();
    allowance_at_end_.store(allowance.load(relaxed));
    root_ended_.store(true);
    signal_trap::poke();
  }

  void watch() {
    std::optional<clock::time_point> begun;
    std::int64_t most_allowed = 0;
    for (;;) {
      const std::uint32_t epoch = signal_trap::epoch();
      if (finished_.load()) return;
      const int signals = signal_trap::caught();
      if (signals > 1) abandon("a second signal came");
      clock::time_point deadline = never;
      if (signals != 0 || root_ended_.load()) {
        begun = begun.value_or(clock::now());
        // What has stopped no longer counts, but it may have used its time.
        most_allowed = std::max({most_allowed, allowance.load(relaxed), allowance_at_end_.load()});
        const auto allowed =
            most_allowed != 0 ? std::chrono::milliseconds(most_allowed) + after_allowance : shortest_shutdown;
        deadline = deadline_after(std::max<timespan>(limit_, allowed), *begun);
        if (signals != 0) root.cancel();
        if (clock::now() >= deadline) abandon("the shutdown took too long");
      }
      signal_trap::sleep(epoch, deadline.time_since_epoch().count());
    }
  }

  [[noreturn]] void abandon(const std::string& reason) {
    print_line(reason + "; abandoning these tasks:");
    std::fputs(dump_tasks(env_).c_str(), stderr);
    // A stuck task may hold the stream, and destructors could wait for the abandoned ones.
    if (ftrylockfile(stdout) == 0) std::fflush(stdout);
    flush_trace();
    _exit(status_of_abandonment);
  }

  /// Even with a limit of zero, a run that has nothing left to stop must have time to return.
  static constexpr std::chrono::milliseconds shortest_shutdown{50};

  environment& env_;
  const timespan limit_;
  int interrupted_by_ = 0;
  atomic<std::int64_t> allowance_at_end_{0};
  atomic<bool> root_ended_{false};
  atomic<bool> finished_{false};
  std::optional<os_thread> thread_;
};

void print_failure(const std::exception_ptr& failure) {
  print_line(describe(failure));
  if (const auto* const crash = exception_cast<crashed>(failure)) {
    for (const crashed& other : crash->others()) print_line(std::string("also ") + other.what());
  }
}

}  // namespace

int run_program(const runtime_options* options, function_ref<int(fiber&)> root, timespan shutdown_timeout,
                std::source_location site, caller_follower follow) {
  if (this_thread.current != nullptr) require_plain_thread(site);  // thrown rather than printed
  occupy_closed_streams();
  try {
    std::optional<runtime_state> own;
    runtime_state& state = options != nullptr ? own.emplace(*options) : default_runtime();
    const signal_trap signals(site);
    shutdown_monitor monitor(state.env(), shutdown_timeout.not_negative("shutdown_timeout"));
    int status = 0;
    try {
      state.run([&](fiber& f) { status = root(f); }, monitor, nullptr, site, follow);
    } catch (const cancelled&) {
      if (monitor.interrupted_by() == 0) throw;
    }
    return monitor.interrupted_by() != 0 ? status_of_signal + monitor.interrupted_by() : status;
  } catch (...) {
    print_failure(std::current_exception());
    return status_of_failure;
  }
}

}  // namespace weft::detail
