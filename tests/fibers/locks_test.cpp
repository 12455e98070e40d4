#include "support/test.hpp"

using namespace weft::test;

namespace {

/// Runs `count` copies of `task` on any threads, and joins them.
void on_any_threads(fiber& f, int count, const std::function<void(fiber&)>& task) {
  std::vector<weft::task<void>> tasks;
  tasks.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) tasks.push_back(weft::spawn(task));
  for (const auto& each : tasks) each.join(f);
}

}  // namespace

BEHAVIOUR("a mutex excludes across pauses and threads") {
  const auto program = [](fiber& f) {
    const weft::mutex lock;
    int counter = 0;
    on_any_threads(f, 4, [&](fiber& own) {
      for (int i = 0; i < 100; ++i) {
        const auto guard = lock.lock(own);
        const int seen = counter;
        weft::yield(own);
        counter = seen + 1;
      }
    });
    CHECK(counter == 400);
  };
  run(program);
  explore(program, 5);
}

BEHAVIOUR("a mutex goes to waiters in the order they came, and cannot be overtaken") {
  explore([](fiber& f) {
    const weft::mutex lock;
    std::string order;
    weft::with_scope(f, [&](weft::scope& s) {
      auto guard = lock.lock(f);
      for (const char name : {'a', 'b', 'c'}) {
        s.spawn([&, name](fiber& own) {
          const auto turn = lock.lock(own);
          order += name;
        });
        weft::sleep_for(f, 1s);
      }
      guard.unlock();
      CHECK_FALSE(lock.try_lock());
    });
    CHECK(order == "abc");
    CHECK(lock.try_lock());
  });
}

BEHAVIOUR("locking a mutex twice is refused, unless its guard went to another task") {
  run([](fiber& f) {
    const weft::mutex lock;
    auto guard = lock.lock(f);
    CHECK_THROWS_WITH(lock.lock(f), contains("already"));
    weft::spawn([](weft::mutex::guard) {}, std::move(guard));  // NOLINT(performance-unnecessary-value-param)
    CHECK(lock.lock(f).owns_lock());
  });
}

BEHAVIOUR("a waiter that is cancelled just as it is given a permit passes it on") {
  const bool cancelled_first = GENERATE(false, true);
  explore([&](fiber& f) {
    const weft::semaphore permits(1);
    const auto use = [&](fiber& own) {
      const auto permit = permits.acquire(own);
      weft::yield(own);
    };
    weft::with_scope(f, [&](weft::scope& s) {
      auto permit = permits.acquire(f);
      const auto first = s.spawn(use);
      weft::sleep_for(f, 1s);
      s.spawn(use);
      weft::sleep_for(f, 1s);
      if (cancelled_first) first.cancel();
      permit.release();
      first.cancel();
    });
    CHECK(permits.available() == 1);
  });
}

BEHAVIOUR("a semaphore serves waiters in the order they came, once a moved permit is destroyed") {
  explore([](fiber& f) {
    const weft::semaphore permits(1);
    std::string order;
    weft::with_scope(f, [&](weft::scope& s) {
      s.spawn([&](fiber& own, weft::semaphore::permit /*moved*/) { weft::sleep_for(own, 1min), order += '-'; },
              permits.acquire(f));
      for (const char name : {'a', 'b', 'c'}) {
        s.spawn([&, name](fiber& own) {
          const auto turn = permits.acquire(own);
          order += name;
        });
        weft::sleep_for(f, 1s);
      }
    });
    CHECK(order == "-abc");
    CHECK(permits.available() == 1);
  });
}

BEHAVIOUR("a semaphore keeps its count across threads and timeouts") {
  const weft::semaphore permits(2);
  std::atomic<int> holders = 0;
  std::atomic<int> excess = 0;
  run([&](fiber& f) {
    on_any_threads(f, 6, [&](fiber& own) {
      for (int i = 0; i < 200; ++i) {
        try {
          const auto permit = weft::timeout(own, (i % 10) * 10us, [&] { return permits.acquire(own); });
          if (++holders > 2) ++excess;
          weft::yield(own);
          --holders;
        } catch (const weft::timed_out&) {  // NOLINT(bugprone-empty-catch): giving up is part of the test
        }
      }
    });
  });
  CHECK(excess == 0);
  CHECK(permits.available() == 2);
  CHECK_THROWS_AS(weft::semaphore(-1), weft::usage_error);
}

BEHAVIOUR("an event wakes all its waiters from a plain thread, and can be reset") {
  const weft::event ready;
  std::atomic<int> waiting = 0;
  const std::jthread setter([&] {
    block_until([&] { return waiting == 4; });
    ready.set();
  });
  run([&](fiber& f) {
    on_any_threads(f, 4, [&](fiber& own) { ++waiting, ready.wait(own); });
    CHECK(ready.wait_for(f, 0s));
    ready.reset();
    CHECK_FALSE(ready.wait_for(f, 1ms));
  });
}

BEHAVIOUR("a condition carries every item from producers to a consumer") {
  const auto program = [](fiber& f) {
    const weft::mutex lock;
    const weft::condition changed;
    int items = 0;
    const auto consumer = weft::spawn([&](fiber& own) {
      for (int taken = 0; taken < 150; ++taken) {
        auto guard = lock.lock(own);
        changed.wait(own, guard, [&] { return items != 0; });
        --items;
      }
    });
    on_any_threads(f, 3, [&](fiber& own) {
      for (int i = 0; i < 50; ++i) {
        const auto guard = lock.lock(own);
        ++items;
        changed.notify_one();
      }
    });
    consumer.join(f);
    CHECK(items == 0);
  };
  run(program);
  explore(program, 5);
}

BEHAVIOUR("notify_one wakes the task that has waited longest, and notify_all the rest") {
  explore([](fiber& f) {
    const weft::mutex lock;
    const weft::condition changed;
    std::string woken;
    weft::with_scope(f, [&](weft::scope& s) {
      for (const char name : {'a', 'b', 'c', 'd'}) {
        s.spawn([&, name](fiber& own) {
          auto guard = lock.lock(own);
          changed.wait(own, guard);
          woken += name;
        });
        weft::sleep_for(f, 1s);
      }
      for (const char* const expected : {"a", "ab"}) {
        changed.notify_one();
        weft::sleep_for(f, 1s);
        CHECK(woken == expected);
      }
      changed.notify_all();
    });
    CHECK(woken.size() == 4);
  });
}

BEHAVIOUR("a condition's waiter holds the lock again when it is cancelled or times out") {
  explore([](fiber& f) {
    const weft::mutex lock;
    const weft::condition changed;
    auto guard = lock.lock(f);
    CHECK_FALSE(changed.wait_for(f, guard, 1s));
    const auto start = weft::clock::now();
    weft::spawn([&](fiber& own) {
      const auto turn = lock.lock(own);
      weft::sleep_for(own, 5s);
    });
    CHECK_THROWS_AS(weft::timeout(f, 1s, [&] { changed.wait(f, guard); }), weft::timed_out);
    CHECK(guard.owns_lock());
    CHECK(weft::clock::now() - start == 5s);
  });
}

BEHAVIOUR("a stream of waits that are always over lets a sleeping task run") {
  run([](fiber& f) {
    const weft::mutex unlocked;
    const weft::semaphore permits(1);
    const weft::event set;
    set.set();
    const auto ended = weft::spawn([] {});
    ended.join(f);
    const std::vector<std::function<void()>> waits{
        [&] { std::ignore = unlocked.lock(f); },
        [&] { std::ignore = permits.acquire(f); },
        [&] { set.wait(f); },
        [&] { ended.join(f); },
        [&] { weft::select(f, weft::on_timeout(0s, [] {})); },
    };
    weft::with_scope(f, [&](weft::scope& s) {
      for (std::size_t index = 0; index < waits.size(); ++index) {
        CAPTURE(index);
        const auto sleeper = s.spawn([](fiber& own) { weft::sleep_for(own, 100us); });
        const auto give_up = weft::clock::now() + 1min;
        while (!sleeper.done() && weft::clock::now() < give_up) waits[index]();
        REQUIRE(sleeper.done());
      }
    });
  });
}

BEHAVIOUR("locking a mutex again is refused after a wait on a condition too") {
  explore([](fiber& f) {
    const weft::mutex lock;
    const weft::condition changed;
    auto guard = lock.lock(f);
    CHECK_FALSE(changed.wait_for(f, guard, 1s));
    CHECK_THROWS_AS(lock.lock(f), weft::usage_error);
  });
}
