#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <source_location>
#include <string>
#include <utility>
#include <vector>

#include <weft/tasks.hpp>

namespace weft::test {

/// Collects a runtime's reports.
class report_log {
 public:
  [[nodiscard]] std::function<void(const report&)> sink();
  /// Removes and returns those of one kind.
  std::vector<report> take(report_kind kind);
  /// Removes and returns all.
  std::vector<report> take();

 private:
  std::mutex lock_;
  std::vector<report> reports_;
};

/// A runtime at one setting. The test fails if it leaves a failure, give-up or dropped work among `reports`.
class fixture {
 public:
  /// With 0 threads it is at `parallelism::no`.
  explicit fixture(int thread_count);
  fixture(const fixture&) = delete;
  fixture& operator=(const fixture&) = delete;
  ~fixture();

  /// `rt.run`, compiled once.
  void run(const std::function<void(fiber&)>& root, std::source_location site = std::source_location::current()) const;
  /// Runs `root` in virtual time, with this setting's options and `seeds` seeds.
  void explore(const std::function<void(fiber&)>& root, int seeds = 20) const;

  const bool parallel;
  const int threads;  ///< 1 at `no`.
  report_log reports;
  const runtime_options options;

 private:
  struct label;
  std::unique_ptr<label> label_;
  std::optional<runtime> runtime_;

 public:
  const runtime& rt;
};

struct every_setting : fixture {
  every_setting();
};

struct parallel_settings : fixture {
  parallel_settings();
};

/// Blocks the thread until `condition` holds, for tests that order events across threads.
/// It ends the process after a minute, so that a fault is not a hang.
void block_until(const std::function<bool()>& condition, std::source_location site = std::source_location::current());

/// The same for a pausing task, which lets others run meanwhile.
void pause_until(fiber& f, const std::function<bool()>& condition,
                 std::source_location site = std::source_location::current());

/// Sync work that ends only by being cancelled.
[[noreturn]] void compute_until_cancelled();

/// A pause that ends only by being cancelled.
[[noreturn]] void pause_until_cancelled(fiber& f);

/// The `Error` that `action` throws. Any other exception passes, and so does a `std::logic_error` if there is none.
template <class Error, class Action>
Error thrown_by(Action&& action) {
  try {
    std::forward<Action>(action)();
  } catch (const Error& error) {
    return error;
  }
  throw std::logic_error("the expected exception was not thrown");
}

}  // namespace weft::test
