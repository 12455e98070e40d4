#include "stall_watch.hpp"

#include <chrono>
#include <optional>

#include "environment.hpp"
#include "loop.hpp"
#include "loop_group.hpp"

namespace weft::detail {
namespace {

constexpr std::chrono::seconds stall{1};
constexpr std::chrono::milliseconds between_looks{100};

}  // namespace

void stall_watch::keep_watching() noexcept {
  if (loop_.simulation() != nullptr || watching_.load() || watching_.exchange(true)) return;
  try {
    watch(clock::now() + between_looks);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): without a watchdog only these reports are lost
  }
}

void stall_watch::fire() noexcept {
  const clock::time_point now = clock::now();
  const std::uint64_t turn = loop_.turns_.load(relaxed);
  if (turn != turn_ || loop_.running_task_.load(relaxed) == nullptr) {
    turn_ = turn;
    turn_seen_at_ = now;
    reported_ = false;
    held_ = {};
  } else {
    held_.task = loop_.running_task_.load(relaxed);
    held_.errand_of = loop_.errand_of_.load(relaxed);
    if (held_.errand_of != nullptr || others_wait()) loop_.group().on_hold(loop_, held_);
    if (!reported_ && now - turn_seen_at_ >= stall && others_wait() && !delivering_.load()) {
      reported_ = true;
      report_stall();
    }
  }
  // The loop stops being idle and then loads `watching_`; this does the opposite.
  watching_.store(false);
  if (!loop_.is_idle_.load()) keep_watching();
}

bool stall_watch::others_wait() const noexcept {
  return loop_.ready_tasks() != 0 || loop_.has_mail() || loop_.group().has_unstarted() ||
         loop_.first_timer_.load(relaxed) < clock::now().time_since_epoch().count();
}

void stall_watch::report_stall() noexcept {
  environment& env = loop_.group().env();
  // Only the tree, under its locks, says whether the task still exists.
  const runnable* const holder = loop_.running_task_.load(relaxed);
  std::optional<report> found;
  const auto look = [&](region& each) {
    if (found || holder == nullptr) return false;
    if (each.listener != static_cast<const cancel_listener*>(holder) && each.task != held_.errand_of) return true;
    try {
      found = report{report_kind::stall, each.task->display_name(),
                     "it has held its thread for over a second while other tasks wait. "
                     "Move the work to weft::compute or weft::blocking.",
                     each.task->site};
    } catch (const std::bad_alloc&) {
      report_out_of_memory();
    }
    return false;
  };
  env.runs.walk(look, [](region&) {});
  if (!found) return;
  // A slow `on_report` must not hold up the watchdog, on which every deadline of sync work depends.
  try {
    delivering_.store(true);
    courier_.emplace("weft-report", [this, &env, item = *found] {
      env.reports->send([&] { return item; });
      delivering_.store(false);
    });
  } catch (const std::exception&) {
    env.reports->send([&] { return std::move(*found); });
    delivering_.store(false);
  }
}

}  // namespace weft::detail
