#include "support/test.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include <weft/weft.hpp>

using namespace weft::test;

namespace {

void say(const char* line) {
  std::puts(line);
  std::fflush(stdout);
}

void ignore_cancellation(fiber& f) {
  const auto stuck = weft::finally([&] { say("cancelled"), pause_until_cancelled(f); });
  say("ready");
  pause_until_cancelled(f);
}

const child_program returns_status("returns status", [] { return weft::run_main([](fiber&) { return 3; }); });
const child_program returns_nothing("returns nothing", [] { return weft::run_main({.threads = 2}, [] {}); });
const child_program fails("fails", [] {
  return weft::run_main([](fiber& f) {
    weft::with_scope(f, [](weft::scope& s) { s.spawn(weft::named("loader"), [] { weft::panic("no\x1b[2Jfile"); }); });
  });
});
const child_program cleans_up("cleans up", [] {
  return weft::run_main([](fiber& f) {
    const auto goodbye = weft::finally([&] { weft::sleep_for(f, 1ms), say("cleaned"); });
    weft::compute(f, [] { say("ready"), compute_until_cancelled(); });
  });
});
const child_program never_stops("never stops", [] {
  return weft::run_main([](fiber& f) {
    weft::with_scope(f, [](weft::scope& s) { s.spawn(weft::named("stubborn"), ignore_cancellation); });
  });
});
const child_program overruns("overruns", [] {
  const auto root = [](fiber& f) {
    const auto started = std::make_shared<weft::event>();
    weft::spawn(weft::named("stubborn"), [started](fiber& own) { started->set(), ignore_cancellation(own); });
    started->wait(f);
  };
  return weft::run_main(root, 50ms);
});
const child_program exits_in_task("exits in a task", [] {
  return weft::run_main([](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) {
      s.spawn(pause_until_cancelled);
      weft::yield(f);
      if (std::getenv("FROM_SYNC") != nullptr) s.spawn([] { std::exit(7); });          // NOLINT(concurrency-mt-unsafe)
      if (std::getenv("FROM_SYNC") == nullptr) s.spawn([](fiber&) { std::exit(7); });  // NOLINT(concurrency-mt-unsafe)
    });
  });
});

void work_until_cancelled() { say("ready"), compute_until_cancelled(); }

const child_program spawns_work("spawns work", [] {
  return weft::run_main([](fiber& f) { weft::spawn(work_until_cancelled).join(f); });
});
const child_program spawns_compute("spawns compute", [] {
  return weft::run_main(
      [](fiber& f) { weft::spawn([](fiber& own) { weft::compute(own, work_until_cancelled); }).join(f); });
});
const child_program supervises_work("supervises work", [] {
  return weft::run_main([](fiber& f) { weft::supervise(f, {weft::child("busy", work_until_cancelled)}); });
});
const child_program cleans_up_slowly("cleans up slowly", [] {
  return weft::run_main([](fiber& f) {
    const auto slowly = [] { std::this_thread::sleep_for(400ms), weft::check_cancel(), say("cleaned"); };
    const auto goodbye = weft::finally([&] { weft::all(f, slowly), weft::spawn(slowly).join(f); });
    say("ready"), pause_until_cancelled(f);
  });
});
const child_program stuck_in_callback("is stuck in a callback", [] {
  return weft::run_main([](fiber& f) {
    const std::stop_callback stuck(weft::current_stop_token(),
                                   [] { say("stopping"), std::this_thread::sleep_for(1h); });
    weft::shield([&] { say("ready"), pause_until_cancelled(f); });
  });
});
const child_program without_input("has no input", [] {
  close(STDIN_FILENO);
  return weft::run_main([] {
    char byte = 0;
    return dup(STDOUT_FILENO) != STDIN_FILENO && read(STDIN_FILENO, &byte, 1) < 0 && errno == EBADF ? 0 : 1;
  });
});
const child_program destroys_own_runtime("destroys its own runtime", [] {
  auto* const runtime = new weft::runtime;
  runtime->post([runtime] { delete runtime; }).wait();
  return 0;
});

std::string either_setting() { return GENERATE("WEFT_PARALLELISM=no", "WEFT_PARALLELISM=yes"); }

}  // namespace

TEST_CASE("run_main returns the root's status, or zero") {
  const std::string setting = either_setting();
  CHECK(child_process(returns_status, {setting}).wait() == 3);
  CHECK(child_process(returns_nothing, {setting}).wait() == 0);
}

TEST_CASE("run_main prints an escaped failure as plain text and returns 1") {
  child_process child(fails, {either_setting()});
  CHECK(child.wait() == 1);
  CHECK_THAT(child.errors(), contains("\"loader\" crashed at run_main_test.cpp:") && contains("no\\x1b[2Jfile"));
}

TEST_CASE("run_main names a bad setting") {
  child_process child(returns_status, {"WEFT_THREADS=many"});
  CHECK(child.wait() == 1);
  CHECK_THAT(child.errors(), contains("WEFT_THREADS") && contains("many"));
}

TEST_CASE("a signal cancels the root, even in sync work, and its cleanup runs") {
  const int number = GENERATE(SIGINT, SIGTERM);
  child_process child(cleans_up, {either_setting()});
  child.await_output("ready");
  child.signal(number);
  CHECK(child.wait() == 128 + number);
  CHECK_THAT(child.output(), contains("cleaned"));
  CHECK(child.errors().empty());
}

TEST_CASE("a signal stops sync work that the root does not own") {
  child_process child(*GENERATE(&spawns_work, &spawns_compute, &supervises_work), {either_setting()});
  child.await_output("ready");
  child.signal(SIGINT);
  CHECK(child.wait() == 128 + SIGINT);
  CHECK(child.errors().empty());
}

TEST_CASE("a signal leaves shielded sync work alone, however long it holds the thread") {
  child_process child(cleans_up_slowly, {either_setting()});
  child.await_output("ready");
  child.signal(SIGINT);
  CHECK(child.wait() == 128 + SIGINT);
  CHECK_THAT(child.output(), contains("cleaned\ncleaned"));
}

TEST_CASE("a third signal ends a shutdown that is stuck in a stop callback") {
  child_process child(stuck_in_callback, {either_setting()});
  child.await_output("ready");
  child.signal(SIGINT);
  child.await_output("stopping");
  child.signal(SIGINT);
  child.signal(SIGTERM);
  CHECK(child.wait() == 70);
}

TEST_CASE("no descriptor takes the place of a closed standard stream") {
  CHECK(child_process(without_input).wait() == 0);
}

TEST_CASE("a runtime that its own task destroys says so") {
  child_process child(destroys_own_runtime);
  CHECK(child.wait() == -SIGABRT);
  CHECK_THAT(child.errors(), contains("one of its own tasks"));
}

TEST_CASE("a second signal abandons the tasks, and names them") {
  child_process child(never_stops, {either_setting()});
  child.await_output("ready");
  child.signal(SIGINT);
  child.await_output("cancelled");
  child.signal(SIGINT);
  CHECK(child.wait() == 70);
  CHECK_THAT(child.errors(), contains("second signal") && contains("stubborn"));
}

TEST_CASE("a shutdown that overruns is abandoned") {
  STATIC_REQUIRE(weft::default_shutdown_timeout == 30s);
  child_process child(overruns, {either_setting()});
  CHECK(child.wait() == 70);
  CHECK_THAT(child.errors(), contains("too long") && contains("stubborn"));
}

TEST_CASE("a task may call exit while others are parked") {
  const std::string kind = GENERATE("FROM_SYNC=1", "FROM_PAUSING=1");
  // Parked tasks hold memory that nothing will free.
  CHECK(child_process(exits_in_task, {either_setting(), kind, "ASAN_OPTIONS=detect_leaks=0"}).wait() == 7);
}
