// The seven families of fault that break supervisors which do not block. Each test's name begins with its family.

#include <random>

#include <weft/actor.hpp>

#include "harness.hpp"

using namespace weft;
using namespace weft::test;

namespace {

struct ping {};
struct hold {
  gate entered;
  gate release;
};
struct fail {};

struct echo {
  static int handle(fiber& /*f*/, ping /*message*/) { return 1; }
  static void handle(fiber& /*f*/, fail /*message*/) { explode(); }
  static void handle(fiber& f, const hold& message) {
    message.entered.close();
    message.release.recv(f);
  }
};

/// Has `subject` crash, and holds the crash back until `request` has reached the supervisor.
void crash_during(fiber& f, const supervisor& sup, const puppet& subject, const std::function<void(fiber&)>& request) {
  subject.crash();
  pause_until(f, [&] { return subject.orders.size() == 0 && subject.log.take() == "+" + subject.name; });
  with_scope(f, [&](scope& s) {
    s.spawn(request);
    await_state(f, sup, subject.name, child_state::stopping);
    subject.slow_end.close();
  });
}

/// Makes random requests about `puppets`, and has them crash or return.
void meddle(fiber& f, const supervisor& sup, const std::vector<puppet>& puppets, unsigned seed) {
  std::minstd_rand dice(seed);
  for (int turn = 0; turn < 25; ++turn) {
    const puppet& subject = puppets.at(dice() % puppets.size());
    switch (dice() % 5) {
      case 0: subject.crash(); break;
      case 1: subject.finish(); break;
      case 2: sup.stop_child(f, subject.name); break;
      case 3: sup.restart_child(f, subject.name); break;
      default: yield(f);
    }
  }
}

}  // namespace

BEHAVIOUR("stale liveness: a crash racing stop_child is absorbed") {
  everywhere(*this, [&](fiber& f) {
    const journal asked;
    const puppet only("a", {});
    const supervisor sup({only.slow_spec().policy(noting(asked))});
    while_running(f, sup, [&] {
      crash_during(f, sup, only, [&](fiber& own) { sup.stop_child(own, "a"); });
      CHECK(status_of(sup, "a").state == child_state::down);
      CHECK(status_of(sup, "a").restarts == 0);
    });
    CHECK(asked.take().empty());
    CHECK(reports.take(report_kind::failure).size() == 1);
  });
}

BEHAVIOUR("stale liveness: a crash racing restart_child is charged") {
  everywhere(*this, [](fiber& f) {
    const journal asked;
    const puppet only("a", {});
    const supervisor sup({only.slow_spec().policy(noting(asked))});
    while_running(f, sup, [&] {
      crash_during(f, sup, only, [&](fiber& own) { sup.restart_child(own, "a"); });
      CHECK(status_of(sup, "a").state == child_state::running);
      CHECK(status_of(sup, "a").incarnation == 2);
      sup.restart_child(f, "a");
      CHECK(status_of(sup, "a").restarts == 1);
    });
    CHECK(asked.take() == "?1");
  });
}

BEHAVIOUR("lost completions: 10,000 children crashing at once give 10,000 fates") {
  const auto crowd = [&](fiber& f, std::size_t size) {
    const gate go;
    const auto fuse = [](fiber& own, const gate& lit) {
      lit.recv(own);
      explode();
    };
    const supervisor sup;
    while_running(f, sup, [&] {
      std::vector<child_monitor> monitors;
      monitors.reserve(size);
      for (std::size_t i = 0; i < size; ++i)
        monitors.push_back(sup.start_child(f, child(std::to_string(i), fuse, go).restart(restart::temporary)));
      go.close();
      const auto has_crashed = [&](const child_monitor& each) { return each.wait(f) == ending::crashed; };
      CHECK(timeout(f, 1min, [&] { return std::ranges::all_of(monitors, has_crashed); }));
      CHECK(sup.snapshot().empty());
    });
    CHECK(reports.take(report_kind::failure).size() == size);
  };
  // ThreadSanitizer has room for fewer live tasks.
  run([&](fiber& f) { crowd(f, sanitized ? 500 : 10'000); });
  explore([&](fiber& f) { crowd(f, 100); }, 5);
}

BEHAVIOUR("termination order: stop, delete and reuse of a name succeed back to back") {
  everywhere(*this, [](fiber& f) {
    const supervisor sup;
    while_running(f, sup, [&] {
      for (std::uint64_t round = 1; round <= 20; ++round) {
        const address<echo> fresh;
        fresh.publish("reused");
        sup.start_child(f, actor("a", fresh));
        CHECK(status_of(sup, "a").incarnation == round);
        sup.stop_child(f, "a");
        REQUIRE_FALSE(whereis<echo>("reused"));
        sup.delete_child(f, "a");
      }
    });
  });
}

BEHAVIOUR("identity: the end of an old incarnation never marks its successor") {
  everywhere(*this, [](fiber& f) {
    const puppet only("a", {});
    const supervisor sup({only.spec()});
    while_running(f, sup, [&] {
      const child_monitor first = sup.monitor("a");
      only.crash();
      pause_until(f, [&] { return status_of(sup, "a").incarnation == 2; });
      const child_monitor second = sup.monitor("a");
      CHECK(first.wait(f) == ending::crashed);
      CHECK_FALSE(second.done());
      sup.stop_child(f, "a");
      CHECK(first.wait(f).incarnation == 1);
      CHECK(second.wait(f).incarnation == 2);
      CHECK(second.wait(f) == ending::stopped);
      CHECK_FALSE(second.wait(f).failure);
    });
  });
}

BEHAVIOUR("identity: a task left behind by an old incarnation cannot make its successor ready") {
  everywhere(*this, [](fiber& f) {
    const auto leave_behind = [](fiber& own, const gate& speak, const channel<task<void>>& stragglers) {
      if (stragglers.closed()) pause_until_cancelled(own);
      stragglers.try_send(spawn([speak](fiber& straggler) {
        speak.recv(straggler);
        ready();
      }));
      stragglers.close();
      explode();
    };
    const gate speak;
    const channel<task<void>> stragglers(1);
    const supervisor sup({child("a", leave_behind, speak, stragglers).awaits_ready(1h), puppet("b", {}).spec()});
    while_running(f, sup, [&] {
      pause_until(f, [&] { return status_of(sup, "a").incarnation == 2; });
      speak.close();
      stragglers.recv(f).value_or(task<void>()).join(f);
      sup.stop_child(f, "b");
      CHECK(status_of(sup, "b").incarnation == 0);
    });
  });
}

BEHAVIOUR("group interleavings: a crash during a group stop is charged, and does not wedge it") {
  everywhere(*this, [](fiber& f) {
    const journal log;
    const puppet a("a", log);
    const puppet b("b", log);
    const puppet c("c", log);
    const supervisor sup({a.spec().policy(noting(log)), b.spec().policy(noting(log)), c.slow_spec()},
                         {.strategy = strategy::rest_for_one});
    while_running(f, sup, [&] {
      CHECK(log.take(f, 3) == "+a +b +c");
      b.crash();
      await_state(f, sup, "c", child_state::stopping);
      a.crash();
      await_state(f, sup, "a", child_state::restarting);
      CHECK(log.take() == "-b ?1 -a ?1");
      b.crash();  // its restart fails too
      c.slow_end.close();
      pause_until(f, [&] { return status_of(sup, "b").incarnation == 3; });
      sup.start_child(f, puppet("d", log).spec());
      await_state(f, sup, "d", child_state::running);
      CHECK_THAT(log.take(), contains("-c +a +b ") && contains("?2") && contains("+b +c"));
    });
  });
}

BEHAVIOUR("group interleavings: stop_child keeps its promise, and the child rejoins in its place") {
  everywhere(*this, [](fiber& f) {
    const journal log;
    const puppet a("a", log);
    const puppet c("c", log);
    const supervisor sup({a.spec().policy(always(next::immediate())), puppet("b", log).spec(), c.slow_spec()},
                         {.strategy = strategy::one_for_all});
    while_running(f, sup, [&] {
      CHECK(log.take(f, 3) == "+a +b +c");
      a.crash();
      await_state(f, sup, "c", child_state::stopping);
      sup.stop_child(f, "b");
      CHECK(log.take() == "-a -b");
      c.slow_end.close();
      CHECK(log.take(f, 3) == "-c +a +c");
      REQUIRE(status_of(sup, "b").state == child_state::down);
      a.crash();
      CHECK(log.take(f, 5) == "-a -c +a +b +c");
    });
  });
}

BEHAVIOUR("orphans: a supervisor cancelled or killed in any phase of a restart leaves nothing behind") {
  const auto interrupt_at = [](fiber& f, int moment, bool by_kill) {
    const std::size_t tasks_before = metrics().tasks;
    const journal log;
    const puppet crasher("b", log);
    const address<echo> named;
    named.publish("orphan");
    int changes = 0;
    task<void> running;
    std::optional<supervisor> sup;
    const auto interrupt = [&](const child_event& /*change*/) {
      if (++changes == 3) crasher.crash();
      if (changes == moment) by_kill ? sup->kill() : running.cancel();
    };
    sup = supervisor({actor("a", named), crasher.spec().policy(always(next::delay(100us))), puppet("c", log).spec()},
                     {.strategy = strategy::one_for_all, .on_event = interrupt});
    with_scope(f, [&](scope& s) { running = s.spawn([&](fiber& own) { sup->run(own); }); });
    const std::string seen = log.take();
    CHECK(std::ranges::count(seen, '+') == std::ranges::count(seen, '-'));
    CHECK(metrics().tasks == tasks_before);
    CHECK_FALSE(whereis<echo>("orphan"));
    for (const child_status& each : sup->snapshot()) CHECK(each.state == child_state::down);
    sleep_for(f, 200us);  // a timer that was left would now start something
    CHECK(log.take().empty());
  };
  everywhere(*this, [&](fiber& f) {
    // Three starts, the crash, two stops of two changes each, and three starts.
    for (int moment = 1; moment <= 11; ++moment) {
      for (const bool by_kill : {false, true}) interrupt_at(f, moment, by_kill);
    }
    // A crash that the interruption overtook is absorbed.
    for (const report& each : reports.take(report_kind::failure)) CHECK(each.message == "boom");
  });
}

BEHAVIOUR("capacity: a stop passes a full mailbox") {
  everywhere(*this, [&](fiber& f) {
    const address<echo> full(2);
    const supervisor sup({actor("a", full)});
    const hold busy;
    while_running(f, sup, [&] {
      with_scope(f, [&](scope& s) {
        s.spawn([&](fiber& own) { CHECK_NOTHROW(full.call(own, busy)); });
        busy.entered.recv(f);
        while (full.try_send(fail{})) {
        }
        s.spawn([&](fiber& own) { CHECK_THROWS_AS(full.send(own, ping{}), actor_stopped); });
        s.spawn([&](fiber& own) { sup.stop_child(own, "a"); });
        await_state(f, sup, "a", child_state::stopping);
        busy.release.close();
      });
    });
    CHECK_THAT(reports.take(report_kind::dropped).at(0).message, contains("2 messages"));
  });
}

BEHAVIOUR("under random requests and crashes every call returns, and no child runs twice at once") {
  unsigned seed = 0;
  everywhere(*this, [&](fiber& f) {
    for (const strategy chosen : {strategy::one_for_one, strategy::one_for_all, strategy::rest_for_one}) {
      const std::vector<puppet> puppets{{"a", {}}, {"b", {}}, {"c", {}}};
      std::vector<child_spec> specs;
      specs.reserve(puppets.size());
      for (const puppet& each : puppets) specs.push_back(each.spec().policy(always(next::delay(seed % 2 * 10us))));
      const supervisor sup(specs, {.strategy = chosen});
      while_running(f, sup, [&] {
        const std::array meddlers{spawn(meddle, sup, puppets, ++seed), spawn(meddle, sup, puppets, ++seed),
                                  spawn(meddle, sup, puppets, ++seed)};
        for (const task<void>& each : meddlers) each.join(f);
      });
      for (const puppet& each : puppets) {
        const std::string lives = each.log.take();
        const std::string twice = '+' + each.name + " +";
        CHECK_THAT(lives, !contains(twice));
        CHECK(std::ranges::count(lives, '+') == std::ranges::count(lives, '-'));
      }
    }
    for (const report& absorbed : reports.take(report_kind::failure))
      CHECK_THAT(absorbed.message, contains("boom") || contains("is permanent"));
  });
}
