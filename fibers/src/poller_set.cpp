#include "poller_set.hpp"

#include <algorithm>

#include "environment.hpp"

namespace weft::detail {

void poller_set::member::reclaim() noexcept {
  borrowed.store(true);
  if (stand_in) events->interrupt();
  stand_in.reset();
}

poller_set::~poller_set() {
  for (member& each : members_) each.reclaim();
}

poller& poller_set::borrow(poller_factory make) {
  const std::lock_guard hold(lock_);
  const auto unused = std::ranges::find_if(members_, [](const member& each) { return !each.borrowed.load(); });
  if (unused != members_.end()) {
    unused->reclaim();
    return *unused->events;
  }
  std::unique_ptr<poller> made = make();
  return *(members_.emplace_back().events = std::move(made));
}

void poller_set::give_back(poller& borrowed) noexcept {
  try {
    const std::lock_guard hold(lock_);
    member& unused = *std::ranges::find(members_, &borrowed, [](const member& each) { return each.events.get(); });
    unused.borrowed.store(false);
    if (members_.size() > 1) unused.stand_in.emplace("weft-io", [this, &unused] { serve(unused); });
  } catch (...) {
    environment::report_failure(report_kind::failure, env_.outside, std::current_exception());
  }
}

void poller_set::serve(member& unused) noexcept {
  while (!unused.borrowed.load()) {
    try {
      unused.events->wait(never);
    } catch (...) {
      environment::report_failure(report_kind::failure, env_.outside, std::current_exception());
    }
  }
}

}  // namespace weft::detail
