#include "scope_state.hpp"

#include <new>

#include "environment.hpp"
#include "loop.hpp"
#include "loop_group.hpp"
#include "pool.hpp"
#include "simulator.hpp"

namespace weft::detail {
namespace {

/// A sync task that takes its turn among the pausing ones: in a simulation, or for want of stack where it was spawned.
class deferred_job final : public runnable {
 public:
  deferred_job(task_record& task, region& parent) noexcept : task_(task), parent_(parent) {}

 private:
  void run_fiber() noexcept override {
    run_on_thread_stack(task_.info, [this] { task_.run_job(parent_); });
    delete this;
  }
  void fail_to_start(const std::exception_ptr& /*why*/) noexcept override { run_fiber(); }

  task_record& task_;
  region& parent_;
};

/// The loop that stands in for the pool of `env`, if this is a simulation of `parallelism::yes`.
loop* simulated_pool(const environment& env) noexcept {
  loop* const here = loop::of_this_thread();
  return here != nullptr && here->simulation() != nullptr && env.parallelism == parallelism::yes ? here : nullptr;
}

}  // namespace

scope_hold::scope_hold(scope_state& owner, std::source_location site) : held_(owner.is_body() ? nullptr : &owner) {
  if (held_ != nullptr) owner.enter(scope_state::one_foreground, site);
}

scope_hold::~scope_hold() {
  if (held_ != nullptr) held_->leave(scope_state::one_foreground);
}

scope_state::scope_state(region& parent, region* body, loop* home, bool roaming, quantity limit, crash_rule rule)
    : job_queue(*parent.task->env->workers, tasks_),
      env_(*parent.task->env),
      body_(body),
      home_(home),
      roaming_(roaming),
      has_pool_(env_.workers->size() != 0),
      failures_(rule, *env_.reports) {
  if (!limit.is_unlimited()) slots_.emplace(limit.at_least(1, "the limit of a scope"));
  tasks_.listener = parent.listener;  // the owner waits there
  tasks_.attach_within(parent);
  if (home != nullptr) background_.attach_within(tasks_);
}

bool scope_state::goes_to_queue() noexcept {
  // A cancelled task only has its captures destroyed, and should not wait for a thread to do so.
  if (tasks_.is_cancelled(relaxed)) return false;
  if (has_pool_) return true;
  if (home_ != nullptr) return false;
  // Without a pool, what a sync_scope queues runs after the body. A simulation uses that to draw its order.
  if (loop* const simulated = simulated_pool(env_)) return is_deep_in_errand() || simulated->random() % 2 == 0;
  if (!is_deep_in_errand()) return false;
  has_deferred_.store(true, relaxed);
  return true;
}

scope_state::share scope_state::share_for(task_record& task, admission how) noexcept {
  if (how == admission::background) return background;
  if (slots_) return foreground_with_slot;
  if (task.as_runnable() != nullptr)
    return !roaming_ && loop::of_this_thread() == home_ && at_home_ != 0 ? at_home : foreground;
  if (goes_to_queue()) return through_queue;
  return is_body() && simulated_pool(env_) == nullptr ? through_body : foreground;
}

void scope_state::enrol(ref<task_record> task, admission how) {
  const share counted_as = share_for(*task, how);
  std::optional<scope_hold> hold;
  switch (counted_as) {
    case through_queue: hold.emplace(*this, task->info.site); break;
    case through_body: break;
    case at_home: ++at_home_; break;
    default: enter(counted_as == background ? one_background : one_foreground, task->info.site);
  }
  const task_locals* const locals = this_thread.current != nullptr ? this_thread.current->locals : tasks_.locals;
  task_record& record = *task.detach();
  record.adopt(*this, counted_as == background ? background_ : tasks_, locals);
  record.owner_tag = counted_as;
  record.in_sync_scope = home_ == nullptr;
  if (counted_as == through_queue) {
    record.mark(task_record::standing::queued);
    push(record);
  } else if (how != admission::queued || !slots_ || slots_->admit(record)) {
    launch(&record);
  }
}

bool scope_state::start_elsewhere(task_record& task) noexcept {
  if (runnable* const pausing = task.as_runnable()) {
    if (roaming_) {
      home_->group().offer(*pausing, *home_);
    } else {
      pausing->home = home_;
      home_->schedule(*pausing);
    }
    return true;
  }
  if (slots_ && goes_to_queue()) {
    // The caller may have no share of its own, and the task could end the scope while `push` still uses it.
    live_.fetch_add(one_foreground, relaxed);
    task.mark(task_record::standing::queued);
    push(task);
    leave(one_foreground);
    return true;
  }
  if (home_ != nullptr && (simulated_pool(env_) != nullptr || is_deep_in_errand())) {
    if (auto* const deferred = new (std::nothrow) deferred_job(task, tasks_)) {
      deferred->home = home_;
      home_->schedule(*deferred);
      return true;
    }
  }
  return false;
}

// A loop, because under a limit each task that ends here starts the next.
void scope_state::launch(task_record* task) noexcept {
  // Tasks that were deferred earlier might join the caller, so they must not run on top of it.
  const bool may_catch_up = !has_deferred_.load(relaxed);
  bool catches_up = false;
  while (task != nullptr) {
    if (!slots_ || task->take_from_queue()) {
      if (start_elsewhere(*task)) break;
      run_on_thread_stack(task->info, [&] { task->run_sync(tasks_); });
    }
    // The task's share may be the last, so another is taken before it goes.
    if (has_deferred_.load(relaxed) && may_catch_up && !std::exchange(catches_up, true))
      live_.fetch_add(one_foreground, relaxed);
    task = retire({task, false});
  }
  if (!catches_up) [[likely]]
    return;
  if (!is_deep_in_errand()) {
    run_on_thread_stack(*tasks_.task, [this] { drain_here(); });
    has_deferred_.store(false, relaxed);
  }
  leave(one_foreground);
}

task_record* scope_state::retire(ref<task_record> task) noexcept {
  const auto counted_as = static_cast<share>(task->owner_tag);
  if (counted_as != background && task->outcome() == task_outcome::cancelled) cut_short_.store(true, relaxed);
  task.reset();
  if (counted_as == through_queue || counted_as == through_body) return nullptr;
  if (counted_as == at_home) return leave_at_home(), nullptr;
  task_record* const next = counted_as == foreground_with_slot ? slots_->release() : nullptr;
  leave(counted_as == background ? one_background : one_foreground);
  return next;
}

void scope_state::on_end(ref<task_record> task) noexcept {
  if (task_record* const next = retire(std::move(task))) launch(next);
}

void scope_state::enter(std::uint64_t share, std::source_location site) {
  if ((live_.fetch_add(share, relaxed) & ended) != 0) [[unlikely]]
    refuse("spawn", "the scope has ended. Spawn from its body or from one of its tasks.", site);
}

void scope_state::leave(std::uint64_t share) noexcept {
  std::uint64_t before = live_.load(relaxed);
  do {
    // This must come first: without a share of its own, the caller could not touch the scope.
    if (share == one_foreground && before % one_background == 1 && before != 1) {
      std::ignore = live_.load(acquire);  // background tasks may read what the others wrote
      background_.cancel();
    }
  } while (!live_.compare_exchange(before, before == share ? ended : before - share, release));
  if (before != share) return;
  std::ignore = live_.load(acquire);  // passes on what the others did
  if (home_ != nullptr) {
    ended_.set();
  } else {
    ended_in_sync_code_.raise();
  }
}

bool scope_state::on_crash(task_record& task, const crashed& failure, const std::exception_ptr& thrown) noexcept {
  failures_.add_crash(task, failure, thrown);
  if (failures_.rule() == crash_rule::fail || failures_.rule() == crash_rule::pass_first) {
    // The body first, so that it never mistakes this for the cancellation of one task.
    body_->cancel();
    tasks_.cancel();
  }
  return failures_.rule() != crash_rule::leave_to_joiner;
}

void scope_state::help_until_ended(task_record& task, std::unique_lock<spinlock> live) noexcept {
  using standing = task_record::standing;
  live_.fetch_add(one_foreground, relaxed);
  live.unlock();
  const bool in_body = this_thread.current != nullptr && this_thread.current->task == tasks_.task;
  while (!task.has_ended()) {
    const standing place = task.place();
    if (place != standing::queued) {
      // A sibling run on top of a joining task might join that very task. So only a slot is worth the risk.
      const errands allowed = in_body                        ? errands::jobs
                              : place == standing::held_back ? errands::jobs_from_a_job
                                                             : errands::forks;
      wake_flag never_raised;
      help_until(never_raised, [&] { return task.has_ended() || task.place() != place; }, allowed);
    } else if (task.claim()) {
      as_temporary_helper(*env_.workers, [&](bool /*can_steal*/) {
        task.run_sync(tasks_);
        on_end(&task);
        count_spent_job();
      });
    }
  }
  leave(one_foreground);
}

void scope_state::reserve_slot(fiber& f) {
  if (slots_) slots_->reserve(f);
}

void scope_state::release_slot() noexcept {
  if (slots_) launch(slots_->release());
}

void scope_state::close(fiber* f) noexcept {
  leave_at_home();
  if (f == nullptr) {
    help_until(ended_in_sync_code_, [this] { return ended_in_sync_code_.is_raised(); });
    return;
  }
  constexpr const char* what = "the tasks of its scope";
  const scoped_value among_tasks(this_thread.current, &tasks_);
  if (ended_.try_wait(*f, what) == wait_result::woken) return;
  // Queued tasks will not start now, so there is no need to wait for the pool to get round to them.
  if (has_pool_ && wants_drainer()) drain_here();
  std::ignore = ended_.try_wait(*f, what, cancellable::no);
}

}  // namespace weft::detail
