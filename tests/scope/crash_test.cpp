#include "support/test.hpp"

using namespace weft::test;

namespace {

[[noreturn]] void fail(const char* why) { throw std::runtime_error(why); }

/// Waits to be cancelled, and then fails in its cleanup.
void fail_in_cleanup(fiber& f) {
  try {
    pause_until_cancelled(f);
  } catch (const weft::cancelled&) {
    fail("cleanup");
  }
}

weft::crashed crash_of(fiber& f, const std::function<void(weft::scope&)>& body) {
  return thrown_by<weft::crashed>([&] { weft::with_scope(f, body); });
}

}  // namespace

BEHAVIOUR("a crash cancels the body and the siblings, and the scope throws it") {
  const bool pausing = GENERATE(false, true);
  bool sibling_unwound = false;
  bool spawn_returned = false;
  run([&](fiber& f) {
    unsigned line = 0;
    const weft::crashed crash = crash_of(f, [&](weft::scope& s) {
      s.spawn([&](fiber& own) {
        const auto note = weft::finally([&] { sibling_unwound = true; });
        pause_until_cancelled(own);
      });
      weft::yield(f);
      line = std::source_location::current().line() + (pausing ? 1 : 2);
      if (pausing) s.spawn(weft::named("parser"), [](fiber&) { fail("bad input"); });
      if (!pausing) s.spawn(weft::named("parser"), fail, "bad input");
      spawn_returned = true;
      pause_until_cancelled(f);
    });
    CHECK(crash.message() == "bad input");
    CHECK(crash.task() == "parser");
    CHECK(crash.site().line() == line);
    CHECK(crash.cause_as<std::runtime_error>() != nullptr);
    CHECK(crash.cause_as<std::exception>() != nullptr);
    CHECK(crash.cause_as<std::logic_error>() == nullptr);
    CHECK_THROWS_AS(std::rethrow_exception(crash.cause()), std::runtime_error);
    CHECK(crash.others().empty());
    CHECK_THAT(crash.what(), contains("parser") && contains("crash_test.cpp") && contains("bad input"));
  });
  CHECK(sibling_unwound);
  CHECK(spawn_returned);
}

BEHAVIOUR("tasks that have not started when a sibling crashes never start") {
  bool started = false;
  run([&](fiber& f) {
    crash_of(f, [&](weft::scope& s) {
      s.spawn([](fiber&) { fail("first"); });
      s.spawn([&](fiber&) { started = true; });
    });
  });
  CHECK_FALSE(started);
}

BEHAVIOUR("a sync task that waits for a slot or is spawned after a crash never starts") {
  std::atomic<bool> started = false;
  run([&](fiber& f) {
    const auto body = [&](weft::scope& s) {
      s.spawn([](fiber&) { fail("first"); });
      s.spawn([&] { started = true; });
      const auto late = weft::finally([&] { s.spawn([&] { started = true; }); });
      pause_until_cancelled(f);
    };
    CHECK_THROWS_AS(weft::with_scope(f, {.limit = 1}, body), weft::crashed);
  });
  CHECK_FALSE(started);
}

BEHAVIOUR("captures are destroyed before a scope ends, however it is left") {
  const auto token = std::make_shared<int>();
  run([&](fiber& f) {
    std::vector<weft::task<void>> handles;
    const auto leave_by = [&](const std::function<void(weft::scope&)>& way_out) {
      weft::with_scope(f, {.limit = 2}, [&](weft::scope& s) {
        for (int i = 0; i < 3; ++i) handles.push_back(s.spawn([token](fiber& own) { pause_until_cancelled(own); }));
        handles.push_back(s.spawn([token] {}));
        weft::yield(f);
        way_out(s);
      });
    };
    CHECK_THROWS_WITH(leave_by([](weft::scope&) { fail("body"); }), "body");
    CHECK(token.use_count() == 1);
    CHECK_THROWS_AS(leave_by([](weft::scope& s) { s.spawn_background([](fiber&) { fail("task"); }); }), weft::crashed);
    CHECK(token.use_count() == 1);
    CHECK_THROWS_AS(weft::timeout(f, 1ms, [&] { leave_by([](weft::scope&) {}); }), weft::timed_out);
    CHECK(token.use_count() == 1);
  });
}

BEHAVIOUR("panic's line is the crash's site, and anything may be thrown") {
  run([&](fiber& f) {
    const unsigned line = std::source_location::current().line() + 1;
    const auto panics = [] { weft::panic("why"); };
    const weft::crashed panicked = crash_of(f, [&](weft::scope& s) { s.spawn(panics); });
    CHECK(panicked.site().line() == line);
    CHECK(panicked.message() == "why");

    const weft::crashed odd = crash_of(f, [](weft::scope& s) { s.spawn([] { throw 42; }); });
    CHECK(*odd.cause_as<int>() == 42);
    CHECK_THAT(odd.message(), contains("int"));
  });
}

BEHAVIOUR("a cancellation that nobody asked for is a crash") {
  run([&](fiber& f) {
    CHECK(crash_of(f, [](weft::scope& s) { s.spawn([] { throw weft::cancelled{}; }); }).cause_as<weft::cancelled>());
  });
}

BEHAVIOUR("failures in cleanup and in the body are kept behind the first") {
  run([&](fiber& f) {
    const weft::crashed crash = crash_of(f, [&](weft::scope& s) {
      s.spawn(fail_in_cleanup);
      weft::yield(f);
      s.spawn(fail, "first");
      fail_in_cleanup(f);
    });
    CHECK(crash.message() == "first");
    REQUIRE(crash.others().size() == 2);
    CHECK(crash.others()[0].message() == "cleanup");
  });
}

BEHAVIOUR("a body that throws first stays the main failure when a task's cleanup fails") {
  run([&](fiber& f) {
    const weft::crashed crash = crash_of(f, [&](weft::scope& s) {
      s.spawn(fail_in_cleanup);
      weft::yield(f);
      fail("body");
    });
    CHECK(crash.message() == "body");
    CHECK(crash.others().size() == 1);
  });
}

BEHAVIOUR("a body's exception passes unchanged once the tasks have ended") {
  run([&](fiber& f) {
    bool ended = false;
    const auto body = [&](weft::scope& s) {
      s.spawn([&](fiber& own) {
        const auto slow = weft::finally([&] { weft::sleep_for(own, 1ms), ended = true; });
        pause_until_cancelled(own);
      });
      weft::yield(f);
      throw std::out_of_range("body");
    };
    CHECK_THROWS_AS(weft::with_scope(f, body), std::out_of_range);
    CHECK(ended);
  });
}

BEHAVIOUR("outer scopes do not wrap a crash again, and add to its others") {
  run([&](fiber& f) {
    const weft::crashed crash = crash_of(f, [&](weft::scope& outer) {
      outer.spawn(fail_in_cleanup);
      outer.spawn(weft::named("middle"), [](fiber& own) {
        weft::with_scope(own, [&](weft::scope& inner) {
          inner.spawn(fail_in_cleanup);
          weft::yield(own);
          inner.spawn(weft::named("leaf"), fail, "deep");
        });
      });
    });
    CHECK(crash.task() == "leaf");
    CHECK(crash.cause_as<std::runtime_error>() != nullptr);
    CHECK(crash.others().size() == 2);
  });
}

BEHAVIOUR("join throws the crash, which fails the scope all the same and is listed once") {
  const bool swallowed = GENERATE(false, true);
  for (int round = 0; round < 100; ++round) {
    run([&](fiber& f) {
      bool caught = false;
      const weft::crashed crash = crash_of(f, [&](weft::scope& s) {
        try {
          s.spawn(fail, "once").join(f);
        } catch (const weft::crashed&) {
          caught = true;
          if (!swallowed) throw;
        }
      });
      REQUIRE(caught);
      REQUIRE(crash.others().empty());
    });
  }
}

BEHAVIOUR("a joiner of a task that a sibling's crash cancelled adds no failure") {
  for (int round = 0; round < 100; ++round) {
    run([&](fiber& f) {
      const weft::crashed crash = crash_of(f, [&](weft::scope& s) {
        const auto victim = s.spawn(pause_until_cancelled);
        s.spawn([victim](fiber& own) { victim.join(own); });
        weft::yield(f);
        s.spawn(fail, "only");
        victim.join(f);
      });
      REQUIRE(crash.others().empty());
    });
  }
}

BEHAVIOUR("with on_crash::report a crash is reported once and cancels nothing") {
  bool sibling_finished = false;
  run([&](fiber& f) {
    weft::with_scope(f, {.on_crash = weft::on_crash::report}, [&](weft::scope& s) {
      const auto bad = s.spawn(weft::named("bad"), fail, "oops");
      s.spawn([bad](fiber& own) { bad.join(own); });
      s.spawn([&](fiber& own) { weft::sleep_for(own, 2ms), sibling_finished = true; });
    });
  });
  CHECK(sibling_finished);
  const auto failures = reports.take(weft::report_kind::failure);
  REQUIRE(failures.size() == 1);
  CHECK(failures[0].task == "bad");
  CHECK(failures[0].message == "oops");
}

BEHAVIOUR("a report's site is the panic, or else the spawn") {
  unsigned line = 0;
  run([&](fiber& f) {
    weft::with_scope(f, {.limit = 1, .on_crash = weft::on_crash::report}, [&](weft::scope& s) {
      line = std::source_location::current().line();
      const auto panics = [] { weft::panic("why"); };
      s.spawn(fail, "thrown");
      s.spawn(panics);
    });
  });
  const auto failures = reports.take(weft::report_kind::failure);
  REQUIRE(failures.size() == 2);
  CHECK(failures[0].site.line() == line + 2);
  CHECK(failures[1].site.line() == line + 1);
}

BEHAVIOUR("a crash in a sync_scope fails it in the same way") {
  const auto body = [](weft::sync_scope& s) {
    s.spawn(fail, "sync");
    compute_until_cancelled();
  };
  CHECK(thrown_by<weft::crashed>([&] { rt.install([&] { weft::with_scope(body); }); }).message() == "sync");
}

BEHAVIOUR("a spawned task's crash is thrown to its joiner, or else reported") {
  weft::task<void> outlives_run;
  run([&](fiber& f) {
    CHECK_THROWS_AS(weft::spawn(fail, "joined").join(f), weft::crashed);
    outlives_run = weft::spawn([](fiber&) { fail("kept"); });
    const auto dropped = weft::spawn(fail, "dropped");
    pause_until(f, [&] { return outlives_run.done() && dropped.done(); });
  });
  CHECK(reports.take(weft::report_kind::failure).size() == 2);
}

BEHAVIOUR("a failure in finally is thrown, or reported behind another") {
  run([&](fiber& f) {
    const auto block = [&](bool failing) {
      const auto guard = weft::finally([&] { weft::yield(f), fail("cleanup"); });
      if (failing) fail("work");
    };
    CHECK_THROWS_WITH(block(false), "cleanup");
    CHECK(reports.take().empty());
    CHECK_THROWS_WITH(block(true), "work");
    CHECK(reports.take(weft::report_kind::failure).size() == 1);
  });
}
