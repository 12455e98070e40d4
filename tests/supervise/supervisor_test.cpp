// Starting, restarting and giving up.

#include <set>

#include "harness.hpp"

using namespace weft;
using namespace weft::test;

namespace {

void fail_after(fiber& f, const timespan& uptime) {
  sleep_for(f, uptime);
  explode();
}

/// What follows a crash of the second of three children.
std::string crash_of_middle(fiber& f, strategy chosen, std::size_t entries) {
  const journal log;
  const puppet middle("b", log);
  const supervisor sup({puppet("a", log).spec().policy(noting(log)), middle.spec().policy(noting(log)),
                        puppet("c", log).spec().policy(noting(log))},
                       {.strategy = chosen});
  std::string seen;
  while_running(f, sup, [&] {
    CHECK(log.take(f, 3) == "+a +b +c");
    middle.crash();
    seen = log.take(f, entries);
  });
  CHECK(log.take() == "-c -b -a");
  return seen;
}

}  // namespace

BEHAVIOUR("each strategy restarts its range in order, and asks only the crashed child's policy") {
  everywhere(*this, [](fiber& f) {
    CHECK(crash_of_middle(f, strategy::one_for_one, 3) == "-b ?1 +b");
    CHECK(crash_of_middle(f, strategy::rest_for_one, 5) == "-b ?1 -c +b +c");
    CHECK(crash_of_middle(f, strategy::one_for_all, 7) == "-b ?1 -c -a +a +b +c");
  });
}

BEHAVIOUR("the restart kind decides which ends lead to a restart") {
  everywhere(*this, [&](fiber& f) {
    const journal log;
    const puppet permanent("p", log);
    const puppet transient("t", log);
    const puppet temporary("x", log);
    const supervisor sup(
        {permanent.spec(), transient.spec().restart(restart::transient), temporary.spec().restart(restart::temporary)});
    while_running(f, sup, [&] {
      CHECK(log.take(f, 3) == "+p +t +x");
      permanent.finish();
      CHECK(log.take(f, 2) == "-p +p");
      transient.crash();
      CHECK(log.take(f, 2) == "-t +t");
      transient.finish();
      await_state(f, sup, "t", child_state::down);
      CHECK(sup.monitor("t").wait(f) == ending::returned);
      const child_monitor watch = sup.monitor("x");
      temporary.crash();
      CHECK(watch.wait(f).failure.message() == "boom");
      CHECK(log.take() == "-t -x");
      CHECK(sup.snapshot().size() == 2);
      CHECK_THAT(status_of(sup, "p").last_failure.message(), contains("permanent"));
    });
    CHECK(reports.take(report_kind::failure).size() == 1);
    CHECK(reports.take(report_kind::restart).size() == 2);
    CHECK(metrics().restarts == 2);
  });
}

BEHAVIOUR("a group restart revives a child that had returned, and drops a temporary one") {
  everywhere(*this, [](fiber& f) {
    const journal log;
    const puppet done("a", log);
    const puppet crasher("c", log);
    const supervisor sup(
        {done.spec().restart(restart::transient), puppet("b", log).spec().restart(restart::temporary), crasher.spec()},
        {.strategy = strategy::one_for_all});
    while_running(f, sup, [&] {
      CHECK(log.take(f, 3) == "+a +b +c");
      done.finish();
      await_state(f, sup, "a", child_state::down);
      crasher.crash();
      CHECK(log.take(f, 5) == "-a -c -b +a +c");
      CHECK(sup.snapshot().size() == 2);
    });
  });
}

BEHAVIOUR("a temporary child's crash touches no sibling under any strategy") {
  explore([&](fiber& f) {
    for (const strategy chosen : {strategy::one_for_one, strategy::one_for_all, strategy::rest_for_one}) {
      const journal log;
      const puppet first("a", log);
      const supervisor sup({first.spec().restart(restart::temporary), puppet("b", log).spec()}, {.strategy = chosen});
      while_running(f, sup, [&] {
        CHECK(log.take(f, 2) == "+a +b");
        first.crash();
        sleep_for(f, 1h);
        CHECK(log.take() == "-a");
      });
      CHECK(reports.take(report_kind::failure).size() == 1);
    }
  });
}

BEHAVIOUR("giving up stops the others in reverse and throws escalated") {
  everywhere(*this, [&](fiber& f) {
    const journal log;
    const puppet last("c", log);
    last.crash();
    const auto error = thrown_by<escalated>([&] {
      supervise(f, {puppet("a", log).spec(), puppet("b", log).spec(), last.spec().policy(backoff{.max_restarts = 0})});
    });
    CHECK(log.take() == "+a +b +c -c -b -a");
    CHECK(error.child() == "c");
    CHECK(error.last_failure().cause_as<std::runtime_error>() != nullptr);
    CHECK_THAT(error.what(), contains("\"c\"") && contains("boom"));
    CHECK(reports.take(report_kind::give_up).size() == 1);
  });
}

BEHAVIOUR("a policy that throws has given up, and its own failure is reported") {
  run([](fiber& f) {
    const auto broken = [](const failures&) -> next { throw std::logic_error("bad policy"); };
    CHECK_THROWS_AS(supervise(f, {child("a", explode).policy(broken)}), escalated);
  });
  CHECK_THAT(reports.take(report_kind::failure).at(0).message, contains("bad policy"));
  CHECK(reports.take(report_kind::give_up).size() == 1);
}

BEHAVIOUR("each child has its own copy of a policy that keeps state") {
  everywhere(*this, [](fiber& f) {
    const journal log;
    const auto counting = [log, calls = 0](const failures&) mutable {
      log.add(std::to_string(++calls));
      return calls < 2 ? next::immediate() : next::delay(unlimited);
    };
    const supervisor sup({child("a", explode).policy(counting), child("b", explode).policy(counting)});
    while_running(f, sup, [&] { CHECK(std::ranges::count(log.take(f, 4), '2') == 2); });
  });
}

BEHAVIOUR("a policy is told its own child's history, which a sibling's group restart leaves alone") {
  explore([](fiber& f) {
    std::vector<failures> told;
    const auto record = [&](const failures& history) {
      told.push_back(history);
      return next::delay(1s);
    };
    const puppet a("a", {});
    const puppet b("b", {});
    const supervisor sup({a.spec().policy(record), b.spec()}, {.strategy = strategy::one_for_all});
    while_running(f, sup, [&] {
      for (const puppet& victim : {a, b, a}) {
        victim.crash();
        sleep_for(f, 5s);
      }
    });
    REQUIRE(told.size() == 2);
    CHECK(told[1].consecutive == 2);
    CHECK(told[1].last_uptime == 5s);
    CHECK(told[1].since_first == 10s);
    CHECK(told[1].last.message() == "boom");
  });
}

BEHAVIOUR("intensity counts the restarts of all children within its window") {
  explore([&](fiber& f) {
    const auto failing_every = [&](timespan period) {
      const restart_policy at_once = always(next::immediate());
      timeout(f, 1min, [&] {
        supervise(f, {child("a", fail_after, period).policy(at_once), child("b", fail_after, period).policy(at_once)},
                  {.intensity = {3, 5s}});
      });
    };
    CHECK(time_of([&] { CHECK_THROWS_AS(failing_every(4s), escalated); }) == 8s);
    CHECK(reports.take(report_kind::failure).size() <= 1);  // the sibling's, if it came before its stop
    CHECK_THROWS_AS(failing_every(7s), timed_out);
    CHECK(reports.take(report_kind::give_up).size() == 1);
  });
}

BEHAVIOUR("a healthy attempt starts a new cycle") {
  explore([](fiber& f) {
    const journal log;
    const puppet only("a", log);
    const supervisor sup({only.spec().policy(noting(log)).healthy_after(10s)});
    while_running(f, sup, [&] {
      for (const auto uptime : {1s, 9s, 11s, 1s}) {
        sleep_for(f, uptime);
        only.crash();
      }
      CHECK(log.take(f, 13) == "+a -a ?1 +a -a ?2 +a -a ?1 +a -a ?2 +a");
    });
  });
}

BEHAVIOUR("by default an attempt is healthy after 60 s") {
  explore([](fiber& f) {
    for (const timespan uptime : {timespan(60s - 1ms), timespan(60s)}) {
      const journal log;
      while_running(f, supervisor({child("a", fail_after, uptime).policy(noting(log))}), [&] { sleep_for(f, 150s); });
      CHECK(log.take() == (uptime == timespan(60s) ? "?1 ?1" : "?1 ?2"));
    }
  });
}

BEHAVIOUR("a leaf that always fails brings down a three-level tree") {
  explore(
      [&](fiber& f) {
        static constexpr auto middle = [](fiber& own) { supervise(own, {child("leaf", explode)}); };
        static constexpr auto top = [](fiber& own) { supervise(own, {child("middle", middle)}); };
        const auto error = thrown_by<escalated>([&] { timeout(f, 24h, [&] { supervise(f, {child("top", top)}); }); });
        CHECK_THAT(error.what(), contains("top") && contains("middle") && contains("leaf") && contains("boom"));
        CHECK(reports.take(report_kind::give_up).size() == 7);
      },
      3);
}

BEHAVIOUR("children that fail at once neither spin nor retry in step") {
  explore(
      [](fiber& f) {
        std::vector<child_spec> children;
        children.reserve(50);
        for (int i = 0; i < 50; ++i) children.push_back(child(std::to_string(i), explode));
        std::set<clock::time_point> fifth_starts;
        const auto note = [&](const child_event& change) {
          if (change.state == child_state::running && change.incarnation == 5) fifth_starts.insert(clock::now());
        };
        CHECK_THROWS_AS(timeout(f, 10s, [&] { supervise(f, children, {.on_event = note}); }), timed_out);
        CHECK(fifth_starts.size() == 50);
        CHECK(metrics().restarts < 500);
      },
      2);
}

BEHAVIOUR("nothing starts on top of a child that crashes, returns or hangs before it is ready") {
  const auto shaky = [](fiber& f, const journal& log, const shared<int>& tries) {
    const int number = tries.write([](int& count) { return ++count; });
    log.add(std::to_string(number));
    yield(f);
    if (number == 1) explode();
    if (number == 2) return;
    if (number == 4) ready();
    pause_until_cancelled(f);
  };
  explore([&](fiber& f) {
    const journal log;
    const supervisor sup({child("db", shaky, log, shared<int>(0))
                              .awaits_ready(10s)
                              .restart(restart::transient)
                              .policy(always(next::delay(1ms))),
                          puppet("web", log).spec()});
    while_running(f, sup, [&] { sleep_for(f, 1min); });
    CHECK(log.take() == "1 2 3 4 +web -web");
    CHECK(status_of(sup, "db").last_failure.message() == "it was not ready in time");
  });
  run([&](fiber& f) {
    const journal log;
    const auto quitter = [](fiber& own) { yield(own); };
    const auto error = thrown_by<escalated>([&] {
      supervise(f,
                {child("db", quitter).awaits_ready(1h).policy(backoff{.max_restarts = 1}), puppet("web", log).spec()});
    });
    CHECK_THAT(error.what(), contains("returned before it was ready"));
    CHECK(log.take().empty());
  });
  CHECK(reports.take(report_kind::give_up).size() == 1);
}

BEHAVIOUR("a subtree is ready once its children are, and stops in its place") {
  everywhere(*this, [](fiber& f) {
    const journal log;
    const auto subtree = [](fiber& own, const journal& shared_log) {
      supervise(own, {puppet("b", shared_log).spec(), puppet("c", shared_log).spec()});
    };
    const supervisor sup(
        {puppet("a", log).spec(), child("sub", subtree, log).awaits_ready(1h), puppet("d", log).spec()});
    while_running(f, sup, [&] { CHECK(log.take(f, 4) == "+a +b +c +d"); });
    CHECK(log.take() == "-d -c -b -a");
  });
}

BEHAVIOUR("a supervisor that is run again starts afresh, without the children added to it") {
  everywhere(*this, [](fiber& f) {
    const journal log;
    const supervisor sup({puppet("a", log).spec()});
    while_running(f, sup, [&] {
      sup.start_child(f, puppet("b", log).spec());
      CHECK_THROWS_WITH(sup.run(f), contains("already running"));
    });
    CHECK(log.take() == "+a +b -b -a");
    CHECK_THROWS_AS(sup.restart_child(f, "a"), supervisor_stopped);
    while_running(f, sup, [&] { CHECK(log.take(f, 1) == "+a"); });
    CHECK(sup.snapshot().size() == 1);
    CHECK(status_of(sup, "a").incarnation == 2);
  });
}

BEHAVIOUR("supervise_until_done stops the permanent children once the others have ended") {
  everywhere(*this, [&](fiber& f) {
    const journal log;
    const auto flaky = [](const shared<int>& tries) {
      if (tries.write([](int& count) { return ++count; }) < 2) explode();
    };
    const shared<int> tries(0);
    supervise_until_done(f, {puppet("a", log).spec(), child("job", flaky, tries).restart(restart::transient)});
    CHECK(tries.read([](int count) { return count; }) == 2);
    CHECK(log.take() == "+a -a");
    supervise_until_done(f, {});

    const auto error = thrown_by<crashed>([&] {
      supervise_until_done(
          f, {child("x", explode).restart(restart::temporary), child("y", explode).restart(restart::temporary)});
    });
    CHECK(error.message() == "boom");
    CHECK(error.others().size() == 1);
    CHECK(reports.take(report_kind::failure).size() == 2);
  });
}

BEHAVIOUR("on_event sees every change of state in order, and may take a snapshot") {
  everywhere(*this, [](fiber& f) {
    const journal log;
    const puppet only("a", {});
    std::optional<supervisor> sup;
    const auto note = [&](const child_event& change) {
      log.add(std::string(to_string(sup->snapshot().at(0).state)) + std::to_string(change.incarnation));
    };
    sup = supervisor({only.spec()}, {.on_event = note});
    while_running(f, *sup, [&] {
      only.crash();
      CHECK(log.take(f, 3) == "running1 restarting1 running2");
    });
    CHECK(log.take() == "stopping2 down2");
  });
}

PARALLEL_BEHAVIOUR("children run on several threads") {
  run([](fiber& f) {
    const shared<std::set<std::thread::id>> seen;
    const auto note = [](fiber& own, const shared<std::set<std::thread::id>>& ids) {
      ids.write([](auto& all) { all.insert(std::this_thread::get_id()); });
      pause_until_cancelled(own);
    };
    const supervisor sup({child("a", note, seen), child("b", note, seen)});
    while_running(f, sup, [&] { sup.start_child(f, child("c", note, seen)); });
    CHECK(seen.read([](const auto& all) { return all.size(); }) > 1);
  });
}

PARALLEL_BEHAVIOUR("the next child starts while a sync one computes, and that one hears its stop") {
  run([](fiber& f) {
    const journal log;
    const auto crunch = [](const journal& notes) {
      block_until(stop_requested);
      check_cancel();
      notes.add("asked");
    };
    while_running(f, supervisor({child("a", crunch, log).grace(1h), puppet("b", log).spec()}),
                  [&] { CHECK(log.take(f, 1) == "+b"); });
    CHECK(log.take() == "-b asked");
  });
}

BEHAVIOUR("misuse of a supervisor gets an error that names the cause") {
  run([](fiber& f) {
    const puppet only("a", {});
    CHECK_THROWS_WITH(supervisor({only.spec(), only.spec()}), contains("\"a\" is already listed"));
    CHECK_THROWS_WITH(supervisor({child("", explode)}), contains("name is empty"));
    CHECK_THROWS_WITH(supervisor({}, {.intensity = {-1, 1s}}), contains("intensity"));
    CHECK_THROWS_WITH(only.spec().grace(-1s), contains("grace"));
    CHECK_THROWS_WITH(only.spec().policy(backoff{.initial = -1s}), contains("initial"));
    const supervisor sup({only.spec(), puppet("t", {}).spec().restart(restart::temporary)});
    while_running(f, sup, [&] {
      CHECK_THROWS_WITH(sup.start_child(f, only.spec()), contains("\"a\" is already listed"));
      CHECK_THROWS_WITH(sup.stop_child(f, "z"), contains("\"z\" is not listed"));
      CHECK_THROWS_WITH(sup.monitor("z"), contains("\"z\" is not listed"));
      CHECK_THROWS_WITH(sup.delete_child(f, "a"), contains("stop_child first"));
      CHECK_THROWS_WITH(sup.restart_child(f, "t"), contains("temporary"));
    });
  });
}
