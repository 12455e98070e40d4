// weft_stress SECONDS [SEED]
//
// Runs rounds of random programs on real threads. Each round has its own seed, from which it draws a runtime, the
// processors to use and its programs. Starting with a failed round's seed repeats its programs, though not their
// timing.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <future>
#include <iostream>
#include <optional>
#include <random>
#include <vector>

#include <boost/lexical_cast/try_lexical_convert.hpp>

#include <weft/tasks.hpp>

#include "dice.hpp"
#include "host.hpp"
#include "support/sanitizers.hpp"
#include "workloads.hpp"

namespace weft::stress {
namespace {

using namespace std::chrono_literals;
using wall = std::chrono::steady_clock;

constexpr auto longest_round = 60s;
constexpr int programs_per_caller = 24;

struct round_plan {
  explicit round_plan(std::uint64_t number) : seed(number), chance(number) {}

  [[nodiscard]] std::string text() const {
    return "seed " + std::to_string(seed) + " (" +
           (threads == 0 ? "parallelism::no" : std::to_string(threads) + " threads") +
           (simulated ? ", simulated" : "") + (one_processor ? ", one processor" : "") + ")";
  }

  std::uint64_t seed;
  dice chance;
  int threads = chance.pick(std::array{0, 1, 2, 2, 3, 4, 8, 16});
  bool simulated = chance.one_in(10);
  bool one_processor = chance.one_in(4);
  int callers = chance.between(1, 4);
};

[[noreturn]] void fail(const round_plan& plan, const std::string& problem) {
  std::cout << "FAILED at " << plan.text() << ": " << problem << '\n' << std::flush;
  std::_Exit(EXIT_FAILURE);  // other threads may be stuck
}

void call_programs(const round_plan& plan, const runtime& rt, const runtime_options& options, findings& found,
                   dice chance) {
  const runner run = [&](const root& body) {
    if (plan.simulated) return simulate(chance.next(), body, options);
    chance.one_in(4) ? rt.post(body).get() : rt.run(body);
  };
  for (int count = 0; count < programs_per_caller; ++count) {
    const workload program = !plan.simulated && chance.one_in(16) ? run_echo_traffic
                             : chance.one_in(2)                   ? run_supervision_tree
                                                                  : run_random_program;
    program(run, found, chance.next());
  }
}

void play(round_plan& plan, findings& found) {
  const runtime_options options{.parallelism = plan.threads == 0 ? parallelism::no : parallelism::yes,
                                .threads = plan.threads,
                                .on_report = found.sink()};
  std::optional<runtime> rt(options);
  const wall::time_point deadline = wall::now() + longest_round;
  std::vector<std::future<void>> callers;
  callers.reserve(plan.callers);
  for (int count = 0; count < plan.callers; ++count) {
    callers.push_back(std::async(
        std::launch::async, [&, seed = plan.chance.next()] { call_programs(plan, *rt, options, found, dice(seed)); }));
  }
  for (std::future<void>& each : callers) {
    if (each.wait_until(deadline) == std::future_status::timeout) {
      // Said first, in case the dump hangs too.
      std::cout << "HANG at " << plan.text() << '\n' << std::flush;
      fail(plan, "these tasks have not ended:\n" + rt->dump());
    }
    each.get();
  }
  const std::future<void> ending = std::async(std::launch::async, [&] { rt.reset(); });
  if (ending.wait_for(longest_round) == std::future_status::timeout) fail(plan, "the runtime's destructor hangs");
  if (const std::string violation = found.violation(); !violation.empty()) fail(plan, violation);
}

/// Caches fill during the first quarter of the run. After that, memory must stay near the most that was used then.
class memory_watch {
 public:
  explicit memory_watch(wall::time_point warm_at) : warm_at_(warm_at) {}

  void check(const round_plan& plan) {
    const memory_use used = memory_use::now();
    if (++rounds_ <= fewest_warming_rounds || wall::now() < warm_at_) {
      warm_ = {std::max(warm_.heap, used.heap), std::max(warm_.resident, used.resident)};
    } else if (used.heap > warm_.heap + heap_slack || used.resident > warm_.resident + resident_slack) {
      fail(plan, "memory grew from " + warm_.text() + " to " + used.text());
    }
  }

 private:
  static constexpr int fewest_warming_rounds = 100;
  static constexpr std::size_t heap_slack = std::size_t{4} << 20U;
  static constexpr std::size_t resident_slack = std::size_t{32} << 20U;

  wall::time_point warm_at_;
  int rounds_ = 0;
  memory_use warm_;
};

void print_totals(wall::duration elapsed, std::uint64_t rounds, const findings& found) {
  std::cout << elapsed / 1s << " s: " << rounds << " rounds, " << found.programs.get() << " programs, "
            << found.tasks.get() << " tasks, " << found.crashes.get() << " crashes, " << found.restarts.get()
            << " restarts, " << found.items.get() << " items, " << found.dropped.get() << " reported as dropped, "
            << found.bytes.get() << " bytes echoed; " << memory_use::now().text() << '\n'
            << std::flush;
}

void stress_for(std::chrono::seconds length, std::uint64_t first_seed) {
  std::cout << "weft_stress " << length.count() << ' ' << first_seed << '\n' << std::flush;
  const processors machine;
  const wall::time_point start = wall::now();
  memory_watch memory(start + (length / 4));
  const wall::duration between_totals = std::clamp<wall::duration>(length / 6, 5s, 60s);
  findings found;
  std::uint64_t rounds = 0;
  for (wall::time_point next_totals = start + between_totals; wall::now() < start + length; ++rounds) {
    if (wall::now() > next_totals) {
      print_totals(wall::now() - start, rounds, found);
      next_totals += between_totals;
    }
    round_plan plan(first_seed + rounds);
    plan.one_processor ? machine.use_one(plan.seed) : machine.use_all();
    play(plan, found);
    // A sanitizer holds on to freed memory.
    if (!test::sanitized) memory.check(plan);
  }
  print_totals(wall::now() - start, rounds, found);
  std::cout << "passed\n";
}

}  // namespace
}  // namespace weft::stress

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape): the default report of one will do
  using boost::conversion::try_lexical_convert;
  int seconds = 0;
  std::uint64_t seed = std::random_device()();
  if (count < 2 || count > 3 || !try_lexical_convert(arguments[1], seconds) || seconds < 1 ||
      (count == 3 && !try_lexical_convert(arguments[2], seed))) {
    std::cerr << "usage: weft_stress SECONDS [SEED], both whole numbers, and SECONDS at least 1\n";
    return 2;
  }
  weft::stress::stress_for(std::chrono::seconds(seconds), seed);
}
