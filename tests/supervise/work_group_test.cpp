#include <weft/work_group.hpp>

#include "harness.hpp"

using namespace weft;
using namespace weft::test;

namespace {

constinit const task_local<int> request;

void note(const journal& log, const std::string& entry) { log.add(entry); }

void wait_at(fiber& f, const journal& log, const gate& go) {
  log.add("in");
  go.recv(f);
}

/// Spawns `depth` generations of itself, and notes the last.
void descend(fiber& f, const work_group& group, const journal& log, int depth) {
  yield(f);
  if (depth == 0) return log.add("bottom");
  group.spawn(descend, group, log, depth - 1);
}

}  // namespace

BEHAVIOUR("a group runs no more than max_running at once, and spawn_wait pauses for a slot") {
  everywhere(*this, [](fiber& f) {
    const work_group group(f, {.max_running = 2});
    const journal log;
    const gate go;
    for (int i = 0; i < 3; ++i) group.spawn(wait_at, log, go);
    CHECK(log.take(f, 2) == "in in");
    auto kept = std::make_unique<int>();
    const auto consume = [](std::unique_ptr<int> /*owned*/) {};
    CHECK_THROWS_AS(timeout(f, 1ms, [&] { group.spawn_once_wait(f, consume, std::move(kept)); }), timed_out);
    CHECK(kept != nullptr);
    CHECK_FALSE(group.flush_for(f, 1ms).flushed);
    CHECK(log.take().empty());
    go.close();
    group.spawn_once_wait(f, consume, std::move(kept)).join(f);
    const auto [flushed, given_up] = group.flush(f);
    CHECK(flushed);
    CHECK(given_up == 0);
    CHECK(log.take() == "in");
  });
}

BEHAVIOUR("tasks start in the order they were spawned") {
  everywhere(*this, [](fiber& f) {
    const work_group group(f, {.max_running = 1});
    const journal log;
    const std::vector<std::pair<journal, std::string>> items{{log, "b"}, {log, "c"}};
    group.spawn(note, log, "a");
    group.spawn_all(items, [](const std::pair<journal, std::string>& item) { note(item.first, item.second); });
    group.spawn_wait(f, note, log, "d").join(f);
    CHECK(log.take() == "a b c d");
  });
}

BEHAVIOUR("a task keeps its slot while it waits to restart, and is given up on by the default policy") {
  explore([&](fiber& f) {
    const work_group group(f, {.max_running = 1, .restart = restart::transient});
    const task<void> doomed = group.spawn(named("doomed"), explode);
    const clock::duration waited = time_of([&] { group.spawn([] {}).join(f); });
    // 1, 2, 4, 8, 16, 32 and four times 60 seconds, each less up to a half.
    CHECK((waited > 151s && waited <= 303s));
    CHECK(thrown_by<crashed>([&] { doomed.join(f); }).task() == "doomed");
    CHECK(group.flush(f).given_up == 1);
    CHECK(group.flush(f).given_up == 0);
    CHECK(reports.take(report_kind::restart).size() == 10);
    CHECK(reports.take(report_kind::give_up).size() == 1);
  });
}

BEHAVIOUR("a task that fails slowly is given up on too") {
  explore([&](fiber& f) {
    const work_group group(f, {.max_running = 1, .restart = restart::transient});
    group.spawn([](fiber& own) {
      sleep_for(own, 75s);
      explode();
    });
    CHECK(group.flush_for(f, 1h).given_up == 1);
    CHECK(reports.take(report_kind::give_up).size() == 1);
  });
}

BEHAVIOUR("each flush ends with the tasks that were spawned before it") {
  explore([](fiber& f) {
    const work_group group(f, {.max_running = 1});
    with_scope(f, [&](scope& s) {
      for (int place = 1; place <= 5; ++place) {
        s.spawn([&, place](fiber& own) {
          sleep_for(own, place * 1ms);
          group.spawn([](fiber& task) { sleep_for(task, 1s); });
          CHECK(time_of([&] { group.flush(own); }) == 1ms + place * 999ms);
        });
      }
    });
  });
}

BEHAVIOUR("tasks may wait for a slot in their own group, unless all would") {
  everywhere(*this, [](fiber& f) {
    const auto split = [](fiber& own, const work_group& group, const journal& notes, const gate& go) {
      wait_at(own, notes, go);
      try {
        group.spawn_wait(own, [] {});
        notes.add("spawned");
      } catch (const usage_error&) {
        notes.add("refused");
      }
    };
    const work_group group(f, {.max_running = 2});
    for (int round = 0; round < 2; ++round) {
      const journal log;
      const gate go;
      group.spawn(split, group, log, go);
      group.spawn(split, group, log, go);
      CHECK(log.take(f, 2) == "in in");
      go.close();
      group.flush(f);
      CHECK(log.take() == "refused spawned");
    }
  });
}

BEHAVIOUR("a task is restarted only where a policy is given, and never after spawn_once") {
  everywhere(*this, [&](fiber& f) {
    const work_group plain(f, {.max_running = 1});
    const work_group retrying(f, {.max_running = 1, .policy = backoff{.max_restarts = 1}});
    plain.spawn(explode);
    retrying.spawn(explode);
    retrying.spawn_once(explode);
    CHECK(plain.flush(f).given_up == 1);
    CHECK(retrying.flush(f).given_up == 2);
    CHECK(reports.take(report_kind::restart).size() == 1);
    CHECK(reports.take(report_kind::give_up).size() == 3);
  });
}

BEHAVIOUR("give_up::exit shuts the run down with escalated") {
  const auto root = [](fiber& f) {
    work_group(f, {.max_running = 1, .on_give_up = give_up::exit}).spawn(named("mail"), explode);
    pause_until_cancelled(f);
  };
  CHECK(thrown_by<escalated>([&] { run(root); }).child() == "mail");
  CHECK(reports.take(report_kind::give_up).size() == 1);
}

BEHAVIOUR("flush waits for earlier tasks and their offspring, but not for later ones") {
  everywhere(*this, [](fiber& f) {
    const work_group group(f, {.max_running = 4});
    const journal log;
    const gate early;
    const gate late;
    const auto parent = [](fiber& own, const work_group& into, const journal& notes, const gate& go) {
      go.recv(own);
      descend(own, into, notes, 3);
    };
    group.spawn(parent, group, log, early);
    with_scope(f, [&](scope& s) {
      s.spawn([&](fiber& own) { CHECK(group.flush(own).flushed); });
      pause_until(f, [] { return dump().find("work_group::flush") != std::string::npos; });
      group.spawn(wait_at, journal(), late);
      early.close();
    });
    CHECK(log.take() == "bottom");
    late.close();
    group.flush(f);
  });
}

BEHAVIOUR("tasks inherit their spawner's task-local values, but not its deadline") {
  everywhere(*this, [](fiber& f) {
    const work_group group(f, {.max_running = 1});
    const journal log;
    const auto late = [](fiber& own, const journal& notes) {
      sleep_for(own, 2ms);
      notes.add(std::to_string(request.value_or(0)));
    };
    with_scope(f, [&](scope& s) {
      s.spawn([&](fiber& /*own*/) {
        s.cancel();
        request.with(7, [&] { group.spawn(late, log); });
      });
    });
    group.flush(f);
    CHECK(log.take() == "7");
  });
}

BEHAVIOUR("cancelling a handle ends its task, whether it runs, is queued or waits to restart") {
  everywhere(*this, [&](fiber& f) {
    const work_group group(f, {.max_running = 2, .policy = always(next::delay(unlimited))});
    const journal log;
    const std::array tasks{group.spawn(explode), group.spawn(wait_at, log, gate()), group.spawn(note, log, "queued")};
    pause_until(f, [] { return metrics().restarts == 1; });
    CHECK(log.take(f, 1) == "in");
    for (std::size_t i = tasks.size(); i-- != 0;) {
      tasks.at(i).cancel();
      CHECK_THROWS_AS(tasks.at(i).join(f), task_cancelled);
    }
    CHECK(group.flush(f).given_up == 0);
    CHECK(log.take().empty());
  });
}

BEHAVIOUR("an owner's groups drain together, and what overruns or never started is reported") {
  explore([&](fiber& f) {
    const auto owner = [](fiber& own) {
      const auto stubborn = [](fiber& task) { shield([&] { sleep_for(task, 11s); }); };
      for (const auto budget : {1s, 20s}) {
        const work_group group(own, {.max_running = 1, .shutdown_timeout = budget});
        group.spawn(stubborn);
        group.spawn(explode);
      }
      sleep_for(own, 1s);
    };
    CHECK(time_of([&] { supervise_until_done(f, {child("owner", owner).restart(restart::transient)}); }) == 11s);
    CHECK(reports.take(report_kind::unresponsive).size() == 1);
    CHECK(reports.take(report_kind::dropped).size() == 2);
  });
}

BEHAVIOUR("when a root fails its groups are cancelled together and awaited, by default for 5 s before a report") {
  const auto clean_up_for = [](fiber& own, const timespan& length, const journal& notes) {
    const clock::time_point start = clock::now();
    const auto cleanup = finally([&] {
      sleep_for(own, length);
      notes.add(clock::now() - start == 1s + length.value() ? "on time" : "late");
    });
    pause_until_cancelled(own);
  };
  const journal log;
  const auto root = [&](fiber& f) {
    work_group(f, {.max_running = 1}).spawn(named("quick"), clean_up_for, timespan(5s - 1ms), log);
    work_group(f, {.max_running = 1}).spawn(named("slow"), clean_up_for, timespan(5s + 1ms), log);
    sleep_for(f, 1s);
    explode();
  };
  for (int seed = 1; seed <= 20; ++seed) {
    CHECK_THROWS_WITH(simulate(seed, root, options), "boom");
    CHECK(log.take() == "on time on time");
    const std::vector<report> overruns = reports.take(report_kind::unresponsive);
    REQUIRE(overruns.size() == 1);
    CHECK(overruns[0].task == "slow");
  }
}

BEHAVIOUR("a deadline that ends a spawner and its flush cancels none of the group's tasks") {
  explore([](fiber& f) {
    const work_group group(f, {.max_running = 1});
    task<void> errand;
    const auto spawn_and_flush = [&] {
      errand = group.spawn([](fiber& own) { sleep_for(own, 1h); });
      group.flush(f);
    };
    CHECK_THROWS_AS(timeout(f, 1s, spawn_and_flush), timed_out);
    CHECK_NOTHROW(errand.join(f));
  });
}

BEHAVIOUR("a task spawned after its group has ended is dropped") {
  const work_group ended = rt.run([](fiber& f) { return work_group(f, {.max_running = 1}); });
  CHECK(ended.spawn(explode).done());
  CHECK(reports.take(report_kind::dropped).size() == 1);
}

BEHAVIOUR("misuse of a work group gets an error that names the cause") {
  run([](fiber& f) {
    CHECK_THROWS_WITH(work_group(f, {}), contains("max_running"));
    CHECK_THROWS_WITH(work_group(f, {.max_running = 1, .shutdown_timeout = -1s}), contains("shutdown_timeout"));
    CHECK_THROWS_WITH(work_group(f, {.max_running = 1, .restart = restart::permanent}), contains("permanent"));
    static constexpr auto make_group = [](fiber& own) { return work_group(own, {.max_running = 1}); };
    CHECK_THROWS_WITH(spawn(make_group).join(f), contains("root or a supervisor's child"));

    const journal log;
    const auto inside = [](fiber& own, const work_group& group, const journal& notes) {
      notes.add(thrown_by<usage_error>([&] { group.flush(own); }).what());
      notes.add(thrown_by<usage_error>([&] { make_group(own); }).what());
    };
    const work_group group = make_group(f);
    group.spawn(inside, group, log).join(f);
    CHECK_THAT(log.take(), contains("wait for itself") && contains("root or a supervisor's child"));
  });
}
