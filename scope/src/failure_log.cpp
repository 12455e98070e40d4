#include "failure_log.hpp"

#include <algorithm>
#include <new>

#include "environment.hpp"

namespace weft::detail {

void failure_log::add_crash(task_record& task, const crashed& failure, const std::exception_ptr& thrown) noexcept {
  if (rule_ == crash_rule::report) return failure.report_once(sink_);
  if (rule_ == crash_rule::leave_to_joiner) return watch(task.crash());
  keep(failure, thrown);
  const std::lock_guard hold(lock_);
  a_task_crashed_ = true;
}

void failure_log::add_from_body(const std::exception_ptr& thrown, const task_info& owner) noexcept {
  if (is_cancellation(thrown)) {
    body_cancellation_ = thrown;
  } else {
    keep(crashed(thrown, owner), thrown);
  }
}

void failure_log::keep(const crashed& failure, const std::exception_ptr& thrown) noexcept {
  try {
    const std::lock_guard hold(lock_);
    if (first_) {
      further_.push_back(failure);
    } else {
      first_ = failure;
      first_thrown_ = thrown;
    }
  } catch (const std::bad_alloc&) {
    failure.spill(sink_, *first_);
  }
}

// A task reports its own crash when its last handle goes. This list is for handles that outlive the run.
void failure_log::watch(const ref<pending_failure>& unjoined) noexcept {
  if (unjoined == nullptr) return;
  try {
    const std::lock_guard hold(lock_);
    // Sweeping only when full keeps both time and memory in proportion to the failures still unseen.
    if (unjoined_.size() == unjoined_.capacity()) {
      std::erase_if(unjoined_, [](const ref<pending_failure>& each) { return each->is_seen(); });
      unjoined_.reserve(2 * unjoined_.size());
    }
    unjoined_.push_back(unjoined);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the last handle still reports it
  }
}

void failure_log::conclude() {
  for (const ref<pending_failure>& each : unjoined_) each->report_if_unseen();
  if (!first_) {
    if (body_cancellation_ != nullptr) std::rethrow_exception(body_cancellation_);
    return;
  }
  const bool throws_all = a_task_crashed_ && rule_ == crash_rule::fail;
  std::optional<crashed> all;
  try {
    all = first_->with_others(further_);
  } catch (const std::bad_alloc&) {
    for (const crashed& each : further_) each.spill(sink_, *first_);
    all = first_;
  }
  if (throws_all) throw crashed(*all);
  // The first one's own come first in the list, and go with it.
  auto own = first_->others().begin();
  for (const crashed& each : all->others()) {
    const auto found =
        std::find_if(own, first_->others().end(), [&](const crashed& known) { return known.same_crash(each); });
    if (found == first_->others().end()) {
      each.report_once(sink_);
    } else {
      own = found;
    }
  }
  std::rethrow_exception(first_thrown_);
}

}  // namespace weft::detail
