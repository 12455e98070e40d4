#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <utility>

#include <weft/clock.hpp>

#include "carrier.hpp"
#include "stack_pool.hpp"

namespace weft::detail {

/// A loop's idle carriers. Reusing one is a hundred times cheaper than a fresh stack, so they are kept for a moment;
/// then the memory of a burst goes back to the system. Most of a large burst's goes at once, unless bursts recur.
class carrier_cache {
 public:
  explicit carrier_cache(stack_pool& stacks) noexcept : stacks_(stacks) {}
  carrier_cache(const carrier_cache&) = delete;
  carrier_cache& operator=(const carrier_cache&) = delete;
  ~carrier_cache() = default;

  [[nodiscard]] bool empty() const noexcept { return first_ == nullptr; }

  void push(carrier& idle) noexcept {
    idle.next_idle = std::exchange(first_, &idle);
    ++count_;
  }

  /// A stack for a new carrier, when the cache is empty. Throws as `stack_pool::take` does.
  [[nodiscard]] stack_memory take_stack();

  [[nodiscard]] carrier& pop() noexcept {
    unused_ = std::min(unused_, --count_);
    return *std::exchange(first_, first_->next_idle);
  }

  /// Frees what is far too much at once, and the rest of a surplus once it has lain unused for a while.
  /// Call it from the thread's own context.
  void tidy(clock::time_point now) noexcept;
  [[nodiscard]] clock::time_point next_tidying() const noexcept { return period_end_; }

  void clear() noexcept {
    trim_to(0);
    give_back_reserve();
  }

 private:
  void end_period() noexcept;
  void give_back_reserve() noexcept { stacks_.give_back(std::exchange(reserved_, {})); }
  void trim_to(std::size_t count) noexcept;

  stack_pool& stacks_;
  carrier* first_ = nullptr;
  std::size_t count_ = 0;
  std::size_t alive_ = 0;  // idle or not
  std::array<stack_memory, 64> reserve_;
  std::span<stack_memory> reserved_;
  clock::time_point period_end_ = never;
  std::size_t unused_ = 0;        // how many have stayed here since the period began
  std::size_t freed_lately_ = 0;  // at once, since the loop was last quiet
  std::size_t regretted_ = 0;     // freed at once and then made again
};

}  // namespace weft::detail
