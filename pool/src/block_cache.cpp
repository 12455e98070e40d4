#include <weft/detail/block_cache.hpp>

#include <array>
#include <cstdint>
#include <mutex>
#include <utility>

#include <weft/detail/cpu.hpp>
#include <weft/detail/spinlock.hpp>

#include "process.hpp"
#include "sanitizer.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t size_step = 64;
constexpr std::size_t size_classes = 12;
constexpr std::size_t blocks_per_batch = 126;  // makes a batch 1 KiB
constexpr std::size_t batches_kept = 64;       // per size class; further blocks go back to the heap

/// Free blocks of one size. They are listed here rather than linked, so that taking one reads no line that another
/// thread wrote.
struct batch {
  batch* next = nullptr;
  std::size_t count = 0;
  std::array<void*, blocks_per_batch> blocks;

  void free_all() noexcept {
    while (count != 0) ::operator delete(blocks[--count]);
  }
};

/// Where threads leave full batches and fetch them.
struct alignas(cache_line) depot {
  spinlock lock;
  batch* full = nullptr;
  batch* empty = nullptr;
  std::size_t full_count = 0;

  static void push(batch*& list, batch* item) noexcept { item->next = std::exchange(list, item); }
  static batch* pop(batch*& list) noexcept { return list != nullptr ? std::exchange(list, list->next) : nullptr; }
};

/// With a spare, a thread that hovers at the edge of a batch stays away from the depot.
struct thread_cache {
  batch* active;
  batch* spare;
};

[[gnu::tls_model("initial-exec")]] __thread std::array<thread_cache, size_classes> caches;

/// Gives the thread its batches for a size. Returns false if there is no memory, or the thread is exiting.
bool prepare(thread_cache& cache) noexcept {
  thread_local constinit bool exiting = false;
  if (exiting) return false;
  thread_local const struct releaser {
    ~releaser() {
      exiting = true;
      for (thread_cache& each : caches) {
        for (batch* const owned : {std::exchange(each.active, nullptr), std::exchange(each.spare, nullptr)}) {
          if (owned != nullptr) owned->free_all();
          delete owned;
        }
      }
    }
  } at_thread_exit;
  if (cache.spare == nullptr) cache.spare = new (std::nothrow) batch;
  if (cache.spare != nullptr && cache.active == nullptr) cache.active = new (std::nothrow) batch;
  return cache.active != nullptr;
}

depot& depot_for(std::size_t size_class) { return per_process<std::array<depot, size_classes>>()[size_class]; }

[[gnu::noinline]] bool refill(std::size_t size_class) {
  thread_cache& cache = caches[size_class];
  depot& shared = depot_for(size_class);
  if (!prepare(cache)) return false;
  std::swap(cache.active, cache.spare);
  if (cache.active->count != 0) return true;
  const std::lock_guard hold(shared.lock);
  if (shared.full == nullptr) return false;
  --shared.full_count;
  depot::push(shared.empty, std::exchange(cache.active, depot::pop(shared.full)));
  return true;
}

[[gnu::noinline]] bool make_room(std::size_t size_class) noexcept {
  thread_cache& cache = caches[size_class];
  if (!prepare(cache)) return false;
  std::swap(cache.active, cache.spare);
  if (cache.active->count != blocks_per_batch) return true;
  depot& shared = depot_for(size_class);
  std::unique_lock hold(shared.lock);
  batch* replacement = nullptr;
  if (shared.full_count < batches_kept)
    replacement = shared.empty != nullptr ? depot::pop(shared.empty) : new (std::nothrow) batch;
  if (replacement != nullptr) {
    ++shared.full_count;
    depot::push(shared.full, std::exchange(cache.active, replacement));
  } else {
    hold.unlock();
    cache.active->free_all();
  }
  return true;
}

/// A sanitizer must see every block come and go.
bool is_cached(std::size_t size_class) noexcept { return size_class < size_classes && !sanitized(); }

}  // namespace

void* allocate_block(std::size_t size) {
  const std::size_t size_class = (size - 1) / size_step;
  if (!is_cached(size_class)) return ::operator new(size);
  batch*& active = caches[size_class].active;
  if ((active == nullptr || active->count == 0) && !refill(size_class)) [[unlikely]]
    return ::operator new((size_class + 1) * size_step);
  void* const block = active->blocks[--active->count];
  // Another core probably wrote the coming blocks last. Fetching one early hides that.
  if (constexpr std::size_t ahead = 8; active->count >= ahead)
    prefetch_to_write(active->blocks[active->count - ahead], size + size_step - 1);
  return block;
}

void free_block(void* block, std::size_t size) noexcept {
  const std::size_t size_class = (size - 1) / size_step;
  if (is_cached(size_class)) {
    batch*& active = caches[size_class].active;
    if ((active != nullptr && active->count != blocks_per_batch) || make_room(size_class)) [[likely]] {
      active->blocks[active->count++] = block;  // NOLINT(clang-analyzer-core.NullDereference): `make_room` set it
      return;
    }
  }
  ::operator delete(block);
}

}  // namespace weft::detail
