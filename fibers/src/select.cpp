#include <weft/select.hpp>

#include <algorithm>

#include "loop.hpp"

namespace weft::detail {
namespace {

/// The locks of several channels, taken in order of address so that two selects cannot deadlock.
class channel_locks {
 public:
  channel_locks(std::span<const select_case> cases, std::span<spinlock*> space) noexcept {
    std::size_t count = 0;
    for (const select_case& each : cases) {
      if (each.channel != nullptr) space[count++] = &each.channel->lock;
    }
    locks_ = space.first(count);
    std::ranges::sort(locks_);
    locks_ = locks_.first(count - std::ranges::unique(locks_).size());
  }

  void lock() noexcept { std::ranges::for_each(locks_, &spinlock::lock); }
  void unlock() noexcept { std::ranges::for_each(locks_, &spinlock::unlock); }

 private:
  std::span<spinlock*> locks_;
};

}  // namespace

std::size_t choose(fiber& f, std::span<select_case> cases, std::span<spinlock*> space) {
  const auto index_of = [&](auto position) { return static_cast<std::size_t>(position - cases.begin()); };
  const auto soonest = std::ranges::min_element(cases, {}, &select_case::limit);
  const clock::time_point deadline = deadline_after(soonest->limit);
  channel_locks locks(cases, space);
  for (;;) {
    wait_queue::claimed woken;
    std::unique_lock hold(locks);
    // Starting anywhere keeps a busy channel from starving the others.
    const std::size_t start = runnable::of(f).home->random();
    for (std::size_t step = 0; step < cases.size(); ++step) {
      const std::size_t index = (start + step) % cases.size();
      select_case& each = cases[index];
      if (each.channel != nullptr && each.try_now(each, woken) != attempt::must_wait) return index;
    }
    if (soonest->limit <= timespan()) return index_of(soonest);

    waiter self(f, "select");
    for (select_case& each : cases) {
      if (each.channel != nullptr) each.line->push(each.place, self);
    }
    hold.unlock();
    const wait_result result = self.wait(deadline);
    hold.lock();
    for (select_case& each : cases) {
      if (each.channel != nullptr) each.line->withdraw(each.place);
    }
    hold.unlock();

    if (!woken_or_throw(result)) return index_of(soonest);
    const auto happened = std::ranges::find_if(cases, [](const select_case& each) { return each.place.done; });
    if (happened != cases.end()) return index_of(happened);
  }
}

}  // namespace weft::detail
