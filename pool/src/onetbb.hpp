#pragma once

// Everything that weft asks of oneTBB.

#include <cstddef>
#include <memory>

#include <weft/detail/call.hpp>
#include <weft/detail/context.hpp>
#include <weft/options.hpp>

namespace weft::detail {

/// A runtime's claim on oneTBB's threads.
class arena {
 public:
  /// Asks for `threads` workers. It gets fewer if the application has set a lower limit.
  arena(std::size_t threads, priority urgency);
  arena(const arena&) = delete;
  arena& operator=(const arena&) = delete;
  ~arena();

  /// Has a worker call `entry(argument)`. Throws if oneTBB cannot create a thread or has no memory.
  void enqueue(void (*entry)(void*) noexcept, void* argument);

 private:
  struct state;
  std::unique_ptr<state> state_;
};

/// Calls `body`. While it waits inside oneTBB, the thread takes only tasks that `body` spawned; any other would see
/// the context of `body`.
void run_isolated(function_ref<void()> body);

}  // namespace weft::detail
