#include <weft/scratch.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <mutex>
#include <thread>

#include <weft/detail/cpu.hpp>
#include <weft/detail/spinlock.hpp>

namespace weft::detail {
namespace {

/// A power of two, with room for the threads that are not the pool's.
std::size_t shelf_count() noexcept {
  static const std::size_t count = std::bit_ceil(std::size_t{std::thread::hardware_concurrency()} + 2);
  return count;
}

/// Threads take turns at choosing, so that the first ones to come get a shelf each.
std::size_t own_shelf() noexcept {
  static constinit atomic<std::size_t> turn{0};
  thread_local const std::size_t chosen = turn.fetch_add(1, relaxed) % shelf_count();
  return chosen;
}

}  // namespace

struct alignas(cache_line) spare_objects::shelf {
  spinlock lock;
  atomic<spare*> top{nullptr};  // changes only under the lock
};

spare_objects::spare_objects() : shelves_(shelf_count()) {}

spare_objects::~spare_objects() {
  for (const shelf& each : shelves_) {
    for (const spare* object = each.top.load(); object != nullptr;) delete std::exchange(object, object->next);
  }
}

spare_objects::spare* spare_objects::take() noexcept {
  const std::size_t own = own_shelf();
  for (std::size_t step = 0; step != shelves_.size(); ++step) {
    shelf& each = shelves_[own ^ step];
    if (each.top.load(relaxed) == nullptr) continue;
    const std::lock_guard hold(each.lock);
    if (spare* const object = each.top.load(relaxed)) {
      each.top.store(object->next, relaxed);
      return object;
    }
  }
  return nullptr;
}

void spare_objects::put_back(spare* object) noexcept {
  shelf& own = shelves_[own_shelf()];
  const std::lock_guard hold(own.lock);
  object->next = own.top.load(relaxed);
  own.top.store(object, relaxed);
}

void spare_objects::for_each(function_ref<void(spare&)> visit) {
  for (const shelf& each : shelves_) {
    for (spare* object = each.top.load(); object != nullptr; object = object->next) visit(*object);
  }
}

}  // namespace weft::detail
