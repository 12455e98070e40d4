#include "simulator.hpp"

#include <algorithm>
#include <utility>

namespace weft::detail {
namespace {

/// Tasks take no virtual time. But ones that never all wait would starve the timers, which real ones cannot.
constexpr std::uint64_t most_turns_at_one_moment = 1'000'000;

}  // namespace

simulator::simulator(std::uint64_t seed, std::function<void()> on_deadlock)
    : engine_(seed), on_deadlock_(std::move(on_deadlock)) {}

runnable* simulator::choose(runnable_list& ready, const timer_queue& timers) noexcept {
  operations_in_this_turn_ = 0;
  try {
    for (; !ready.empty(); ready.pop_front()) candidates_.push_back(&ready.front());
  } catch (const std::bad_alloc&) {
    runnable& first = ready.front();
    ready.pop_front();
    return &first;
  }
  if (candidates_.empty() || ++turns_at_this_moment_ == most_turns_at_one_moment) {
    turns_at_this_moment_ = 0;
    if (!timers.empty()) {
      now_ = std::max(now_, timers.earliest());
    } else if (candidates_.empty()) {
      on_deadlock_();
    }
    return nullptr;
  }
  std::swap(candidates_[engine_() % candidates_.size()], candidates_.back());
  runnable* const chosen = candidates_.back();
  candidates_.pop_back();
  return chosen;
}

bool simulator::should_preempt(const runnable& task) noexcept {
  // A first pause lets a supervisor start the next child, so as on a real loop only a long run of operations forces it.
  constexpr std::uint64_t long_run = 1000;
  return task.tells_first_pause ? ++operations_in_this_turn_ > long_run : engine_() % 2 == 0;
}

}  // namespace weft::detail
