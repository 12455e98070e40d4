#pragma once

#include <pthread.h>

#include <concepts>
#include <cstdint>
#include <optional>
#include <source_location>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include <weft/detail/call.hpp>
#include <weft/detail/counted.hpp>
#include <weft/policy.hpp>

namespace weft {

/// Thrown by an access to a `shared` value that may be half changed, or has been invalidated.
class poisoned : public std::runtime_error {
 public:
  poisoned(const std::string& message, const crashed& last) : std::runtime_error(message), last_(last) {}

  /// What poisoned the value, or kept it from being rebuilt.
  [[nodiscard]] const crashed& last_failure() const noexcept { return last_; }

 private:
  crashed last_;
};

namespace detail {

/// The lock and the health of a `shared` value.
class guarded_value : public counted {
 public:
  void read(function_ref<void()> body, std::source_location site);
  void write(function_ref<void()> body, std::source_location site);
  void invalidate(std::source_location site);

 protected:
  guarded_value() = default;
  ~guarded_value() override;

  /// Puts the value, which has just been built, under `policy`.
  void supervise(restart_policy policy, timespan healthy_after);

 private:
  class access;

  virtual void rebuild() {}

  // Writers go first, or a stream of readers would starve them.
  pthread_rwlock_t lock_ = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  failure poison_;
  std::optional<restart_cycle> cycle_;
  clock::time_point built_{};
  clock::time_point due_ = never;
};

}  // namespace detail

/// A copyable handle to a locked value: the way for supervised tasks to share something that changes.
///
/// Every operation may be called from any task or thread. The callbacks are sync code and hold up their thread
/// while they wait for the lock, so keep them short. Their results are returned by value. Work that a callback forks
/// must not use the same value again.
template <class T>
class shared {
 public:
  shared()
    requires std::default_initializable<T>
      : shared(std::in_place) {}
  explicit shared(T value) : shared(std::in_place, std::move(value)) {}

  /// Builds the value in place from `args`.
  template <class... Args>
  explicit shared(std::in_place_t /*tag*/, Args&&... args) : box_(new box) {
    box_->value.emplace(std::forward<Args>(args)...);
  }

  /// A value that `factory` builds now, and builds again after it has been poisoned: by the first access once
  /// `policy` allows. A failed rebuild is one more failure; a failure of the first build is thrown from here.
  /// A value that has lasted `healthy_after` starts a new cycle.
  template <std::invocable Factory>
  [[nodiscard]] static shared supervised(Factory factory, restart_policy policy = {},
                                         timespan healthy_after = detail::default_healthy_after) {
    return shared(adopt{}, new rebuilt_box<Factory>(std::move(factory), std::move(policy), healthy_after));
  }

  /// Calls `reader` with the value, alongside other readers. Throws `poisoned`, or what `reader` throws.
  template <std::invocable<const T&> Reader>
  auto read(Reader&& reader, std::source_location site = std::source_location::current()) const {
    return detail::call_through([&](auto&& call) { box_->read(call, site); },
                                [&] { return std::forward<Reader>(reader)(std::as_const(box_->get())); });
  }

  /// Calls `writer` with the value, alone and under a `shield`. Throws `poisoned`, or what `writer` throws, which
  /// poisons the value. Inside another access to the same value it is a `usage_error`.
  template <std::invocable<T&> Writer>
  auto write(Writer&& writer, std::source_location site = std::source_location::current()) const {
    return detail::call_through([&](auto&& call) { box_->write(call, site); },
                                [&] { return std::forward<Writer>(writer)(box_->get()); });
  }

  /// Poisons the value, unless it already is. Inside a `read` of the same value it is a `usage_error`.
  void invalidate(std::source_location site = std::source_location::current()) const { box_->invalidate(site); }

 private:
  struct box : detail::guarded_value {
    T& get() { return *value; }  // NOLINT(bugprone-unchecked-optional-access): empty only while poisoned
    std::optional<T> value;
  };

  template <class Factory>
  class rebuilt_box final : public box {
   public:
    rebuilt_box(Factory factory, restart_policy policy, timespan healthy_after) : factory_(std::move(factory)) {
      rebuilt_box::rebuild();
      this->supervise(std::move(policy), healthy_after);
    }

   private:
    void rebuild() override {
      this->value.reset();  // first, since the old value may hold what the new one needs
      if constexpr (std::move_constructible<T>) {
        this->value.emplace(factory_());
      } else {
        this->value.emplace(in_place_result{factory_});
      }
    }

    /// Converting it builds the factory's result where it is to stay.
    struct in_place_result {
      Factory& factory;
      operator T() const { return factory(); }
    };

    Factory factory_;
  };

  struct adopt {};
  shared(adopt /*tag*/, detail::ref<box> made) noexcept : box_(std::move(made)) {}

  detail::ref<box> box_;
};

}  // namespace weft
