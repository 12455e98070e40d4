// weft's forks, algorithms and sync calls. Every work can be run from a plain thread (WORK), from a sync task
// (WORK@task) or from a pausing task (WORK@fiber).
#include <stdexcept>
#include <stop_token>
#include <weft/algorithms.hpp>
#include <weft/tasks.hpp>

#include "works/loops.hpp"
#include "works/recursion.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

// Branches and bodies are temporaries, as lambdas written in the call would be. The peers get copies too.
struct weft_forks : no_forks {
  [[gnu::always_inline]] static auto join(auto a, auto b) { return weft::join(std::move(a), std::move(b)); }
};

constexpr auto loop = [](std::int64_t count, auto body) { weft::parallel_for(0, count, std::move(body)); };

constexpr auto spawn_each = [](std::int64_t count, auto body) {
  weft::with_scope([&](weft::sync_scope& s) {
    for (std::int64_t i = 0; i < count; ++i) s.spawn([body, i] { body(i); });
  });
};

std::int64_t sum(const numbers& values) {
  const auto term = [first = values.data()](std::int64_t i) { return first[i]; };
  return weft::parallel_reduce(0, std::ssize(values), std::int64_t{0}, term, std::plus{});
}

void copy_in_chunks(const numbers& in, numbers& out) {
  weft::parallel_for_chunks(0, std::ssize(in), [&](std::int64_t first, std::int64_t last) {
    std::copy(in.begin() + first, in.begin() + last, out.begin() + first);
  });
}

void inclusive_scan(const numbers& in, numbers& out) { weft::parallel_inclusive_scan(in, out.begin(), std::plus{}); }

void exclusive_scan(const numbers& in, numbers& out) {
  weft::parallel_exclusive_scan(in, out.begin(), std::int64_t{0}, std::plus{});
}

/// The work that times `call`, which returns SIZE.
auto time_call(auto call) {
  return [call](state& timer) { repeat_expecting(timer, size(), call); };
}

constexpr auto answer = [] { return size(); };

std::int64_t join_three() {
  const auto [a, b, c] = weft::join(answer, answer, answer);
  return a + b - c;
}

std::int64_t pass_cancellation_point() {
  weft::check_cancel();
  return size();
}

std::int64_t clean_up() {
  std::int64_t result = 0;
  {
    const auto guard = weft::finally([&] { result = size(); });
  }
  return result;
}

void with_stop_token(state& timer) {
  const std::stop_source source;
  repeat_expecting(timer, size(), [token = source.get_token()] { return weft::with_stop_token(token, answer); });
}

void take_scratch(state& timer) {
  weft::scratch<std::int64_t> counts;
  repeat(timer, 1, [&] { ++*counts.take(); });
  check(*counts.take() == timer.iterations());
}

void read_task_local(state& timer) {
  const weft::task_local<std::int64_t> local;
  local.with(size(), [&] { repeat_expecting(timer, size(), [&] { return *local.get(); }); });
}

std::int64_t throw_below(std::int64_t depth) {
  if (depth == 0) throw std::range_error("the deepest fork");
  return recursion<weft_forks>::add([depth] { return throw_below(depth - 1); }, answer);
}

void catch_from_forks(state& timer) {
  repeat(timer, 1, [] { check(throws<std::range_error>([] { throw_below(size()); })); });
}

/// How long after a deadline of SIZE ms a fork tree that would run for hours has unwound.
void stop_at_deadline(state& timer) {
  const std::chrono::milliseconds limit(size());
  sample(timer, [limit] {
    const steady::time_point deadline = steady::now() + limit;
    check(throws<weft::timed_out>([&] { weft::timeout(limit, [] { return recursion<weft_forks>::fib(60); }); }));
    return nanoseconds_since(deadline);
  });
}

work_table call_works() {
  return {
      {"join", time_call(join_three)},
      {"check_cancel", time_call(pass_cancellation_point)},
      {"timeout", time_call([] { return weft::timeout(1h, answer); })},
      {"shield", time_call([] { return weft::shield(answer); })},
      {"finally", time_call(clean_up)},
      {"bind_context", time_call([] { return weft::bind_context(answer)(); })},
      {"with_stop_token", with_stop_token},
      {"scratch", take_scratch},
      {"task_local", read_task_local},
      {"throw", catch_from_forks},
      {"deadline", stop_at_deadline},
  };
}

work_table from_every_caller(std::initializer_list<work_table> tables) {
  work_table works;
  for (const work_table& table : tables) {
    for (const auto& [name, work] : table) {
      works[name] = work;
      works[name + "@fiber"] = [work = work](state& timer) { weft::run([&](weft::fiber& /*f*/) { work(timer); }); };
      works[name + "@task"] = [work = work](state& timer) {
        weft::run([&](weft::fiber& f) { weft::compute(f, [&] { work(timer); }); });
      };
    }
  }
  return works;
}

}  // namespace

std::vector<work_table> program_works() {
  const work_table works = from_every_caller({
      recursion_works<weft_forks>::table(),
      loop_works(loop),
      uneven_loop_works(loop),
      task_works(spawn_each),
      reduce_works(sum),
      scan_works(inclusive_scan),
      output_works("exclusive_scan", exclusive_scan, sum_below),
      output_works("chunks", copy_in_chunks, std::identity{}),
      transform_works([](const numbers& in, numbers& out, auto fn) { weft::parallel_transform(in, out.begin(), fn); }),
      for_each_works([](numbers& values, auto fn) { weft::parallel_for_each(values, fn); }),
      find_works([](const numbers& values, auto predicate) { return weft::parallel_find_if(values, predicate); }),
      sort_works([](auto& keys) { weft::parallel_sort(keys, std::less{}); }),
      stable_sort_works([](auto& keys) { weft::parallel_stable_sort(keys, std::less{}); }),
      call_works(),
  });
  return {works};
}

}  // namespace bench
