#include <weft/supervisor.hpp>

#include "supervisor_keeper.hpp"

namespace weft {

using detail::supervisor_keeper;

/// The handles' view of a supervisor: its present run, or the one to come, or the last.
struct supervisor::state final : detail::counted {
  enum class progress : std::uint8_t { unused, running, ended };

  [[nodiscard]] detail::ref<supervisor_keeper> current() {
    const std::lock_guard hold(lock);
    return keeper;
  }

  /// Returns what the caller is to throw, which spares a frame of unwinding.
  /// `handle` is a copy, since the caller's may be assigned to meanwhile.
  [[nodiscard]] std::exception_ptr run(fiber& f, const supervisor& handle, bool until_done, std::source_location site) {
    detail::require_pausable(f, "supervise", site);
    std::unique_lock hold(lock);
    if (stage == progress::running)
      detail::refuse("supervise", "this supervisor is already running. Make one for each task that runs one.", site);
    const detail::ref<supervisor_keeper> previous = keeper;  // not to be destroyed under the lock
    if (stage == progress::ended) keeper = keeper->successor();
    stage = progress::running;
    hold.unlock();
    std::exception_ptr ending = current()->run(f, handle, until_done);
    hold.lock();
    stage = progress::ended;
    return ending;
  }

  std::mutex lock;
  progress stage = progress::unused;
  detail::ref<supervisor_keeper> keeper;
};

supervisor::supervisor(std::vector<child_spec> children, supervisor_options options) : state_(new state) {
  std::vector<detail::child_plan> plans;
  plans.reserve(children.size());
  for (child_spec& each : children) plans.push_back(std::move(each.plan_));
  state_->keeper = detail::make_ref<supervisor_keeper>(std::move(plans), std::move(options));
}

supervisor::supervisor(const supervisor& other) noexcept = default;
supervisor& supervisor::operator=(const supervisor& other) noexcept = default;
supervisor::~supervisor() = default;

void supervisor::run(fiber& f, std::source_location site) const {
  std::rethrow_exception(state_->run(f, supervisor(*this), false, site));
}

void supervisor::run_until_done(fiber& f, std::source_location site) const {
  if (const std::exception_ptr ending = state_->run(f, supervisor(*this), true, site)) std::rethrow_exception(ending);
}

child_monitor supervisor::start_child(fiber& f, child_spec spec, std::source_location site) const {
  return state_->current()->start(f, std::move(spec.plan_), site);
}

void supervisor::stop_child(fiber& f, std::string_view name, std::source_location site) const {
  state_->current()->ask(f, supervisor_keeper::verb::stop, name, site);
}

void supervisor::restart_child(fiber& f, std::string_view name, std::source_location site) const {
  state_->current()->ask(f, supervisor_keeper::verb::restart, name, site);
}

void supervisor::delete_child(fiber& f, std::string_view name, std::source_location site) const {
  state_->current()->ask(f, supervisor_keeper::verb::remove, name, site);
}

void supervisor::kill() const noexcept { state_->current()->shut_down(detail::cancel_level::killed); }

std::vector<child_status> supervisor::snapshot() const { return state_->current()->snapshot(); }

child_monitor supervisor::monitor(std::string_view name, std::source_location site) const {
  return state_->current()->monitor(name, site);
}

supervisor this_supervisor(std::source_location site) {
  const detail::child_attempt* const attempt = detail::child_attempt::current();
  if (attempt == nullptr || attempt->boss.is_pooled())
    detail::refuse("this_supervisor", "this code is not part of a supervisor's child. Pass it the handle instead.",
                   site);
  return static_cast<const supervisor_keeper&>(attempt->boss).handle();
}

fate child_monitor::wait(fiber& f, std::source_location site) const {
  checkpoint(f, "monitor::wait", site);
  const auto is_subject = [&](const detail::child_attempt& each) { return &each.child == cell_->subject; };
  if (!done() && detail::child_attempt::enclosing(is_subject) != nullptr)
    detail::refuse("monitor::wait", "a child cannot wait for its own end. Wait in another task.", site);
  detail::woken_or_throw(cell_->written.try_wait(f, "monitor::wait"));
  return cell_->value;
}

std::string_view to_string(child_state state) noexcept {
  switch (state) {
    case child_state::running: return "running";
    case child_state::stopping: return "stopping";
    case child_state::restarting: return "restarting";
    case child_state::down: return "down";
  }
  return "unknown";
}

}  // namespace weft
