// The runtime, its timers and its threads.
#include <sys/resource.h>

#include "weft/pausing.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

/// The work that times `call(runtime&)`, which returns SIZE.
auto time_call(auto call) {
  return [call](state& timer) {
    weft::runtime rt(quiet_options());
    repeat_expecting(timer, size(), [&] { return call(rt); });
  };
}

void make_runtime(state& timer) {
  repeat_expecting(timer, size(), [] {
    weft::runtime rt(quiet_options());
    return rt.run([](weft::fiber& f) { return weft::compute(f, size); });
  });
}

/// The p99 lateness of SIZE calls of `sleep(1ms)`, made while every thread of the pool spins.
void lateness_under_load(weft::fiber& f, state& timer, const std::function<void(steady::duration)>& sleep) {
  std::atomic<int> spinning = 0;
  const auto spin = [&spinning] {
    ++spinning;
    while (!weft::cancel_requested()) spin_for(100us);
  };
  weft::with_scope(f, [&](weft::scope& s) {
    for (int i = 0; i < threads(); ++i) s.spawn(spin);
    while (spinning < threads()) weft::sleep_for(f, 1ms);
    sample(timer, [&] {
      std::vector<double> lateness(size());
      for (double& late : lateness) {
        const steady::time_point due = steady::now() + 1ms;
        sleep(1ms);
        late = nanoseconds_since(due);
        check(late >= 0);
      }
      return quantile(lateness, 0.99);
    });
    s.cancel();
  });
}

void timer_lateness(weft::fiber& f, state& timer) {
  lateness_under_load(f, timer, [&f](steady::duration length) { weft::sleep_for(f, length); });
}

void thread_lateness(weft::fiber& f, state& timer) {
  lateness_under_load(f, timer, [](steady::duration length) { std::this_thread::sleep_for(length); });
}

/// How often the threads of this process have gone to sleep. Each wake-up of an idle thread ends in one.
double sleeps_so_far() {
  rusage usage{};
  check(getrusage(RUSAGE_SELF, &usage) == 0);
  return static_cast<double>(usage.ru_nvcsw);
}

/// Starts every kind of thread, gives them SIZE ms to settle, and counts their wake-ups during as long again.
void idle(weft::fiber& f, state& timer) {
  sample(timer, [&f] {
    check(weft::compute(f, [] { return weft::timeout(1h, size); }) == size());
    check(weft::blocking(f, size) == size());
    check(weft::spawn(answer).join(f) == size());
    double wake_ups = 0;
    weft::event counted;
    const std::jthread observer([&] {
      const std::chrono::milliseconds length(size());
      std::this_thread::sleep_for(length);
      const double before = sleeps_so_far();
      std::this_thread::sleep_for(length);
      wake_ups = sleeps_so_far() - before - 1;  // the observer's own sleep
      counted.set();
    });
    counted.wait(f);
    return wake_ups;
  });
}

void compute_after_idle(weft::fiber& f, state& timer) {
  sample(timer, [&f] {
    weft::sleep_for(f, std::chrono::milliseconds(size()));
    const steady::time_point start = steady::now();
    check(weft::compute(f, size) == size());
    return nanoseconds_since(start);
  });
}

void dump(state& timer) {
  weft::runtime rt(quiet_options());
  rt.run([&](weft::fiber& f) {
    with_parked_tasks(f, [&] { repeat(timer, size(), [&] { check(std::ssize(rt.dump()) > size()); }); });
  });
}

void simulate(state& timer) {
  const auto sleep_for_hours = [](weft::fiber& f) {
    const weft::clock::time_point start = weft::clock::now();
    for (std::int64_t i = 0; i < size(); ++i) weft::sleep_for(f, 1h);
    return (weft::clock::now() - start) / 1h;
  };
  repeat(timer, size(), [&] { check(weft::simulate(1, sleep_for_hours) == size()); });
}

}  // namespace

work_table runtime_works() {
  return {
      {"run", time_call([](weft::runtime& rt) { return rt.run(answer); })},
      {"post", time_call([](weft::runtime& rt) { return rt.post(answer).get(); })},
      {"install", time_call([](weft::runtime& rt) { return rt.install(size); })},
      {"runtime", make_runtime},
      {"timer_lateness", weft_works::as_root(timer_lateness)},
      {"thread_lateness", weft_works::as_root(thread_lateness)},
      {"idle", weft_works::as_root(idle)},
      {"compute_burst", weft_works::as_root(compute_after_idle)},
      {"dump", dump},
      {"simulate", simulate},
  };
}

}  // namespace bench
