#pragma once

#include <cstdint>
#include <exception>

#include <weft/clock.hpp>
#include <weft/detail/atomic.hpp>
#include <weft/detail/job.hpp>
#include <weft/detail/region.hpp>
#include <weft/fiber.hpp>

namespace weft::detail {

class carrier;
class loop;

/// A task or a thread that can wait. Its one wait at a time is decided by whoever first replaces an armed `state`.
class sleeper : public cancel_listener {
 public:
  /// Values of `state` below this are outcomes. This one is an armed wait that ignores cancellation, and any other
  /// is the address of the region whose cancellation ends the wait.
  static constexpr std::uintptr_t armed = 4;

  /// Decides an armed wait.
  [[nodiscard]] bool claim(std::uintptr_t outcome) noexcept {
    std::uintptr_t seen = state.load(relaxed);
    return seen >= armed && state.compare_exchange(seen, outcome);
  }
  /// Lets a claimed sleeper go on. It may be gone as soon as this is called.
  void resume() noexcept;
  void on_cancel(const region& where) noexcept final;

  atomic<std::uintptr_t> state{0};
  loop* home = nullptr;  ///< Null for a plain thread.

 protected:
  ~sleeper() = default;
};

/// How a task is stopped, for the watchdog, which does it while the task keeps its owner from running.
struct stop_terms {
  timespan grace{};
  timespan for_siblings{};          ///< How long those that should stop first may need it.
  region* owner = nullptr;          ///< The supervised child whose end stops it, if it does not hang below that.
  bool stops_itself = false;        ///< Whether it is only ever asked, and never cancelled.
  bool is_stopping_itself = false;  ///< Whether such a task has been asked.

  [[nodiscard]] timespan patience() const noexcept {
    return deadline_after(grace, deadline_after(for_siblings, {})).time_since_epoch();
  }
};

/// A pausing task as its loop sees it. Every `fiber` is one.
class runnable : public fiber, public sleeper, public queue_hook {
 public:
  static runnable& of(fiber& f) noexcept { return static_cast<runnable&>(f); }

  /// The task's whole life, on its own stack. The task may be gone when this returns.
  virtual void run_fiber() noexcept = 0;
  /// Called instead of `run_fiber` if there is no stack for the task.
  virtual void fail_to_start(const std::exception_ptr& why) noexcept = 0;
  /// Called on the task's thread as it first pauses, if `tells_first_pause` is set.
  virtual void tell_first_pause() noexcept {}
  /// May be called from any thread.
  [[nodiscard]] virtual stop_terms terms() const noexcept { return {}; }

  carrier* stack = nullptr;           ///< Null until it starts.
  const void* paused_at = nullptr;    ///< Its innermost frame, to prefetch.
  runnable* posted_before = nullptr;  ///< Its link in an inbox.
  // For dumps, which other threads make.
  atomic<const loop*> started_on{nullptr};
  atomic<const char*> waits_for{nullptr};
  atomic<clock::rep> waiting_since{0};
  bool tells_first_pause = false;
  bool roamed = false;  ///< Whether it could have started on any loop.

 protected:
  ~runnable() = default;
};

}  // namespace weft::detail
