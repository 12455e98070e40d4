// What every C++ benchmark program shares. A program runs one work per process, so that no library's idle threads or
// global settings outlive its own measurement:
//
//   PROGRAM WORK SIZE THREADS [Google Benchmark's options]
#pragma once

#include <benchmark/benchmark.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <source_location>
#include <string>
#include <vector>

namespace bench {

using state = benchmark::State;
using steady = std::chrono::steady_clock;
using work_table = std::map<std::string, std::function<void(state&)>>;

/// The works that this program offers. Each program defines it, and the harness supplies `main`.
std::vector<work_table> program_works();

/// SIZE, whose meaning each work chooses. The optimiser cannot see through this call.
[[nodiscard]] std::int64_t size();

/// THREADS: how many threads the library under test may keep busy.
[[nodiscard]] int threads();

/// Ends the process, naming `site`.
[[noreturn]] void wrong_result(std::source_location site);

/// Ends the process unless a result is `right`.
inline void check(bool right, std::source_location site = std::source_location::current()) {
  if (!right) wrong_result(site);
}

/// Whether `fn` throws an `Error`.
template <class Error, class Fn>
[[nodiscard]] bool throws(Fn fn) {
  try {
    fn();
  } catch (const Error&) {
    return true;
  }
  return false;
}

/// Times `step`, which handles `items` items. The work's figure is the time per item.
template <class Step>
void repeat(state& timer, std::int64_t items, Step step) {
  for ([[maybe_unused]] auto iteration : timer) {
    step();
    benchmark::ClobberMemory();
  }
  timer.counters["items"] = static_cast<double>(items);
}

/// Times one small operation, which must return `expected`.
template <class Result, class Operation>
void repeat_expecting(state& timer, const Result& expected, Operation operation,
                      std::source_location site = std::source_location::current()) {
  repeat(timer, 1, [&] { check(operation() == expected, site); });
}

/// For works that take their own readings: the figure is the given quantile of what `read` returns.
void sample(state& timer, const std::function<double()>& read, double share = 0.5);

/// The value below which `share` of `values` lie.
[[nodiscard]] double quantile(std::vector<double> values, double share);

[[nodiscard]] double nanoseconds_since(steady::time_point start);

/// Keeps the thread busy for `length` without calling any library under test. Returns 1, to be counted.
std::int64_t spin_for(steady::duration length);

/// A field of /proc/self/status, such as "VmRSS", in bytes.
[[nodiscard]] double memory_field(const std::string& name);

/// 0 + 1 + ... + (count - 1).
[[nodiscard]] constexpr std::int64_t sum_below(std::int64_t count) { return count * (count - 1) / 2; }

/// SplitMix64: the suite's source of repeatable randomness, the same in every language.
[[nodiscard]] constexpr std::uint64_t scramble(std::uint64_t value) {
  value += 0x9e3779b97f4a7c15U;
  value = (value ^ (value >> 30U)) * 0xbf58476d1ce4e5b9U;
  value = (value ^ (value >> 27U)) * 0x94d049bb133111ebU;
  return value ^ (value >> 31U);
}

}  // namespace bench
