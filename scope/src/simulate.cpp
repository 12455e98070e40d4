#include <weft/simulate.hpp>

#include <cstdio>
#include <cstdlib>
#include <limits>
#include <optional>
#include <vector>

#include "dump.hpp"
#include "run_state.hpp"
#include "runtime_state.hpp"
#include "settings.hpp"
#include "simulator.hpp"

namespace weft {

simulation_failed::simulation_failed(std::uint64_t seed, const std::string& problem, std::exception_ptr cause)
    : std::runtime_error("weft: the simulation with seed " + std::to_string(seed) +
                         " failed (WEFT_SEED=" + std::to_string(seed) + " replays it): " + problem),
      seed_(seed),
      cause_(std::move(cause)) {}

deadlock::deadlock(std::uint64_t seed, const std::string& dump)
    : simulation_failed(seed, "deadlock; every task waits, and no timer is set:\n" + dump, nullptr) {}

namespace detail {
namespace {

/// Ends every cancellable wait, behind shields too, so that the tasks unwind and nothing leaks.
void break_deadlock(environment& env) {
  std::vector<region*> regions;
  env.runs.walk(
      [&](region& each) {
        if (&each != &env.runs) regions.push_back(&each);
        return true;
      },
      [](region&) {});
  for (region* const each : regions) each->cancel(cancel_level::killed);
}

}  // namespace

void run_simulated(std::uint64_t seed, const runtime_options& options, root_body root, std::source_location site,
                   caller_follower follow) {
  runtime_state state(options, true);
  run_control control;
  std::optional<deadlock> stuck;
  simulator chance(seed, [&] {
    if (!stuck) stuck.emplace(seed, dump_tasks(state.env()));
    break_deadlock(state.env());
    if (loop::of_this_thread()->ready_tasks() != 0) return;
    // Returning would leave tasks that borrow from the caller.
    std::fprintf(stderr, "%s\nweft: these waits ignore cancellation, so the simulation cannot end.\n", stuck->what());
    std::abort();
  });
  try {
    state.run(root, control, &chance, site, follow);
  } catch (...) {
    if (!stuck) throw;
    if (!is_cancellation(std::current_exception()))
      environment::report_failure(report_kind::failure, state.env().outside, std::current_exception());
  }
  if (stuck) throw std::move(*stuck);
}

void explore_seeds(quantity runs, const runtime_options& options, root_body root, std::source_location site,
                   caller_follower follow) {
  require_plain_thread(site);
  const std::uint64_t count = runs.at_least(1, "the number of runs to explore");
  const auto replayed = numeric_setting("WEFT_SEED", 0, std::numeric_limits<std::uint64_t>::max());
  for (std::uint64_t run = 1; run <= (replayed ? 1 : count); ++run) {
    const std::uint64_t seed = replayed.value_or(run);
    try {
      run_simulated(seed, options, root, site, follow);
    } catch (const deadlock&) {
      throw;
    } catch (...) {
      throw simulation_failed(seed, describe(std::current_exception()), std::current_exception());
    }
  }
}

}  // namespace detail
}  // namespace weft
