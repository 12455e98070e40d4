#include "pool.hpp"

#include <sched.h>

#include <algorithm>
#include <bit>
#include <mutex>
#include <optional>

#include "fork_stack.hpp"
#include "patience.hpp"
#include "process.hpp"
#include "sanitizer.hpp"

namespace weft::detail {
namespace {

/// How long a helper without work goes on looking. Starting another costs the forking thread a few microseconds.
constexpr std::int64_t lingering = 200'000;

/// oneTBB moves a worker to an arena of higher priority only between tasks, so a helper returns to it this often.
constexpr std::int64_t time_slice = 1'000'000;

constexpr std::int64_t between_yields = 4'000;

std::uint64_t next_number() noexcept {
  static constinit atomic<std::uint64_t> last{0};
  return last.fetch_add(1, relaxed) + 1;
}

std::size_t number_of_this_thread() noexcept {
  thread_local const std::size_t number = next_number();
  return number;
}

}  // namespace

/// One time slice of a helper, which begins and ends as a searcher.
class pool::helper {
 public:
  explicit helper(pool& owner) noexcept : pool_(owner) {
    try {
      section_.emplace(pool_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it can still run jobs, which must not wait
    }
  }

  /// Returns true if the slice ended while there was work, and false if there is none.
  bool work() noexcept {
    std::int64_t busy_at = ticks();
    for (std::int64_t now = busy_at; now - busy_at < lingering && !pool_.stopping_.load(relaxed); now = ticks()) {
      if (now > slice_end_) return true;
      const std::uint32_t hurries = pool_.hurries_.load(acquire);
      const std::int64_t searching = pool_.census_.load(relaxed).searching;
      const bool hurried = std::exchange(hurries_seen_, hurries) != hurries;
      haul found;
      if (hurried || pacers.jobs.is_due(now)) found = pacers.jobs.look([this] { return run_jobs(); }, searching);
      if (!found && pacers.forks.is_due(now)) found = pacers.forks.look([this] { return steal_fork(); }, searching);
      if (!found) {
        pause(now - busy_at);
        continue;
      }
      busy_at = ticks();
      // A thread that is waiting may have left several queues.
      if (hurried) --hurries_seen_;
    }
    pacers = {};
    return false;
  }

 private:
  /// Kept from one slice to the next. At worst they delay help by about as long as waking a thread would.
  struct look_pacers {
    look_pacer jobs{32'000};
    look_pacer forks{96'000};
  };
  static thread_local look_pacers pacers;

  void pause(std::int64_t idle) const noexcept {
    const std::int64_t start = ticks();
    for (std::int64_t now = start; !pacers.jobs.is_due(now) && !pacers.forks.is_due(now); now = ticks()) {
      if (pool_.hurries_.load(relaxed) != hurries_seen_) return;
      if (now - start > between_yields) break;
      spin_pause();
    }
    // The thread that would make work may be waiting for this processor.
    if (idle + ticks() - start > between_yields) sched_yield();
  }

  bool become_busy(std::size_t seats) noexcept {
    return pool_.change_census([&](census& now) { return now.busy() < seats && (--now.searching, true); });
  }

  void become_searcher() noexcept {
    pool_.change_census([](census& now) { return ++now.searching, true; });
  }

  haul run_jobs() noexcept {
    drainer visit;
    if (!pool_.find_queue([&](job_queue& queue) { return visit.try_join(queue); })) return std::nullopt;
    become_busy(pool_.size_);
    if (section_) fork_stack::of_this_thread().set_guest(false);
    pool_.hand_over_search(true);
    // The clock is read after 1, 2, 4 and then every 64 jobs, which suits long jobs and tiny ones.
    const std::int64_t worked = visit.drain([&, ran = 0U]() mutable {
      ++ran;
      return (std::has_single_bit(ran) || ran % 64 == 0) && ticks() > slice_end_;
    });
    become_searcher();
    return worked;
  }

  haul steal_fork() noexcept {
    if (!section_) return std::nullopt;
    fork_stack& own = fork_stack::of_this_thread();
    haul tried;
    theft* stolen = nullptr;
    fork_stack::all().find_if([&](fork_stack& victim) {
      if (!victim.serves(pool_) || pool_.census_.load(relaxed).busy() >= pool_.seats(victim.is_guest())) return false;
      if (!victim.offers()) return false;
      tried = 0;
      stolen = victim.steal(nullptr, [&] {
        own.set_guest(victim.is_guest());
        return victim.serves(pool_) && become_busy(pool_.seats(own.is_guest()));
      });
      return stolen != nullptr;
    });
    if (stolen == nullptr) return tried;
    // Where one fork was, more are likely. Starting two helpers makes their number grow exponentially.
    const std::size_t seats = pool_.seats(own.is_guest());
    if (pool_.start_helper(seats)) {
      pool_.start_helper(seats, 2);
    } else {
      // No seat is left for guests, so arming their stacks would only cost a fence.
      pool_.hand_over_search(false);
    }
    const std::int64_t worked = run_theft(*stolen);
    become_searcher();
    return worked;
  }

  pool& pool_;
  std::optional<fork_section> section_;
  std::int64_t slice_end_ = ticks() + time_slice;
  std::uint32_t hurries_seen_ = pool_.hurries_.load(relaxed) - 1;
};

thread_local pool::helper::look_pacers pool::helper::pacers;

pool::pool(std::size_t threads, priority urgency, ref<reporter> reports)
    : size_(process_generation() == 0 ? threads : 0),
      id_(next_number()),
      generation_(process_generation()),
      reports_(std::move(reports)),
      lists_(std::max<std::size_t>(size_, 1)),
      arena_(size_, urgency) {}

bool pool::is_of_this_process() const noexcept { return generation_ == process_generation(); }

bool pool::all_busy() const noexcept { return census_.load(relaxed).busy() >= size_; }

void pool::stop() noexcept {
  stopping_.store(true, relaxed);
  // A helper that has yet to run is in oneTBB's own heap, where LeakSanitizer would not find its reference.
  if (__lsan_ignore_object != nullptr && use_count() > 1) __lsan_ignore_object(this);
}

void pool::hurry() noexcept {
  if (size_ != 0 && list_for_this_thread().size.load(relaxed) != 0) hurries_.fetch_add(1, release);
}

queue_list& pool::list_for_this_thread() noexcept { return lists_[number_of_this_thread() % lists_.size()]; }

bool pool::change_census(function_ref<bool(census&)> change) noexcept {
  for (census seen = census_.load();;) {
    census wanted = seen;
    if (!change(wanted)) return false;
    if (census_.compare_exchange(seen, wanted)) return true;
  }
}

bool pool::start_helper(std::size_t seats, std::uint32_t most_searching) noexcept {
  const bool seated = change_census([&](census& now) {
    return now.searching < most_searching && now.helpers < seats && (++now.helpers, ++now.searching, true);
  });
  if (seated) {
    intrusive_ptr_add_ref(this);
    enqueue_helper();
  }
  return seated;
}

void pool::enqueue_helper() noexcept {
  const auto serve = [](void* argument) noexcept {
    pool& self = *static_cast<pool*>(argument);
    if (self.without_threads_.load(relaxed)) self.without_threads_.store(false);
    bool more = false;
    run_isolated([&] { more = helper(self).work(); });
    if (more) return self.enqueue_helper();
    self.change_census([](census& now) { return --now.helpers, --now.searching, true; });
    self.hand_over_search(true);
    intrusive_ptr_release(&self);
  };
  if (!is_of_this_process()) return;
  try {
    arena_.enqueue(serve, this);
  } catch (...) {
    // oneTBB may have queued the task all the same, so the helper stays counted. If it ever runs, all is well again.
    lose_threads(std::current_exception());
  }
}

void pool::lose_threads(const std::exception_ptr& why) noexcept {
  if (without_threads_.exchange(true)) return;
  reports_->send([&] {
    return report{.task = "(pool)",
                  .message = "oneTBB cannot start a thread, so sync work runs where it is started: " + describe(why),
                  .cause = why};
  });
  // Other threads may have queued jobs in the belief that a helper was coming.
  as_temporary_helper(*this, [&](bool /*can_steal*/) {
    for (;;) {
      drainer visit;
      if (!find_queue([&](job_queue& queue) { return visit.try_join(queue); })) return;
      visit.drain([] { return false; });
    }
  });
}

bool pool::offer_jobs() noexcept {
  if (const census now = census_.load(); now.searching == 0 && now.helpers < size_) start_helper(size_);
  return !without_threads_.load() && is_of_this_process();
}

void pool::hand_over_search(bool for_guests_too) noexcept {
  if (const census now = census_.load(); now.searching != 0 || now.helpers >= size_) return;
  if (stopping_.load(relaxed)) return;
  thread_slots<fork_stack>& stacks = fork_stack::all();
  bool armed_another = false;
  stacks.for_each([&](fork_stack& stack) {
    if (!stack.serves(*this) || (stack.is_guest() && !for_guests_too)) return;
    if (stack.arm() && &stack != this_thread.forks) armed_another = true;
  });
  // After the fence, each owner has either made its fork visible or will see that it is armed.
  if (armed_another) fence_all_threads();
  if (find_queue([](job_queue& queue) { return queue.wants_drainer(); })) {
    start_helper(size_);
    return;
  }
  stacks.find_if([&](fork_stack& stack) {
    return stack.serves(*this) && stack.surely_offers() && start_helper(seats(stack.is_guest()));
  });
}

bool pool::find_queue(function_ref<bool(job_queue&)> accept) noexcept {
  // Each search starts one list further on, so that no list starves the others.
  thread_local std::size_t turn = number_of_this_thread();
  for (std::size_t remaining = lists_.size(); remaining != 0; --remaining) {
    queue_list& list = lists_[++turn % lists_.size()];
    if (list.size.load() == 0) continue;
    const std::lock_guard hold(list.lock);
    if (std::ranges::any_of(list.queues, accept)) return true;
  }
  return false;
}

std::size_t pool::waiting_jobs() noexcept {
  std::size_t count = 0;
  std::ignore = find_queue([&](job_queue& queue) {
    count += queue.waiting_jobs();
    return false;
  });
  return count;
}

}  // namespace weft::detail
