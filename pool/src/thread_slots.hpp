#pragma once

#include <weft/detail/atomic.hpp>

namespace weft::detail {

/// Objects that threads borrow and that any thread may scan without a lock. None is ever destroyed, so there are as
/// many as were once borrowed at the same time.
template <class T>
class thread_slots {
 public:
  /// Throws what `new T` throws.
  T& borrow() {
    for (slot* each = first_.load(); each != nullptr; each = each->next) {
      if (!each->borrowed.load(relaxed) && !each->borrowed.exchange(true)) return *each;
    }
    auto* const made = new slot;
    made->next = first_.load();
    while (!first_.compare_exchange(made->next, made)) {
    }
    return *made;
  }

  static void give_back(T& item) noexcept { static_cast<slot&>(item).borrowed.store(false, release); }

  /// The first object, borrowed or not, that satisfies `predicate`, or null.
  template <class Predicate>
  T* find_if(Predicate predicate) {
    for (slot* each = first_.load(); each != nullptr; each = each->next) {
      if (predicate(static_cast<T&>(*each))) return each;
    }
    return nullptr;
  }

  template <class Visit>
  void for_each(Visit visit) {
    find_if([&](T& item) {
      visit(item);
      return false;
    });
  }

 private:
  friend struct debug_layout;

  struct slot : T {
    slot* next = nullptr;
    atomic<bool> borrowed{true};
  };

  atomic<slot*> first_{nullptr};
};

}  // namespace weft::detail
