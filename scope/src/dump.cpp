#include "dump.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <vector>

#include <weft/runtime.hpp>

#include "pool.hpp"
#include "runtime_state.hpp"

namespace weft {
namespace detail {
namespace {

/// Deeper tasks are not indented further, so that a dump grows only with the number of tasks.
constexpr std::size_t deepest_indent = 32;

/// Calls `visit` with each task's own region and how many tasks are above it. The task cannot end during the call.
void for_each_task(environment& env, function_ref<void(const region&, std::size_t)> visit) {
  std::vector<const region*> ancestors;
  std::exception_ptr failure;
  const auto enter = [&](region& each) {
    try {
      if (failure == nullptr && each.task != (ancestors.empty() ? env.runs.task : ancestors.back()->task)) {
        visit(each, ancestors.size());
        ancestors.push_back(&each);
      }
    } catch (...) {
      failure = std::current_exception();  // the walk holds locks, and must end by itself
    }
    return failure == nullptr;
  };
  env.runs.walk(enter, [&](region& each) {
    if (!ancestors.empty() && ancestors.back() == &each) ancestors.pop_back();
  });
  if (failure != nullptr) std::rethrow_exception(failure);
}

std::string state_of(const runnable& task, clock::time_point now) {
  const loop* const home = task.started_on.load(acquire);
  if (home == nullptr) return "not started";
  if (home->is_running(task)) return "running";
  const char* const what = task.waits_for.load(relaxed);
  if (what == nullptr || task.state.load(relaxed) < sleeper::armed) return "ready";
  const std::chrono::duration<double> waited =
      now.time_since_epoch() - clock::duration(task.waiting_since.load(relaxed));
  std::array<char, 32> seconds{};
  std::snprintf(seconds.data(), seconds.size(), "%.3f", std::max(waited.count(), 0.0));
  return std::string("waiting for ") + what + " since " + seconds.data() + " s ago";
}

runtime_metrics measure(runtime_state& state) {
  environment& env = state.env();
  const loop_group::census loops = state.loops().count();
  runtime_metrics reading{.steals = env.workers->steals(),
                          .queued_sync = env.workers->waiting_jobs(),
                          .queued_pausing = loops.ready_tasks,
                          .queued_blocking = state.loops().blocking_helpers().waiting_calls(),
                          .fiber_threads = loops.loops,
                          .restarts = env.restarts.load(relaxed),
                          .stack_high_water = state.loops().stacks().high_water_mark()};
  for_each_task(env, [&](const region&, std::size_t) { ++reading.tasks; });
  return reading;
}

}  // namespace

std::string dump_tasks(environment& env) {
  const clock::time_point now = clock::now();
  std::string text;
  for_each_task(env, [&](const region& own, std::size_t depth) {
    const task_info& task = *own.task;
    text.append(2 * std::min(depth, deepest_indent), ' ');
    text += task.name != nullptr ? printable(*task.name) : "task";
    text += " (" + describe(task.site) + "): ";
    // Only a pausing task listens to its own region.
    text += own.listener != nullptr ? state_of(static_cast<const runnable&>(*own.listener), now) : "running, sync";
    text += own.is_cancelled() ? ", cancelled\n" : "\n";
  });
  if (const std::size_t queued = env.workers->waiting_jobs(); queued != 0)
    text += "sync tasks that wait for a thread: " + std::to_string(queued) + "\n";
  return text;
}

}  // namespace detail

std::string runtime::dump() const { return detail::dump_tasks(state_->env()); }
std::string dump() { return detail::dump_tasks(detail::environment::current()); }

runtime_metrics runtime::metrics() const { return detail::measure(*state_); }
runtime_metrics metrics() { return detail::measure(detail::runtime_state::current()); }

}  // namespace weft
