// Cases that need a process of their own. Each child says what happened on its standard output.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <iostream>
#include <numeric>
#include <system_error>

#include <oneapi/tbb/global_control.h>

#include "pools.hpp"

namespace weft::test {
namespace {

/// The standard output of a child that must succeed, and say nothing on its standard error.
std::string quiet_output_of(const child_program& program, const std::vector<std::string>& variables = {}) {
  child_process child(program, variables);
  CHECK(child.wait() == 0);
  CHECK_THAT(child.errors(), Catch::Matchers::Equals(""));
  return child.output();
}

/// Makes one system call fail in every thread of this process, as a sandbox would.
void refuse_system_call(unsigned number, unsigned error) {
  std::array<sock_filter, 4> steps{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{steps.size(), steps.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) != 0)
    throw std::system_error(errno, std::generic_category(), "seccomp");
}

/// Forks, sorts, and runs sync tasks both from a fiber and from sync code.
int work_of_every_kind(const runtime& rt) {
  std::vector<int> numbers(100'000);
  std::atomic<int> tasks = 0;
  rt.run([&](fiber& f) {
    with_scope(f, [&](scope& s) {
      // Nobody waits for it in a way that would run it.
      s.spawn([&] { ++tasks; });
      pause_until(f, [&] { return tasks == 1; });
    });
    compute(f,
            [&] { parallel_for(0, 100'000, [&](int i) { numbers[static_cast<std::size_t>(i)] = i * 7 % 100'000; }); });
  });
  rt.install([&] {
    with_scope([&](sync_scope& s) { s.spawn([&] { ++tasks; }); });
    parallel_sort(numbers);
  });
  std::cout << (tasks == 2 && std::ranges::is_sorted(numbers) && numbers.back() == 99'999 ? "done;" : "wrong;")
            << std::flush;
  return 0;
}

const child_program print_concurrency("print_concurrency", [] {
  try {
    std::cout << concurrency();
  } catch (const usage_error& error) {
    std::cout << error.what();
  }
  return 0;
});

TEST_CASE("the default runtime follows WEFT_THREADS and WEFT_PARALLELISM") {
  CHECK(quiet_output_of(print_concurrency, {"WEFT_THREADS=5"}) == "5");
  CHECK(quiet_output_of(print_concurrency, {"WEFT_THREADS=5", "WEFT_PARALLELISM=Yes"}) == "5");
  CHECK(quiet_output_of(print_concurrency, {"WEFT_THREADS=5", "WEFT_PARALLELISM=NO"}) == "1");
  CHECK(quiet_output_of(print_concurrency, {"WEFT_THREADS="}) == quiet_output_of(print_concurrency));
}

TEST_CASE("a bad variable is a usage_error that names it and its value") {
  const std::string value = GENERATE("0", "-2", "4x", "2.5", "maybe", "99999999999999999999");
  for (const std::string name : {"WEFT_THREADS", "WEFT_PARALLELISM"})
    CHECK_THAT(quiet_output_of(print_concurrency, {(name + '=').append(value)}), contains(name) && contains(value));
}

const child_program on_one_processor("on_one_processor", [] {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &only);
  sched_setaffinity(0, sizeof only, &only);
  std::cout << concurrency() << ';';
  return work_of_every_kind(runtime()) + work_of_every_kind(runtime({.threads = 4}));
});

TEST_CASE("all work finishes on one processor") { CHECK(quiet_output_of(on_one_processor) == "1;done;done;"); }

int work_with_onetbb_limited_to(std::size_t threads) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
  work_of_every_kind(runtime({.threads = 8}));
  std::cout << tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  return 0;
}

const child_program limited_to_one("limited_to_one", [] { return work_with_onetbb_limited_to(1); });
const child_program limited_to_two("limited_to_two", [] { return work_with_onetbb_limited_to(2); });

TEST_CASE("all work finishes when the application limits oneTBB to one thread") {
  // On a single processor oneTBB 2021.8 warns of the one worker that it then starts all the same.
  child_process child(limited_to_one);
  CHECK(child.wait() == 0);
  CHECK(child.output() == "done;1");
}

TEST_CASE("an application's lower limit on oneTBB wins, without a warning") {
  CHECK(quiet_output_of(limited_to_two) == "done;2");
}

const child_program with_priorities("with_priorities", [] {
  const tbb::global_control one_worker(tbb::global_control::max_allowed_parallelism, 2);
  // Whichever is made first, the urgent runtime takes the only worker from the other.
  for (const std::size_t urgent : {0U, 1U}) {
    const auto made = [&](std::size_t which) {
      return runtime({.threads = 1, .priority = which == urgent ? priority::high : priority::low});
    };
    const std::array<runtime, 2> runtimes{made(0), made(1)};
    const auto queue_jobs = [&](std::size_t which, int count, const std::function<void()>& job) {
      runtimes.at(which).run([&](fiber& f) {
        with_scope(f, [&](scope& s) {
          for (int i = 0; i != count; ++i) s.spawn(job);
        });
      });
    };
    std::atomic<int> lazy_jobs = 0;
    std::atomic<bool> finished = false;
    std::vector<int> seen;
    const std::jthread background(queue_jobs, 1 - urgent, 5000, [&] {
      if (!finished) ++lazy_jobs, std::this_thread::sleep_for(2ms);
    });
    block_until([&] { return lazy_jobs > 0; });
    queue_jobs(urgent, 30, [&] { seen.push_back(lazy_jobs), std::this_thread::sleep_for(2ms); });
    finished = true;
    // Sharing equally would interleave about 30, and no preference at all would make the urgent ones wait for 5000.
    std::cout << (seen.front() < 5000 && seen.back() - seen.front() < 10 ? "first;" : "not first;");
  }
  return 0;
});

TEST_CASE("a runtime of higher priority gets oneTBB's threads first") {
  CHECK(quiet_output_of(with_priorities) == "first;first;");
}

/// Uses about `kibibytes` of stack.
[[gnu::noinline]] int use_stack(int kibibytes) {
  std::array<volatile char, 64 << 10> frame{};
  return (kibibytes > 64 ? use_stack(kibibytes - 64) : 0) + 1 + frame.back();
}

const child_program with_deep_sync_tasks("with_deep_sync_tasks", [] {
  for (const parallelism setting : {parallelism::no, parallelism::yes}) {
    std::cout << runtime({.parallelism = setting}).run([](fiber& f) {
      return with_scope(f, [&](scope& s) { return s.spawn(use_stack, 6400).join(f); });
    }) << ';';
  }
  return 0;
});

TEST_CASE("a sync task has more stack than a fiber, or oneTBB's default") {
  CHECK(quiet_output_of(with_deep_sync_tasks) == "100;100;");
}

const child_program with_steals("with_steals", [] {
  const runtime rt({.threads = 2});
  rt.install([] {
    meeting both(2);
    join([&] { both.attend(); }, [&] { both.attend(); });
  });
  return work_of_every_kind(rt);
});

const child_program losing_membarrier("losing_membarrier", [] {
  const runtime rt({.threads = 4});
  work_of_every_kind(rt);
  refuse_system_call(SYS_membarrier, EPERM);
  work_of_every_kind(rt);
  // The filter is inherited, so this one never has it.
  child_process never_had_it(with_steals);
  const int status = never_had_it.wait();
  std::cout << never_had_it.output();
  return status;
});

TEST_CASE("work finishes, and forks are still stolen, where membarrier is refused") {
  CHECK(quiet_output_of(losing_membarrier) == "done;done;done;");
}

const child_program without_threads("without_threads", [] {
  refuse_system_call(SYS_clone, EAGAIN);
  refuse_system_call(SYS_clone3, EAGAIN);
  work_of_every_kind(runtime({.threads = 4}));
  try {
    timeout(1h, [] {});
  } catch (const std::exception& error) {
    std::cout << error.what() << std::flush;
  }
  // A leak checker would want a thread of its own at exit.
  std::_Exit(0);
  return 0;
});

TEST_CASE("when no thread can be created, work finishes and what needs a thread says so") {
  child_process child(without_threads);
  CHECK(child.wait() == 0);
  CHECK_THAT(child.output(), contains("done;") && contains("thread"));
  CHECK_THAT(child.errors(), contains("cannot start a thread"));
}

const child_program forking("forking", [] {
  const runtime inherited({.threads = 4});
  work_of_every_kind(inherited);
  const pid_t child = fork();
  if (child == 0) {
    std::cout << inherited.install([] { return parallel_reduce(0, 100'000, 0, [](int) { return 1; }); }) << ';';
    std::_Exit(work_of_every_kind(runtime({.threads = 4})));
  }
  int status = 1;
  waitpid(child, &status, 0);
  return work_of_every_kind(inherited) + (status != 0 ? 1 : 0);
});

TEST_CASE("work finishes on both sides of a fork()") {
  // By default ThreadSanitizer ends a child that starts a thread.
  CHECK(quiet_output_of(forking, {"TSAN_OPTIONS=die_after_fork=0"}) == "done;100000;done;done;");
}

const child_program exiting_while_busy("exiting_while_busy", [] {
  static const runtime destroyed_at_exit({.threads = 4});
  static const runtime* const never_destroyed = new runtime({.threads = 4});
  static std::atomic<int> started = 0;
  const auto endless = [] { parallel_for(0, 2, [](int) { ++started, compute_until_cancelled(); }); };
  std::ignore = destroyed_at_exit.post(endless);
  std::ignore = never_destroyed->post(endless);
  block_until([] { return started >= 2; });
  return parallel_reduce(0, 42, 0, [](int) { return 1; });
});

TEST_CASE("a process exits cleanly with runtimes alive and busy") {
  child_process child(exiting_while_busy);
  CHECK(child.wait() == 42);
}

const child_program idling("idling", [] {
  const runtime rt({.threads = 4});
  rt.install([] { timeout(1h, [] {}); });
  work_of_every_kind(rt);
  // Threads linger for a moment, so this waits for one quiet spell.
  block_until([] {
    const auto sleeps = [] {
      rusage process{};
      rusage own{};
      getrusage(RUSAGE_SELF, &process);
      getrusage(RUSAGE_THREAD, &own);
      return process.ru_nvcsw - own.ru_nvcsw;
    };
    const long sleeps_before = sleeps();
    const std::clock_t used_before = std::clock();
    std::this_thread::sleep_for(300ms);
    // ThreadSanitizer has a thread that wakes ten times a second.
    const long allowed = sanitized ? 4 : 0;
    return sleeps() - sleeps_before <= allowed && std::clock() - used_before < CLOCKS_PER_SEC / 200;
  });
  return 0;
});

TEST_CASE("an idle runtime neither runs nor wakes") { CHECK(quiet_output_of(idling) == "done;"); }

const child_program reporting("reporting", [] {
  print_report({.kind = report_kind::unreached, .task = "quiet", .message = "never printed"});
  for (int i = 0; i != 12; ++i) print_report({.kind = report_kind::restart, .task = "db", .message = "lost"});
  print_report({.task = "odd", .message = "one\nweft: two\x1b[2J"});
  return 0;
});

TEST_CASE("the default report folds repeats, skips unreached failures and keeps text on one line") {
  child_process child(reporting);
  CHECK(child.wait() == 0);
  const std::string errors = child.errors();
  CHECK_THAT(errors, contains("weft: restart in task \"db\": lost\n") && contains("lost [10 times]\n"));
  CHECK_THAT(errors, !contains("never printed") && !contains("\nweft: two") && !contains("\x1b"));
  CHECK_THAT(errors, contains("weft: failure in task \"odd\": one"));
  CHECK(std::ranges::count(errors, '\n') <= 4);
}

}  // namespace
}  // namespace weft::test
