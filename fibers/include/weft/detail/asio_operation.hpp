#pragma once

#include <chrono>
#include <exception>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>

#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/system/system_error.hpp>

#include <weft/detail/block_cache.hpp>
#include <weft/detail/poller.hpp>
#include <weft/event.hpp>

namespace weft::detail {

/// A fiber thread's `io_context`.
class asio_poller final : public poller {
 public:
  using executor_type = boost::asio::io_context::executor_type;

  static asio_poller& of(fiber& f, std::source_location site) {
    const poller_factory make = []() -> std::unique_ptr<poller> { return std::make_unique<asio_poller>(); };
    return static_cast<asio_poller&>(poller_of(f, make, site));
  }

  [[nodiscard]] executor_type executor() noexcept { return context_.get_executor(); }

  bool poll() override {
    if (context_.poll_one() != 0) return true;
    if (context_.stopped()) context_.restart();
    return false;
  }

  void wait(clock::time_point deadline) override {
    // Asio's own timed waits count in milliseconds, and wake every second.
    if (deadline < alarm_due_) {
      alarm_.expires_at(std::chrono::steady_clock::time_point(deadline.time_since_epoch()));
      alarm_.async_wait([this](const boost::system::error_code& error) {
        if (!error) alarm_due_ = never;
      });
      alarm_due_ = deadline;
    }
    if (context_.run_one() == 0) context_.restart();
  }

  void interrupt() noexcept override { context_.stop(); }

 private:
  boost::asio::io_context context_{1};
  boost::asio::executor_work_guard<executor_type> keep_running_{executor()};
  boost::asio::steady_timer alarm_{context_};
  clock::time_point alarm_due_ = never;
};

/// One Asio operation of a paused task, which completes with `Args`.
template <class... Args>
class asio_operation {
 public:
  /// Its executor is the task's own thread's. So the steps of a composed operation never race with a cancellation,
  /// even when the I/O object belongs to another thread or to the application's own `io_context`.
  class completion {
   public:
    using executor_type = asio_poller::executor_type;
    using cancellation_slot_type = boost::asio::cancellation_slot;
    // Asio recycles memory only inside its own handlers, which a task is not.
    using allocator_type = block_allocator<void>;

    explicit completion(asio_operation& operation) noexcept : operation_(&operation), executor_(operation.executor_) {}

    [[nodiscard]] executor_type get_executor() const noexcept { return executor_; }
    [[nodiscard]] allocator_type get_allocator() const noexcept { return {}; }
    [[nodiscard]] cancellation_slot_type get_cancellation_slot() const noexcept {
      return operation_ != nullptr ? operation_->abort_.slot() : cancellation_slot_type();
    }

    void operator()(Args... results) {
      operation_->results_.emplace(std::move(results)...);
      operation_.reset();
    }

   private:
    // A handler that is destroyed without being called, with its `io_context`, also ends the wait.
    struct ender {
      void operator()(asio_operation* operation) const noexcept { operation->ended_.set(); }
    };
    std::unique_ptr<asio_operation, ender> operation_;
    executor_type executor_;
  };

  asio_operation(fiber& f, std::source_location site) : task_(f), executor_(asio_poller::of(f, site).executor()) {}

  [[nodiscard]] completion handler() noexcept { return completion(*this); }

  /// Waits for the operation, which has been started, and returns its results.
  auto finish() {
    if (ended_.try_wait(task_, "an Asio operation") == wait_result::cancelled && !ended_.is_set()) {
      aborted_ = true;
#pragma push_macro("emit")  // Qt's
#undef emit
      abort_.emit(boost::asio::cancellation_type::terminal);
#pragma pop_macro("emit")
      std::ignore = ended_.try_wait(task_, "a cancelled Asio operation", cancellable::no);
    }
    if (!results_) throw boost::system::system_error(boost::asio::error::operation_aborted);
    return std::apply([this](Args&... results) { return this->unpack(results...); }, *results_);
  }

 private:
  template <class... Values>
  static auto values(Values&... results) {
    if constexpr (sizeof...(Values) == 1) {
      return (std::move(results), ...);
    } else if constexpr (sizeof...(Values) > 1) {
      return std::tuple<Values...>(std::move(results)...);
    }
  }

  template <class... Values>
  auto unpack(Values&... results) const {
    return values(results...);
  }

  template <class... Values>
  auto unpack(boost::system::error_code& error, Values&... results) const {
    if (aborted_ && error == boost::asio::error::operation_aborted) throw_cancelled();
    if (error) throw boost::system::system_error(error);
    return values(results...);
  }

  template <class... Values>
  auto unpack(std::exception_ptr& failure, Values&... results) const {
    if (failure) std::rethrow_exception(failure);
    return values(results...);
  }

  fiber& task_;
  asio_poller::executor_type executor_;
  boost::asio::cancellation_signal abort_;
  std::optional<std::tuple<Args...>> results_;
  event ended_;
  bool aborted_ = false;
};

}  // namespace weft::detail
