#pragma once

#include <exception>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include <weft/crashed.hpp>

namespace weft {

/// A `crashed`, or nothing. The accessors may be used on an empty one too, and then give empty answers.
class failure : public std::optional<crashed> {
 public:
  using optional::optional;

  /// The text of the original exception.
  [[nodiscard]] std::string message() const { return has_value() ? value().message() : std::string(); }
  /// The task, the site and the message in one line.
  [[nodiscard]] const char* what() const noexcept { return has_value() ? (*this)->what() : ""; }
  /// The original exception.
  [[nodiscard]] std::exception_ptr cause() const noexcept { return has_value() ? (*this)->cause() : nullptr; }
  /// The original exception if it is an `Error`, or null.
  template <class Error>
  [[nodiscard]] const Error* cause_as() const noexcept {
    return has_value() ? (*this)->template cause_as<Error>() : nullptr;
  }
  /// The original exception, for `std::rethrow_exception`.
  operator std::exception_ptr() const noexcept { return cause(); }
};

/// Thrown by a supervisor that gave up, once all its children have stopped.
class escalated : public std::runtime_error {
 public:
  /// Records that `last`, a failure of `child`, was one too many. `why` completes "gave up because".
  escalated(std::string child, const crashed& last, const std::string& why);

  /// The name of the child that was given up on.
  [[nodiscard]] const std::string& child() const noexcept { return child_; }
  /// That child's last failure. If the child was a subtree, its cause is another `escalated`.
  [[nodiscard]] const crashed& last_failure() const noexcept { return last_; }

 private:
  std::string child_;
  crashed last_;
};

}  // namespace weft
