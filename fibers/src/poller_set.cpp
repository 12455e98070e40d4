#include "poller_set.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "environment.hpp"

namespace weft::detail {
namespace {

/// A poller outlives the run that made it, so a plug-in that holds its code must stay loaded.
void keep_loaded(poller_factory code) noexcept {
  static constinit atomic<poller_factory> last_kept{nullptr};
  Dl_info holder{};
  if (last_kept.exchange(code, relaxed) == code || dladdr(reinterpret_cast<void*>(code), &holder) == 0) return;
  if (void* const library = dlopen(holder.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) dlclose(library);
}

}  // namespace

void poller_set::member::reclaim() noexcept {
  borrowed.store(true);
  if (stand_in) events->interrupt();
  stand_in.reset();
}

poller_set::~poller_set() {
  for (member& each : members_) each.reclaim();
}

poller& poller_set::borrow(poller_factory make) {
  keep_loaded(make);  // not under the lock: the loader has its own, under which it may call weft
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
