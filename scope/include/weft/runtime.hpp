#pragma once

#include <cxxabi.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <source_location>
#include <stop_token>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include <weft/detail/call_site.hpp>
#include <weft/options.hpp>
#include <weft/posted.hpp>
#include <weft/task.hpp>

namespace weft {

/// A reading of a runtime's counters. The fields are read one after another, not at one instant.
struct runtime_metrics {
  std::size_t tasks = 0;             ///< Live tasks, but for sync ones that are still queued.
  std::uint64_t steals = 0;          ///< Forks stolen so far.
  std::size_t queued_sync = 0;       ///< Sync tasks and `compute` calls that wait for a thread.
  std::size_t queued_pausing = 0;    ///< Pausing tasks that are ready and wait for their thread.
  std::size_t queued_blocking = 0;   ///< `blocking` calls that wait for a thread.
  std::size_t fiber_threads = 0;     ///< Threads that run pausing tasks just now.
  std::uint64_t restarts = 0;        ///< Restarts after a failure so far.
  std::size_t stack_high_water = 0;  ///< The most bytes of stack that a pausing task was seen to use, in whole pages.
};

namespace detail {

class runtime_state;
using root_body = function_ref<void(fiber&)>;

/// Throws `usage_error` if the caller has a C++ runtime of its own, whose exceptions tasks could not keep apart.
void require_shared_cxx_runtime(const void* callers_exceptions = abi::__cxa_get_globals());

/// Calls `body`, and cancels `root` if the caller is cancelled meanwhile: by a deadline or a stop token around a run.
/// The library is handed the caller's copy of it, for the reason given at `stop_relay`.
inline void follow_caller(region& root, function_ref<void()> body) {
  require_shared_cxx_runtime();
  const std::stop_callback relay(current_stop_token(), [&root] { root.cancel(); });
  body();
}
using caller_follower = decltype(&follow_caller);

[[nodiscard]] runtime_state& default_runtime();
[[nodiscard]] ref<pending_failure> new_pending_failure(runtime_state& state);
void run_here(runtime_state& state, root_body root, std::source_location site, caller_follower follow = follow_caller);
void post_task(runtime_state& state, ref<task_record> task);
/// Runs `root` as the root of a run of its own, in a task that `post_task` started.
void run_posted(fiber& f, root_body root);
/// `options` is null for the default runtime.
[[nodiscard]] int run_program(const runtime_options* options, function_ref<int(fiber&)> root, timespan shutdown_timeout,
                              std::source_location site, caller_follower follow = follow_caller);

/// Gives `runner` a `root_body` that calls `root`, of either kind, and returns the result of `root`.
template <class Runner, class Root>
auto with_root(Runner runner, Root&& root, std::source_location site) {
  return call_through<fiber&>(runner, [&](fiber& f) { return invoke_within(f, site, std::forward<Root>(root)); });
}

template <class Root>
int run_program_of(const runtime_options* options, Root&& root, timespan shutdown_timeout, std::source_location site) {
  const auto status = [&](fiber& f) -> int {
    if constexpr (std::is_void_v<decltype(invoke_within(f, site, std::forward<Root>(root)))>) {
      invoke_within(f, site, std::forward<Root>(root));
      return 0;
    } else {
      return invoke_within(f, site, std::forward<Root>(root));
    }
  };
  return run_program(options, status, shutdown_timeout, site);
}

}  // namespace detail

/// A pool, fiber threads and a sink for reports. Threads start when first needed, and an idle runtime uses no CPU.
/// Every member may be called from several threads at once.
class runtime {
 public:
  /// Throws `usage_error` for an option out of range. It does not read `WEFT_PARALLELISM` or `WEFT_THREADS`.
  explicit runtime(const runtime_options& options = {});
  runtime(const runtime&) = delete;
  runtime& operator=(const runtime&) = delete;
  /// Cancels and awaits posted work. No call of `run` or `install` may be in progress.
  /// Destroying it from one of its own tasks ends the process with a message.
  ~runtime();

  /// Runs `root` as a task on the calling thread. When it ends, cancels and awaits what the run still owns, and then
  /// returns its result or throws its exception. Inside a task or a fork it is a `usage_error`.
  template <class Root>
  auto run(Root&& root, std::source_location site = std::source_location::current()) const {
    return detail::with_root([&](auto&& body) { detail::run_here(*state_, body, site); }, std::forward<Root>(root),
                             site);
  }

  /// `post([named,] fn, args...)` starts a task of either kind on the runtime's own threads, as the root of a run, and
  /// returns a future at once. The future gets its result, its exception, or `task_cancelled`. May be called anywhere.
  WEFT_DETAIL_WITH_CALL_SITE(post, const, post_at)

  /// Calls `work`, which is sync code, on the calling thread, with this runtime's pool behind its forks and scopes.
  template <std::invocable Work>
  decltype(auto) install(Work&& work) const {
    return detail::call_through([&](auto&& call) { install_erased(call); }, std::forward<Work>(work));
  }

  /// The tree of live tasks, each with its name, site and state, and what it waits for and since when.
  /// It needs no help from the tasks' threads, so it works when they are stuck.
  [[nodiscard]] std::string dump() const;

  [[nodiscard]] runtime_metrics metrics() const;

 private:
  template <class First, class... Rest>
  auto post_at(std::source_location site, First&& first, Rest&&... rest) const {
    if constexpr (std::same_as<std::remove_cvref_t<First>, named>) {
      return post_as(&first, site, std::forward<Rest>(rest)...);
    } else {
      return post_as(nullptr, site, std::forward<First>(first), std::forward<Rest>(rest)...);
    }
  }

  template <class Fn, class... Args>
  auto post_as(const named* name, std::source_location site, Fn&& fn, Args&&... args) const {
    if constexpr (detail::check_task<std::decay_t<Fn>, std::decay_t<Args>...>()) {
      using result = detail::task_result<std::decay_t<Fn>, std::decay_t<Args>...>;
      // Members are destroyed last to first, so the captures are gone before the future is ready.
      struct posting {
        detail::delivery<result> outcome;
        std::tuple<std::decay_t<Fn>, std::decay_t<Args>...> captures;

        void operator()(fiber& f) {
          const std::source_location origin = detail::this_thread.current->task->site;
          const auto root = [&](fiber& own) {
            return std::apply([&](auto&... each) { return detail::invoke_within(own, origin, std::move(each)...); },
                              captures);
          };
          outcome.record(
              [&] { return detail::with_root([&](auto&& body) { detail::run_posted(f, body); }, root, origin); });
        }
      };
      detail::require_shared_cxx_runtime();
      std::promise<result> promise;
      auto failure = detail::new_pending_failure(*state_);
      posted<result> future(promise.get_future(), failure);
      posting work{{std::move(promise), std::move(failure)}, {std::forward<Fn>(fn), std::forward<Args>(args)...}};
      detail::ref<detail::task_record> record(new detail::closure_task<posting>(1, site, std::move(work)), false);
      if (name != nullptr) record->set_name(name->name);
      detail::post_task(*state_, std::move(record));
      return future;
    }
  }

  void install_erased(detail::function_ref<void()> work) const;

  std::unique_ptr<detail::runtime_state> state_;
};

/// `runtime::run` on the default runtime, which starts on first use and reads `WEFT_PARALLELISM` (`yes` or `no`) and
/// `WEFT_THREADS`. A bad value is a `usage_error`.
template <class Root>
auto run(Root&& root, std::source_location site = std::source_location::current()) {
  return detail::with_root([&](auto&& body) { detail::run_here(detail::default_runtime(), body, site); },
                           std::forward<Root>(root), site);
}

/// `runtime::dump` of the caller's runtime, or of the default one outside any.
[[nodiscard]] std::string dump();
/// `runtime::metrics` of the same.
[[nodiscard]] runtime_metrics metrics();

/// How long `run_main` lets a shutdown take, unless it is told otherwise.
inline constexpr std::chrono::seconds default_shutdown_timeout{30};

/// Runs a whole program on the default runtime, and returns its exit status: the `int` that `root` returned or 0,
/// 1 after printing an exception that escaped, or 128 plus the number of a SIGINT or SIGTERM, which cancels `root`.
///
/// Shutdown begins with such a signal or with the end of `root`. On a second signal, or once it has outlasted both
/// `shutdown_timeout` and the graces and budgets in force, the live tasks are printed and the process exits with 70.
template <class Root>
int run_main(Root&& root, timespan shutdown_timeout = default_shutdown_timeout,
             std::source_location site = std::source_location::current()) {
  return detail::run_program_of(nullptr, std::forward<Root>(root), shutdown_timeout, site);
}

/// The same on a runtime of its own.
template <class Root>
  requires(!std::convertible_to<Root, timespan>)
int run_main(const runtime_options& options, Root&& root, timespan shutdown_timeout = default_shutdown_timeout,
             std::source_location site = std::source_location::current()) {
  return detail::run_program_of(&options, std::forward<Root>(root), shutdown_timeout, site);
}

}  // namespace weft
