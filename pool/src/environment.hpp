#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>

#include <weft/detail/context.hpp>
#include <weft/detail/counted.hpp>
#include <weft/options.hpp>

namespace weft::detail {

class pool;
class runtime_state;

/// Where a runtime's reports go. It is counted because a task's handle may outlive the runtime.
class reporter final : public counted {
 public:
  explicit reporter(std::function<void(const report&)> handler);

  /// Delivers what `make` returns. A handler that throws loses nothing: the report is then printed.
  void send(function_ref<report()> make) noexcept;

 private:
  std::function<void(const report&)> handler_;
  std::recursive_mutex one_at_a_time_;
};

/// What all the tasks of one runtime share.
class environment {
 public:
  /// Throws `usage_error` for an option out of range. With `own_threads` false, `parallelism::yes` starts no thread.
  explicit environment(const runtime_options& options, bool own_threads = true);
  environment(const environment&) = delete;
  environment& operator=(const environment&) = delete;
  ~environment();

  /// The default runtime's, set up from `WEFT_PARALLELISM` and `WEFT_THREADS`.
  static environment& process_default();

  /// The running code's.
  static environment& current() { return *current_region().task->env; }

  /// Reports `failure` of the task in `where`.
  static void report_failure(report_kind kind, const region& where, const std::exception_ptr& failure) noexcept;

  const weft::parallelism parallelism;
  const std::size_t threads;
  const std::size_t fiber_stack;
  const ref<reporter> reports;
  const ref<pool> workers;

  region outside;  ///< Holds sync code on plain threads.
  region runs;     ///< The parent of every run, and so the root of a dump.
  atomic<std::uint64_t> restarts{0};
  /// Null for the default environment, whose runtime starts only with the first `run`.
  runtime_state* runtime = nullptr;

 private:
  task_info plain_thread_;
};

/// Prints how often the reports that `print_report` folded have come.
void flush_folded_reports() noexcept;

/// Says on stderr that a report was lost for lack of memory.
void report_out_of_memory() noexcept;

}  // namespace weft::detail
