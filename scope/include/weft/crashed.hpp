#pragma once

#include <exception>
#include <source_location>
#include <stdexcept>
#include <string>
#include <vector>

#include <weft/detail/counted.hpp>
#include <weft/detail/region.hpp>
#include <weft/errors.hpp>
#include <weft/report.hpp>

namespace weft {
namespace detail {
class reporter;
}

/// A task let an exception escape. Copies are cheap and share one record.
class crashed : public std::exception {
 public:
  /// Records that `cause` ended `task`, which was started at `site`.
  /// A `cause` that is itself a `crashed` is taken as it is, not wrapped again.
  crashed(const std::exception_ptr& cause, std::string task, std::source_location site) noexcept;
  crashed(const std::exception_ptr& cause, const detail::task_info& task) noexcept;

  /// The task, the site and the message in one line.
  [[nodiscard]] const char* what() const noexcept override;
  /// The text of the original exception.
  [[nodiscard]] const std::string& message() const noexcept;
  /// The name of the task that crashed. One without a name goes by its spawn's `file:line`.
  [[nodiscard]] const std::string& task() const noexcept;
  /// Where `panic` was called, or else where the task was spawned.
  [[nodiscard]] std::source_location site() const noexcept;
  /// The original exception.
  [[nodiscard]] std::exception_ptr cause() const noexcept;
  /// Every further failure of the same scope and the scopes around it, in the order they happened.
  [[nodiscard]] const std::vector<crashed>& others() const noexcept;

  /// The original exception if it is an `Error`, or null. The pointer is valid as long as this object.
  template <class Error>
  [[nodiscard]] const Error* cause_as() const noexcept {
    return detail::exception_cast<Error>(cause());
  }

  /// This failure with `further` added to `others()`. Each failure is listed once, however often it is given.
  [[nodiscard]] crashed with_others(const std::vector<crashed>& further) const;

  /// This failure as a report. The message also names the `others()`.
  [[nodiscard]] report to_report(report_kind kind = report_kind::failure) const;

  /// Whether both tell of the same crash, whatever their `others()`.
  [[nodiscard]] bool same_crash(const crashed& other) const noexcept;

  /// Reports this crash and each of its `others()` to `sink`, but for those that have been reported before.
  void report_once(detail::reporter& sink, report_kind kind = report_kind::failure) const noexcept;

  /// For when there is no memory to list it beside `thrown`: reports whatever it holds that `thrown` does not, and
  /// keeps that out of every later `with_others`.
  void spill(detail::reporter& sink, const crashed& thrown) const noexcept;

  crashed(const crashed& other) noexcept;
  crashed& operator=(const crashed& other) noexcept;
  ~crashed() override;

 private:
  struct record;
  struct list;
  void fill(const std::exception_ptr& cause, detail::function_ref<std::string()> task,
            std::source_location site) noexcept;

  detail::ref<const record> record_;
  detail::ref<const list> others_;
};

/// What `panic` throws.
class panicked : public std::runtime_error {
 public:
  panicked(const std::string& why, std::source_location site) : std::runtime_error(why), site_(site) {}
  /// Where `panic` was called.
  [[nodiscard]] std::source_location site() const noexcept { return site_; }

 private:
  std::source_location site_;
};

/// Crashes the calling task by throwing `panicked`. The `crashed` that results points at this line.
[[noreturn]] inline void panic(const std::string& why, std::source_location site = std::source_location::current()) {
  throw panicked(why, site);
}

/// Thrown by `task::join` when the joined task was cancelled and so has no result.
class task_cancelled : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "weft: the task was cancelled"; }
};

}  // namespace weft
