// Every call into oneTBB is an `unwatched_block`. Its allocator passes memory between threads in an order that
// ThreadSanitizer cannot see, while the sanitizer does see the `memset` that follows.

#include "onetbb.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <tuple>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task.h>
#include <oneapi/tbb/task_arena.h>

#include <weft/detail/atomic.hpp>
#include <weft/detail/context.hpp>

#include "os_thread.hpp"
#include "process.hpp"
#include "sanitizer.hpp"

namespace weft::detail {
namespace {

using tbb::global_control;

/// oneTBB's process-wide settings. They are only ever raised, and a lower limit of the application's wins.
class shared_limits {
 public:
  // At exit oneTBB frees what its workers have read, after an ordering that ThreadSanitizer cannot see. A handle keeps
  // it from shutting down.
  shared_limits() {
    if (thread_sanitized()) kept_alive_ = tbb::task_scheduler_handle(tbb::attach{});
  }

  /// Returns how many workers an arena can count on, which is at least one.
  std::size_t allow(std::size_t workers) {
    const std::lock_guard hold(lock_);
    // oneTBB counts one thread of the application's, but a fiber thread does no pool work.
    const std::size_t wanted = workers + 1;
    if (wanted > asked_ && wanted > global_control::active_value(global_control::max_allowed_parallelism)) {
      // Of several controls the lowest counts, so the old one must go.
      parallelism_ = std::make_unique<global_control>(global_control::max_allowed_parallelism, wanted);
      asked_ = wanted;
    }
    const std::size_t allowed = global_control::active_value(global_control::max_allowed_parallelism);
    return std::max<std::size_t>(std::min(wanted, allowed) - 1, 1);
  }

 private:
  global_control stack_{global_control::thread_stack_size, thread_stack_size};
  tbb::task_scheduler_handle kept_alive_;
  std::mutex lock_;
  std::unique_ptr<global_control> parallelism_;
  std::size_t asked_ = 0;
};

/// oneTBB's static destructor crashes on one of its own workers, which is where a sync task's `exit` runs it.
/// This library is finalised after the program and just before oneTBB, so in that case it ends the process itself.
struct worker_exit {
  static inline thread_local bool in_task = false;
  static inline thread_local std::optional<int> status;

  // A thread's destructors are the first thing that `exit` runs.
  ~worker_exit() {
    if (in_task) on_exit([](int given, void*) { status = given; }, nullptr);
  }

  [[gnu::destructor]] static void finish() {
    if (!status) return;
    std::fflush(nullptr);
    _exit(*status);
  }
};

tbb::task_arena::priority translate(priority urgency) {
  if (urgency == priority::normal) return tbb::task_arena::priority::normal;
  return urgency == priority::low ? tbb::task_arena::priority::low : tbb::task_arena::priority::high;
}

}  // namespace

struct arena::state {
  tbb::task_arena workers;
};

arena::arena(std::size_t threads, priority urgency) {
  if (process_generation() != 0) return;  // oneTBB does not survive fork()
  const unwatched_block unwatched;
  // Even a runtime without workers comes here, because their stack size is fixed by the first use of oneTBB.
  auto& limits = per_process<shared_limits>();
  if (threads == 0) return;
  state_ = std::make_unique<state>();
  state_->workers.initialize(static_cast<int>(limits.allow(threads)), 0, translate(urgency));
}

arena::~arena() {
  const unwatched_block unwatched;
  state_.reset();
}

void arena::enqueue(void (*entry)(void*) noexcept, void* argument) {
  // oneTBB goes on counting a worker that it failed to create, so a later task of any arena might wait for ever.
  static constinit atomic<bool> lost_a_worker{false};
  if (lost_a_worker.load(relaxed)) throw std::runtime_error("an earlier pthread_create has failed");
  announce_release(argument);
  try {
    const unwatched_block unwatched;
    state_->workers.enqueue([entry, argument] {
      announce_acquire(argument);
      thread_local const worker_exit watch;
      const scoped_value running(worker_exit::in_task, true);
      entry(argument);
    });
  } catch (const std::runtime_error&) {
    lost_a_worker.store(true, relaxed);
    throw;
  }
}

void run_isolated(function_ref<void()> body) {
  // `body` must be watched. Only a thread's first call into oneTBB allocates, so another is made first.
  if (thread_sanitized()) std::ignore = inside_onetbb();
  tbb::this_task_arena::isolate(body);
}

bool inside_onetbb() noexcept {
  const auto ask = [] { return tbb::task::current_context() != nullptr; };
  // Every operation that can pause comes here, so the usual path tests for the sanitizer only once.
  if (!thread_sanitized()) [[likely]]
    return ask();
  const unwatched_block unwatched;
  return ask();
}

}  // namespace weft::detail
