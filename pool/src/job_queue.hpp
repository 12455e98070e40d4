#pragma once

// The sync tasks of one scope, waiting for threads.
//
// Invariants:
//  - A queue is active exactly while it has jobs or drainers, and is in its pool's list exactly while it is active.
//    It changes between the two under the list's lock and its own, taken in that order.
//  - A drainer moves all waiting jobs to its stash at once. Other drainers take from stashes, so no job is buried
//    behind a long one.

#include <cstdint>

#include <boost/intrusive/slist.hpp>

#include <weft/detail/cpu.hpp>
#include <weft/detail/job.hpp>

#include "fork_stack.hpp"
#include "patience.hpp"

namespace weft::detail {

class job_queue;
class pool;

using job_list = boost::intrusive::slist<job, boost::intrusive::cache_last<true>, boost::intrusive::linear<true>>;

/// Some of a pool's active queues. A pool has several lists, so that threads that open scopes share no lock.
struct alignas(cache_line) queue_list {
  spinlock lock;
  atomic<std::size_t> size{0};
  list_of<job_queue> queues;
};

/// Calls `body` on a thread that is about to run other tasks' jobs, and tells it whether it can also steal forks.
void as_temporary_helper(pool& workers, function_ref<void(bool)> body) noexcept;

/// A thread's visit to a queue, which keeps the queue active.
class drainer : public list_hook {
 public:
  drainer() noexcept;
  drainer(const drainer&) = delete;
  drainer& operator=(const drainer&) = delete;
  ~drainer();

  /// Joins `queue`, if it has jobs that nobody has begun and room for another thread.
  /// A thread that is running one of its jobs has a place already.
  [[nodiscard]] bool try_join(job_queue& queue, bool has_place = false) noexcept;

  /// Runs jobs until there are none or `should_stop`, which is asked after each. Returns the ticks that they took.
  std::int64_t drain(function_ref<bool()> should_stop) noexcept;

 private:
  friend class job_queue;

  [[nodiscard]] job* next() noexcept;
  void refill() noexcept;

  job_queue* queue_ = nullptr;
  fork_range forks_;
  std::uint64_t visit_ = 0;  // tells this visit from a later one of the same thread
  spinlock lock_;            // guards the stash; taken after the queue's
  job_list stash_;
  std::uint32_t refills_ = 0;
  std::int64_t refilled_at_ = 0;
};

class job_queue : public list_hook {
 public:
  /// Jobs will run below `parent`.
  job_queue(pool& workers, region& parent) noexcept;
  job_queue(const job_queue&) = delete;
  job_queue& operator=(const job_queue&) = delete;

  /// May be called from any thread. The caller keeps the queue alive during the call.
  void push(job& item) noexcept;

  [[nodiscard]] bool wants_drainer() noexcept;
  [[nodiscard]] std::size_t waiting_jobs() noexcept;

  /// What a waiting thread may take on.
  enum class errands : std::uint8_t { forks, jobs, jobs_from_a_job };

  /// Runs this queue's jobs and their forks on the calling thread, and nothing else, until `finished`.
  /// `done` is raised when there is no point in sleeping on.
  void help_until(wake_flag& done, function_ref<bool()> finished, errands allowed = errands::jobs) noexcept;

  /// Tells that a job has become spent. Now and then it lets go of all such, lest they pile up behind busy drainers.
  void count_spent_job() noexcept;

  /// Runs the waiting jobs on the calling thread, for a pool that has lost its threads.
  void drain_here() noexcept;

 protected:
  ~job_queue() = default;

  /// Called under the queue's lock when it becomes active.
  virtual void on_active() noexcept = 0;
  /// Called once for each `on_active`, as the last access to the queue for that period.
  virtual void on_idle() noexcept = 0;

 private:
  friend class drainer;

  [[nodiscard]] std::size_t count_waiting() noexcept;
  [[nodiscard]] bool has_room_and_work() noexcept;
  [[nodiscard]] haul steal_from_drainers() noexcept;

  pool& workers_;
  queue_list& list_;
  region& parent_;
  spinlock lock_;
  job_list jobs_;
  job_list::iterator lagging_;  // the job whose `ahead` the next push sets
  std::size_t spent_ = 0;       // since the last sweep
  list_of<drainer> drainers_;
  std::uint64_t visits_ = 0;
};

}  // namespace weft::detail
