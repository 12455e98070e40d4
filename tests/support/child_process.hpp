#pragma once

// Tests of whole processes: signals, exit statuses, crashes, limits and environment variables.

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

namespace weft::test {

inline constexpr std::string_view child_flag = "--child-program";

/// A `main` that the test program runs instead of its tests when started as a `child_process`.
/// Declare it at namespace scope.
class child_program {
 public:
  child_program(const char* name, int (*main)());

  [[nodiscard]] const char* name() const noexcept { return name_; }
  static int run(const std::string& name);

 private:
  const char* name_;
};

/// A process with no standard input, whose output is collected. It is killed if it outlives this object.
class child_process {
 public:
  /// `variables` are `NAME=value`. Those of the test's own that begin with `WEFT_` are not passed on.
  explicit child_process(const child_program& program, const std::vector<std::string>& variables = {});
  explicit child_process(const std::vector<std::string>& command, const std::vector<std::string>& variables = {});
  child_process(const child_process&) = delete;
  child_process& operator=(const child_process&) = delete;
  ~child_process();

  [[nodiscard]] pid_t pid() const noexcept { return pid_; }
  void signal(int number) const;

  /// Blocks until its standard output contains `text`.
  void await_output(std::string_view text) const;
  /// Blocks until it ends. Returns its exit status, or minus the signal that ended it.
  int wait();

  [[nodiscard]] std::string output() const;
  [[nodiscard]] std::string errors() const;

 private:
  int output_;
  int errors_;
  pid_t pid_ = 0;
};

}  // namespace weft::test
