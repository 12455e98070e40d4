// Things that go away while others still wait on them or reach for them. AddressSanitizer sees most such faults.

#include "support/test.hpp"

#include <stop_token>

#include <weft/weft.hpp>

using namespace weft::test;

BEHAVIOUR("a scope waits for a task that someone outside was still waiting to spawn") {
  explore([](fiber& f) {
    bool ran = false;
    weft::with_scope(f, [&](weft::scope& outer) {
      weft::with_scope(f, {.limit = 1}, [&](weft::scope& inner) {
        inner.spawn([](fiber& own) { weft::sleep_for(own, 1s); });
        outer.spawn(
            [&](fiber& own) { inner.spawn_wait(own, [&](fiber& its) { weft::sleep_for(its, 1s), ran = true; }); });
      });
      CHECK(ran);
    });
  });
}

BEHAVIOUR("a spawn from outside into a scope that is ending is awaited or refused") {
  int refusals = 0;
  explore([&](fiber& f) {
    const weft::scope* open = nullptr;
    const weft::event ending;
    int unfinished = 0;
    const auto intrude = [&](fiber& own) {
      ending.wait(own);
      if (open == nullptr) return;
      try {
        open->spawn([&](fiber& its) { weft::sleep_for(its, 1s), --unfinished; });
        ++unfinished;
      } catch (const weft::usage_error&) {
        ++refusals;
      }
    };
    weft::with_scope(f, [&](weft::scope& outer) {
      outer.spawn(intrude);
      weft::with_scope(f, [&](weft::scope& inner) {
        open = &inner;
        inner.spawn([&](fiber& own) { weft::sleep_for(own, 1s), ending.set(); });
      });
      open = nullptr;
      CHECK(unfinished == 0);
    });
  });
  CHECK(refusals != 0);
}

BEHAVIOUR("another thread's spawn may be what ends a scope") {
  run([](fiber& f) {
    for (int i = 0; i < 200; ++i) {
      const weft::event ran;
      std::jthread spawner;
      weft::with_scope(f, [&](weft::scope& s) {
        spawner = std::jthread([&] { s.spawn([&] { ran.set(); }); });
        ran.wait(f);
      });
      CHECK(ran.is_set());
    }
  });
}

BEHAVIOUR("a join stays with its task when the handle is reassigned") {
  const bool moves = GENERATE(false, true);
  run([&](fiber& f) {
    weft::task<int> latest;
    weft::with_scope(f, [&](weft::scope& s) {
      latest = s.spawn([&](fiber& own) { return weft::yield(own), latest = s.spawn([](fiber&) { return 2; }), 1; });
      const int result = moves ? std::move(latest).join(f) : latest.join(f);
      CHECK(result == 1);
    });
  });
}

BEHAVIOUR("a wait on a channel ends when the channel is replaced, however it was to end") {
  const bool closes = GENERATE(false, true);
  const bool cancels = GENERATE(false, true);
  explore([&](fiber& f) {
    weft::channel<int> link;
    weft::with_scope(f, [&](weft::scope& s) {
      const auto receiver = s.spawn([&](fiber& own) { return link.recv(own); });
      weft::sleep_for(f, 1s);
      if (cancels) receiver.cancel();
      if (closes) link.close();
      link = weft::channel<int>();
      if (cancels) {
        CHECK_THROWS_AS(receiver.join(f), weft::task_cancelled);
      } else {
        CHECK(receiver.join(f) == std::nullopt);
      }
    });
  });
}

BEHAVIOUR("a send stays with its mailbox when the address is reassigned") {
  struct idle {
    void handle(fiber& /*f*/, int /*message*/) {}
  };
  explore([](fiber& f) {
    weft::address<idle> target(1);
    target.send(f, 1);
    weft::with_scope(f, [&](weft::scope& s) {
      s.spawn([&](fiber& own) { weft::sleep_for(own, 1s), target = weft::address<idle>(); });
      CHECK_THROWS_AS(weft::timeout(f, 2s, [&] { target.send(f, 2); }), weft::timed_out);
    });
  });
}

BEHAVIOUR("an event may be destroyed once set, while its waiters give up on any thread") {
  run([](fiber& f) {
    for (int i = 0; i < 300; ++i) {
      auto done = std::make_unique<weft::event>();
      std::atomic<bool> begun = false;
      const auto waiter = weft::spawn(weft::named("waiter"), [&](fiber& own) { begun = true, done->wait(own); });
      pause_until(f, [&] { return begun && weft::dump().find("waiting for event::wait") != std::string::npos; });
      waiter.cancel();
      done->set();
      done.reset();
      CHECK_THROWS_AS(waiter.join(f), weft::task_cancelled);
    }
  });
}

BEHAVIOUR("a stop token may be stopped while a run winds down") {
  for (int delay = 0; delay < 8; ++delay) {
    std::stop_source source;
    std::atomic<bool> root_ended = false;
    const std::jthread stopper([&] {
      block_until([&] { return root_ended.load(); });
      std::this_thread::sleep_for(delay * 100us);
      source.request_stop();
    });
    const auto root = [&](fiber& f) {
      weft::with_scope(f, [](weft::scope& s) {
        for (int i = 0; i < 300; ++i) s.spawn([](fiber& own) { weft::yield(own); });
      });
      return root_ended = true;
    };
    CHECK(weft::with_stop_token(source.get_token(), [&] { return rt.run(root); }));
  }
}
