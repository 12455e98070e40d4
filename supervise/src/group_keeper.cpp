#include "group_keeper.hpp"

#include "loop.hpp"
#include "loop_group.hpp"
#include "reporting.hpp"

namespace weft {
namespace detail {
namespace {

/// What a `task<void>` refers to. It never runs, and is given its outcome once the last attempt is over.
class ticket final : public task_of<void> {
 public:
  explicit ticket(std::source_location site) noexcept : task_of(1, site) {}

  using task_of::end_as;

 private:
  void invoke(fiber* /*f*/) override {}
  void destroy_captures() noexcept override {}
};

/// The owner of every ticket, which may outlive its group. The group has reported any crash.
struct ticket_office final : task_owner {
  bool on_crash(task_record& /*task*/, const crashed& /*failure*/,
                const std::exception_ptr& /*thrown*/) noexcept override {
    return true;
  }
  void on_end(ref<task_record> /*task*/) noexcept override {}
};
constinit ticket_office office;

struct spawner : wait_queue::entry {
  bool holds_slot = false;
};

struct flusher : wait_queue::entry {
  std::uint64_t epoch = 0;
};

work_group_options completed(work_group_options options, std::source_location site) {
  if (options.max_running < 1)
    refuse("work_group",
           "max_running is " + std::to_string(options.max_running.value()) + ", but must be given and at least 1.",
           site);
  std::ignore = options.shutdown_timeout.not_negative("shutdown_timeout");
  std::ignore = options.healthy_after.not_negative("healthy_after");
  if (options.restart == restart::permanent)
    refuse("work_group", "its tasks cannot be permanent. Make them a supervisor's children instead.", site);
  if (!options.restart) options.restart = options.policy ? restart::transient : restart::temporary;
  if (!options.policy) options.policy = work_group_backoff;
  return options;
}

}  // namespace

/// A task of the group. Its attempts hang below its ticket, so that cancelling the handle reaches them at once.
class group_keeper::member final : public ward, public notice, private detail::cancel_listener {
 public:
  member(group_keeper& group, child_plan plan) : ward(std::move(plan)), group_(group) {
    if (!this->plan.name.empty()) handle_record->set_name(this->plan.name);
    perch = &below_ticket_;
    below_ticket_.listener = this;
  }

  /// Joins the cancel tree, as a part of the keeper's task.
  void hang_below(region& parent) noexcept {
    handle_record->context.attach_within(parent);
    below_ticket_.task = parent.task;
    below_ticket_.locals = locals.get();
    below_ticket_.attach(handle_record->context);
  }

  void leave_tree() noexcept {
    below_ticket_.detach();
    handle_record->context.detach();
  }

  const ref<ticket> handle_record{new ticket(plan.site), false};
  const ref<const task_locals> locals = this_thread.current != nullptr ? this_thread.current->locals : nullptr;
  std::uint64_t epoch = 0;
  bool has_crashed = false;  ///< For good.

 private:
  // It is posted to be admitted, and once more if its handle is cancelled. Each time it carries a reference.
  void handle() override {
    const ref<member> self(this, false);
    if (boss == nullptr) return group_.admit(self);
    if (group_.book().state().children.contains(id)) group_.feed({.what = ledger_event::kind::stop, .child = id});
  }

  void on_cancel(const region& /*where*/) noexcept override {
    if (std::exchange(withdrawn_, true)) return;
    intrusive_ptr_add_ref(this);
    group_.post(*this);
  }

  group_keeper& group_;
  region below_ticket_;
  bool withdrawn_ = false;  // under that region's lock
};

group_keeper::group_keeper(work_group_options options, std::source_location site)
    : keeper(true),
      options_(completed(std::move(options), site)),
      slots_(options_.max_running.at_least(1, "max_running")),
      run_(run_state::current("work_group", site)),
      reports_(environment::current().reports),
      origin_{.env = &environment::current(), .site = site} {
  outside_.task = &origin_;
}

/// The keeper's own task.
class group_keeper::own_task final : public pausing_task_of<void> {
 public:
  // The budget is taken here, so that it is in force before the owner can end.
  explicit own_task(group_keeper& group) noexcept
      : pausing_task_of(1, group.origin_.site),
        group_(group),
        budget_(std::in_place, group.run_, group.options_.shutdown_timeout) {}

 private:
  void invoke(fiber* f) override {
    group_.serve(*f, {.pooled = true, .slots = group_.slots_}, [] {});
  }
  void destroy_captures() noexcept override { budget_.reset(); }
  [[nodiscard]] stop_terms terms() const noexcept override {
    return {.owner = maker_ != nullptr ? &maker_->context : nullptr};
  }

  group_keeper& group_;
  child_attempt* const maker_ = child_attempt::current();  // null for a run's root
  std::optional<run_state::allowance> budget_;
};

void group_keeper::start() {
  ref<task_record> task(new own_task(*this), false);
  task->set_name("work_group");
  this_thread.current->task->services->add(this);
  task->adopt(*this, run_.detached(), nullptr);
  run_.home().group().offer(*task.detach()->as_runnable(), run_.home());
}

// Only a lack of stacks can crash the keeper's task, before it has begun.
bool group_keeper::on_crash(task_record& /*task*/, const crashed& failure,
                            const std::exception_ptr& /*thrown*/) noexcept {
  run_.fail(std::make_exception_ptr(failure));
  return true;
}

void group_keeper::on_end(ref<task_record> task) noexcept {
  task.reset();
  turn_away();
  ended_.set();
}

// The callers' side.

void group_keeper::reserve(fiber* f, std::source_location site) {
  std::unique_lock hold(lock_);
  if (f == nullptr || reserved_ < slots_) {
    ++reserved_;
    return;
  }
  const child_attempt* const caller = child_attempt::current();
  spawner place;
  place.holds_slot = caller != nullptr && &caller->boss == this && caller->is_running_task();
  if (place.holds_slot && waiting_members_ + 1 == slots_)
    refuse("work_group::spawn_wait", "every slot would be held by a task that waits for another. Use spawn here.",
           site);
  waiting_members_ += place.holds_slot ? 1 : 0;
  if (spawners_.wait(waiter(*f, "a slot in a work group"), hold, place) == wait_result::woken) return;
  hold.lock();
  waiting_members_ -= place.holds_slot ? 1 : 0;
  hold.unlock();
  throw_cancelled();
}

// A slot that falls free goes straight to the first spawner that waits, so that no other can overtake it.
void group_keeper::release() noexcept {
  wait_queue::claimed woken;
  const std::lock_guard hold(lock_);
  const auto* const first = reserved_ > slots_ ? nullptr : static_cast<spawner*>(spawners_.claim_first(woken));
  if (first == nullptr) {
    --reserved_;
  } else if (first->holds_slot) {
    --waiting_members_;
  }
}

group_keeper::member* group_keeper::calling_member() const noexcept {
  const child_attempt* const attempt =
      child_attempt::enclosing([this](const child_attempt& each) { return &each.boss == this; });
  return attempt != nullptr ? &static_cast<member&>(attempt->child) : nullptr;
}

task<void> group_keeper::enrol(fiber* f, function_ref<child_plan()> make, std::source_location site) {
  reserve(f, site);
  ref<member> task;
  try {
    child_plan plan = make();
    if (options_.restart == restart::temporary) plan.restart = restart::temporary;
    if (plan.restart != restart::temporary) plan.policy = options_.policy;
    plan.stop_timeout = options_.shutdown_timeout;
    plan.healthy_after = options_.healthy_after;
    task = make_ref<member>(*this, std::move(plan));
    task->handle_record->adopt(office, outside_, nullptr);
    const member* const parent = calling_member();
    const std::lock_guard hold(lock_);
    task->epoch = parent != nullptr ? parent->epoch : epoch_;
    ++unfinished_[task->epoch];
  } catch (...) {
    release();
    throw;
  }
  weft::task<void> handle(task->handle_record);
  if (post(*task)) {
    std::ignore = task.detach();  // `handle` takes it over
  } else {
    dismiss(*task);
  }
  return handle;
}

flush_result group_keeper::flush(fiber& f, timespan limit, std::source_location site) {
  checkpoint(f, "work_group::flush", site);
  if (calling_member() != nullptr)
    refuse("work_group::flush", "a task of the group would wait for itself. Flush from outside the group.", site);
  const clock::time_point deadline = deadline_after(limit);
  std::unique_lock hold(lock_);
  flusher place;
  place.epoch = epoch_++;
  if (!is_flushed(place.epoch)) {
    woken_or_throw(flushers_.wait(waiter(f, "work_group::flush"), hold, place, deadline));
    hold.lock();
  }
  return {.flushed = is_flushed(place.epoch), .given_up = std::exchange(lost_, 0)};
}

bool group_keeper::is_flushed(std::uint64_t epoch) const noexcept {
  return unfinished_.empty() || unfinished_.begin()->first > epoch;
}

// The keeper's side.

void group_keeper::admit(const ref<member>& task) {
  if (is_closing() || task->handle_record->context.is_cancelled()) return dismiss(*task);
  task->hang_below(ordered());
  add(task);
}

void group_keeper::on_change(ward& child, const phase_change& change) {
  if (change.to == phase::gone) dismiss(static_cast<member&>(child));
}

verdict group_keeper::judge(ward& child, next answer, clock::time_point /*now*/) {
  if (!answer.is_escalate()) return answer.is_immediate() ? verdict::now : verdict::later;
  give_up_on(static_cast<member&>(child), "its policy allows no further restart");
  return verdict::abandon;
}

void group_keeper::on_uncharged(ward& child, bool absorbed) {
  auto& task = static_cast<member&>(child);
  if (!absorbed) return give_up_on(task, "it is never restarted");
  task.has_crashed = true;
  report_crash(report_kind::failure, task.display_name(), task.last_failure());
}

void group_keeper::give_up_on(member& task, const char* why) {
  task.has_crashed = true;
  const crashed& last = task.last_failure();
  report_crash(report_kind::give_up, task.display_name(), last, why);
  if (options_.on_give_up == give_up::exit)
    run_.fail(std::make_exception_ptr(escalated(task.display_name(), last, why)));
}

void group_keeper::dismiss(member& task) noexcept {
  ticket& record = *task.handle_record;
  task.leave_tree();
  task.plan.body.reset();
  const bool cut_off = !task.has_crashed && !task.has_returned && !record.context.is_cancelled();
  // A running task that the shutdown cancelled has had its chance to clean up.
  if (cut_off && (!task.has_begun || task.end)) {
    reports_->send([&] {
      const char* const what = task.incarnation > 1 || task.end ? "restarted" : "started";
      return report{report_kind::dropped, task.display_name(),
                    std::string("its work group ended before it was ") + what, task.plan.site};
    });
  }
  release();
  if (task.has_crashed) {
    record.end_as(task_outcome::crashed, std::make_exception_ptr(task.last_failure()));
  } else {
    record.end_as(task.has_returned ? task_outcome::returned : task_outcome::cancelled, nullptr);
  }
  wait_queue::claimed woken;
  const std::lock_guard hold(lock_);
  lost_ += task.has_crashed || cut_off ? 1 : 0;
  if (const auto epoch = unfinished_.find(task.epoch); --epoch->second == 0) unfinished_.erase(epoch);
  // The flushers wait in the order of their epochs.
  const auto may_go = [this](const wait_queue::entry& each) {
    return is_flushed(static_cast<const flusher&>(each).epoch);
  };
  while (flushers_.claim_first_if(woken, may_go) != nullptr) {
  }
}

}  // namespace detail

work_group::work_group(fiber& f, work_group_options options, std::source_location site) {
  detail::require_pausable(f, "work_group", site);
  if (detail::this_thread.current->task->services == nullptr) {
    detail::refuse("work_group",
                   "only a run's root or a supervisor's child may make one, so that its bound is the service's. "
                   "Make it there and pass the handle down.",
                   site);
  }
  keeper_ = detail::make_ref<detail::group_keeper>(std::move(options), site);
  keeper_->start();
}

work_group::work_group(const work_group& other) noexcept = default;
work_group& work_group::operator=(const work_group& other) noexcept = default;
work_group::~work_group() = default;

task<void> work_group::enrol(fiber* f, std::source_location site,
                             detail::function_ref<detail::child_plan()> make) const {
  if (f != nullptr) checkpoint(*f, "work_group::spawn_wait", site);
  return keeper_->enrol(f, make, site);
}

flush_result work_group::flush_for(fiber& f, timespan limit, std::source_location site) const {
  return keeper_->flush(f, limit, site);
}

}  // namespace weft
