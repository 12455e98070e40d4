// Dumps, metrics and stalls, beyond the cases among the runtime's own tests.

#include <weft/join.hpp>
#include <weft/retry.hpp>

#include "support/test.hpp"

namespace weft::test {
namespace {

PARALLEL_BEHAVIOUR("a dump and the metrics show sync tasks that run, and count those that wait for a thread") {
  std::atomic<int> running = 0;
  run([&](fiber& f) {
    with_scope(f, [&](scope& s) {
      for (int count = 0; count < threads + 3; ++count)
        s.spawn(named("cruncher"), [&] { ++running, compute_until_cancelled(); });
      pause_until(f, [&] { return running == threads; });
      CHECK_THAT(dump(), contains("\n  cruncher (inspection_test.cpp:") && contains("): running, sync\n") &&
                             contains("sync tasks that wait for a thread: 3\n"));
      CHECK(metrics().tasks == 1U + threads);
      CHECK(metrics().queued_sync == 3);
      s.cancel();
    });
  });
  CHECK(rt.metrics().tasks == 0);
  CHECK(rt.metrics().queued_sync == 0);
}

BEHAVIOUR("a dump says how long a task has waited, and that it is cancelled") {
  explore([](fiber& f) {
    const event release;
    with_scope(f, [&](scope& s) {
      const task<void> stubborn = s.spawn([&](fiber& own) { shield([&] { release.wait(own); }); });
      sleep_for(f, 90s);
      stubborn.cancel();
      CHECK_THAT(dump(), contains("waiting for event::wait since 90.000 s ago, cancelled\n"));
      release.set();
    });
  });
}

PARALLEL_BEHAVIOUR("the metrics count steals") {
  std::atomic<bool> stolen = false;
  rt.install([&] { join([&] { block_until([&] { return stolen.load(); }); }, [&] { stolen = true; }); });
  CHECK(rt.metrics().steals == 1);
}

BEHAVIOUR("the metrics count restarts") {
  run([](fiber& f) {
    CHECK_THROWS_AS(retry(f, backoff{.initial = 0s, .max_restarts = 3}, [] { panic("planted"); }), panicked);
  });
  CHECK(rt.metrics().restarts == 3);
}

TEST_CASE("a task that holds its thread is no stall until another's timer is due, and on_report may then dump") {
  std::string text;
  std::atomic<bool> reported = false;
  clock::time_point reported_at;
  clock::time_point due;
  const runtime rt({.parallelism = parallelism::no, .on_report = [&](const report& item) {
                      text = std::string(to_string(item.kind)) + ": " + rt.dump();
                      reported_at = clock::now();
                      reported = true;
                    }});
  rt.run([&](fiber& f) {
    with_scope(f, [&](scope& s) {
      s.spawn([&](fiber&) { block_until([&] { return reported.load(); }); });
      sleep_until(f, due = clock::now() + 1400ms);
    });
  });
  CHECK(reported_at >= due);
  CHECK_THAT(text, contains("stall: root (") && contains("waiting for sleep_until") && contains("): running\n"));
}

}  // namespace
}  // namespace weft::test
