#pragma once

#include <concepts>
#include <functional>
#include <utility>
#include <vector>

#include <weft/detail/context.hpp>
#include <weft/detail/counted.hpp>

namespace weft {
namespace detail {

/// The values bound at some point of a task. It never changes, so descendants share it.
class task_locals final : public counted {
 public:
  /// `base`, which may be null, with `key` bound to `value`.
  task_locals(const task_locals* base, const void* key, ref<const counted> value);

  [[nodiscard]] const counted* find(const void* key) const noexcept;

 private:
  std::vector<std::pair<const void*, ref<const counted>>> values_;
};

}  // namespace detail

/// A value that a task and its descendants see, on whichever thread they run. The object is only the key: declare
/// it at namespace scope, or wherever it outlives its uses.
///
///     weft::task_local<std::string> request_id;
///     request_id.with("r-17", [&] { handle(f); });  // below here, *request_id.get() is "r-17"
template <class T>
class task_local {
 public:
  constexpr task_local() noexcept = default;
  task_local(const task_local&) = delete;
  task_local& operator=(const task_local&) = delete;

  /// Calls `body` with `value` bound, and returns its result. Tasks and forks started inside keep the value for as
  /// long as they live. May be called anywhere, and `body` may pause if its caller may.
  template <std::invocable Body>
  decltype(auto) with(T value, Body&& body) const {
    const auto bound = bind(detail::current_region().locals, std::move(value));
    const detail::nested_region inside(detail::barrier::none, bound.get());
    return std::invoke(std::forward<Body>(body));
  }

  /// The innermost bound value, or null. May be called anywhere.
  [[nodiscard]] const T* get() const noexcept {
    const detail::region* const here = detail::this_thread.current;
    if (here == nullptr || here->locals == nullptr) return nullptr;
    const auto* const found = static_cast<const box*>(here->locals->find(this));
    return found != nullptr ? std::addressof(found->value) : nullptr;
  }

  /// A copy of the innermost bound value, or `fallback`.
  [[nodiscard]] T value_or(T fallback) const {
    const T* const value = get();
    return value != nullptr ? *value : std::move(fallback);
  }

  /// `base` with `value` bound, for code that starts tasks by hand.
  [[nodiscard]] detail::ref<const detail::task_locals> bind(const detail::task_locals* base, T value) const {
    return detail::make_ref<const detail::task_locals>(base, this, detail::make_ref<const box>(std::move(value)));
  }

 private:
  struct box final : detail::counted {
    explicit box(T initial) : value(std::move(initial)) {}
    T value;
  };
};

}  // namespace weft
