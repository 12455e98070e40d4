#include "futex.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <ctime>
#include <tuple>

#include <weft/detail/context.hpp>
#include <weft/detail/cpu.hpp>
#include <weft/detail/spinlock.hpp>

namespace weft::detail {

void futex_wait(const atomic<std::uint32_t>& word, std::uint32_t expected, steady_time deadline) noexcept {
  constexpr steady_time second = 1'000'000'000;
  const timespec until{.tv_sec = deadline / second, .tv_nsec = deadline % second};
  // A fork that happened to wait must leave errno as its left branch set it.
  const scoped_value<int> keep_errno(errno, 0);
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected, deadline == steady_never ? nullptr : &until, nullptr,
          FUTEX_BITSET_MATCH_ANY);
}

void futex_wake(const atomic<std::uint32_t>* word) noexcept { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX); }

void spinlock::lock_contended() noexcept {
  constexpr int spins_before_yielding = 64;
  // Yielding alone would never let a holder of lower real-time priority run.
  constexpr int yields_before_sleeping = 1000;
  for (int tries = 0; !try_lock();) {
    if (tries == spins_before_yielding + yields_before_sleeping) {
      usleep(50);
    } else if (++tries < spins_before_yielding) {
      spin_pause();
    } else {
      sched_yield();
    }
  }
}

}  // namespace weft::detail
