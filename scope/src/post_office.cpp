#include "post_office.hpp"

#include "environment.hpp"

namespace weft::detail {

post_office::post_office(loop_group& loops) : home_(loops) {
  tasks_.attach_within(loops.env().runs);
  thread_.emplace("weft-post", [this] { home_.serve(); });
}

void post_office::post(ref<task_record> task) noexcept {
  live_.fetch_add(1, relaxed);
  task->adopt(*this, tasks_, this_thread.current != nullptr ? this_thread.current->locals : nullptr);
  home_.group().offer(*task.detach()->as_runnable(), home_);
}

void post_office::close() noexcept {
  tasks_.cancel();
  leave();
  thread_.reset();
}

bool post_office::on_crash(task_record& /*task*/, const crashed& failure,
                           const std::exception_ptr& /*thrown*/) noexcept {
  // A posted task gives its own failures to its future, so this one had no stack to start on.
  failure.report_once(*home_.group().env().reports);
  return true;
}

void post_office::on_end(ref<task_record> task) noexcept {
  task.reset();
  leave();
}

void post_office::leave() noexcept {
  if (live_.count_down()) home_.quit();
}

}  // namespace weft::detail
