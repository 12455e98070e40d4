#pragma once

#include <atomic>
#include <utility>

// Weak, so that one build of the library serves programs with and without ThreadSanitizer.
extern "C" [[gnu::weak]] void weft_tsan_acquire(const void* address) noexcept __asm__("__tsan_acquire");
extern "C" [[gnu::weak]] void weft_tsan_release(const void* address) noexcept __asm__("__tsan_release");
extern "C" [[gnu::weak]] void weft_tsan_ignore(const char* file, int line) noexcept
    __asm__("AnnotateIgnoreWritesBegin");
extern "C" [[gnu::weak]] void weft_tsan_resume(const char* file, int line) noexcept __asm__("AnnotateIgnoreWritesEnd");

namespace weft::detail {

inline constexpr auto relaxed = std::memory_order_relaxed;
inline constexpr auto acquire = std::memory_order_acquire;
inline constexpr auto release = std::memory_order_release;
inline constexpr auto acq_rel = std::memory_order_acq_rel;
inline constexpr auto seq_cst = std::memory_order_seq_cst;

/// Tells ThreadSanitizer that what follows happens after every `announce_release` of `address` so far.
[[gnu::always_inline]] inline void announce_acquire(const void* address) noexcept {
  if (weft_tsan_acquire != nullptr) [[unlikely]]
    weft_tsan_acquire(address);
}

[[gnu::always_inline]] inline void announce_release(const void* address) noexcept {
  if (weft_tsan_release != nullptr) [[unlikely]]
    weft_tsan_release(address);
}

/// Hides the block's accesses from ThreadSanitizer, where a library orders them in a way that it cannot see.
class [[nodiscard]] unwatched_block {
 public:
  unwatched_block() noexcept {
    if (weft_tsan_ignore != nullptr) [[unlikely]]
      weft_tsan_ignore(__FILE__, __LINE__);
  }
  unwatched_block(const unwatched_block&) = delete;
  unwatched_block& operator=(const unwatched_block&) = delete;
  ~unwatched_block() {
    if (weft_tsan_resume != nullptr) [[unlikely]]
      weft_tsan_resume(__FILE__, __LINE__);
  }
};

/// Lets go of an exception that another thread may have handled. libstdc++ counts an exception's references where
/// ThreadSanitizer cannot see, so it would take the destruction for a race with that handler.
template <class Holder>
void drop_shared_exception(Holder& holder) noexcept {
  const unwatched_block unwatched;
  const Holder last = std::move(holder);
}

/// A `std::atomic` whose ordering ThreadSanitizer sees even in code compiled without it, as the library is.
/// Every atomic through which the library hands data to another thread is one of these.
/// An acquire is announced afterwards. So an operation that lets another thread free the atomic must only release.
template <class T>
class atomic {
 public:
  constexpr atomic(T initial = T{}) noexcept : value_(initial) {}

  [[gnu::always_inline]] T load(std::memory_order order = seq_cst) const noexcept {
    return after(order, value_.load(order));
  }
  [[gnu::always_inline]] void store(T value, std::memory_order order = seq_cst) noexcept {
    before(order).store(value, order);
  }
  [[gnu::always_inline]] T exchange(T value, std::memory_order order = seq_cst) noexcept {
    return after(order, before(order).exchange(value, order));
  }
  [[gnu::always_inline]] bool compare_exchange(T& expected, T value, std::memory_order order = seq_cst) noexcept {
    return after(order, before(order).compare_exchange_strong(expected, value, order));
  }
  [[gnu::always_inline]] T fetch_add(T amount, std::memory_order order = seq_cst) noexcept {
    return after(order, before(order).fetch_add(amount, order));
  }
  [[gnu::always_inline]] T fetch_sub(T amount, std::memory_order order = seq_cst) noexcept {
    return after(order, before(order).fetch_sub(amount, order));
  }
  /// Gives up one share. Returns true if it was the last, and then what the other holders did is visible.
  [[gnu::always_inline]] bool count_down() noexcept { return fetch_sub(1, release) == 1 && load(acquire) == 0; }
  [[gnu::always_inline]] T fetch_and(T mask, std::memory_order order = seq_cst) noexcept {
    return after(order, before(order).fetch_and(mask, order));
  }

 private:
  [[gnu::always_inline]] std::atomic<T>& before(std::memory_order order) noexcept {
    if (order != relaxed && order != acquire) announce_release(this);
    return value_;
  }
  template <class Result>
  [[gnu::always_inline]] Result after(std::memory_order order, Result result) const noexcept {
    if (order != relaxed && order != release) announce_acquire(this);
    return result;
  }

  std::atomic<T> value_;
};

}  // namespace weft::detail
