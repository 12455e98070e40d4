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

/// Outlasts the watchdog's first looks, and fails if that has cancelled it.
void works_for_a_while() { std::this_thread::sleep_for(400ms), weft::check_cancel(); }

/// Supervises `child` until that has stopped `source`, which cancels the root as a signal would.
void supervise_until_stopped(const fixture& setting, const std::stop_source& source, const weft::child_spec& child) {
  const auto whole_run = [&] { setting.run([&](fiber& f) { weft::supervise(f, {child}); }); };
  CHECK_THROWS_AS(weft::with_stop_token(source.get_token(), whole_run), weft::cancelled);
}

/// A child that runs `job` in a group of its own, and waits to be cancelled.
weft::child_spec owner_of(const auto& job) {
  const auto owner = [&job](fiber& f) {
    weft::work_group(f, {.max_running = 1}).spawn(weft::unchecked(job));
    pause_until_cancelled(f);
  };
  return weft::child("owner", weft::unchecked(owner));
}

/// Does what it is told, as it starts and in its handler.
struct obedient {
  using order = std::function<void(fiber&)>;
  obedient(fiber& f, const order& first) { first(f); }
  static void handle(fiber& f, const order& next) { next(f); }
};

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
      weft::compute(own, works_for_a_while);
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

BEHAVIOUR("a deadline stops a busy child that has a sibling and no stop timeout") {
  const auto busy = weft::child("busy", computes).stop_timeout(weft::unlimited);
  run([&](fiber& f) {
    const auto both = [&] { weft::supervise(f, {weft::child("idle", pause_until_cancelled), busy}); };
    CHECK_THROWS_AS(weft::timeout(f, 20ms, both), weft::timed_out);
  });
}

BEHAVIOUR("cancelling a supervisor stops the busy group of its child") {
  std::stop_source source;
  const auto job = [&] { source.request_stop(), compute_until_cancelled(); };
  run([&](fiber& f) {
    const auto supervised = [&] { weft::supervise(f, {owner_of(job)}); };
    CHECK_THROWS_AS(weft::with_stop_token(source.get_token(), supervised), weft::cancelled);
  });
}

TEST_CASE("a group works on through the grace of a child of a cancelled root") {
  std::stop_source source;
  weft::flush_result result{};
  const auto server = [&](fiber& f) {
    const weft::work_group group(f, {.max_running = 1});
    source.request_stop();
    weft::wait_for_stop(f);
    group.spawn(works_for_a_while);
    result = group.flush(f);
  };
  supervise_until_stopped(fixture(GENERATE(0, 2)), source, weft::child("server", weft::unchecked(server)).grace(1min));
  CHECK(result.flushed);
  CHECK(result.given_up == 0);
}

TEST_CASE("a spawned task works on for the cleanup of a child of a cancelled root") {
  std::stop_source source;
  bool helped = false;
  const auto server = [&](fiber& f) {
    const auto goodbye = weft::finally([&] { weft::spawn(works_for_a_while).join(f), helped = true; });
    source.request_stop();
    pause_until_cancelled(f);
  };
  supervise_until_stopped(fixture(GENERATE(0, 2)), source, weft::child("server", weft::unchecked(server)));
  CHECK(helped);
}

BEHAVIOUR("cancelling the root stops a spawned task while a child waits for its group") {
  std::stop_source source;
  const auto starter = [&](fiber& f) {
    const weft::work_group unused(f, {.max_running = 1});
    weft::spawn([&](fiber& own) { source.request_stop(), computes(own); });
  };
  supervise_until_stopped(
      *this, source,
      weft::child("starter", weft::unchecked(starter)).restart(weft::restart::temporary).stop_timeout(100ms));
}

BEHAVIOUR("cancelling the root stops the busy group of an actor") {
  std::stop_source source;
  const auto job = [&] { source.request_stop(), compute_until_cancelled(); };
  const obedient::order first = [&](fiber& f) { weft::work_group(f, {.max_running = 1}).spawn(weft::unchecked(job)); };
  supervise_until_stopped(*this, source, weft::actor("owner", weft::address<obedient>(), weft::unchecked(first)));
}

TEST_CASE("a busy handler is cancelled only if its actor has a grace") {
  const bool has_grace = GENERATE(false, true);
  std::stop_source source;
  bool completed = false;
  const weft::address<obedient> mail;
  REQUIRE(mail.try_send(obedient::order([&](fiber& f) {
    source.request_stop();
    weft::compute(f, has_grace ? compute_until_cancelled : works_for_a_while);
    completed = true;
  })));
  weft::child_spec actor = weft::actor("busy", mail, weft::unchecked(obedient::order([](fiber&) {})));
  if (has_grace) actor.grace(1ms);
  fixture setting(GENERATE(0, 2));
  supervise_until_stopped(setting, source, actor);
  CHECK(completed != has_grace);
  std::ignore = setting.reports.take(weft::report_kind::dropped);
}

TEST_CASE("in a subtree, a child's group works on until that child's turn to stop") {
  std::stop_source source;
  const weft::event front_runs;
  const weft::event finished;
  const auto job = [&] { source.request_stop(), works_for_a_while(), finished.set(); };
  const auto store = [&](fiber& f) {
    front_runs.wait(f);
    weft::work_group(f, {.max_running = 1}).spawn(weft::unchecked(job));
    pause_until_cancelled(f);
  };
  const auto front = [&](fiber& f) { front_runs.set(), finished.wait(f); };
  const auto subtree = [&](fiber& f) {
    weft::supervise(f, {weft::child("store", weft::unchecked(store)),
                        weft::child("front", weft::unchecked(front)).restart(weft::restart::transient).grace(10s)});
  };
  supervise_until_stopped(fixture(GENERATE(0, 2)), source, weft::child("subtree", weft::unchecked(subtree)));
  CHECK(finished.is_set());
}

TEST_CASE("an actor that is cancelled while it is built begins no handler") {
  std::stop_source source;
  bool began = false;
  const weft::address<obedient> mail;
  REQUIRE(mail.try_send(obedient::order([&](fiber&) { began = true; })));
  const obedient::order first = [&](fiber&) { source.request_stop(), block_until(weft::cancel_requested); };
  fixture setting(GENERATE(0, 2));
  supervise_until_stopped(setting, source, weft::actor("slow", mail, weft::unchecked(first)));
  CHECK_FALSE(began);
  CHECK(setting.reports.take(weft::report_kind::dropped).size() == 1);
}

BEHAVIOUR("a kill stops a busy handler after its stop timeout") {
  const weft::address<obedient> mail;
  const obedient::order nothing = [](fiber&) {};
  const weft::supervisor boss({weft::actor("busy", mail, weft::unchecked(nothing)).stop_timeout(1ms)});
  REQUIRE(mail.try_send(obedient::order([&](fiber& f) { boss.kill(), computes(f); })));
  CHECK_THROWS_AS(run([&](fiber& f) { boss.run(f); }), weft::cancelled);
  std::ignore = reports.take(weft::report_kind::dropped);
}

TEST_CASE("what a supervisor's callback starts is not taken for a child") {
  std::stop_source source;
  bool finished = false;
  const auto on_event = [&](const weft::child_event& /*change*/) {
    if (!source.request_stop()) return;
    weft::with_scope([&](weft::sync_scope& s) { s.spawn([&] { works_for_a_while(), finished = true; }); });
  };
  const auto root = [&](fiber& f) {
    weft::supervise(f, {weft::child("idle", pause_until_cancelled)}, {.on_event = on_event});
  };
  const fixture setting(GENERATE(0, 2));
  CHECK_THROWS_AS(weft::with_stop_token(source.get_token(), [&] { setting.run(root); }), weft::cancelled);
  CHECK(finished);
}

TEST_CASE("a spawned task works on for the cleanup of a child's group") {
  std::stop_source source;
  bool helped = false;
  const auto job = [&](fiber& f) {
    const auto goodbye = weft::finally([&] { weft::spawn(works_for_a_while).join(f), helped = true; });
    source.request_stop();
    pause_until_cancelled(f);
  };
  supervise_until_stopped(fixture(GENERATE(0, 2)), source, owner_of(job));
  CHECK(helped);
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
