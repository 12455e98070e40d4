#include "environment.hpp"

#include <strings.h>

#include <string>

#include "cpu_count.hpp"
#include "pool.hpp"
#include "process.hpp"
#include "settings.hpp"
#include "trace.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t most_threads = 4096;
constexpr std::size_t smallest_fiber_stack = std::size_t{32} << 10;
constexpr std::size_t largest_fiber_stack = std::size_t{1} << 30;

std::size_t within(quantity given, std::size_t least, std::size_t most, const char* what) {
  const std::size_t value = given.at_least(least, what);
  if (value > most)
    refuse(what, "it is " + std::to_string(value) + ", but must be at most " + std::to_string(most) + ".");
  return value;
}

std::size_t thread_count(const runtime_options& options) {
  const std::size_t asked = options.threads.is_unlimited() ? 0 : within(options.threads, 0, most_threads, "threads");
  if (options.parallelism == parallelism::no) return 1;
  return asked != 0 ? asked : usable_processors();
}

runtime_options options_from_variables() {
  runtime_options options;
  if (const std::string text = setting("WEFT_PARALLELISM"); strcasecmp(text.c_str(), "no") == 0) {
    options.parallelism = parallelism::no;
  } else if (!text.empty() && strcasecmp(text.c_str(), "yes") != 0) {
    refuse("WEFT_PARALLELISM", "it is \"" + printable(text) + "\", but must be yes or no.");
  }
  options.threads = numeric_setting("WEFT_THREADS", 1, most_threads).value_or(0);
  return options;
}

}  // namespace

reporter::reporter(std::function<void(const report&)> handler)
    : handler_(handler ? std::move(handler) : print_report) {}

void reporter::send(function_ref<report()> make) noexcept {
  try {
    const report item = make();
    if (tracing()) trace_report(item);
    // The handler must not be cut short by the cancellation of whichever task happens to call it.
    region shielded(barrier::shield);
    if (this_thread.current != nullptr) shielded.attach_within(*this_thread.current);
    const scoped_value inside(this_thread.current, this_thread.current != nullptr ? &shielded : nullptr);
    const sync_code no_pausing;
    const std::lock_guard hold(one_at_a_time_);
    try {
      handler_(item);
    } catch (...) {
      print_report(item);
      print_report({.task = "on_report", .message = describe(std::current_exception())});
    }
  } catch (...) {
    report_out_of_memory();
  }
}

environment::environment(const runtime_options& options, bool own_threads)
    : parallelism(options.parallelism),
      threads(thread_count(options)),
      fiber_stack(within(options.fiber_stack, smallest_fiber_stack, largest_fiber_stack, "fiber_stack")),
      reports(make_ref<reporter>(options.on_report)),
      workers(make_ref<pool>(own_threads && parallelism == parallelism::yes ? threads : 0, options.priority, reports)),
      plain_thread_{.env = this} {
  start_tracing();
  outside.task = runs.task = &plain_thread_;
  outside.make_uncancellable();
}

environment::~environment() { workers->stop(); }

environment& environment::process_default() {
  struct from_variables : environment {
    from_variables() : environment(options_from_variables()) {}
  };
  return per_process<from_variables>();
}

void environment::report_failure(report_kind kind, const region& where, const std::exception_ptr& failure) noexcept {
  const task_info& task = *where.task;
  task.env->reports->send([&] { return report{kind, task.display_name(), describe(failure), task.site, failure}; });
}

region& default_region() { return environment::process_default().outside; }

}  // namespace weft::detail

std::size_t weft::concurrency() { return detail::environment::current().threads; }
