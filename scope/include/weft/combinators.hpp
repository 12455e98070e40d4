#pragma once

#include <cstddef>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include <weft/scope.hpp>

namespace weft {
namespace detail {

template <class Branch>
using branch_value = value_of<task_result<Branch&>>;

/// Spawns `branch`, which is borrowed, as a task of its own kind. That task calls `around` with a callable that runs
/// the branch and returns its value.
template <class Branch, class Around>
void spawn_branch(scope& s, std::source_location site, Branch& branch, Around around) {
  const auto run = [&branch, around](fiber* f) {
    around([&] { return invoke_for_value([&]() -> decltype(auto) { return invoke_task(f, branch); }); });
  };
  if constexpr (pausing_callable<Branch&>) {
    spawn_into(state_of(s), site, [run](fiber& f) { run(&f); });
  } else {
    spawn_into(state_of(s), site, [run] { run(nullptr); });
  }
}

template <class... Branches, std::size_t... index>
auto run_all(located_fiber caller, std::index_sequence<index...> /*each*/, Branches&... branches) {
  std::tuple<std::optional<branch_value<Branches>>...> results;
  const auto body = [&](scope& s) {
    (spawn_branch(s, caller.site, branches, [&slot = std::get<index>(results)](auto call) { slot.emplace(call()); }),
     ...);
  };
  run_scope(&caller.f, unlimited, crash_rule::pass_first, body, caller.site);
  return std::tuple<branch_value<Branches>...>(std::move(std::get<index>(results)).value()...);
}

/// Reports the exception being handled, which ended a branch after another had won.
void report_loser() noexcept;

template <class... Branches, std::size_t... index>
auto run_race(located_fiber caller, std::index_sequence<index...> /*each*/, Branches&... branches) {
  std::optional<std::variant<branch_value<Branches>...>> winner;
  atomic<bool> decided{false};
  const auto body = [&](scope& s) {
    const auto compete = [&s, &winner, &decided]<std::size_t at>(std::in_place_index_t<at> place, auto call) {
      bool won = false;
      try {
        auto value = call();
        won = !decided.exchange(true);
        if (won) winner.emplace(place, std::move(value));
      } catch (...) {
        if (won || is_cancellation(std::current_exception()) || !decided.exchange(true)) throw;
        report_loser();
      }
      if (won) s.cancel();
    };
    (spawn_branch(s, caller.site, branches, [compete](auto call) { compete(std::in_place_index<index>, call); }), ...);
  };
  run_scope(&caller.f, unlimited, crash_rule::pass_first, body, caller.site);
  return std::move(winner).value();
}

}  // namespace detail

/// Runs callables of either kind as tasks, and returns their results as a tuple, with `std::monostate` for `void`.
/// The first exception cancels the others and, once all have ended, passes unchanged; later ones are reported.
/// It is a cancellation point.
template <class... Branches>
auto all(detail::located_fiber caller, Branches&&... branches) {
  if constexpr ((detail::check_task<Branches&>() && ...))
    return detail::run_all(caller, std::index_sequence_for<Branches...>(), branches...);
}

/// Runs callables of either kind as tasks. The first to end decides: its result is returned or its exception passes
/// unchanged, once the others have been cancelled and have ended. Their results are discarded and their failures
/// reported. If the results differ in type, it returns a `std::variant` of them. It is a cancellation point.
template <class First, class... Others>
auto race(detail::located_fiber caller, First&& first, Others&&... others) {
  if constexpr (detail::check_task<First&>() && (detail::check_task<Others&>() && ...)) {
    auto winner = detail::run_race(caller, std::index_sequence_for<First, Others...>(), first, others...);
    if constexpr (!(std::same_as<detail::branch_value<First>, detail::branch_value<Others>> && ...)) {
      return winner;
    } else {
      return std::visit([](auto& value) { return std::move(value); }, winner);
    }
  }
}

}  // namespace weft
