#include "support/test.hpp"

#include <numeric>

using namespace weft::test;

BEHAVIOUR("a limit bounds the tasks of both kinds that are under way") {
  std::atomic<int> running = 0;
  std::atomic<int> excess = 0;
  std::atomic<int> finished = 0;
  const auto occupy = [&](const std::function<void()>& pass_time) {
    if (++running > 3) ++excess;
    pass_time();
    --running;
    ++finished;
  };
  run([&](fiber& f) {
    weft::with_scope(f, {.limit = 3}, [&](weft::scope& s) {
      for (int i = 0; i < 50; ++i) {
        s.spawn([&] { occupy([] { std::this_thread::sleep_for(20us); }); });
        s.spawn([&](fiber& own) { occupy([&] { weft::sleep_for(own, 20us); }); });
      }
    });
  });
  CHECK(excess == 0);
  CHECK(finished == 100);
}

BEHAVIOUR("queued tasks and waiting spawners get slots in the order they came") {
  explore([](fiber& f) {
    std::vector<int> order;
    const auto note = [&](fiber& own, int number) { weft::sleep_for(own, 1h), order.push_back(number); };
    weft::with_scope(f, [&](weft::scope& outer) {
      weft::with_scope(f, {.limit = 1}, [&](weft::scope& s) {
        s.spawn(note, 0);
        s.spawn(note, 1);
        const auto waiting = outer.spawn([&](fiber& own) { s.spawn_wait(own, note, 2); });
        weft::sleep_for(f, 1s);
        s.spawn(note, 3);
        waiting.join(f);
      });
    });
    CHECK(order == std::vector{0, 1, 2, 3});
  });
}

BEHAVIOUR("spawn_wait pauses for a slot, and keeps its arguments if cancelled") {
  explore([](fiber& f) {
    const auto start = weft::clock::now();
    weft::with_scope(f, {.limit = 1}, [&](weft::scope& s) {
      s.spawn([](fiber& own) { weft::sleep_for(own, 10s); });
      auto value = std::make_unique<int>(4);
      const auto spawn = [&] { return s.spawn_wait(f, [](std::unique_ptr<int> p) { return *p; }, std::move(value)); };
      CHECK_THROWS_AS(weft::timeout(f, 1s, spawn), weft::timed_out);
      REQUIRE(value != nullptr);
      const auto task = spawn();
      CHECK(weft::clock::now() - start == 10s);
      CHECK(task.join(f) == 4);
    });
  });
}

BEHAVIOUR("a queued task that is cancelled ends without waiting for a slot") {
  run([&](fiber& f) {
    weft::with_scope(f, {.limit = 1}, [&](weft::scope& s) {
      const auto holder = s.spawn(pause_until_cancelled);
      for (const auto& queued : {s.spawn([] { std::abort(); }), s.spawn([](fiber&) { std::abort(); })}) {
        queued.cancel();
        CHECK_THROWS_AS(queued.join(f), weft::task_cancelled);
      }
      const auto last = s.spawn([] { return 1; });
      holder.cancel();
      CHECK(last.join(f) == 1);
    });
  });
}

BEHAVIOUR("a long queue of sync tasks under a limit needs no deep stack") {
  int count = 0;
  run([&](fiber& f) {
    weft::with_scope(f, {.limit = 1}, [&](weft::scope& s) {
      s.spawn([](fiber& own) { weft::yield(own); });
      for (int i = 0; i < 100'000; ++i) s.spawn([&] { ++count; });
    });
  });
  CHECK(count == 100'000);
}

BEHAVIOUR("a sync_scope takes a limit too") {
  std::vector<int> order;
  rt.install([&] {
    weft::with_scope({.limit = 1}, [&](weft::sync_scope& s) {
      for (int i = 0; i < 100; ++i) s.spawn([&, i] { order.push_back(i); });
    });
  });
  std::vector<int> expected(100);
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(order == expected);
}

BEHAVIOUR("a limit below one is refused") {
  const int limit = GENERATE(0, -1);
  run([&](fiber& f) {
    CHECK_THROWS_WITH(weft::with_scope(f, {.limit = limit}, [](weft::scope&) {}), contains("limit"));
  });
}
