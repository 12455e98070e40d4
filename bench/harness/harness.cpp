#include "harness/harness.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <span>
#include <stdexcept>
#include <utility>

namespace bench {
namespace {

struct command_line {
  std::int64_t size = 0;
  int threads = 0;
  std::function<void(state&)> work{};
};

command_line& given() {
  static command_line values;
  return values;
}

void measure(state& timer) {
  given().work(timer);
  timer.counters["peak_bytes"] = memory_field("VmHWM");
}

BENCHMARK(measure)->UseRealTime();

int run(int argc, char** argv) {
  work_table works;
  for (const work_table& table : program_works()) works.insert(table.begin(), table.end());

  benchmark::Initialize(&argc, argv);
  const std::span arguments(argv, static_cast<std::size_t>(argc));
  if (arguments.size() == 4) given() = {.size = std::stoll(arguments[2]), .threads = std::stoi(arguments[3])};
  if (size() < 1 || threads() < 1 || !works.contains(arguments[1])) {
    std::cerr << "usage: " << arguments[0] << " WORK SIZE THREADS [--benchmark_...]\nworks:";
    for (const auto& [name, work] : works) std::cerr << ' ' << name;
    std::cerr << '\n';
    return 2;
  }

  given().work = works.at(arguments[1]);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return 0;
}

}  // namespace

std::int64_t size() { return given().size; }

int threads() { return given().threads; }

void wrong_result(std::source_location site) {
  std::cerr << "wrong result at " << site.file_name() << ':' << site.line() << '\n';
  std::_Exit(EXIT_FAILURE);
}

void sample(state& timer, const std::function<double()>& read, double share) {
  std::vector<double> readings;
  repeat(timer, 1, [&] { readings.push_back(read()); });
  timer.counters["figure"] = quantile(std::move(readings), share);
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.at(static_cast<std::size_t>(share * static_cast<double>(values.size() - 1)));
}

double nanoseconds_since(steady::time_point start) {
  return std::chrono::duration<double, std::nano>(steady::now() - start).count();
}

std::int64_t spin_for(steady::duration length) {
  const steady::time_point end = steady::now() + length;
  while (steady::now() < end) benchmark::ClobberMemory();
  return 1;
}

double memory_field(const std::string& name) {
  std::ifstream status("/proc/self/status");
  const std::string label = name + ':';
  for (std::string word; status >> word;) {
    if (double kibibytes = 0; word == label && status >> kibibytes) return kibibytes * 1024;
  }
  throw std::runtime_error("/proc/self/status has no " + name);
}

}  // namespace bench

int main(int argc, char** argv) { return bench::run(argc, argv); }
