// Deadlines that must get past a supervisor whose thread is held by the work to be stopped.

#include "support/test.hpp"

#include <weft/weft.hpp>

using namespace weft::test;

namespace {

std::atomic<bool> went_on = false;

void computes(fiber& f) { weft::compute(f, compute_until_cancelled); }

void forks(fiber& /*f*/) { weft::join(compute_until_cancelled, compute_until_cancelled); }

void spawns(fiber& f) {
  weft::with_scope(f, [](weft::scope& s) {
    for (int i = 0; i < 10'000; ++i) s.spawn(compute_until_cancelled);
  });
  went_on = true;
}

void supervises(fiber& f) {
  weft::supervise_until_done(f, {weft::child("inner", computes).restart(weft::restart::transient)});
  went_on = true;
}

void supervise_briefly(fiber& f, const weft::child_spec& busy) {
  weft::timeout(f, 20ms, [&] { weft::supervise(f, {busy}); });
}

}  // namespace

BEHAVIOUR("a deadline stops the whole of a busy child, whatever other budgets are in force") {
  const auto child = GENERATE(computes, forks, spawns, supervises);
  run([&](fiber& f) {
    const weft::work_group unrelated(f, {.max_running = 1, .shutdown_timeout = 1h});
    CHECK_THROWS_AS(supervise_briefly(f, weft::child("busy", child)), weft::timed_out);
  });
  CHECK_FALSE(went_on);
}

BEHAVIOUR("a deadline stops a busy child of posted work") {
  CHECK_THROWS_AS(rt.post(supervise_briefly, weft::child("busy", computes)).get(), weft::timed_out);
}

TEST_CASE("a child that works for a sibling's orderly stop is left to finish") {
  fixture(GENERATE(0, 2)).run([](fiber& f) {
    using line = weft::channel<int>;
    const auto store = [](fiber& own, const line& asked, const line& answered) {
      asked.recv(own);
      weft::compute(own, [] { std::this_thread::sleep_for(400ms), weft::check_cancel(); });
      answered.send(own, 1);
      pause_until_cancelled(own);
    };
    const auto front = [](fiber& own, const line& asked, const line& answered, const line& events) {
      events.send(own, 0);
      weft::wait_for_stop(own);
      asked.send(own, 1);
      events.send(own, answered.recv(own).value_or(0));
    };
    const line asked(1);
    const line answered(1);
    const line events(1);
    const weft::supervisor both(
        {weft::child("store", store, asked, answered), weft::child("front", front, asked, answered, events).grace(5s)});
    weft::with_scope(f, [&](weft::scope& s) {
      s.spawn_background([&](fiber& own) { both.run(own); });
      events.recv(f);
    });
    CHECK(events.try_recv() == 1);
  });
}

TEST_CASE("a busy child gets its whole grace each time") {
  fixture(GENERATE(0, 2)).run([](fiber& f) {
    for (int round = 0; round < 2; ++round) {
      const auto start = weft::clock::now();
      CHECK_THROWS_AS(supervise_briefly(f, weft::child("busy", computes).grace(400ms)), weft::timed_out);
      CHECK(weft::clock::now() - start >= 400ms);
    }
  });
}
