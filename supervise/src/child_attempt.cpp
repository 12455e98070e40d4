#include "child_attempt.hpp"

#include <algorithm>

#include "keeper.hpp"

namespace weft::detail {

child_attempt::child_attempt(keeper& boss, ward& child, std::uint64_t number, region& parent)
    : pausing_task_of(1, child.plan.site),
      boss(boss),
      child(child),
      number(number),
      outer_(parent.task->attempt),
      allowance_(*parent.task->run, child.plan.grace.value_or(timespan())),
      ready_(*this, &keeper::on_ready),
      ended_(*this, &keeper::on_ended) {
  if (!child.plan.name.empty()) info.name = &child.plan.name;
  tells_first_pause = child.plan.body->pausing && !child.plan.ready_within && !boss.is_pooled();
  adopt(*this, parent, parent.locals);
  info.attempt = this;
  count_grace(1);
}

void child_attempt::count_grace(int sign) const noexcept {
  if (!child.plan.grace) return;
  constexpr std::chrono::years longest{1};  // so that no sum overflows
  const auto seconds =
      std::chrono::ceil<std::chrono::seconds>(std::min<timespan>(*child.plan.grace, longest).value()).count();
  for (child_attempt* each = outer_; each != nullptr; each = each->outer_)
    each->seconds_of_grace_below_.fetch_add(sign * seconds, relaxed);
}

child_attempt* child_attempt::enclosing(function_ref<bool(const child_attempt&)> matches) noexcept {
  child_attempt* each = current();
  while (each != nullptr && !matches(*each)) each = each->outer_;
  return each;
}

void child_attempt::announce_ready() noexcept {
  if (!boss.is_pooled() && !announced_.exchange(true, relaxed)) boss.post(ready_);
}

void child_attempt::begin_serving() noexcept {
  // Sequentially consistent: the keeper requests a stop and then loads this, and the actor does the opposite.
  serving_.store(true);
  // The watchdog judges and cancels under this region's lock. So it has either finished, or will see that.
  context.walk([](region&) { return false; }, [](region&) {});
  announce_ready();
}

stop_terms child_attempt::terms() const noexcept {
  // Bounded, because the wait that it stands for cannot end while the thread is held.
  const timespan bounded_stop = std::min<timespan>(child.plan.stop_timeout, default_stop_timeout);
  const bool was_asked = stop_request.is_cancelled();
  const bool awaits_turn =
      !boss.is_pooled() && !was_asked && !boss.is_killed() && boss.may_stop_another_before(child.id);
  const bool has_grace = child.plan.grace && !context.is_cancelled();
  const bool stops_itself = is_serving() && !child.plan.grace && !boss.is_killed();
  return {.grace = has_grace                    ? *child.plan.grace
                   : is_finishing.load(relaxed) ? bounded_stop
                                                : timespan(),
          .for_siblings = awaits_turn ? bounded_stop : timespan(),
          .stops_itself = stops_itself,
          .is_stopping_itself = stops_itself && was_asked};
}

void child_attempt::destroy_captures() noexcept {
  is_finishing.store(true, relaxed);
  services_.reset();
}

void child_attempt::invoke(fiber* f) {
  child_body& body = *child.plan.body;
  if (body.pausing) {
    child.has_begun = true;
    if (!boss.is_pooled()) services_.emplace(*f);
    return body.run(f);
  }
  const auto work = [&] {
    child.has_begun = true;
    if (!child.plan.ready_within) announce_ready();
    body.run(nullptr);
  };
  run_on_pool(*f, work, info.site);
}

bool child_attempt::on_crash(task_record& /*task*/, const crashed& failure,
                             const std::exception_ptr& /*thrown*/) noexcept {
  child.end = failure;
  return true;
}

void child_attempt::on_end(ref<task_record> task) noexcept {
  std::ignore = task.detach();  // the ward's reference
  boss.post(ended_);
}

void child_attempt::news::handle() { (about.boss.*act)(about); }

}  // namespace weft::detail
