#include <weft/actor.hpp>

#include "harness.hpp"

using namespace weft;
using namespace weft::test;

namespace {

struct add {
  int by;
};
struct get {};
struct fail {};
struct nap {
  timespan length;
};

struct counter {
  int total = 0;

  void handle(fiber& /*f*/, add message) { total += message.by; }
  [[nodiscard]] int handle(fiber& /*f*/, get /*message*/) const { return total; }
  static void handle(fiber& /*f*/, fail /*message*/) { explode(); }
  static void handle(fiber& f, const gate& fuse) {
    fuse.recv(f);
    explode();
  }
  static void handle(fiber& f, nap message) { sleep_for(f, message.length); }
  static std::unique_ptr<int> handle(fiber& /*f*/, std::unique_ptr<int> message) { return message; }
};

/// Publishes itself, and misuses its own address on request.
class narcissist {
 public:
  narcissist(fiber& f, const address<narcissist>& self, const std::string& name) : self_(self) {
    yield(f);
    self.publish(name);
  }
  static void handle(fiber& /*f*/, fail /*message*/) { explode(); }
  void handle(fiber& f, get /*message*/) const { self_.call(f, fail{}); }

 private:
  address<narcissist> self_;
};

struct forward {
  gate entered;
  gate go;
};

/// Calls another actor once it is told to go on, and says whether that answered.
struct front {
  address<counter> back;

  [[nodiscard]] bool handle(fiber& f, const forward& message) const {
    message.entered.close();
    message.go.recv(f);
    try {
      back.call(f, add{1});
      return true;
    } catch (const actor_stopped&) {
      return false;
    }
  }
};

struct never_built {
  explicit never_built(fiber& f) { pause_until_cancelled(f); }
};

/// How long a stop takes while the actor is 1 s into a handler that takes 60, and whether that completes.
std::pair<clock::duration, bool> stop_during_nap(fiber& f, const std::function<void(child_spec&)>& adjust,
                                                 bool by_kill) {
  const address<counter> sleepy;
  child_spec spec = actor("a", sleepy);
  adjust(spec);
  const supervisor sup({spec});
  std::pair<clock::duration, bool> result{{}, true};
  while_running(f, sup, [&] {
    const task<void> call = spawn([&](fiber& own) {
      try {
        sleepy.call(own, nap{60s});
      } catch (const actor_stopped&) {
        result.second = false;
      }
    });
    sleep_for(f, 1s);
    result.first = time_of([&] {
      by_kill ? sup.kill() : sup.stop_child(f, "a");
      call.join(f);
    });
  });
  return result;
}

}  // namespace

BEHAVIOUR("mail waits for the start and through a restart, except the message that crashed") {
  everywhere(*this, [](fiber& f) {
    const address<counter> tally;
    tally.send(f, add{1});
    while_running(f, supervisor({actor("tally", tally, 10)}), [&] {
      CHECK(tally.call(f, get{}) == 11);
      tally.send(f, fail{});
      CHECK(tally.try_send(add{5}));
      CHECK(tally.call(f, get{}) == 15);
      const auto crash = thrown_by<crashed>([&] { tally.call(f, fail{}); });
      CHECK(crash.task() == "tally");
      CHECK(crash.message() == "boom");
      CHECK(*tally.call(f, std::make_unique<int>(3)) == 3);
    });
  });
}

BEHAVIOUR("senders on many threads lose nothing to a small mailbox") {
  everywhere(*this, [](fiber& f) {
    const address<counter> tally(1);
    while_running(f, supervisor({actor("tally", tally)}), [&] {
      std::vector<task<void>> senders(4);
      for (task<void>& each : senders) {
        each = spawn([tally](fiber& own) {
          for (int i = 0; i < 50; ++i) i % 2 == 0 ? tally.send(own, add{1}) : tally.call(own, add{1});
        });
      }
      for (const task<void>& each : senders) each.join(f);
      CHECK(tally.call(f, get{}) == 200);
    });
  });
}

BEHAVIOUR("once an actor is gone for good its name is free, and senders get actor_stopped") {
  everywhere(*this, [&](fiber& f) {
    const address<counter> tally;
    tally.publish("tally");
    CHECK(whereis<counter>("tally") == tally);
    CHECK_FALSE(whereis<narcissist>("tally"));
    CHECK_THROWS_WITH(address<counter>().publish("tally"), contains("\"tally\""));
    while_running(f, supervisor({actor("tally", tally).restart(restart::temporary)}), [&] {
      CHECK_THROWS_AS(tally.call(f, fail{}), crashed);
      CHECK_FALSE(whereis<counter>("tally"));
      auto kept = std::make_unique<int>(1);
      CHECK_THROWS_AS(tally.send(f, std::move(kept)), actor_stopped);
      CHECK_FALSE(tally.try_send(std::move(kept)));  // NOLINT(bugprone-use-after-move)
      CHECK(kept != nullptr);                        // NOLINT(bugprone-use-after-move)
    });
    CHECK(reports.take(report_kind::failure).size() == 1);
  });
}

BEHAVIOUR("a name that an attempt published ends with it, and any other survives a crash") {
  everywhere(*this, [](fiber& f) {
    const address<narcissist> vain;
    vain.publish("outer");
    const supervisor sup({actor("a", vain, vain, "inner").awaits_ready(1h).policy(always(next::delay(unlimited)))});
    while_running(f, sup, [&] {
      CHECK_THROWS_WITH(vain.call(f, get{}), contains("wait for itself"));
      CHECK_FALSE(whereis<narcissist>("inner"));
      CHECK(whereis<narcissist>("outer"));
      sup.restart_child(f, "a");
      CHECK(whereis<narcissist>("inner"));
    });
  });
}

BEHAVIOUR("restart_child opens a stopped actor's mailbox again") {
  everywhere(*this, [](fiber& f) {
    const address<counter> tally;
    const supervisor sup({actor("a", tally, 4)});
    while_running(f, sup, [&] {
      sup.stop_child(f, "a");
      CHECK_THROWS_AS(tally.call(f, get{}), actor_stopped);
      sup.restart_child(f, "a");
      CHECK(tally.call(f, get{}) == 4);
    });
  });
}

BEHAVIOUR("a handler that has begun completes, unless it outlasts a set grace or its stop timeout after a kill") {
  explore([&](fiber& f) {
    using outcome = std::pair<clock::duration, bool>;
    CHECK(stop_during_nap(f, [](child_spec&) {}, false) == outcome(59s, true));
    CHECK(stop_during_nap(f, [](child_spec& spec) { spec.stop_timeout(1h); }, true) == outcome(59s, true));
    CHECK(reports.take(report_kind::dropped).empty());
    CHECK(stop_during_nap(f, [](child_spec& spec) { spec.grace(2s); }, false) == outcome(2s, false));
    CHECK(stop_during_nap(f, [](child_spec&) {}, true) == outcome(5s, false));
    CHECK(reports.take(report_kind::dropped).size() == 2);
  });
}

BEHAVIOUR("a caller that is cancelled leaves its message to be handled") {
  everywhere(*this, [](fiber& f) {
    const address<counter> tally(1);
    with_scope(f, [&](scope& s) {
      const task<void> caller = s.spawn([&](fiber& own) { tally.call(own, add{1}); });
      pause_until(f, [] { return dump().find("an actor's reply") != std::string::npos; });
      caller.cancel();
    });
    CHECK_THROWS_AS(timeout(f, 1ms, [&] { tally.call(f, add{10}); }), timed_out);
    while_running(f, supervisor({actor("a", tally)}), [&] { CHECK(tally.call(f, get{}) == 1); });
  });
}

BEHAVIOUR("a second actor on one address crashes, and leaves the first alone") {
  everywhere(*this, [&](fiber& f) {
    const address<counter> tally;
    const supervisor sup({actor("a", tally, 1)});
    while_running(f, sup, [&] {
      const fate end = sup.start_child(f, actor("b", tally, 2).restart(restart::temporary)).wait(f);
      CHECK_THAT(end.failure.message(), contains("already reads this address"));
      CHECK(tally.call(f, get{}) == 1);
    });
    CHECK(reports.take(report_kind::failure).size() == 1);
  });
}

BEHAVIOUR("a handler that calls an actor which cannot restart before it has ended gets actor_stopped") {
  everywhere(*this, [](fiber& f) {
    // The call finds room or none, and comes before or after the crash.
    for (const int capacity : {1, 8}) {
      for (const bool call_first : {false, true}) {
        const address<counter> back(capacity);
        const address<front> relay;
        const supervisor sup({actor("back", back), actor("front", relay, back)}, {.strategy = strategy::rest_for_one});
        const forward request;
        const gate fuse;
        while_running(f, sup, [&] {
          const task<bool> answered = spawn([&](fiber& own) { return relay.call(own, request); });
          request.entered.recv(f);
          back.send(f, fuse);
          back.send(f, add{10});
          if (!call_first) {
            fuse.close();
            await_state(f, sup, "front", child_state::stopping);
          }
          request.go.close();
          yield(f);
          fuse.close();
          CHECK_FALSE(answered.join(f));
          CHECK(back.call(f, get{}) == 10);
        });
      }
    }
  });
}

BEHAVIOUR("a sibling that waits for a restarting actor is cancelled as usual, and its cleanup is refused") {
  everywhere(*this, [](fiber& f) {
    const auto client = [](fiber& own, const address<counter>& back, const journal& notes) {
      const auto farewell = finally([&] {
        try {
          back.call(own, get{});
        } catch (const actor_stopped&) {
          notes.add("refused");
        }
      });
      notes.add("up");
      for (;;) back.call(own, nap{1ms});
    };
    const address<counter> back;
    const journal log;
    const supervisor sup({actor("back", back), child("client", client, back, log)},
                         {.strategy = strategy::rest_for_one});
    while_running(f, sup, [&] {
      CHECK(log.take(f, 1) == "up");
      const child_monitor first = sup.monitor("client");
      back.send(f, fail{});
      CHECK(first.wait(f) == ending::stopped);
      CHECK(back.call(f, get{}) == 0);
    });
    CHECK_THAT(log.take(), contains("refused"));
  });
}

BEHAVIOUR("an actor's constructor is cancelled by a stop or a kill, and by not being ready in time") {
  everywhere(*this, [&](fiber& f) {
    const address<never_built> stuck;
    const supervisor sup({actor("a", stuck).stop_timeout(unlimited)});
    while_running(f, sup, [&] {
      sup.stop_child(f, "a");
      sup.restart_child(f, "a");
      sup.kill();
    });
    CHECK_THROWS_WITH(supervise(f, {actor("a", stuck).awaits_ready(100us).policy(always(next::escalate()))}),
                      contains("not ready in time"));
    CHECK(reports.take(report_kind::give_up).size() == 1);
  });
}

BEHAVIOUR("mail is reported if its handler is cut short because the actor was ready too late") {
  struct slow_starter : counter {
    explicit slow_starter(fiber& f) { sleep_for(f, 1s); }
  };
  const auto program = [&](fiber& f) {
    const address<slow_starter> late;
    late.send(f, nap{1h});
    const child_spec spec = actor("a", late).awaits_ready(1s).grace(0s).policy(always(next::escalate()));
    CHECK_THROWS(timeout(f, 1min, [&] { supervise(f, {spec}); }));
    std::ignore = reports.take(report_kind::give_up);
    CHECK(reports.take(report_kind::dropped).size() == 1);
  };
  explore(program, 50);
}

BEHAVIOUR("a kill does not lengthen the grace of a handler") {
  explore([&](fiber& f) {
    const address<counter> sleepy;
    const supervisor sup({actor("a", sleepy).grace(4s)});
    sleepy.send(f, nap{1h});
    while_running(f, sup, [&] {
      sleep_for(f, 1s);
      CHECK_THROWS_AS(timeout(f, 3s, [&] { sup.stop_child(f, "a"); }), timed_out);
      sup.kill();
      CHECK(time_of([&] { sup.monitor("a").wait(f); }) == 1s);
    });
    CHECK(reports.take(report_kind::unresponsive).empty());
    CHECK(reports.take(report_kind::dropped).size() == 1);
  });
}

BEHAVIOUR("a name that is published after its actor has stopped stays free") {
  run([](fiber& f) {
    for (int round = 0; round < 2; ++round) {
      const address<counter> tally;
      while_running(f, supervisor({actor("a", tally)}), [&] { tally.call(f, get{}); });
      tally.publish("late");
      CHECK_FALSE(whereis<counter>("late"));
    }
  });
}

TEST_CASE("a message is copied outside the mailbox's lock") {
  struct chatty {
    explicit chatty(const address<counter>& to) : to(to) {}
    chatty(const chatty& other) : to(other.to) { to.try_send(get{}); }
    chatty(chatty&&) = default;
    operator add() const { return {1}; }
    const address<counter>& to;  // a copy in unread mail would keep the mailbox alive
  };
  const address<counter> tally(2);
  const chatty message(tally);
  CHECK(tally.try_send(message));
  CHECK_FALSE(tally.try_send(get{}));
}

TEST_CASE("a mailbox holds 64 messages by default") {
  const address<counter> tally;
  int accepted = 0;
  while (accepted < 100 && tally.try_send(get{})) ++accepted;
  CHECK(accepted == 64);
}

BEHAVIOUR("when an actor is given up on, its name is free first, and a caller with unread mail gets actor_stopped") {
  explore([&](fiber& f) {
    const address<counter> tally;
    tally.publish("lost");
    tally.send(f, fail{});
    bool free_when_down = false;
    const auto look = [&](const child_event& change) {
      if (change.state == child_state::down) free_when_down = !whereis<counter>("lost");
    };
    with_scope(f, [&](scope& s) {
      s.spawn([&](fiber& own) { CHECK_THROWS_AS(tally.call(own, get{}), actor_stopped); });
      sleep_for(f, 1s);
      CHECK_THROWS_AS(supervise(f, {actor("a", tally).policy(always(next::escalate()))}, {.on_event = look}),
                      escalated);
    });
    CHECK(free_when_down);
    CHECK(reports.take(report_kind::give_up).size() == 1);
    CHECK(reports.take(report_kind::dropped).size() == 1);
  });
}
