#pragma once

#include <memory>
#include <stop_token>

#include <weft/detail/region.hpp>

namespace weft::detail {

/// The source behind `current_stop_token`. Cancelling takes it from its region, to stop it outside every lock.
///
/// Everything that touches the source is virtual, so that it is compiled with the caller's code. ThreadSanitizer then
/// sees both sides of the stop state, even though the library is not instrumented.
class stop_relay {
 public:
  stop_relay() = default;
  stop_relay(const stop_relay&) = delete;
  stop_relay& operator=(const stop_relay&) = delete;
  virtual ~stop_relay() = default;

  /// A token of the relay of `where`, which takes `spare` if it has none.
  [[nodiscard]] static std::stop_token token_for(region& where, std::unique_ptr<stop_relay> spare) noexcept;
  /// Stops and destroys `first` and those linked after it.
  static void stop_all(stop_relay* first) noexcept;

  stop_relay* next = nullptr;

 private:
  [[nodiscard]] virtual std::stop_token token() const noexcept = 0;
  virtual void stop() noexcept = 0;
};

class callers_stop_relay final : public stop_relay {
  [[nodiscard]] std::stop_token token() const noexcept override { return source_.get_token(); }
  void stop() noexcept override { source_.request_stop(); }

  std::stop_source source_;
};

}  // namespace weft::detail
