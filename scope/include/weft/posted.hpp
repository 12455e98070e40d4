#pragma once

#include <exception>
#include <future>
#include <optional>
#include <utility>

#include <weft/detail/task_record.hpp>

namespace weft {

/// What `runtime::post` returns: a `std::future` that loses no failure. If it is dropped without `get`, the task's
/// failure is reported. Moving it into a plain `std::future` leaves the failure to that one's holder.
template <class T>
class posted : public std::future<T> {
 public:
  posted() = default;
  posted(std::future<T> result, detail::ref<detail::pending_failure> failure) noexcept
      : std::future<T>(std::move(result)), failure_(std::move(failure)) {}
  posted(posted&&) noexcept = default;
  posted& operator=(posted other) noexcept {
    std::swap<std::future<T>>(*this, other);
    failure_.swap(other.failure_);
    return *this;
  }
  ~posted() {
    if (failure_ != nullptr && !this->valid()) failure_->mark_seen();
  }

 private:
  detail::ref<detail::pending_failure> failure_;
};

namespace detail {

/// A posted task's end of its future. The future becomes ready when this is destroyed, after the task's captures.
template <class T>
class delivery {
 public:
  delivery(std::promise<T> promise, ref<pending_failure> failure) noexcept
      : promise_(std::move(promise)), failure_(std::move(failure)) {}
  delivery(delivery&&) noexcept = default;
  delivery& operator=(delivery&&) = delete;

  ~delivery() {
    if (failure_ == nullptr) return;
    try {
      if (!value_) {
        promise_.set_exception(thrown_ != nullptr ? thrown_ : std::make_exception_ptr(task_cancelled()));
      } else if constexpr (std::is_void_v<T>) {
        promise_.set_value();
      } else {
        promise_.set_value(std::move(*value_));
      }
    } catch (...) {
      promise_.set_exception(std::current_exception());
    }
    if (value_) return;
    drop_shared_exception(thrown_);
    drop_shared_exception(promise_);
  }

  /// Keeps the outcome of `call`.
  template <class Call>
  void record(Call call) noexcept {
    try {
      value_.emplace(invoke_for_value(call));
    } catch (...) {
      if (is_cancellation(std::current_exception()) && cancel_requested()) return;
      thrown_ = std::current_exception();
      failure_->failure.emplace(thrown_, *this_thread.current->task);
    }
  }

 private:
  std::promise<T> promise_;
  ref<pending_failure> failure_;
  std::optional<value_of<T>> value_;
  std::exception_ptr thrown_;
};

}  // namespace detail
}  // namespace weft
