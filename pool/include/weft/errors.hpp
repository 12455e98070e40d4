#pragma once

#include <exception>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>
#include <typeinfo>

#include <weft/detail/requirements.hpp>

namespace weft {

/// Thrown at a cancellation point once the surrounding work has been cancelled.
/// It is not a `std::exception`, so handlers for errors let it pass. If it is swallowed, the next point throws again.
struct cancelled {};

/// A call broke one of weft's rules. The message names the operation, the task, the line and the remedy.
class usage_error : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

/// Thrown by `timeout` when its own deadline cut its body short.
class timed_out : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "weft: the deadline passed"; }
};

namespace detail {

/// What a killed supervisor throws into a task that was not itself cancelled.
struct killed : cancelled {};

// Inlined by force: each frame between a throw and its handler adds a fraction of a microsecond.
[[noreturn, gnu::always_inline]] inline void throw_cancelled() { throw cancelled{}; }

[[nodiscard]] const void* exception_object(const std::exception_ptr& failure, const std::type_info& wanted) noexcept;

/// What `catch (const Error&)` would bind to, or null. It spares a rethrow, which takes microseconds.
template <class Error>
[[nodiscard]] const Error* exception_cast(const std::exception_ptr& failure) noexcept {
  return static_cast<const Error*>(exception_object(failure, typeid(Error)));
}

[[nodiscard]] inline bool is_cancellation(const std::exception_ptr& failure) noexcept {
  return exception_cast<cancelled>(failure) != nullptr;
}

/// Throws the `usage_error` for `operation`, called at `site` by the current task. `problem` includes the remedy.
[[noreturn]] void refuse(std::string_view operation, std::string_view problem, std::source_location site = {});

/// The text of any exception: `what()`, or the name of its type.
[[nodiscard]] std::string describe(const std::exception_ptr& failure);

/// `file.cpp:41`, or nothing for an empty location.
[[nodiscard]] std::string describe(std::source_location site);

/// `text` with control characters escaped, so that it cannot forge a line or drive a terminal.
[[nodiscard]] std::string printable(std::string_view text);

}  // namespace detail
}  // namespace weft
