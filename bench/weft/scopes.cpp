// Scopes, tasks and combinators.
#include <optional>
#include <stdexcept>

#include "weft/pausing.hpp"
#include "works/loops.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

/// The work that times `call(fiber&)`, which returns SIZE.
auto time_call(auto call) {
  return [call](state& timer) {
    weft::run([&](weft::fiber& f) { repeat_expecting(timer, size(), [&] { return call(f); }); });
  };
}

void spawn_join(weft::fiber& f, state& timer) {
  weft::with_scope(f,
                   [&](weft::scope& s) { repeat_expecting(timer, size(), [&] { return s.spawn(answer).join(f); }); });
}

void spawn_sync(weft::fiber& f, state& timer) {
  time_increments(timer, size(), size(), [&](numbers& counts) {
    weft::with_scope(f, [&](weft::scope& s) {
      for (std::int64_t& count : counts) s.spawn([&count] { ++count; });
    });
  });
}

void spawn_wait(weft::fiber& f, state& timer) {
  time_increments(timer, size(), size(), [&](numbers& counts) {
    weft::with_scope(f, {.limit = 8}, [&](weft::scope& s) {
      for (std::int64_t& count : counts) s.spawn_wait(f, [&count] { ++count; });
    });
  });
}

void spawn_detached(weft::fiber& f, state& timer) {
  std::vector<weft::task<std::int64_t>> tasks;
  repeat(timer, size(), [&, count = size()] {
    while (std::ssize(tasks) < count) tasks.push_back(weft::spawn(answer));
    for (const weft::task<std::int64_t>& task : tasks) check(task.join(f) == count);
    tasks.clear();
  });
}

void park_cancel(weft::fiber& f, state& timer) {
  repeat(timer, size(), [&] { with_parked_tasks(f, [] {}); });
}

void parked_memory(weft::fiber& f, state& timer) {
  const auto in_use = [] { return memory_field("VmRSS") + memory_field("VmPTE"); };
  static const double at_start = in_use();  // once, because later repetitions may reuse the first one's stacks
  sample(timer, [&] {
    double parked = 0;
    with_parked_tasks(f, [&] { parked = in_use(); });
    return (parked - at_start) / static_cast<double>(size());
  });
}

void crash(weft::fiber& f, state& timer) {
  const auto body = [](weft::scope& s) { s.spawn([](weft::fiber& /*f*/) { throw std::runtime_error("planned"); }); };
  repeat(timer, 1, [&] { check(throws<weft::crashed>([&] { weft::with_scope(f, body); })); });
}

void expire(weft::fiber& f, state& timer) {
  repeat(timer, 1, [&] { check(throws<weft::timed_out>([&] { weft::timeout(f, 1ns, [&] { return park(f); }); })); });
}

std::int64_t all_of_two(weft::fiber& f) {
  const auto [a, b] = weft::all(f, answer, answer);
  return (a + b) / 2;
}

std::int64_t with_background(weft::fiber& f) {
  return weft::with_scope(f, [&](weft::scope& s) {
    s.spawn_background([](weft::fiber& task) { park(task); });
    weft::yield(f);
    return size();
  });
}

constexpr auto pipe = [](std::int64_t count, auto stage, auto sink) {
  weft::run([&](weft::fiber& root) {
    std::int64_t next = 0;
    const auto source = [&](weft::fiber& /*f*/) { return next < count ? std::optional(next++) : std::nullopt; };
    weft::pipeline(root, 16, source, stage, [&](weft::fiber& /*f*/, std::int64_t item) { sink(item); });
  });
};

}  // namespace

work_table scope_works() {
  work_table works = pipeline_works(pipe);
  works.insert({
      {"spawn_join", weft_works::as_root(spawn_join)},
      {"spawn_sync", weft_works::as_root(spawn_sync)},
      {"spawn_wait", weft_works::as_root(spawn_wait)},
      {"detached", weft_works::as_root(spawn_detached)},
      {"park_cancel", weft_works::as_root(park_cancel)},
      {"parked_memory", weft_works::as_root(parked_memory)},
      {"crash", weft_works::as_root(crash)},
      {"timeout_expired", weft_works::as_root(expire)},
      {"all", time_call(all_of_two)},
      {"background", time_call(with_background)},
      {"race", time_call([](weft::fiber& f) { return weft::race(f, park, answer); })},
      {"scope", time_call([](weft::fiber& f) { return weft::with_scope(f, [](weft::scope&) { return size(); }); })},
      {"timeout", time_call([](weft::fiber& f) { return weft::timeout(f, 1h, size); })},
      {"compute", time_call([](weft::fiber& f) { return weft::compute(f, size); })},
      {"blocking", time_call([](weft::fiber& f) { return weft::blocking(f, size); })},
  });
  return works;
}

}  // namespace bench
