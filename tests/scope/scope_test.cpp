#include "support/test.hpp"

#include <functional>
#include <numeric>

using namespace weft::test;

BEHAVIOUR("a scope runs both kinds of task and returns its body's value") {
  std::vector<int> squares(100);
  bool paused = false;
  const int result = rt.run([&](fiber& f) {
    return weft::with_scope(f, [&](weft::scope& s) {
      for (std::size_t i = 0; i < squares.size(); ++i) s.spawn([&, i] { squares[i] = static_cast<int>(i * i); });
      s.spawn([&](fiber& own) {
        weft::sleep_for(own, 1ms);
        paused = true;
      });
      return s.spawn([](int a, int b) { return a + b; }, 40, 2).join(f);
    });
  });
  CHECK(result == 42);
  CHECK(paused);
  CHECK(std::accumulate(squares.begin(), squares.end(), 0) == 328350);
}

BEHAVIOUR("pausing tasks stay on the thread of the scope's owner, even when a sync task spawns them") {
  std::vector<std::thread::id> seen;
  run([&](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) {
      const auto note_thread = [&](fiber& own) {
        weft::compute(own, [] {});
        seen.push_back(std::this_thread::get_id());
      };
      s.spawn(note_thread);
      s.spawn([&s, note_thread] { s.spawn(note_thread); });
    });
  });
  CHECK(seen == std::vector(2, std::this_thread::get_id()));
}

BEHAVIOUR("a sync task runs inside spawn at no, and on another thread at yes") {
  run([&](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) {
      const auto task = s.spawn([] { return std::this_thread::get_id(); });
      if (!parallel) CHECK(task.done());
      CHECK((task.join(f) != std::this_thread::get_id()) == parallel);
    });
  });
}

namespace {

[[gnu::noinline]] int use_stack(std::size_t kibibytes) {
  std::array<volatile char, 1024> frame{};
  return kibibytes == 0 ? 0 : use_stack(kibibytes - 1) + 1 + frame[kibibytes % frame.size()];
}

struct server {
  int serve(fiber& f, int x) {
    weft::yield(f);
    return base + x;
  }
  [[nodiscard]] int add(int x) const { return base + x; }
  int base = 10;
};

}  // namespace

BEHAVIOUR("a sync task and compute have a thread-sized stack") {
  run([&](fiber& f) {
    CHECK(weft::compute(f, [] { return use_stack(5000); }) == 5000);
    weft::with_scope(f, [&](weft::scope& s) { CHECK(s.spawn(use_stack, 5000).join(f) == 5000); });
  });
}

BEHAVIOUR("member functions, generic lambdas, references and move-only values make tasks") {
  server target;
  int counter = 0;
  run([&](fiber& f) {
    weft::with_scope(f, [&](auto& s) {
      CHECK(s.spawn(&server::serve, &target, 1).join(f) == 11);
      CHECK(s.spawn(&server::add, std::cref(target), 2).join(f) == 12);
      CHECK(s.spawn([](auto& own) { return weft::yield(own), 3; }).join(f) == 3);
      CHECK(s.spawn([](auto x) { return x + 1; }, 3).join(f) == 4);
      CHECK(*s.spawn([](std::unique_ptr<int> p) { return p; }, std::make_unique<int>(5)).join(f) == 5);
      s.spawn([](int& n) { ++n; }, std::ref(counter)).join(f);
      const auto sum = [](int a, int b, int c, int d, int e, int g, int h, int i) {
        return a + b + c + d + e + g + h + i;
      };
      CHECK(s.spawn(sum, 1, 1, 1, 1, 1, 1, 1, 1).join(f) == 8);
    });
  });
  CHECK(counter == 1);
}

BEHAVIOUR("a task's arguments are stored by value") {
  run([&](fiber& f) {
    std::string text = "as spawned";
    weft::with_scope(f, [&](weft::scope& s) {
      const auto task = s.spawn([](fiber&, const std::string& seen) { return seen; }, text);
      text = "changed";
      CHECK(task.join(f) == "as spawned");
    });
  });
}

BEHAVIOUR("captures and unjoined results are destroyed before the scope ends") {
  const auto token = std::make_shared<int>();
  run([&](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) {
      for (int i = 0; i < 100; ++i) {
        s.spawn([token] { return token; });
        s.spawn([token](fiber&) { return token; });
      }
    });
    CHECK(token.use_count() == 1);
  });
}

BEHAVIOUR("a joined task's captures are gone while its handle lives") {
  const auto token = std::make_shared<int>();
  run([&](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) {
      const auto task = s.spawn([token] {});
      task.join(f);
      CHECK(token.use_count() == 1);
    });
  });
}

BEHAVIOUR("tasks spawn into their scope while it is about to end") {
  for (int round = 0; round < 200; ++round) {
    std::atomic<int> ran = 0;
    std::function<void(weft::scope&, int)> chain = [&](weft::scope& s, int left) {
      ++ran;
      if (left % 2 == 1) s.spawn([&, left] { chain(s, left - 1); });
      if (left % 2 == 0 && left != 0) s.spawn([&, left](fiber&) { chain(s, left - 1); });
    };
    run([&](fiber& f) { weft::with_scope(f, [&](weft::scope& s) { chain(s, 6); }); });
    REQUIRE(ran == 7);
  }
}

BEHAVIOUR("what a task spawns is under the scope's cancellation, not its own") {
  bool finished = false;
  run([&](fiber& f) {
    const weft::event spawned;
    weft::with_scope(f, [&](weft::scope& s) {
      const auto parent = s.spawn([&](fiber& own) {
        s.spawn([&](fiber& child) {
          weft::sleep_for(child, 2ms);
          finished = true;
        });
        spawned.set();
        pause_until_cancelled(own);
      });
      spawned.wait(f);
      parent.cancel();
      CHECK_THROWS_AS(parent.join(f), weft::task_cancelled);
    });
  });
  CHECK(finished);
}

BEHAVIOUR("what a sync task spawns takes on neither its stop token nor its shield") {
  explore([](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) {
      const auto spawn_sleeper = [&] { return s.spawn([](fiber& own) { weft::sleep_for(own, 1h); }); };
      const auto under_stopped_token = [&] {
        std::stop_source source;
        return weft::with_stop_token(source.get_token(), [&] { return source.request_stop(), spawn_sleeper(); });
      };
      CHECK_NOTHROW(s.spawn(under_stopped_token).join(f).join(f));
      const auto from_shield = s.spawn([&] { return weft::shield(spawn_sleeper); }).join(f);
      s.cancel();
      CHECK_THROWS_AS(from_shield.join(f), weft::task_cancelled);
    });
  });
}

BEHAVIOUR("cancelling a scope stops its tasks, later ones too, but not its body") {
  std::atomic<bool> started = false;
  run([&](fiber& f) {
    const int result = weft::with_scope(f, [&](weft::scope& s) {
      s.spawn(pause_until_cancelled);
      weft::yield(f);
      s.cancel();
      const auto late = s.spawn([&] { started = true; });
      s.spawn([&](fiber&) { started = true; });
      CHECK_THROWS_AS(late.join(f), weft::task_cancelled);
      weft::sleep_for(f, 1ms);
      return 7;
    });
    CHECK(result == 7);
  });
  CHECK_FALSE(started);
}

BEHAVIOUR("a task that spawns while its scope is being cancelled starts nothing and loses nothing") {
  const auto token = std::make_shared<int>();
  bool started = false;
  run([&](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) {
      s.spawn([&](fiber& own) {
        const auto cleanup = weft::finally([&] { s.spawn([&, token](fiber&) { started = true; }); });
        pause_until_cancelled(own);
      });
      weft::yield(f);
      s.cancel();
    });
  });
  CHECK_FALSE(started);
  CHECK(token.use_count() == 1);
}

BEHAVIOUR("join_for gives up without cancelling") {
  explore([](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) {
      const auto slow = s.spawn([](fiber& own) { return weft::sleep_for(own, 1h), 5; });
      const auto silent = s.spawn([](fiber& own) { weft::sleep_for(own, 1h); });
      CHECK(slow.join_for(f, 1s) == std::nullopt);
      CHECK_FALSE(silent.join_for(f, 16.6ms));
      CHECK(slow.join_for(f, weft::unlimited) == 5);
      CHECK(silent.join_for(f, 2h));
    });
  });
}

BEHAVIOUR("misusing a task's handle is refused") {
  run([&](fiber& f) {
    CHECK_THROWS_WITH(weft::task<int>().join(f), contains("empty"));
    weft::task<void> itself;
    weft::with_scope(f, [&](weft::scope& s) {
      const auto text = s.spawn([] { return std::string("once"); });
      CHECK(text.join(f) == "once");
      CHECK_THROWS_WITH(text.join(f), contains("moved the result"));
      itself = s.spawn([&](fiber& own) { CHECK_THROWS_WITH(itself.join(own), contains("its own end")); });
      CHECK_THROWS_WITH(itself.join(), contains("join(f)"));
    });
  });
}

BEHAVIOUR("background tasks are cancelled once everything else has ended") {
  explore([](fiber& f) {
    int ticks = 0;
    weft::with_scope(f, {.limit = 1}, [&](weft::scope& s) {
      s.spawn_background([&](fiber& own) {
        for (;; ++ticks) weft::sleep_for(own, 1s);
      });
      s.spawn([](fiber& own) { weft::sleep_for(own, 10.5s); });
    });
    CHECK(ticks == 10);
  });
}

BEHAVIOUR("a sync_scope works on a plain thread, nested, and inside tasks") {
  const std::function<long(int)> fibonacci = [&](int n) -> long {
    if (n < 2) return n;
    return weft::with_scope([&](weft::sync_scope& s) {
      const auto left = s.spawn(fibonacci, n - 1);
      const auto right = s.spawn(fibonacci, n - 2);
      return left.join() + right.join();
    });
  };
  CHECK(rt.install([&] { return fibonacci(15); }) == 610);
  CHECK(rt.run([&](fiber&) { return fibonacci(12); }) == 144);
  CHECK(rt.run([&] { return fibonacci(12); }) == 144);
  CHECK(weft::simulate(3, [&](fiber&) { return fibonacci(10); }, options) == 55);
}

BEHAVIOUR("no more sync tasks run at once than there are threads") {
  std::atomic<int> running = 0;
  std::atomic<int> excess = 0;
  const auto fill = [&](weft::sync_scope& s) {
    for (int i = 0; i < 200; ++i) {
      s.spawn([&] {
        if (++running > threads) ++excess;
        std::this_thread::sleep_for(50us);
        --running;
      });
    }
  };
  rt.install([&] { weft::with_scope(fill); });
  run([&](fiber& f) { weft::with_scope(f, fill); });
  CHECK(excess == 0);
}

PARALLEL_BEHAVIOUR("as many sync tasks run at once as there are threads") {
  std::atomic<int> arrived = 0;
  run([&](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) {
      for (int i = 0; i < threads; ++i) {
        s.spawn([&] {
          ++arrived;
          block_until([&] { return arrived == threads; });
        });
      }
    });
  });
  CHECK(arrived == threads);
}

BEHAVIOUR("task-local values reach every kind of descendant") {
  static const weft::task_local<std::string> request;
  const auto read = [] { return request.value_or("none"); };
  run([&](fiber& f) {
    weft::task<std::string> detached;
    weft::task<std::string> sibling;
    weft::with_scope(f, [&](weft::scope& s) {
      request.with("r1", [&] {
        sibling = s.spawn([&](fiber& own) { return weft::sleep_for(own, 1ms), read(); });
        detached = weft::spawn([read](fiber& own) { return weft::sleep_for(own, 1ms), read(); });
        CHECK(s.spawn(read).join(f) == "r1");
        CHECK(weft::compute(f, read) == "r1");
        CHECK(weft::blocking(f, read) == "r1");
        CHECK(request.with("r2", read) == "r2");
      });
      CHECK(s.spawn(read).join(f) == "none");
    });
    CHECK(sibling.join(f) == "r1");
    CHECK(detached.join(f) == "r1");
  });
}
