#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <source_location>

#include <weft/detail/spinlock.hpp>
#include <weft/units.hpp>
#include <weft/waiter.hpp>

namespace weft {

/// A number of permits that tasks on any thread take in the order they asked. It must outlive them.
class semaphore {
 public:
  /// The right to one unit, given back when destroyed. It may be moved to any task or thread.
  class [[nodiscard("weft: name the permit, or it is given back at once")]] permit {
   public:
    /// Holds nothing.
    permit() = default;

    /// Gives the unit back early. May be called anywhere.
    void release() noexcept { source_.reset(); }
    /// Whether it holds a unit.
    explicit operator bool() const noexcept { return source_ != nullptr; }

   private:
    friend semaphore;
    struct giver {
      void operator()(const semaphore* source) const noexcept { source->give_back(); }
    };
    explicit permit(const semaphore& source) noexcept : source_(&source) {}

    std::unique_ptr<const semaphore, giver> source_;
  };

  /// A negative count is a `usage_error`.
  explicit semaphore(quantity permits) : free_(permits.at_least(0, "the permits of a semaphore")) {}
  semaphore(const semaphore&) = delete;
  semaphore& operator=(const semaphore&) = delete;
  ~semaphore() = default;

  /// Takes a permit, pausing while there is none. If it throws `cancelled`, none was taken.
  permit acquire(fiber& f, std::source_location site = std::source_location::current()) const {
    checkpoint(f, "semaphore::acquire", site);
    return take(f, "semaphore::acquire");
  }

  /// Takes a permit if one is free. May be called anywhere.
  [[nodiscard]] std::optional<permit> try_acquire() const noexcept {
    const std::lock_guard hold(lock_);
    if (free_ == 0) return std::nullopt;
    --free_;
    return permit(*this);
  }

  /// How many permits are free just now.
  [[nodiscard]] std::size_t available() const noexcept {
    const std::lock_guard hold(lock_);
    return free_;
  }

 private:
  friend class mutex;

  permit take(fiber& f, const char* what, cancellable mode = cancellable::yes) const {
    std::unique_lock hold(lock_);
    if (free_ != 0) {
      --free_;
    } else {
      wait_queue::entry place;
      detail::woken_or_throw(waiters_.wait(waiter(f, what, mode), hold, place));
    }
    return permit(*this);
  }

  // The unit goes straight to the first waiter, so that nobody can overtake it.
  void give_back() const noexcept {
    wait_queue::claimed woken;
    const std::lock_guard hold(lock_);
    if (waiters_.claim_first(woken) == nullptr) ++free_;
  }

  mutable wait_queue waiters_;
  mutable std::size_t free_;
  mutable detail::spinlock lock_;
};

}  // namespace weft
