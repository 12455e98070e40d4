// ThreadSanitizer defers a handler until its fiber next calls the sanitizer, which a parked one never does. So the
// handler is installed behind its back, and must not call it: this file is never instrumented, and orders by fences.

#include "signal_trap.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <sysexits.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>

#include <weft/errors.hpp>

#include "sanitizer.hpp"

// glibc's other name for `sigaction`, which no sanitizer replaces.
extern "C" [[gnu::weak]] int __sigaction(int number, const struct sigaction* action, struct sigaction* previous);

namespace weft::detail {
namespace {

constinit atomic<bool> exists{false};
constinit atomic<int> first_signal{0};
constinit atomic<int> signals_caught{0};
constinit atomic<std::uint32_t> changes{0};

void on_signal(int number) {
  int none = 0;
  first_signal.compare_exchange(none, number, relaxed);
  std::atomic_thread_fence(release);
  // The second should have ended the process. Its thread may be stuck on a full pipe, or in a stop callback.
  if (signals_caught.fetch_add(1, relaxed) >= 2) syscall(SYS_exit_group, EX_SOFTWARE);
  signal_trap::poke();
}

void set_action(int number, const struct sigaction* action, struct sigaction* previous) noexcept {
  (thread_sanitized() && __sigaction != nullptr ? __sigaction : sigaction)(number, action, previous);
}

}  // namespace

signal_trap::signal_trap(std::source_location site) {
  if (exists.exchange(true)) refuse("run_main", "another run_main is running. Use weft::run for the rest.", site);
  first_signal.store(0);
  signals_caught.store(0);
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (auto& [number, previous] : trapped_) set_action(number, &action, &previous);
}

signal_trap::~signal_trap() {
  for (auto& [number, previous] : trapped_) set_action(number, &previous, nullptr);
  exists.store(false);
}

int signal_trap::caught() noexcept { return signals_caught.load(); }

int signal_trap::first() noexcept { return first_signal.load(); }

std::uint32_t signal_trap::epoch() noexcept { return changes.load(); }

void signal_trap::poke() noexcept {
  const int error = errno;
  std::atomic_thread_fence(release);
  changes.fetch_add(1, relaxed);
  syscall(SYS_futex, &changes, FUTEX_WAKE_PRIVATE, INT_MAX);
  errno = error;
}

void signal_trap::sleep(std::uint32_t seen, steady_time deadline) noexcept { futex_wait(changes, seen, deadline); }

}  // namespace weft::detail
