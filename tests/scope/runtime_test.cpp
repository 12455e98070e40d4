#include "support/test.hpp"

#include <array>
#include <future>
#include <set>

#include <oneapi/tbb/task_group.h>

using namespace weft::test;

BEHAVIOUR("run returns the root's value or throws its exception, for either kind") {
  CHECK(rt.run([](fiber&) { return std::this_thread::get_id(); }) == std::this_thread::get_id());
  CHECK(*rt.run([] { return std::make_unique<int>(4); }) == 4);
  CHECK_THROWS_AS(rt.run([](fiber&) { throw std::out_of_range("root"); }), std::out_of_range);
}

BEHAVIOUR("when the root ends, run cancels and awaits what it still owns") {
  const bool root_fails = GENERATE(false, true);
  std::atomic<int> cleaned = 0;
  const auto root = [&](fiber& f) {
    std::atomic<int> started = 0;
    for (int i = 0; i < 10; ++i) {
      weft::spawn([&](fiber& own) {
        const auto slow = weft::finally([&] { weft::sleep_for(own, 1ms), ++cleaned; });
        ++started;
        pause_until_cancelled(own);
      });
    }
    pause_until(f, [&] { return started == 10; });
    if (root_fails) throw std::out_of_range("root");
  };
  if (root_fails) CHECK_THROWS_AS(run(root), std::out_of_range);
  if (!root_fails) run(root);
  CHECK(cleaned == 10);
}

BEHAVIOUR("a spawned task outlives its caller's scope and deadline") {
  explore([](fiber& f) {
    weft::task<int> survivor;
    const auto start = [&](fiber& own) {
      survivor = weft::spawn([](fiber& its) { return weft::sleep_for(its, 1h), 3; });
      pause_until_cancelled(own);
    };
    CHECK_THROWS_AS(weft::timeout(f, 1s, [&] { weft::all(f, start); }), weft::timed_out);
    CHECK(survivor.join(f) == 3);
  });
}

BEHAVIOUR("spawned tasks use as many threads as the runtime has, and each keeps its own") {
  const bool root_lingers = GENERATE(false, true);
  std::atomic<int> arrived = 0;
  run([&](fiber& f) {
    std::vector<weft::task<std::thread::id>> tasks;
    for (int i = 0; i < threads; ++i) {
      tasks.push_back(weft::spawn([&](fiber& own) {
        const auto first = std::this_thread::get_id();
        ++arrived;
        block_until([&] { return arrived == threads; });
        for (int pause = 0; pause < 10; ++pause) weft::sleep_for(own, 10us);
        return first == std::this_thread::get_id() ? first : std::thread::id();
      }));
    }
    // The last task must then wait for the root's thread, rather than queue behind one of the others.
    if (root_lingers) block_until([&] { return arrived >= threads - 1; });
    std::set<std::thread::id> used;
    for (const auto& each : tasks) used.insert(each.join(f));
    CHECK(std::ssize(used) == threads);
    CHECK(used.contains(std::this_thread::get_id()));
    CHECK_FALSE(used.contains(std::thread::id()));
  });
}

PARALLEL_BEHAVIOUR("an idle thread starts a task whose spawner never pauses") {
  std::atomic<bool> started = false;
  run([&](fiber&) {
    weft::spawn([&](fiber&) { started = true; });
    block_until([&] { return started.load(); });
  });
  CHECK(started);
}

BEHAVIOUR("several threads may run at once, and talk through a channel") {
  const weft::channel<int> numbers;
  std::atomic<int> total = 0;
  {
    std::vector<std::jthread> callers;
    for (int i = 0; i < 4; ++i) {
      callers.emplace_back([&, i] {
        run([&](fiber& f) {
          const auto exchange = [&, i](fiber& own) {
            i % 2 == 0 ? numbers.send(own, 1) : void(total += *numbers.recv(own));
          };
          for (int n = 0; n < 200; ++n) weft::spawn(exchange).join(f);
        });
      });
    }
  }
  CHECK(total == 400);
}

TEST_CASE("runs take turns at a fiber thread that they share") {
  constexpr int runs = 3;
  constexpr int tasks_each = 4;
  const fixture setting(2);
  std::atomic<int> queued = 0;
  std::atomic<int> started = 0;
  std::array<int, std::size_t{runs} * tasks_each> order{};
  // No root pauses, so the only other thread takes every task, once its first has ended.
  const auto root = [&](int id) {
    for (int i = 0; i < tasks_each; ++i) weft::spawn([&, id](fiber&) { order.at(started++) = id; });
    ++queued;
    block_until([&] { return started == std::ssize(order); });
  };
  setting.run([&](fiber&) {
    std::atomic<bool> held = false;
    weft::spawn([&](fiber&) { held = true, block_until([&] { return queued == runs; }); });
    block_until([&] { return held.load(); });
    std::vector<std::jthread> others;
    for (int id = 1; id < runs; ++id) others.emplace_back([&, id] { setting.run([&](fiber&) { root(id); }); });
    root(0);
  });
  CHECK(std::set(order.begin(), order.begin() + runs).size() == runs);
}

BEHAVIOUR("post runs either kind on a thread of the runtime's own") {
  std::future<std::thread::id> sync = rt.post([] { return std::this_thread::get_id(); });
  auto pausing = rt.post([](fiber& f, int x) { return weft::spawn([x] { return x + 1; }).join(f); }, 41);
  auto failing = rt.post([] { throw std::out_of_range("posted"); });
  CHECK(sync.get() != std::this_thread::get_id());
  CHECK(pausing.get() == 42);
  CHECK_THROWS_AS(failing.get(), std::out_of_range);
}

BEHAVIOUR("a task of either kind may post, and the work outlives its run") {
  const weft::event go;
  const auto post = [&] { return std::future<int>(rt.post([&](fiber& f) { return go.wait(f), 1; })); };
  auto from_pausing = rt.run([&](fiber&) { return post(); });
  auto from_sync = rt.run(post);
  go.set();
  CHECK(from_pausing.get() + from_sync.get() == 2);
}

BEHAVIOUR("a runtime's destructor cancels and awaits posted work") {
  std::atomic<bool> started = false;
  bool cleaned = false;
  std::future<void> endless;
  {
    const weft::runtime own(options);
    endless = own.post([&](fiber& f) {
      const auto slow = weft::finally([&] { weft::sleep_for(f, 1ms), cleaned = true; });
      started = true;
      pause_until_cancelled(f);
    });
    block_until([&] { return started.load(); });
  }
  CHECK(cleaned);
  CHECK_THROWS_AS(endless.get(), weft::task_cancelled);
}

BEHAVIOUR("the failure of a posted task whose future was dropped is reported") {
  {
    const weft::runtime own(options);
    own.post([] { throw std::runtime_error("nobody looks"); }).wait();
  }
  const auto failures = reports.take(weft::report_kind::failure);
  REQUIRE(failures.size() == 1);
  CHECK(failures[0].message == "nobody looks");
}

BEHAVIOUR("pausing in sync code is refused, with the operation, the task, the line and the remedy") {
  run([&](fiber& f) {
    const auto pause = [&] { weft::sleep_for(f, 0s); };
    const auto in_task = [&] { weft::with_scope(f, [&](weft::scope& s) { s.spawn(weft::named("parse"), pause); }); };
    const weft::crashed crash = thrown_by<weft::crashed>(in_task);
    CHECK(crash.cause_as<weft::usage_error>() != nullptr);
    CHECK_THAT(crash.message(),
               contains("sleep_for in task \"parse\" (runtime_test.cpp:") && contains("weft::fiber& parameter"));
    CHECK_THROWS_AS(weft::compute(f, pause), weft::usage_error);
    CHECK_THROWS_AS(weft::blocking(f, pause), weft::usage_error);
    CHECK_THROWS_AS(weft::join(pause, [] {}), weft::usage_error);
    CHECK_THROWS_AS(weft::join([] {}, pause), weft::usage_error);
    CHECK_THROWS_AS(tbb::task_group().run_and_wait(pause), weft::usage_error);
    CHECK_THROWS_AS(std::async(std::launch::async, pause).get(), weft::usage_error);
    CHECK_NOTHROW(pause());
  });
}

BEHAVIOUR("another task's fiber is refused") {
  run([&](fiber& f) { CHECK_THROWS_WITH(weft::all(f, [&](fiber&) { weft::yield(f); }), contains("another task")); });
}

BEHAVIOUR("run inside a task or a fork is refused, and spawn outside a run") {
  const auto nested = [&] { rt.run([](fiber&) {}); };
  run([&](fiber& f) {
    CHECK_THROWS_AS(nested(), weft::usage_error);
    CHECK_THROWS_AS(weft::compute(f, nested), weft::usage_error);
    CHECK_THROWS_AS(weft::blocking(f, nested), weft::usage_error);
  });
  CHECK_THROWS_AS(rt.install([&] { weft::join([] {}, nested); }), weft::usage_error);
  CHECK_THROWS_WITH(rt.install([&] { weft::with_scope([&](weft::sync_scope& s) { s.spawn(nested); }); }),
                    contains("inside a task"));
  CHECK_THROWS_WITH(weft::spawn([] {}), contains("runtime::post"));
}

BEHAVIOUR("a deadline around run cancels its root") {
  CHECK_THROWS_AS(weft::timeout(2ms, [&] { run(pause_until_cancelled); }), weft::timed_out);
}

TEST_CASE("an option out of range is refused by name") {
  CHECK_THROWS_WITH(weft::runtime({.threads = -1}), contains("threads"));
  CHECK_THROWS_WITH(weft::runtime({.threads = 1'000'000}), contains("threads"));
  CHECK_THROWS_WITH(weft::runtime({.fiber_stack = 100}), contains("fiber_stack"));
}

BEHAVIOUR("a dump shows the tree of tasks and what each waits for, while their thread is stuck") {
  std::string text;
  weft::runtime_metrics metrics;
  run([&](fiber& f) {
    const weft::channel<int> empty;
    weft::with_scope(f, [&](weft::scope& s) {
      s.spawn(weft::named("parent"), [&](fiber& own) {
        weft::with_scope(
            own, [&](weft::scope& inner) { inner.spawn(weft::named("a\nb"), [&](fiber& its) { empty.recv(its); }); });
      });
      pause_until(f, [&] { return rt.dump().find("channel::recv") != std::string::npos; });
      s.spawn(weft::named("fresh"), [](fiber&) {});
      std::jthread([&] { text = rt.dump(), metrics = rt.metrics(); }).join();
      s.cancel();
    });
  });
  CHECK_THAT(text, contains("root (runtime_test.cpp:") && contains("): running\n  parent (runtime_test.cpp:"));
  CHECK_THAT(text, contains("waiting for the tasks of its scope since") && contains("\n    a\\nb (runtime_test.cpp:"));
  CHECK_THAT(text, contains("waiting for channel::recv since") && contains("not started"));
  CHECK(metrics.tasks == 4);
  CHECK(metrics.queued_pausing == 1);
  CHECK(metrics.stack_high_water != 0);
  CHECK(rt.dump().empty());
}

TEST_CASE("a task that holds its thread while another waits is reported as a stall, once") {
  fixture setting(GENERATE(0, 2));
  std::vector<weft::report> stalls;
  const auto start = weft::clock::now();
  setting.run([&](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) {
      s.spawn(weft::named("hog"), [&](fiber&) {
        block_until([&] { return !(stalls = setting.reports.take(weft::report_kind::stall)).empty(); });
        CHECK(weft::clock::now() - start >= 1s);
        std::this_thread::sleep_for(250ms);
      });
      s.spawn([](fiber&) {});
    });
  });
  CHECK(stalls.at(0).task == "hog");
  CHECK(setting.reports.take().empty());
}

TEST_CASE("a slow handler of a stall does not hold up deadlines") {
  std::atomic<bool> reporting = false;
  std::atomic<bool> timed_out = false;
  const auto on_report = [&](const weft::report&) { reporting = true, block_until([&] { return timed_out.load(); }); };
  weft::runtime({.parallelism = GENERATE(weft::parallelism::no, weft::parallelism::yes), .on_report = on_report})
      .run([&](fiber& f) {
        weft::with_scope(f, [&](weft::scope& s) {
          s.spawn([](fiber&) {});
          block_until([&] { return reporting.load(); });
          CHECK_THROWS_AS(weft::timeout(1ms, compute_until_cancelled), weft::timed_out);
          timed_out = true;
        });
      });
}
