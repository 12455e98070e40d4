// Loops and algorithms, written once for every C++ library. Each function takes the library's way of doing the job.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "harness/harness.hpp"

namespace bench {

using numbers = std::vector<std::int64_t>;

/// 0, 1, 2 and so on: SIZE numbers.
inline const numbers& counting() {
  static const numbers values = [] {
    numbers made(size());
    std::iota(made.begin(), made.end(), 0);
    return made;
  }();
  return values;
}

/// Times `round(counts)`, which must add one to each of `count` counts. `items` is as for `repeat`.
template <class Round>
void time_increments(state& timer, std::int64_t count, std::int64_t items, Round round) {
  numbers counts(count);
  repeat(timer, items, [&] { round(counts); });
  check(std::ranges::count(counts, timer.iterations()) == count);
}

/// `loop(count, body)` calls body(0) to body(count - 1).
template <class Loop>
work_table loop_works(Loop loop) {
  const auto axpy = [loop](state& timer) {
    const std::vector<float> x(size(), 0.5F);
    std::vector<float> y(size(), 0);
    float factor = 2;  // its sign alternates, so that the sums stay exact
    repeat(timer, 1, [&] {
      loop(std::ssize(y), [a = factor, in = x.data(), out = y.data()](std::int64_t i) { out[i] += a * in[i]; });
      factor = -factor;
    });
    check(std::ranges::count(y, static_cast<float>(timer.iterations() % 2)) == size());
  };
  const auto nested = [loop](state& timer) {
    constexpr std::int64_t width = 16;
    time_increments(timer, size() * width, 1, [&](numbers& cells) {
      loop(size(), [&](std::int64_t i) { loop(width, [row = &cells[i * width]](std::int64_t j) { ++row[j]; }); });
    });
  };
  return {{"axpy", axpy}, {"nested_loops", nested}};
}

/// `loop` is as above, set up for bodies of unequal cost. Here the cost grows with the cube of the index.
template <class Loop>
work_table uneven_loop_works(Loop loop) {
  const auto uneven = [loop](state& timer) {
    time_increments(timer, size(), 1, [&](numbers& counts) {
      loop(size(), [&counts, count = size()](std::int64_t i) {
        std::uint64_t value = i;
        for (auto steps = 1'000 * i / count * i / count * i / count; steps > 0; --steps) value = scramble(value);
        benchmark::DoNotOptimize(value);
        ++counts[i];
      });
    });
  };
  return {{"uneven", uneven}};
}

/// `sum(values)` adds them up.
template <class Sum>
work_table reduce_works(Sum sum) {
  const auto reduce = [sum](state& timer) {
    repeat_expecting(timer, sum_below(size()), [&sum, &values = counting()] { return sum(values); });
  };
  return {{"reduce", reduce}};
}

/// `fill(in, out)` must leave expected(i) in out[i].
template <class Fill, class Expected>
work_table output_works(const char* name, Fill fill, Expected expected) {
  const auto work = [fill, expected](state& timer) {
    const numbers& in = counting();
    numbers out(size(), -1);
    repeat(timer, 1, [&] { fill(in, out); });
    check(std::ranges::equal(out, in, {}, {}, expected));
  };
  return {{name, work}};
}

/// `scan(in, out)` writes the inclusive prefix sums.
template <class Scan>
work_table scan_works(Scan scan) {
  return output_works("scan", scan, [](std::int64_t i) { return sum_below(i + 1); });
}

/// `transform(in, out, fn)` writes fn of each value.
template <class Transform>
work_table transform_works(Transform transform) {
  static constexpr auto flip = [](std::int64_t value) { return ~value; };
  return output_works("transform", [transform](const numbers& in, numbers& out) { transform(in, out, flip); }, flip);
}

/// `for_each(values, fn)` calls fn on each value.
template <class ForEach>
work_table for_each_works(ForEach for_each) {
  const auto work = [for_each](state& timer) {
    time_increments(timer, size(), 1, [&](numbers& counts) { for_each(counts, [](std::int64_t& n) { ++n; }); });
  };
  return {{"for_each", work}};
}

/// `find(values, predicate)` returns an iterator to the first match, which lies three quarters of the way along.
template <class Find>
work_table find_works(Find find) {
  const auto work = [find](state& timer) {
    const std::int64_t wanted = size() / 4 * 3;
    repeat_expecting(timer, wanted, [&, &values = counting()] {
      return *find(values, [wanted](std::int64_t value) { return value >= wanted; });
    });
  };
  return {{"find_if", work}};
}

/// `spawn_each(count, body)` starts a task for each of body(0) to body(count - 1), and waits for them.
template <class SpawnEach>
work_table task_works(SpawnEach spawn_each) {
  const auto work = [spawn_each](state& timer) {
    time_increments(timer, size(), size(), [&](numbers& counts) {
      spawn_each(size(), [cells = counts.data()](std::int64_t i) { ++cells[i]; });
    });
  };
  return {{"tiny_tasks", work}};
}

/// `pipe(count, stage, sink)` passes 0 to count - 1 through `stage`, 16 at a time, and in order into `sink`.
template <class Pipe>
work_table pipeline_works(Pipe pipe) {
  const auto work = [pipe](state& timer) {
    constexpr std::int64_t count = 1'000;
    const auto stage = [cost = std::chrono::nanoseconds(size())](std::int64_t item) { return item + spin_for(cost); };
    repeat(timer, count, [&] {
      std::int64_t received = 0;
      pipe(count, stage, [&received](std::int64_t item) { check(item == ++received); });
      check(received == count);
    });
  };
  return {{"pipeline", work}};
}

}  // namespace bench
