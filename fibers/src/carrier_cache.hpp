#pragma once

#include <cstddef>
#include <utility>

#include "carrier.hpp"
#include "stack_pool.hpp"
#include "timer.hpp"

namespace weft::detail {

/// A loop's idle carriers. Reusing one is a hundred times cheaper than a fresh stack, so they are kept for a moment;
/// then the memory of a burst goes back to the system.
class carrier_cache final : private timer {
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

  [[nodiscard]] carrier& pop() noexcept {
    --count_;
    return *std::exchange(first_, first_->next_idle);
  }

  /// Frees what is far too much at once, and the rest of a surplus later if `timers` is given.
  /// Call it from the thread's own context.
  void tidy(timer_queue* timers) noexcept;

  void clear() noexcept {
    unlink();
    trim_to(0);
  }

 private:
  void fire() noexcept override;
  void trim_to(std::size_t count) noexcept;

  stack_pool& stacks_;
  carrier* first_ = nullptr;
  std::size_t count_ = 0;
};

}  // namespace weft::detail
