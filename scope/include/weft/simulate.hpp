#pragma once

#include <cstdint>
#include <exception>
#include <source_location>
#include <stdexcept>
#include <string>
#include <utility>

#include <weft/runtime.hpp>

namespace weft {

/// A simulation failed. The message names the seed.
class simulation_failed : public std::runtime_error {
 public:
  simulation_failed(std::uint64_t seed, const std::string& problem, std::exception_ptr cause);

  /// The seed that replays it.
  [[nodiscard]] std::uint64_t seed() const noexcept { return seed_; }
  /// What the root threw, or null for a deadlock.
  [[nodiscard]] std::exception_ptr cause() const noexcept { return cause_; }

 private:
  std::uint64_t seed_;
  std::exception_ptr cause_;
};

/// In a simulation, every task waited and no timer was set. The message includes the dump of that moment.
class deadlock : public simulation_failed {
 public:
  deadlock(std::uint64_t seed, const std::string& dump);
};

namespace detail {
void run_simulated(std::uint64_t seed, const runtime_options& options, root_body root, std::source_location site,
                   caller_follower follow = follow_caller);
void explore_seeds(quantity runs, const runtime_options& options, root_body root, std::source_location site,
                   caller_follower follow = follow_caller);
}  // namespace detail

/// Like `run`, but on the calling thread alone, in virtual time, with the order of tasks drawn from `seed`.
/// The same seed gives the same run. Time passes only while every task waits; sync tasks, `compute` and `blocking`
/// take none. On a deadlock it cancels every task, shields included, and throws `deadlock`. Asio is refused.
template <class Root>
auto simulate(std::uint64_t seed, Root&& root, const runtime_options& options = {},
              std::source_location site = std::source_location::current()) {
  return detail::with_root([&](auto&& body) { detail::run_simulated(seed, options, body, site); },
                           std::forward<Root>(root), site);
}

/// Simulates `root` with the seeds from 1 to `runs`, or only with the one in `WEFT_SEED` if that is set.
/// At the first that fails it throws `deadlock`, or `simulation_failed` around the root's exception.
template <class Root>
void explore(quantity runs, Root&& root, const runtime_options& options = {},
             std::source_location site = std::source_location::current()) {
  detail::explore_seeds(runs, options, [&](fiber& f) { detail::invoke_within(f, site, root); }, site);
}

}  // namespace weft
