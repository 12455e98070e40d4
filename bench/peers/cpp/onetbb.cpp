// oneTBB, with its default partitioner, in an arena of THREADS threads of which the caller is one.
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_for_each.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/parallel_scan.h>
#include <oneapi/tbb/parallel_sort.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include "works/loops.hpp"
#include "works/recursion.hpp"

namespace bench {
namespace {

using range = tbb::blocked_range<std::int64_t>;

struct onetbb : no_forks {
  static auto join(auto a, auto b) {
    std::pair<decltype(a()), decltype(b())> results;
    tbb::parallel_invoke([&] { results.first = a(); }, [&] { results.second = b(); });
    return results;
  }
};

constexpr auto loop = [](std::int64_t count, auto body) {
  tbb::parallel_for(range(0, count), [&body](const range& part) {
    const auto local = body;  // as its guide advises, so that the compiler can keep the captures in registers
    for (std::int64_t i = part.begin(), end = part.end(); i < end; ++i) local(i);
  });
};

constexpr auto spawn_each = [](std::int64_t count, auto body) {
  tbb::task_group group;
  for (std::int64_t i = 0; i < count; ++i) group.run([body, i] { body(i); });
  group.wait();
};

constexpr auto pipe = [](std::int64_t count, auto stage, auto sink) {
  std::int64_t next = 0;
  const auto source = [&](tbb::flow_control& flow) {
    if (next == count) flow.stop();
    return next++;
  };
  tbb::parallel_pipeline(16, tbb::make_filter<void, std::int64_t>(tbb::filter_mode::serial_in_order, source) &
                                 tbb::make_filter<std::int64_t, std::int64_t>(tbb::filter_mode::parallel, stage) &
                                 tbb::make_filter<std::int64_t, void>(tbb::filter_mode::serial_in_order, sink));
};

std::int64_t sum(const numbers& values) {
  const auto add = [&](const range& part, std::int64_t total) {
    return std::reduce(values.begin() + part.begin(), values.begin() + part.end(), total);
  };
  return tbb::parallel_reduce(range(0, std::ssize(values)), std::int64_t{0}, add, std::plus{});
}

void scan(const numbers& in, numbers& out) {
  const auto pass = [&](const range& part, std::int64_t total, bool is_final) {
    const auto first = in.begin() + part.begin();
    const auto last = in.begin() + part.end();
    if (!is_final) return std::reduce(first, last, total);
    return *std::prev(std::inclusive_scan(first, last, out.begin() + part.begin(), std::plus{}, total));
  };
  tbb::parallel_scan(range(0, std::ssize(in)), std::int64_t{0}, pass, std::plus{});
}

work_table in_arena(work_table works) {
  for (auto& [name, work] : works) {
    work = [inner = work](state& timer) {
      static const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads());
      static tbb::task_arena arena(threads());
      arena.execute([&] { inner(timer); });
    };
  }
  return works;
}

}  // namespace

std::vector<work_table> program_works() {
  const auto transform = [](const numbers& in, numbers& out, auto fn) {
    loop(std::ssize(in), [fn, from = in.data(), to = out.data()](std::int64_t i) { to[i] = fn(from[i]); });
  };
  return {
      in_arena(recursion_works<onetbb>::table()),
      in_arena(loop_works(loop)),
      in_arena(uneven_loop_works(loop)),
      in_arena(task_works(spawn_each)),
      in_arena(pipeline_works(pipe)),
      in_arena(reduce_works(sum)),
      in_arena(scan_works(scan)),
      in_arena(transform_works(transform)),
      in_arena(for_each_works([](numbers& values, auto fn) { tbb::parallel_for_each(values, fn); })),
      in_arena(sort_works([](auto& keys) { tbb::parallel_sort(keys); })),
  };
}

}  // namespace bench
