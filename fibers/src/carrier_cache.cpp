#include "carrier_cache.hpp"

#include <array>
#include <chrono>

namespace weft::detail {
namespace {

constexpr std::size_t always_kept = 32;
constexpr std::size_t briefly_kept = 2048;
constexpr std::size_t batch = 256;  // neighbours in a batch share one system call
constexpr std::chrono::milliseconds briefly{200};

}  // namespace

void carrier_cache::tidy(timer_queue* timers) noexcept {
  if (count_ <= always_kept) [[likely]]
    return;
  if (count_ >= briefly_kept + batch) trim_to(briefly_kept);
  if (timers != nullptr && !is_linked()) {
    due = clock::now() + briefly;
    timers->add(*this);
  }
}

void carrier_cache::fire() noexcept { trim_to(always_kept); }

void carrier_cache::trim_to(std::size_t count) noexcept {
  while (count_ > count) {
    std::array<stack_memory, batch> freed;
    std::size_t size = 0;
    while (size < batch && count_ > count) freed[size++] = pop().destroy();
    stacks_.give_back(std::span(freed).first(size));
  }
}

}  // namespace weft::detail
