#include "support/test.hpp"

using namespace weft::test;

namespace {

/// Calls `body` in a task that is already cancelled.
void when_cancelled(const std::function<void()>& body) {
  std::stop_source source;
  source.request_stop();
  weft::with_stop_token(source.get_token(), body);
}

}  // namespace

static_assert(!std::derived_from<weft::cancelled, std::exception>, "a handler of errors must let cancellation pass");
static_assert(std::derived_from<weft::timed_out, std::exception> &&
              std::derived_from<weft::task_cancelled, std::exception> &&
              std::derived_from<weft::crashed, std::exception>);

BEHAVIOUR("every call that can pause throws when cancelled, even if it need not wait") {
  run([&](fiber& f) {
    const weft::channel<int> half_full(2);
    half_full.send(f, 1);
    const weft::event set;
    set.set();
    const weft::mutex unlocked;
    const weft::semaphore free(1);
    const weft::mutex locked;
    auto guard = locked.lock(f);
    const weft::condition changed;
    weft::with_scope(f, [&](weft::scope& s) {
      const auto ended = s.spawn([] {});
      ended.join(f);
      const std::vector<std::function<void()>> calls{
          [&] { weft::yield(f); },
          [&] { weft::sleep_for(f, 0s); },
          [&] { weft::compute(f, [] {}); },
          [&] { weft::blocking(f, [] {}); },
          [&] { half_full.send(f, 2); },
          [&] { half_full.recv(f); },
          [&] { weft::select(f, weft::on_timeout(0s, [] {})); },
          [&] { set.wait(f); },
          [&] { std::ignore = unlocked.lock(f); },
          [&] { std::ignore = free.acquire(f); },
          [&] { ended.join(f); },
          [&] { s.spawn_wait(f, [] {}); },
          [&] { weft::with_scope(f, [](weft::scope&) {}); },
          [&] { weft::timeout(f, 1s, [] {}); },
          [&] { weft::join([] {}, [] {}); },
          [&] { weft::sleep_until(f, weft::clock::now()); },
          [&] { std::ignore = set.wait_for(f, 0s); },
          [&] { changed.wait(f, guard, [] { return true; }); },
          [&] { std::ignore = changed.wait_for(f, guard, 0s); },
          [&] { std::ignore = ended.join_for(f, 0s); },
          [&] { weft::all(f, [] {}); },
          [&] { weft::race(f, [] {}); },
      };
      for (std::size_t index = 0; index < calls.size(); ++index) {
        CAPTURE(index);
        CHECK_THROWS_AS(when_cancelled(calls[index]), weft::cancelled);
      }
    });
    CHECK(half_full.size() == 1);
    CHECK(free.available() == 1);
  });
}

BEHAVIOUR("swallowed cancellation comes again at the next pause") {
  run([&](fiber& f) {
    int swallowed = 0;
    const auto stubborn = [&] {
      while (swallowed < 3) {
        try {
          pause_until_cancelled(f);
        } catch (...) {
          ++swallowed;
        }
      }
      weft::yield(f);
    };
    CHECK_THROWS_AS(weft::timeout(f, 1ms, stubborn), weft::timed_out);
    CHECK(swallowed == 3);
  });
}

BEHAVIOUR("a deadline stops running sync work of every sort") {
  run([&](fiber& f) {
    const std::vector<std::function<void()>> works{
        compute_until_cancelled,
        [&] { weft::compute(f, compute_until_cancelled); },
        [&] { weft::blocking(f, compute_until_cancelled); },
        [&] { weft::blocking(f, [] { weft::channel<int>().recv_blocking(); }); },
        [&] { weft::with_scope(f, [](weft::scope& s) { s.spawn(compute_until_cancelled); }); },
        [&] { weft::with_scope([](weft::sync_scope& s) { s.spawn(compute_until_cancelled); }); },
        [&] { weft::compute(f, [] { weft::join(compute_until_cancelled, compute_until_cancelled); }); },
    };
    for (std::size_t index = 0; index < works.size(); ++index) {
      CAPTURE(index);
      CHECK_THROWS_AS(weft::timeout(f, 2ms, works[index]), weft::timed_out);
    }
  });
}

BEHAVIOUR("each timeout answers only for its own deadline") {
  explore([](fiber& f) {
    // Returns which of the two threw `timed_out`.
    const auto expired = [&](weft::timespan outer, weft::timespan inner) -> std::string {
      try {
        return weft::timeout(f, outer, [&] {
          thrown_by<weft::timed_out>([&] { weft::timeout(f, inner, [&] { pause_until_cancelled(f); }); });
          return "inner";
        });
      } catch (const weft::timed_out&) {
        return "outer";
      }
    };
    CHECK(expired(2s, 1s) == "inner");
    CHECK(expired(1s, 2s) == "outer");
    CHECK(expired(1s, weft::unlimited) == "outer");
    CHECK(expired(1s, 1s) == "outer");
    CHECK(expired(std::chrono::hours::max(), -1s) == "inner");
  });
}

BEHAVIOUR("a timeout does not mistake cancellation for its deadline") {
  run([&](fiber& f) {
    std::stop_source source;
    const auto both_at_once = [&] {
      block_until(weft::cancel_requested);
      source.request_stop();
      weft::yield(f);
    };
    CHECK_THROWS_AS(weft::with_stop_token(source.get_token(), [&] { weft::timeout(f, 1ms, both_at_once); }),
                    weft::cancelled);
  });
}

BEHAVIOUR("a timeout returns a value that came late") {
  run([&](fiber& f) {
    CHECK(weft::timeout(f, 1ms, [] { return block_until(weft::cancel_requested), 5; }) == 5);
    CHECK_FALSE(weft::cancel_requested());
  });
}

BEHAVIOUR("a shield holds outer cancellation off, and deadlines inside it still work") {
  explore([](fiber& f) {
    const auto start = weft::clock::now();
    const auto body = [&] {
      weft::shield([&] {
        weft::sleep_for(f, 5s);
        CHECK_THROWS_AS(weft::timeout(f, 2s, [&] { pause_until_cancelled(f); }), weft::timed_out);
      });
      weft::yield(f);
    };
    CHECK_THROWS_AS(weft::timeout(f, 1s, body), weft::timed_out);
    CHECK(weft::clock::now() - start == 7s);
  });
}

BEHAVIOUR("a scope whose tasks were cut short from outside throws, and one whose tasks finished does not") {
  explore([](fiber& f) {
    const auto sleeper = [&](bool shielded) {
      return weft::timeout(f, 1s, [&] {
        return weft::with_scope(f, [&](weft::scope& s) {
          s.spawn([=](fiber& own) {
            shielded ? weft::shield([&] { weft::sleep_for(own, 2s); }) : weft::sleep_for(own, 2s);
          });
          return 1;
        });
      });
    };
    CHECK_THROWS_AS(sleeper(false), weft::timed_out);
    CHECK(sleeper(true) == 1);
  });
}

BEHAVIOUR("a cancelled scope waits for sync tasks that borrow its caller's variables") {
  run([&](fiber& f) {
    std::stop_source source;
    int borrowed = 0;
    const auto body = [&](weft::scope& s) {
      s.spawn([&] {
        source.request_stop();
        std::this_thread::sleep_for(5ms);
        borrowed = 1;
      });
      pause_until_cancelled(f);
    };
    CHECK_THROWS_AS(weft::with_stop_token(source.get_token(), [&] { weft::with_scope(f, body); }), weft::cancelled);
    CHECK(borrowed == 1);
  });
}

PARALLEL_BEHAVIOUR("work that is queued behind a full pool is cancelled without waiting for a thread") {
  run([&](fiber& f) {
    std::atomic<int> hogs = 0;
    bool started = false;
    const auto work = [&] { started = true; };
    weft::with_scope(f, [&](weft::scope& s) {
      for (int i = 0; i < threads; ++i) s.spawn([&] { ++hogs, compute_until_cancelled(); });
      pause_until(f, [&] { return hogs == threads; });

      CHECK_THROWS_AS(weft::timeout(f, 1ms, [&] { weft::compute(f, work); }), weft::timed_out);
      const auto inner_scope = [&] { weft::with_scope(f, [&](weft::scope& inner) { inner.spawn(work); }); };
      CHECK_THROWS_AS(weft::timeout(f, 1ms, inner_scope), weft::timed_out);
      const auto queued = s.spawn(work);
      queued.cancel();
      CHECK_THROWS_AS(queued.join(f), weft::task_cancelled);
      s.cancel();
    });
    CHECK_FALSE(started);
  });
}

BEHAVIOUR("a scope can be cancelled from a plain thread") {
  for (int round = 0; round < 50; ++round) {
    std::jthread canceller;
    weft::task<void> victim;
    run([&](fiber& f) {
      weft::with_scope(f, [&](weft::scope& s) {
        victim = s.spawn(pause_until_cancelled);
        canceller = std::jthread([&s] { s.cancel(); });
      });
      REQUIRE_THROWS_AS(victim.join(f), weft::task_cancelled);
    });
  }
}
