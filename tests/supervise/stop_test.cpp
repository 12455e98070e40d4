// The rising stop, kill, and whole processes.

#include <csignal>
#include <cstdio>

#include <weft/work_group.hpp>

#include "harness.hpp"

using namespace weft;
using namespace weft::test;

namespace {

/// Notes the request, and then ignores it.
void dawdle(fiber& f, const journal& log) {
  const auto farewell = finally([&] { log.add("cancelled"); });
  log.add("up");
  wait_for_stop(f);
  log.add(stop_requested() ? "asked" : "not asked");
  pause_until_cancelled(f);
}

void say(const char* line) {
  std::puts(line);
  std::fflush(stdout);
}

void serve(fiber& f) {
  const event stopping;
  with_scope(f, [&](scope& requests) {
    until_stop(f, [&] {
      requests.spawn([&](fiber& own) {
        stopping.wait(own);
        sleep_for(own, 700ms);  // longer than run_main would wait, but for the grace
        say("answered");
      });
      say("accepting");
      pause_until_cancelled(f);
    });
    say("closed");
    stopping.set();
  });
}

const child_program graceful_server("graceful server", [] {
  return run_main([](fiber& f) { supervise(f, {child("server", serve).grace(1min)}); }, 1ms);
});

const child_program slow_group("slow group", [] {
  const auto root = [](fiber& f) {
    const gate begun;
    const auto slow = [](fiber& own, const gate& started) {
      shield([&] {
        started.close();
        sleep_for(own, 700ms);
        say("sent");
      });
    };
    work_group(f, {.max_running = 1, .shutdown_timeout = 1min}).spawn(slow, begun);
    begun.recv(f);
  };
  return run_main(root, 1ms);
});

const child_program stuck_group("stuck group", [] {
  const auto root = [](fiber& f) {
    const gate begun;
    const auto stuck = [](fiber& own, const gate& started) {
      started.close();
      shield([&] { pause_until_cancelled(own); });
    };
    work_group(f, {.max_running = 1, .shutdown_timeout = 1ms}).spawn(named("stuck"), stuck, begun);
    begun.recv(f);
  };
  return run_main(root, 1ms);
});

std::string each_setting() { return GENERATE(as<std::string>(), "WEFT_PARALLELISM=no", "WEFT_PARALLELISM=yes"); }

}  // namespace

BEHAVIOUR("a stop is requested, then cancels after the grace, then is reported while the wait goes on") {
  explore([&](fiber& f) {
    const journal log;
    const puppet stuck("stuck", {});
    const supervisor sup({child("a", dawdle, log).grace(3s), stuck.slow_spec().stop_timeout(2s)});
    while_running(f, sup, [&] {
      sleep_for(f, 1s);
      CHECK(time_of([&] { sup.stop_child(f, "a"); }) == 3s);
      CHECK(log.take() == "up asked cancelled");
      CHECK_THROWS_AS(timeout(f, 1900ms, [&] { sup.stop_child(f, "stuck"); }), timed_out);
      CHECK(reports.take(report_kind::unresponsive).empty());
      sleep_for(f, 1h);
      CHECK(reports.take(report_kind::unresponsive).size() == 1);
      CHECK(status_of(sup, "stuck").state == child_state::stopping);
      stuck.slow_end.close();
      CHECK(sup.monitor("stuck").wait(f) == ending::stopped);
    });
  });
}

BEHAVIOUR("by default a stop cancels at once, and is reported after 5 s") {
  explore([&](fiber& f) {
    const puppet stuck("stuck", {});
    const supervisor sup({child("a", dawdle, journal()), stuck.slow_spec()});
    while_running(f, sup, [&] {
      sleep_for(f, 1s);
      CHECK(time_of([&] { sup.stop_child(f, "a"); }) == 0s);
      CHECK_THROWS_AS(timeout(f, 5s - 1ms, [&] { sup.stop_child(f, "stuck"); }), timed_out);
      CHECK(reports.take(report_kind::unresponsive).empty());
      sleep_for(f, 2ms);
      CHECK(reports.take(report_kind::unresponsive).size() == 1);
      stuck.slow_end.close();
    });
  });
}

BEHAVIOUR("a subtree passes a stop on at once, and is not unresponsive while its children use their graces") {
  explore([&](fiber& f) {
    const auto subtree = [](fiber& own) { supervise(own, {child("leaf", dawdle, journal()).grace(20s)}); };
    const supervisor sup({child("sub", subtree).grace(1h)});
    while_running(f, sup, [&] {
      sleep_for(f, 1s);
      CHECK(time_of([&] { sup.stop_child(f, "sub"); }) == 20s);
      sup.start_child(f, child("plain", subtree));
      sleep_for(f, 1s);
    });
    CHECK(reports.take().empty());
  });
}

BEHAVIOUR("a child may start others before it is ready") {
  everywhere(*this, [](fiber& f) {
    const auto manager = [](fiber& own, const journal& notes) {
      supervise_until_done(own, {child("migrate", [] {}).restart(restart::transient)});
      this_supervisor().start_child(own, puppet("worker", notes).spec());
      notes.add("ready");
      ready();
      pause_until_cancelled(own);
    };
    const journal log;
    const supervisor sup({}, {.strategy = strategy::rest_for_one});
    while_running(f, sup, [&] {
      sup.start_child(f, child("manager", manager, log).awaits_ready(unlimited));
      CHECK(log.take(f, 2) == "ready +worker");
    });
  });
}

BEHAVIOUR("until_stop cancels only its body, and a child that then returns is not restarted") {
  everywhere(*this, [](fiber& f) {
    const journal log;
    const auto drain = [](fiber& own, const journal& notes) {
      notes.add(std::to_string(until_stop(own, [] { return 7; }).value_or(0)));
      notes.add(until_stop(own, pause_until_cancelled) ? "finished" : "cut");
      notes.add(until_stop(own, [] { return 7; }) ? "ran" : "skipped");
      yield(own);
      notes.add("drained");
    };
    const supervisor sup({child("a", drain, log).grace(1h)});
    while_running(f, sup, [&] { CHECK(log.take(f, 1) == "7"); });
    CHECK(log.take() == "cut skipped drained");
  });
}

BEHAVIOUR("outside a supervised task only cancellation is a stop") {
  run([](fiber& f) {
    ready();
    CHECK_FALSE(stop_requested());
    CHECK_THROWS_AS(this_supervisor(), usage_error);
    CHECK(until_stop(f, [] {}));
    CHECK_THROWS_AS(timeout(f, 1ms, [&] { wait_for_stop(f); }), timed_out);
    CHECK_THROWS_AS(timeout(f, 1ms, [&] { until_stop(f, pause_until_cancelled); }), timed_out);
  });
}

BEHAVIOUR("a deadline around a supervisor stops a sync child that is computing") {
  run([](fiber& f) {
    CHECK_THROWS_AS(timeout(f, 5ms, [&] { supervise(f, {child("spin", compute_until_cancelled)}); }), timed_out);
  });
}

BEHAVIOUR("kill reaches a whole subtree without order or grace, even during a graceful stop") {
  everywhere(*this, [](fiber& f) {
    const journal log;
    const auto subtree = [](fiber& own, const journal& notes) {
      supervise(own, {puppet("a", notes).spec().grace(unlimited), child("b", dawdle, notes).grace(unlimited)});
    };
    const supervisor sup({child("sub", subtree, log)});
    with_scope(f, [&](scope& s) {
      const task<void> running = s.spawn([&](fiber& own) { sup.run(own); });
      CHECK(log.take(f, 2) == "+a up");
      running.cancel();
      CHECK(log.take(f, 1) == "asked");
      sup.kill();
    });
    CHECK_THAT(log.take(), contains("-a") && contains("cancelled"));
  });
}

BEHAVIOUR("a killed supervisor throws cancelled, which is no crash and causes no restart") {
  everywhere(*this, [](fiber& f) {
    const journal log;
    const supervisor inner({puppet("a", log).spec()});
    const supervisor outer({child("sub", [](fiber& own, const supervisor& sup) { sup.run(own); }, inner)});
    while_running(f, outer, [&] {
      CHECK(log.take(f, 1) == "+a");
      inner.kill();
      CHECK(outer.monitor("sub").wait(f) == ending::stopped);
      CHECK(status_of(outer, "sub").state == child_state::down);
    });
    const supervisor early({puppet("b", log).spec()});
    early.kill();
    CHECK_THROWS_AS(early.run(f), cancelled);
    CHECK(log.take() == "-a");
  });
}

BEHAVIOUR("a supervisor answers throughout a delay and a slow stop") {
  everywhere(*this, [](fiber& f) {
    for (const strategy chosen : {strategy::one_for_one, strategy::one_for_all}) {
      const puppet slow("slow", {});
      const puppet crasher("crasher", {});
      const supervisor sup({slow.slow_spec(), crasher.spec().policy(always(next::delay(unlimited)))},
                           {.strategy = chosen});
      while_running(f, sup, [&] {
        crasher.crash();
        await_state(f, sup, "crasher", child_state::restarting);
        sup.start_child(f, puppet("new", {}).spec());
        CHECK((status_of(sup, "new").state == child_state::running) == (chosen == strategy::one_for_one));
        sup.stop_child(f, "crasher");
        slow.slow_end.close();
        await_state(f, sup, "new", child_state::running);
      });
    }
  });
}

BEHAVIOUR("waiting for one's own stop is refused, from a subtree too") {
  everywhere(*this, [](fiber& f) {
    static constexpr auto selfish = [](fiber& own, const supervisor& sup, const journal& notes) {
      notes.add(thrown_by<usage_error>([&] { sup.stop_child(own, "a"); }).what());
      notes.add(thrown_by<usage_error>([&] { sup.monitor("a").wait(own); }).what());
    };
    const auto subtree = [](fiber& own, const supervisor& sup, const journal& notes) {
      supervise_until_done(own, {child("leaf", selfish, sup, notes).restart(restart::temporary)});
    };
    const journal log;
    const supervisor sup;
    while_running(f, sup, [&] {
      CHECK(sup.start_child(f, child("a", subtree, sup, log).restart(restart::transient)).wait(f) == ending::returned);
    });
    CHECK_THAT(log.take(), contains("its own stop") && contains("its own end"));
  });
}

BEHAVIOUR("a start_child that races shutdown is either refused or stopped") {
  everywhere(*this, [](fiber& f) {
    const journal log;
    const supervisor sup;
    std::size_t accepted = 0;
    with_scope(f, [&](scope& s) {
      const task<void> running = s.spawn([&](fiber& own) { sup.run(own); });
      const task<void> starter = spawn([&](fiber& own) {
        thrown_by<supervisor_stopped>([&] {
          for (;; ++accepted) sup.start_child(own, puppet(std::to_string(accepted), log).spec());
        });
      });
      while (sup.snapshot().size() < 3) yield(f);
      running.cancel();
      starter.join(f);
    });
    const std::string seen = log.take();
    CHECK(std::cmp_equal(std::ranges::count(seen, '+'), accepted));
    CHECK(std::cmp_equal(std::ranges::count(seen, '-'), accepted));
  });
}

TEST_CASE("SIGTERM lets a server with a grace finish its requests") {
  child_process server(graceful_server, {each_setting()});
  server.await_output("accepting");
  server.signal(SIGTERM);
  CHECK(server.wait() == 128 + SIGTERM);
  CHECK(server.output() == "accepting\nclosed\nanswered\n");
}

TEST_CASE("run_main waits out a work group's budget") {
  child_process program(slow_group, {each_setting()});
  CHECK(program.wait() == 0);
  CHECK(program.output() == "sent\n");
}

TEST_CASE("run_main abandons a task that overruns its group's budget, and names it") {
  child_process program(stuck_group, {each_setting()});
  CHECK(program.wait() == 70);
  CHECK_THAT(program.errors(), contains("abandoning") && contains("stuck"));
}
