#pragma once

// A runtime's loops, and the tasks that may start on any of them.
//
// Each run has a home loop, the thread that called `run`, which takes only that run's tasks. Workers take anyone's.
// An unstarted task waits at its home for the first loop that asks, unless an idle one has fewer residents: a task
// keeps its thread, so this is the only chance to spread the load.

#include <cstddef>
#include <list>
#include <mutex>
#include <optional>

#include "blocking_pool.hpp"
#include "loop.hpp"
#include "os_thread.hpp"
#include "poller_set.hpp"
#include "stack_pool.hpp"

namespace weft::detail {

class environment;
struct long_turn;

class loop_group {
 public:
  using hold_handler = void (*)(const loop&, long_turn&) noexcept;

  /// `most_workers` threads may be started beside those that call `run`.
  loop_group(environment& env, std::size_t most_workers, hold_handler held);
  loop_group(const loop_group&) = delete;
  loop_group& operator=(const loop_group&) = delete;
  ~loop_group();

  [[nodiscard]] environment& env() const noexcept { return env_; }
  [[nodiscard]] stack_pool& stacks() noexcept { return stacks_; }
  [[nodiscard]] poller_set& pollers() noexcept { return pollers_; }
  [[nodiscard]] blocking_pool& blocking_helpers() noexcept { return blocking_; }

  /// Makes a loop known as a home until the end of the block.
  class [[nodiscard]] membership {
   public:
    explicit membership(loop& home) noexcept;
    membership(const membership&) = delete;
    membership& operator=(const membership&) = delete;
    ~membership();

   private:
    loop& home_;
  };

  /// Starts `task`, of the run at `home`, on whichever loop gets to it first.
  void offer(runnable& task, loop& home) noexcept;
  /// The same for a caller that is about to pause, whose loop is therefore as good as an idle one.
  void place(runnable& task, loop& home) noexcept;

  [[nodiscard]] bool has_unstarted() const noexcept { return unstarted_count_.load() != 0; }
  /// Has an unstarted task, if there is one, start on `taker` or on a better loop.
  void take_unstarted(loop& taker) noexcept {
    if (has_unstarted()) [[unlikely]]
      take_one(taker);
  }

  struct census {
    std::size_t loops = 0;
    std::size_t ready_tasks = 0;
  };
  [[nodiscard]] census count() noexcept;

  /// Called by the watchdog, a few times a second, while one turn holds a loop that others need.
  const hold_handler on_hold;

 private:
  struct worker {
    explicit worker(loop_group& group) : own(group) {}
    loop own;
    std::optional<os_thread> thread;
  };

  void take_one(loop& taker) noexcept;
  [[nodiscard]] loop* idle_loop_with_fewer(std::size_t residents, loop& home) noexcept;
  [[nodiscard]] loop* start_worker() noexcept;
  void call_for_taker(loop& home) noexcept;
  static void settle(runnable& task, loop& target) noexcept;

  environment& env_;
  stack_pool stacks_;
  poller_set pollers_;
  blocking_pool blocking_;
  const bool has_workers_;

  std::mutex lock_;
  std::size_t most_workers_;
  list_of<loop> homes_;
  std::list<worker> workers_;
  alignas(cache_line) atomic<std::size_t> unstarted_count_{0};
};

}  // namespace weft::detail
