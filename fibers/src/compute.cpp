#include <weft/compute.hpp>

#include <exception>

#include <weft/event.hpp>

#include "environment.hpp"
#include "job_queue.hpp"
#include "loop.hpp"
#include "loop_group.hpp"
#include "pool.hpp"
#include "trace.hpp"

namespace weft::detail {
namespace {

/// A paused task's sync call, wherever it is made.
class delegated_call {
 public:
  explicit delegated_call(function_ref<void()> call) noexcept : call_(call) {}

  void make_below(region& parent) noexcept {
    region own;
    own.attach_within(parent);
    if (own.is_cancelled()) return;
    const scoped_value inside(this_thread.current, &own);
    const traced_slice slice("call", *own.task);
    begun_ = true;
    try {
      call_();
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  void rethrow_failure() const {
    if (!begun_) throw_cancelled();
    if (failure_ != nullptr) std::rethrow_exception(failure_);
  }

 private:
  function_ref<void()> call_;
  std::exception_ptr failure_;
  bool begun_ = false;
};

/// A queue of one job.
class pool_call final : public job_queue, public job {
 public:
  pool_call(pool& workers, delegated_call& call) noexcept : job_queue(workers, *this_thread.current), call_(call) {}

  event ended;

 private:
  void run_job(region& parent) noexcept override { call_.make_below(parent); }
  void on_active() noexcept override {}
  void on_idle() noexcept override { ended.set(); }

  delegated_call& call_;
};

class helper_call final : public blocking_pool::call {
 public:
  explicit helper_call(delegated_call& delegated) noexcept : call_(delegated) {}

  event ended;

 private:
  void make() noexcept override { call_.make_below(caller_); }
  void announce_end() noexcept override { ended.set(); }

  delegated_call& call_;
  region& caller_ = *this_thread.current;
};

void make_inline(runnable& self, delegated_call& call) {
  // On a pool or a helper thread the call would have let other tasks run.
  if (self.home->simulation() != nullptr || self.tells_first_pause) {
    self.home->yield(self);
  } else {
    self.home->yield_if_due(self);
  }
  run_on_thread_stack(*this_thread.current->task, [&] { call.make_below(*this_thread.current); });
}

}  // namespace

void run_on_pool(fiber& f, function_ref<void()> call, std::source_location site) {
  checkpoint(f, "compute", site);
  delegated_call delegated(call);
  if (pool& workers = *environment::current().workers; workers.size() == 0) {
    make_inline(runnable::of(f), delegated);
  } else {
    pool_call queued(workers, delegated);
    queued.push(queued);
    if (queued.ended.try_wait(f, "compute") == wait_result::cancelled) {
      // If it has not begun it never will, so there is no need to wait for a free thread.
      queued.drain_here();
      std::ignore = queued.ended.try_wait(f, "compute", cancellable::no);
    }
  }
  delegated.rethrow_failure();
}

void run_on_blocking_thread(fiber& f, function_ref<void()> call, std::source_location site) {
  checkpoint(f, "blocking", site);
  runnable& self = runnable::of(f);
  delegated_call delegated(call);
  if (self.home->simulation() != nullptr) {
    make_inline(self, delegated);
  } else {
    blocking_pool& helpers = self.home->group().blocking_helpers();
    helper_call queued(delegated);
    helpers.submit(queued);
    if (queued.ended.try_wait(f, "blocking") == wait_result::cancelled && !helpers.withdraw(queued))
      std::ignore = queued.ended.try_wait(f, "blocking", cancellable::no);
  }
  delegated.rethrow_failure();
}

}  // namespace weft::detail
