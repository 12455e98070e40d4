#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <map>

#include <boost/property_tree/json_parser.hpp>

#include <weft/join.hpp>
#include <weft/supervisor.hpp>

#include "scratch_folder.hpp"
#include "support/test.hpp"

namespace weft::test {
namespace {

struct trace_event {
  std::string phase, category, name, then;
  int thread;
  double time;
};

/// Throws if the file is not valid JSON.
std::vector<trace_event> read_trace(const std::string& path) {
  boost::property_tree::ptree array;
  boost::property_tree::read_json(path, array);
  std::vector<trace_event> events;
  for (const auto& [key, each] : array) {
    events.push_back({each.get<std::string>("ph"), each.get("cat", ""), each.get("name", ""), each.get("args.then", ""),
                      each.get<int>("tid"), each.get<double>("ts")});
  }
  return events;
}

struct traced_run {
  explicit traced_run(const child_program& program, const std::string& setting = "WEFT_THREADS=2")
      : process(program, {"WEFT_TRACE=" + path, setting}) {}

  /// Waits for the process, and reads its trace.
  int finish() {
    const int status = process.wait();
    events = read_trace(path);
    return status;
  }

  [[nodiscard]] std::vector<trace_event> all(const std::string& category, const std::string& name) const {
    std::vector<trace_event> found;
    std::ranges::copy_if(events, std::back_inserter(found),
                         [&](const trace_event& each) { return each.category == category && each.name == name; });
    return found;
  }

  /// Whether each thread's events are in order of time, and its slices nest and end.
  [[nodiscard]] bool is_well_formed() const {
    std::map<int, std::pair<int, double>> threads;
    for (const trace_event& each : events) {
      auto& [depth, time] = threads[each.thread];
      depth += static_cast<int>(each.phase == "B") - static_cast<int>(each.phase == "E");
      if (depth < 0 || each.time < std::exchange(time, each.time)) return false;
    }
    return std::ranges::all_of(threads, [](const auto& each) { return each.second.first == 0; });
  }

  scratch_folder folder;
  std::string path = folder / "trace.json";
  child_process process;
  const pid_t process_id = process.pid();
  std::vector<trace_event> events;
};

void run_named(const std::string& name) {
  run([&](fiber& f) { with_scope(f, [&](scope& s) { s.spawn(named(name), [] {}); }); });
}

void switch_often(int times) {
  run([&](fiber& f) {
    const auto take_turns = [&](fiber& own) {
      for (int turn = 0; turn < times / 2; ++turn) yield(own);
    };
    all(f, take_turns, take_turns);
  });
}

const child_program of_every_kind("traces every kind of work", [] {
  return run_main([](fiber& f) {
    with_scope(f, {.on_crash = on_crash::report}, [&](scope& s) {
      const channel<int> numbers;
      s.spawn(named("listener"), [numbers](fiber& own) { numbers.recv(own); });
      s.spawn(named("faulty"), [] { panic("planted"); });
      yield(f);
      numbers.send(f, 1);
    });
    blocking(f, [] {});
  });
});

TEST_CASE("a trace shows tasks, their pauses, their calls and their crashes") {
  traced_run traced(of_every_kind, GENERATE("WEFT_PARALLELISM=no", "WEFT_THREADS=2"));
  REQUIRE(traced.finish() == 0);
  CHECK(traced.is_well_formed());
  REQUIRE(traced.all("pausing", "listener").size() == 2);
  REQUIRE(traced.all("pause", "channel::recv").size() == 1);
  CHECK(traced.all("pause", "channel::recv")[0].thread == traced.all("pausing", "listener")[0].thread);
  CHECK(traced.all("sync", "faulty").size() == 1);
  CHECK(traced.all("failure", "faulty").size() == 1);
  CHECK(std::ranges::count(traced.events, "crashed", &trace_event::then) == 1);
  REQUIRE(traced.all("call", "root").size() == 1);
  CHECK(traced.all("call", "root")[0].thread != traced.process_id);
}

const child_program with_a_steal("traces a steal", [] {
  return run_main([](fiber& /*f*/) {
    std::atomic<bool> stolen = false;
    join([&] { block_until([&] { return stolen.load(); }); }, [&] { stolen = true; });
  });
});

TEST_CASE("a trace shows a steal on the thief's thread") {
  traced_run traced(with_a_steal);
  REQUIRE(traced.finish() == 0);
  REQUIRE(traced.all("steal", "root").size() == 1);
  CHECK(traced.all("steal", "root")[0].thread != traced.process_id);
}

const child_program with_restarts("traces restarts", [] {
  return run_main([](fiber& f) {
    supervise(f, {child("flaky", [](fiber&) { panic("planted"); }).policy(backoff{.initial = 0s, .max_restarts = 2})});
  });
});

TEST_CASE("a trace shows each attempt of a child, its restarts and the give-up") {
  traced_run traced(with_restarts, GENERATE("WEFT_PARALLELISM=no", "WEFT_THREADS=2"));
  REQUIRE(traced.finish() == 1);
  CHECK(traced.is_well_formed());
  CHECK(traced.all("pausing", "flaky").size() == 3);
  CHECK(traced.all("restart", "flaky").size() == 2);
  CHECK(traced.all("give_up", "flaky").size() == 1);
}

const std::string hostile_name = std::string("\"},\n\\ \x1b é 😀 ") + '\0';

const child_program with_odd_names("traces odd names", [] {
  for (const std::string& name : {hostile_name, std::string("a\xff"), std::string(), std::string(1 << 20, 'x')})
    run_named(name);
  return 0;
});

TEST_CASE("a trace is valid JSON whatever a task is named") {
  traced_run traced(with_odd_names);
  REQUIRE(traced.finish() == 0);
  for (const std::string& name : {hostile_name, std::string("a\uFFFD"), std::string(), std::string(512, 'x')})
    CHECK(traced.all("sync", name).size() == 1);
}

const child_program abandoning("traces an abandonment", [] {
  const auto root = [](fiber& f) {
    spawn(named("stuck"), [](fiber& own) { shield([&] { std::raise(SIGTERM), sleep_for(own, unlimited); }); });
    sleep_for(f, unlimited);
  };
  return run_main(root, 0s);
});
const child_program exiting("traces an exit", [] {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): that is the case under test
  return run_main([](fiber& f) { spawn(named("stuck"), [](fiber&) { std::exit(70); }).join(f); });
});

TEST_CASE("a trace is complete when run_main abandons its tasks, or one of them calls exit") {
  traced_run traced(*GENERATE(&abandoning, &exiting));
  CHECK(traced.finish() == 70);
  CHECK(traced.all("pausing", "stuck").size() == 1);
}

const child_program hanging("traces a hang", [] {
  run_named("last words");
  return pause();
});

TEST_CASE("a process that hangs and is killed leaves a valid trace of what it did") {
  traced_run traced(hanging);
  block_until([&] {
    std::ostringstream text;
    text << std::ifstream(traced.path).rdbuf();
    return text.str().find("last words") != std::string::npos;
  });
  traced.process.signal(SIGKILL);
  CHECK(traced.finish() == -SIGKILL);
  CHECK(traced.all("sync", "last words").size() == 1);
}

const child_program long_running("traces a long run", [] {
  switch_often(2'000);
  const std::size_t before = mallinfo2().uordblks + mallinfo2().hblkhd;
  switch_often(40'000);
  return mallinfo2().uordblks + mallinfo2().hblkhd < before + (256 << 10) ? 0 : 1;
});

TEST_CASE("a long trace takes no more memory than a short one") {
  traced_run traced(long_running);
  CHECK(traced.process.wait() == 0);
  CHECK(std::filesystem::file_size(traced.path) > 4 << 20);
}

const child_program filling_the_disk("traces to a full disk", [] {
  std::signal(SIGXFSZ, SIG_IGN);
  const rlimit limit{50'000, 50'000};
  setrlimit(RLIMIT_FSIZE, &limit);
  switch_often(2'000);
  return 0;
});

TEST_CASE("a trace that can no longer be written says so and stays valid, and the program goes on") {
  traced_run traced(filling_the_disk);
  CHECK(traced.finish() == 0);
  CHECK_THAT(traced.process.errors(), contains("the trace ends here"));
  CHECK(!traced.all("pause", "yield").empty());
}

TEST_CASE("a second process with the same WEFT_TRACE writes a file of its own") {
  traced_run first(hanging);
  block_until([&] { return std::ifstream(first.path).get() == '['; });
  child_process second(with_odd_names, {"WEFT_TRACE=" + first.path});
  const std::string own_path = first.path + '.' + std::to_string(second.pid());
  CHECK(second.wait() == 0);
  CHECK(std::ranges::count(read_trace(own_path), "sync", &trace_event::category) == 4);
}

TEST_CASE("a trace path that cannot be written is an error that names it") {
  const scratch_folder folder;
  const std::string path = folder / GENERATE("missing/trace.json", "");
  child_process process(of_every_kind, {"WEFT_TRACE=" + path});
  CHECK(process.wait() == 1);
  CHECK_THAT(process.errors(), contains("WEFT_TRACE: cannot write \"" + path + "\""));
}

}  // namespace
}  // namespace weft::test
