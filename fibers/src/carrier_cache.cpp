#include "carrier_cache.hpp"

#include <array>
#include <chrono>

namespace weft::detail {
namespace {

constexpr std::size_t always_kept = 32;
constexpr std::size_t briefly_kept = 2048;
constexpr std::size_t batch = 256;  // neighbours in a batch share one system call
constexpr std::chrono::milliseconds period{100};

}  // namespace

stack_memory carrier_cache::take_stack() {
  // A burst takes runs of neighbours, which it can give back together even if another loop has a burst too.
  if (reserved_.empty()) {
    const std::span run = std::span(reserve_).first(std::min(1 + (alive_ / 16), reserve_.size()));
    reserved_ = run.first(stacks_.take(run));
  }
  ++alive_;
  if (freed_lately_ != 0) {
    --freed_lately_;
    ++regretted_;
  }
  return std::exchange(reserved_, reserved_.subspan(1)).front();
}

void carrier_cache::tidy(clock::time_point now) noexcept {
  if (now >= period_end_) end_period();
  if (count_ <= always_kept) [[likely]]
    return;
  if (const std::size_t kept = briefly_kept + regretted_; count_ >= kept + batch) {
    freed_lately_ += count_ - kept;
    trim_to(kept);
  }
  if (period_end_ == never) {
    unused_ = count_;
    period_end_ = deadline_after(period, now);
  }
}

// One batch at a time, so that tasks and timers get their turns in between.
void carrier_cache::end_period() noexcept {
  if (unused_ > always_kept) {
    const std::size_t surplus = std::min(unused_ - always_kept, batch);
    const std::size_t still_unused = unused_ - surplus;
    trim_to(count_ - surplus);
    unused_ = still_unused;
    return;
  }
  if (count_ <= always_kept) freed_lately_ = regretted_ = 0;
  give_back_reserve();
  period_end_ = never;
}

void carrier_cache::trim_to(std::size_t count) noexcept {
  while (count_ > count) {
    std::array<stack_memory, batch> freed;
    std::size_t size = 0;
    while (size < batch && count_ > count) freed[size++] = pop().destroy();
    alive_ -= size;
    stacks_.give_back(std::span(freed).first(size));
  }
}

}  // namespace weft::detail
