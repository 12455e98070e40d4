#pragma once

// A runtime's helpers: oneTBB tasks that run queued jobs and steal forks, and retire when there are none.
//
// Invariants:
//  - A helper is either searching or busy, and there are at most `size` of them. A guest, a thread from outside that
//    forks, counts as one more where its own forks are concerned.
//  - Whoever makes work starts a helper unless one is searching. A job's maker always checks. A fork's owner checks
//    only if its stack is armed, and that disarms it.
//  - So the last searcher, on stopping, arms every stack, fences every thread and looks once more.

#include <cstddef>
#include <cstdint>
#include <vector>

#include <weft/detail/counted.hpp>
#include <weft/options.hpp>

#include "environment.hpp"
#include "job_queue.hpp"
#include "onetbb.hpp"

namespace weft::detail {

/// Each helper holds a reference, so ending a runtime never waits for oneTBB to get round to one.
class pool final : public counted {
 public:
  /// With no threads, forks stay with their owners and only their waiters drain queues.
  pool(std::size_t threads, priority urgency, ref<reporter> reports);

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// Unlike the address, never reused.
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
  /// False in the child of a `fork()` for a pool that the parent made.
  [[nodiscard]] bool is_of_this_process() const noexcept;
  [[nodiscard]] bool all_busy() const noexcept;

  /// Tells of latent forks.
  void offer_forks(bool by_guest) noexcept { start_helper(seats(by_guest)); }
  /// Tells of queued jobs. Returns false if the pool has lost its threads, and the caller must run them.
  [[nodiscard]] bool offer_jobs() noexcept;

  /// Tells searchers that the caller has nothing to do but wait, so that they take queued jobs without delay.
  void hurry() noexcept;

  [[nodiscard]] queue_list& list_for_this_thread() noexcept;
  [[nodiscard]] std::size_t waiting_jobs() noexcept;

  void count_steal() noexcept { steals_.fetch_add(1, relaxed); }
  [[nodiscard]] std::uint64_t steals() const noexcept { return steals_.load(relaxed); }

  /// Makes idle helpers retire at once.
  void stop() noexcept;

 private:
  class helper;

  struct alignas(8) census {
    std::uint32_t helpers;
    std::uint32_t searching;

    [[nodiscard]] std::uint32_t busy() const noexcept { return helpers - searching; }
  };

  [[nodiscard]] std::size_t seats(bool for_guest) const noexcept { return for_guest && size_ != 0 ? size_ - 1 : size_; }
  bool change_census(function_ref<bool(census&)> change) noexcept;
  bool start_helper(std::size_t seats, std::uint32_t most_searching = 1) noexcept;
  void enqueue_helper() noexcept;
  void lose_threads(const std::exception_ptr& why) noexcept;
  void hand_over_search(bool for_guests_too) noexcept;
  [[nodiscard]] bool find_queue(function_ref<bool(job_queue&)> accept) noexcept;

  const std::size_t size_;
  const std::uint64_t id_;
  const std::uint32_t generation_;
  const ref<reporter> reports_;
  std::vector<queue_list> lists_;
  arena arena_;
  atomic<bool> stopping_{false};
  atomic<bool> without_threads_{false};

  alignas(cache_line) atomic<census> census_{census{}};
  alignas(cache_line) atomic<std::uint32_t> hurries_{0};
  alignas(cache_line) atomic<std::uint64_t> steals_{0};
};

}  // namespace weft::detail
