#include "support/test.hpp"

#include <boost/fiber/algo/round_robin.hpp>
#include <boost/fiber/fiber.hpp>
#include <boost/fiber/operations.hpp>

using namespace weft::test;

BEHAVIOUR("yield lets the ready tasks run in turn") {
  std::string order;
  const auto take_turns = [&](fiber& f, char name) {
    for (int i = 0; i < 3; ++i, weft::yield(f)) order += name;
  };
  run([&](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) {
      for (const char name : {'a', 'b', 'c'}) s.spawn(take_turns, name);
    });
  });
  CHECK(order == "abcabcabc");
}

BEHAVIOUR("a sleep lasts at least as long as asked, by any clock") {
  run([&](fiber& f) {
    const auto start = weft::clock::now();
    weft::sleep_for(f, 1.5ms);
    CHECK(weft::clock::now() - start >= 1.5ms);
    weft::sleep_until(f, start + 3.5ms);
    CHECK(weft::clock::now() - start >= 3.5ms);
    const auto moment = std::chrono::steady_clock::now() + 1ms;
    weft::sleep_until(f, moment);
    CHECK(std::chrono::steady_clock::now() >= moment);
  });
}

BEHAVIOUR("huge durations do not overflow into the past, and those below zero do not wait") {
  run([&](fiber& f) {
    const std::vector<std::function<void()>> endless{
        [&] { weft::sleep_for(f, std::chrono::hours::max()); },
        [&] { weft::sleep_for(f, std::chrono::nanoseconds::max() - 1ns); },
        [&] { weft::sleep_for(f, std::chrono::duration<double>(1e300)); },
        [&] { weft::sleep_until(f, weft::clock::time_point::max()); },
        [&] { weft::sleep_until(f, std::chrono::system_clock::time_point::max()); },
    };
    for (const auto& sleep : endless) CHECK_THROWS_AS(weft::timeout(f, 1ms, sleep), weft::timed_out);
    weft::sleep_for(f, 0s);
    weft::sleep_for(f, std::chrono::hours::min());
    weft::sleep_until(f, weft::clock::time_point::min());
    weft::sleep_until(f, std::chrono::system_clock::time_point::min());
  });
}

BEHAVIOUR("tasks that pause inside a handler each rethrow their own exception") {
  const auto rethrow_later = [](fiber& f, int own) {
    try {
      try {
        throw own;
      } catch (...) {
        for (int i = 0; i < own; ++i) weft::yield(f);
        CHECK_FALSE(weft::compute(f, [] { return static_cast<bool>(std::current_exception()); }));
        throw;
      }
    } catch (const int seen) {
      CHECK(seen == own);
    }
  };
  run([&](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) {
      for (const int own : {2, 1, 3}) s.spawn(rethrow_later, own);
    });
  });
}

BEHAVIOUR("uncaught_exceptions counts only the task's own") {
  run([&](fiber& f) {
    const auto unwind = [&](weft::scope& s) {
      const auto guard = weft::finally([&] {
        CHECK(s.spawn([](fiber&) { return std::uncaught_exceptions(); }).join(f) == 0);
        CHECK(s.spawn([] { return std::uncaught_exceptions(); }).join(f) == 0);
        CHECK(std::uncaught_exceptions() == 1);
      });
      throw std::out_of_range("unwinding");
    };
    CHECK_THROWS_AS(weft::with_scope(f, unwind), std::out_of_range);
  });
}

BEHAVIOUR("tasks that never run out of work starve neither a timer nor another task") {
  const int capacity = GENERATE(0, 100);
  run([&](fiber& f) {
    const weft::channel<int> pair(capacity);
    const weft::channel<int> alone(1);
    const int result = weft::with_scope(f, [&](weft::scope& s) {
      s.spawn_background([&](fiber& own) {
        for (;;) alone.send(own, 1), alone.recv(own);
      });
      s.spawn_background([&](fiber& own) {
        for (;;) pair.send(own, 1);
      });
      s.spawn_background([&](fiber& own) {
        for (;;) pair.recv(own);
      });
      s.spawn_background([&](fiber& own) {
        for (;;) weft::compute(own, [] {});
      });
      weft::sleep_for(f, 2ms);
      return s.spawn([](fiber& own) { return weft::blocking(own, [] { return 9; }); }).join(f);
    });
    CHECK(result == 9);
  });
}

PARALLEL_BEHAVIOUR("timers fire while every thread of the pool computes") {
  std::atomic<int> busy = 0;
  run([&](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) {
      for (int i = 0; i < 2 * threads; ++i) s.spawn([&] { ++busy, compute_until_cancelled(); });
      pause_until(f, [&] { return busy == threads; });
      weft::sleep_for(f, 2ms);
      CHECK(busy == threads);
      s.cancel();
    });
  });
}

BEHAVIOUR("compute and blocking return values and references, and pass exceptions unchanged") {
  run([&](fiber& f) {
    int target = 0;
    CHECK(*weft::compute(f, [] { return std::make_unique<int>(1); }) == 1);
    CHECK(&weft::blocking(f, [&]() -> int& { return target; }) == &target);
    CHECK(weft::blocking(f, std::this_thread::get_id) != std::this_thread::get_id());
    CHECK_THROWS_AS(weft::compute(f, [] { throw std::out_of_range("c"); }), std::out_of_range);
    CHECK_THROWS_AS(weft::blocking(f, [] { throw 1; }), int);
  });
}

BEHAVIOUR("a cancelled compute or blocking call is awaited, and its value kept") {
  const bool computes = GENERATE(false, true);
  run([&](fiber& f) {
    std::stop_source source;
    const auto call = [&] { return source.request_stop(), std::this_thread::sleep_for(2ms), 4; };
    const auto hand_over = [&] { return computes ? weft::compute(f, call) : weft::blocking(f, call); };
    CHECK(weft::with_stop_token(source.get_token(), hand_over) == 4);
  });
}

BEHAVIOUR("blocking calls beyond the bound wait in line, where they can be cancelled") {
  std::atomic<std::size_t> begun = 0;
  const weft::channel<int> gate;
  run([&](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) {
      for (std::size_t i = 0; i < weft::max_blocking_threads + 10; ++i)
        s.spawn([&](fiber& own) { weft::blocking(own, [&] { ++begun, gate.recv_blocking(); }); });
      pause_until(f, [&] { return begun == weft::max_blocking_threads; });
      CHECK_THROWS_AS(weft::timeout(f, 2ms, [&] { weft::blocking(f, [&] { ++begun; }); }), weft::timed_out);
      CHECK(begun == weft::max_blocking_threads);
      CHECK(rt.metrics().queued_blocking == 10);
      gate.close();
    });
  });
  CHECK(begun == weft::max_blocking_threads + 10);
}

namespace {

struct counting_algorithm : boost::fibers::algo::round_robin {
  explicit counting_algorithm(int& counter) : picks(counter) {}
  boost::fibers::context* pick_next() noexcept override { return ++picks, round_robin::pick_next(); }
  int& picks;
};

}  // namespace

BEHAVIOUR("an application's own Boost fibers and scheduling algorithm survive a run") {
  if (sanitized) {
    SUCCEED("the packaged Boost.Fiber hides its own switches from the sanitizers");
    return;
  }
  int picks = 0;
  int picks_after_run = 0;
  std::string order;
  std::jthread([&] {
    boost::fibers::use_scheduling_algorithm<counting_algorithm>(picks);
    boost::fibers::fiber parked([&] { boost::this_fiber::sleep_for(1ms), order += "parked "; });
    boost::fibers::fiber host([&] {
      run([&](fiber& f) {
        weft::all(f, [](fiber& own) { boost::fibers::fiber([] {}).join(), weft::yield(own); });
        order += "run ";
      });
    });
    host.join();
    picks_after_run = picks;
    boost::fibers::fiber([] {}).join();
    parked.join();
  }).join();
  CHECK_THAT(order, contains("run") && contains("parked"));
  CHECK(picks > picks_after_run);
}

BEHAVIOUR("a timer waits for only a few turns when short ones give way to long ones") {
  run([](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) {
      for (int offset = 0; offset < 4; ++offset) {
        for (int i = 0; i < 5000; ++i) weft::yield(f);
        const auto sleeper = s.spawn([](fiber& own) { weft::sleep_for(own, 1ms); });
        for (int i = 0; i <= offset; ++i) weft::yield(f);
        int long_turns = 0;
        for (; !sleeper.done(); ++long_turns) std::this_thread::sleep_for(1ms), weft::yield(f);
        CHECK(long_turns <= 10);
      }
    });
  });
}
