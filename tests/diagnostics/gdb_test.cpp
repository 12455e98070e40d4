#include <csignal>
#include <cstdio>
#include <filesystem>

#include "scratch_folder.hpp"
#include "support/test.hpp"

namespace weft::test {
namespace {

/// More than fit in the first few mappings of stacks.
constexpr int sleepers = 14;

[[gnu::noinline]] void wait_for_a_number(fiber& f, const channel<int>& numbers) {
  numbers.recv(f);
  yield(f);
}

[[gnu::noinline]] void wait_for_ever(fiber& f) {
  sleep_for(f, unlimited);
  yield(f);
}

const child_program parked("stops with parked tasks", [] {
  const int status = run_main([](fiber& f) {
    const channel<int> numbers;
    with_scope(f, [&](scope& s) {
      s.spawn(named("listener\n\xff"), wait_for_a_number, numbers);
      for (int count = 0; count < sleepers; ++count) s.spawn(named("sleeper"), wait_for_ever);
      yield(f);
      s.spawn(named("latecomer"), [](fiber&) {});
      std::raise(SIGTRAP);
      s.cancel();
    });
  });
  // gdb itself can lose track of a process that exits with several threads, so it is not asked for the status.
  std::fprintf(stderr, "the run ended with %d\n", status);
  return status;
});

const std::string this_program = std::filesystem::read_symlink("/proc/self/exe");

/// What gdb prints for `commands`, on this program with a copy of the library that has no debug information.
class debugger {
 public:
  debugger() {
    child_process strip({WEFT_STRIP, "--strip-all", "-o", folder / WEFT_SONAME, WEFT_LIBRARY});
    REQUIRE(strip.wait() == 0);
  }

  [[nodiscard]] std::string run(const std::vector<std::string>& commands) const {
    std::vector<std::string> line{WEFT_GDB, "-batch", "-nx", "-iex", "set debuginfod enabled off", "-x", WEFT_SCRIPT};
    for (const std::string& each : commands) line.insert(line.end(), {"-ex", each});
    line.insert(line.end(), {"--args", this_program, std::string(child_flag), parked.name()});
    child_process gdb(line, {"LD_LIBRARY_PATH=" + (folder / "")});
    gdb.wait();
    return gdb.output() + gdb.errors();
  }

  scratch_folder folder;
};

int occurrences(const std::string& part, const std::string& text) {
  int count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

void check_backtraces(const std::string& output) {
  INFO(output);
  CHECK_THAT(output, contains("   1 root (gdb_test.cpp:"));
  CHECK_THAT(output, contains("   2   listener\\n\\xff (gdb_test.cpp:"));
  CHECK(occurrences("): running\n", output) == 1);
  CHECK(occurrences("): not started\n", output) == 1);
  CHECK(occurrences("): waiting for channel::recv\n", output) == 1);
  CHECK(occurrences("wait_for_a_number (", output) == 1);
  CHECK(occurrences("): waiting for sleep_for\n", output) == sleepers);
  CHECK(occurrences("wait_for_ever (", output) == sleepers);
}

TEST_CASE("gdb lists the tasks of a live process with their backtraces, and the process can go on") {
  const std::string output = debugger().run({"run", "weft bt", "continue"});
  check_backtraces(output);
  CHECK_THAT(output, contains("the run ended with 0"));
}

TEST_CASE("gdb lists the tasks in a core file with their backtraces") {
  const debugger gdb;
  const std::string core = gdb.folder / "core";
  INFO(gdb.run({"run", "gcore " + core}));
  check_backtraces(gdb.run({"core-file " + core, "weft bt"}));
}

TEST_CASE("gdb picks tasks by name or number, and says when there is none") {
  const std::string output =
      debugger().run({"weft tasks", "run", "weft tasks late", "weft apply 2 backtrace", "weft tasks nobody"});
  INFO(output);
  CHECK_THAT(output, contains("weft: there is no process"));
  CHECK_THAT(output, contains("latecomer"));
  CHECK_THAT(output, contains("wait_for_a_number ("));
  CHECK_THAT(output, !contains("sleeper"));
  CHECK_THAT(output, contains("weft: no task matches nobody"));
}

}  // namespace
}  // namespace weft::test
