#include "loop_group.hpp"

#include <algorithm>
#include <limits>

#include "environment.hpp"

namespace weft::detail {

loop_group::loop_group(environment& env, std::size_t most_workers, hold_handler held)
    : on_hold(held),
      env_(env),
      stacks_(env.fiber_stack),
      pollers_(env),
      has_workers_(most_workers != 0),
      most_workers_(most_workers) {}

loop_group::~loop_group() {
  for (worker& each : workers_) each.own.quit();
  for (worker& each : workers_) each.thread.reset();
}

loop_group::membership::membership(loop& home) noexcept : home_(home) {
  const std::lock_guard hold(home.group().lock_);
  home.group().homes_.push_back(home);
}

loop_group::membership::~membership() {
  const std::lock_guard hold(home_.group().lock_);
  home_.group().homes_.erase(list_of<loop>::s_iterator_to(home_));
}

void loop_group::settle(runnable& task, loop& target) noexcept {
  task.roamed = true;
  task.home = &target;
  target.residents_.fetch_add(1, relaxed);
  // The next task must not choose it before it has had time to wake.
  target.is_idle_.store(false, relaxed);
  target.schedule(task);
}

void loop_group::offer(runnable& task, loop& home) noexcept {
  if (!has_workers_) return settle(task, home);
  const std::lock_guard hold(lock_);
  home.unstarted_.push_back(task);
  unstarted_count_.fetch_add(1);
  call_for_taker(home);
}

void loop_group::place(runnable& task, loop& home) noexcept {
  loop* const here = loop::of_this_thread();
  if (!has_workers_ || here == nullptr || &here->group() != this || !(here == &home || here->is_worker_))
    return offer(task, home);
  const std::lock_guard hold(lock_);
  loop* const better = idle_loop_with_fewer(here->residents_.load(relaxed), home);
  settle(task, better != nullptr ? *better : *here);
}

void loop_group::take_one(loop& taker) noexcept {
  const std::lock_guard hold(lock_);
  loop* home = &taker;
  if (taker.is_worker_) {
    const auto found = std::ranges::find_if(homes_, [](const loop& each) { return !each.unstarted_.empty(); });
    if (found == homes_.end()) return;
    home = &*found;
  }
  // Passing tasks on leaves the taker idle, so it goes on until it has one itself.
  const bool busy = !taker.ready_.empty() || taker.has_mail();
  // One that it has yet to start may never pause, and another loop may be just about to go idle.
  const bool has_one_to_start =
      taker.has_mail() || (!taker.ready_.empty() && taker.ready_.back().roamed && taker.ready_.back().stack == nullptr);
  for (loop* target = nullptr; target != &taker && !home->unstarted_.empty();) {
    target =
        idle_loop_with_fewer(busy ? std::numeric_limits<std::size_t>::max() : taker.residents_.load(relaxed), *home);
    if (target == nullptr && has_one_to_start) break;
    if (target == nullptr) target = &taker;
    runnable& task = home->unstarted_.front();
    home->unstarted_.pop_front();
    unstarted_count_.fetch_sub(1);
    settle(task, *target);
    // The runs take turns.
    if (taker.is_worker_) homes_.splice(homes_.end(), homes_, list_of<loop>::s_iterator_to(*home));
  }
  for (loop& each : homes_) {
    if (!each.unstarted_.empty()) call_for_taker(each);
  }
}

void loop_group::call_for_taker(loop& home) noexcept {
  const auto is_idle = [](const loop& each) { return each.is_idle_.load(); };
  const auto idle_worker = std::ranges::find_if(workers_, is_idle, &worker::own);
  loop* const taker = idle_worker != workers_.end() ? &idle_worker->own : is_idle(home) ? &home : start_worker();
  if (taker != nullptr) taker->nudge();
}

loop* loop_group::idle_loop_with_fewer(std::size_t residents, loop& home) noexcept {
  loop* best = nullptr;
  const auto consider = [&](loop& each) {
    const std::size_t own = each.residents_.load(relaxed);
    if (own >= residents || !each.is_idle_.load() || each.has_mail() || &each == loop::of_this_thread()) return;
    best = &each;
    residents = own;
  };
  for (worker& each : workers_) consider(each.own);
  consider(home);
  loop* const fresh = residents != 0 ? start_worker() : nullptr;
  return fresh != nullptr ? fresh : best;
}

loop* loop_group::start_worker() noexcept {
  const std::size_t before = workers_.size();
  if (before >= most_workers_) return nullptr;
  try {
    worker& added = workers_.emplace_back(*this);
    added.own.is_worker_ = true;
    added.own.is_idle_.store(true);
    added.thread.emplace("weft-fibers", [&added] { added.own.serve(); });
    return &added.own;
  } catch (...) {
    // The loops that exist do the work. Trying again at every spawn would only slow them.
    if (workers_.size() != before) workers_.pop_back();
    most_workers_ = before;
    return nullptr;
  }
}

loop_group::census loop_group::count() noexcept {
  const std::lock_guard hold(lock_);
  census total{.loops = homes_.size() + workers_.size(), .ready_tasks = unstarted_count_.load(relaxed)};
  for (const loop& each : homes_) total.ready_tasks += each.ready_tasks();
  for (const worker& each : workers_) total.ready_tasks += each.own.ready_tasks();
  return total;
}

}  // namespace weft::detail
