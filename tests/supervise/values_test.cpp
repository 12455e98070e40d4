// Policies, retry, and the values that children borrow and share.

#include <weft/retry.hpp>
#include <weft/work_group.hpp>

#include "harness.hpp"

using namespace weft;
using namespace weft::test;

namespace {

/// Notes its own life. It cannot be copied, so a test that compiles has not copied it.
struct tracked {
  explicit tracked(const journal& log) : log(log) { log.add("built"); }
  tracked(const tracked&) = delete;
  tracked& operator=(const tracked&) = delete;
  ~tracked() { log.add("destroyed"); }

  void use(fiber& f) const {
    yield(f);
    log.add("used");
  }

  journal log;
};

int value_of(const shared<int>& number) {
  return number.read([](int value) { return value; });
}

void spoil(const shared<int>& number) {
  CHECK_THROWS_WITH(number.write([](int&) { explode(); }), "boom");
}

}  // namespace

TEST_CASE("backoff doubles up to its ceiling, and escalates at its limits") {
  const backoff exact{.ceiling = 0.35s, .jitter = 0, .max_restarts = 5};
  CHECK(exact({.consecutive = 1}) == next::immediate());
  CHECK(exact({.consecutive = 2}) == next::delay(100ms));
  CHECK(exact({.consecutive = 3}) == next::delay(200ms));
  CHECK(exact({.consecutive = 5}) == next::delay(0.35s));
  CHECK(exact({.consecutive = 6}) == next::escalate());
  CHECK(exact({.consecutive = 2, .since_first = 5min}) == next::escalate());
  CHECK(backoff{.first_at_once = false, .jitter = 0}({}) == next::delay(100ms));
  CHECK(backoff{.jitter = 0}({.consecutive = 1'000'000}) == next::delay(30s));
  CHECK(backoff{.initial = 0s}({.consecutive = 1'000'000}) == next::immediate());
  CHECK(backoff{.ceiling = unlimited}({.consecutive = 1'000'000}).delay() > 24h);
}

TEST_CASE("a policy's answers can be inspected and ordered") {
  const auto kinds = [](next answer) {
    return std::array{answer.is_immediate(), answer.is_delay(), answer.is_escalate()};
  };
  CHECK(kinds(next::immediate()) == std::array{true, false, false});
  CHECK(kinds(next::delay(1s)) == std::array{false, true, false});
  CHECK(kinds(next::escalate()) == std::array{false, false, true});
  CHECK(next::immediate() < next::delay(1s));
  CHECK(next::delay(unlimited) < next::escalate());
}

TEST_CASE("the default policies give up after 5 minutes, and a work group's after 15") {
  CHECK(backoff{}({.consecutive = 2, .since_first = 5min - 1ms}).is_delay());
  CHECK(backoff{}({.consecutive = 2, .since_first = 5min}).is_escalate());
  CHECK(work_group_backoff({.consecutive = 2, .since_first = 15min - 1ms}).is_delay());
  CHECK(work_group_backoff({.consecutive = 2, .since_first = 15min}).is_escalate());
}

TEST_CASE("a work group's default delays run from 1 s to 60 s, less up to a half") {
  for (const auto& [consecutive, full] : {std::pair(1, 1000ms), std::pair(10, 60'000ms)}) {
    std::vector<clock::duration> delays(1000);
    for (clock::duration& each : delays) each = work_group_backoff({.consecutive = consecutive}).delay();
    const auto [least, most] = std::ranges::minmax(delays);
    CHECK((least >= full * 0.5 && least < full * 0.55));
    CHECK((most > full * 0.95 && most <= full));
  }
}

TEST_CASE("jitter takes up to its share off a delay") {
  std::vector<clock::duration> delays(200);
  std::ranges::generate(delays, [] { return backoff{}({.consecutive = 2}).delay(); });
  const auto [least, most] = std::ranges::minmax(delays);
  CHECK((least >= 75ms && least < 85ms));
  CHECK((most > 90ms && most <= 100ms));
}

TEST_CASE("a policy out of range is refused by name") {
  CHECK_THROWS_WITH(next::delay(-1ms), contains("next::delay"));
  CHECK_THROWS_WITH(restart_policy(backoff{.jitter = 1.5}), contains("jitter"));
  CHECK_THROWS_WITH(restart_policy(backoff{.max_restarts = -1}), contains("max_restarts"));
}

BEHAVIOUR("retry waits as its policy says, and rethrows the last failure") {
  explore([&](fiber& f) {
    int tries = 0;
    const auto third_time_lucky = [&](fiber& own) {
      sleep_for(own, 61s);
      if (++tries % 3 != 0) throw std::range_error(std::to_string(tries));
      return std::make_unique<int>(tries);
    };
    CHECK(time_of([&] { CHECK(*retry(f, backoff{.jitter = 0}, third_time_lucky) == 3); }) == 183'100ms);
    CHECK_THROWS_WITH(retry(f, backoff{.max_restarts = 1}, third_time_lucky), "5");
    CHECK_THROWS_AS(timeout(f, 1s, [&] { retry(f, backoff{}, third_time_lucky); }), timed_out);
    CHECK(reports.take(report_kind::restart).size() == 3);
  });
}

BEHAVIOUR("a lent value is built once, never copied, and destroyed after its last borrower") {
  everywhere(*this, [](fiber& f) {
    const journal log;
    const supervisor sup;
    while_running(f, sup, [&] {
      const auto lend_on = [](fiber& own, const lent<tracked>& handle, const tracked& value) {
        value.log.add(&value == &*handle ? "same" : "other");
        supervise_until_done(own, {child("leaf", &tracked::use, handle).restart(restart::transient)});
      };
      auto value = std::make_unique<lent<tracked>>(std::in_place, log);
      sup.start_child(f, child("a", lend_on, *value, *value).restart(restart::transient)).wait(f);
      CHECK(value->use_count() == 3);
      value.reset();
      sup.restart_child(f, "a");
      sup.monitor("a").wait(f);
      CHECK(log.take() == "built same used same used");
      sup.delete_child(f, "a");
      CHECK(log.take() == "destroyed");
    });
  });
}

BEHAVIOUR("a child takes literals, handles, move-only values and what is vouched for") {
  run([](fiber& f) {
    std::string seen;
    int calls = 0;
    const auto take = [](const auto& text, const auto& borrowed, const std::unique_ptr<const int>& owned,
                         std::string* pointer, int& reference) {
      static_assert(std::is_same_v<decltype(text), const std::string&> &&
                    std::is_same_v<decltype(borrowed), const int&>);
      *pointer = text + std::to_string(borrowed + *owned);
      ++reference;
    };
    supervise_until_done(
        f, {child("a", take, "n", lend(1), std::make_unique<const int>(2), unchecked(&seen), unchecked(std::ref(calls)))
                .restart(restart::transient)});
    supervise_until_done(f, {child("b", unchecked([&calls] { ++calls; })).restart(restart::transient)});
    CHECK(seen == "n3");
    CHECK(calls == 2);
  });
}

BEHAVIOUR("a child shares a pointer to const, and a monitor keeps neither it nor the supervisor alive") {
  run([](fiber& f) {
    const journal log;
    const auto use = [](fiber& own, const std::shared_ptr<const tracked>& value) { value->use(own); };
    const child_monitor watch = [&] {
      const supervisor sup({child("a", use, std::make_shared<const tracked>(log)).restart(restart::transient)});
      const child_monitor made = sup.monitor("a");
      sup.run_until_done(f);
      return made;
    }();
    CHECK(log.take() == "built used destroyed");
    CHECK(watch.wait(f) == ending::returned);
  });
}

BEHAVIOUR("a by-value parameter gets a fresh copy in each attempt") {
  run([](fiber& f) {
    const journal log;
    const auto scribble = [](std::string text, const journal& notes) {
      notes.add(text += '!');
      explode();
    };
    CHECK_THROWS_AS(supervise(f, {child("a", scribble, "x", log).policy(backoff{.max_restarts = 1})}), escalated);
    CHECK(log.take() == "x! x!");
  });
  CHECK(reports.take(report_kind::give_up).size() == 1);
}

BEHAVIOUR("writes to a shared value exclude each other") {
  run([](fiber& f) {
    const shared<int> total(0);
    with_scope(f, [&](scope& s) {
      for (int i = 0; i < 1000; ++i) s.spawn([&] { total.write([](int& sum) { ++sum; }); });
    });
    CHECK(value_of(total) == 1000);
  });
}

BEHAVIOUR("a deadline that expires inside write does not poison the value") {
  run([](fiber& f) {
    const shared<int> number(0);
    const auto slow_write = [&] {
      const std::stop_token expired = current_stop_token();
      number.write([&](int& value) {
        block_until([&] { return expired.stop_requested(); });
        check_cancel();
        ++value;
      });
      check_cancel();
    };
    CHECK_THROWS_AS(timeout(f, 100ms, slow_write), timed_out);
    CHECK(value_of(number) == 1);
  });
}

TEST_CASE("an exception that leaves write poisons a value, and one that leaves read does not") {
  const shared<int> number(1);
  CHECK_THROWS_WITH(number.read([](int) { explode(); }), "boom");
  CHECK(value_of(number) == 1);
  spoil(number);
  CHECK(thrown_by<poisoned>([&] { value_of(number); }).last_failure().message() == "boom");
  CHECK_THROWS_AS(number.write([](int&) {}), poisoned);
}

BEHAVIOUR("a supervised value is rebuilt by the first access that is due, until its policy gives up") {
  explore([&](fiber& f) {
    int builds = 0;
    const auto factory = [&] {
      if (++builds == 3) explode();
      return builds;
    };
    const auto number = shared<int>::supervised(factory, backoff{.initial = 1s, .jitter = 0, .max_restarts = 3});
    spoil(number);
    CHECK(builds == 1);
    CHECK(value_of(number) == 2);
    number.invalidate();
    CHECK_THROWS_WITH(value_of(number), contains("invalidated"));
    sleep_for(f, 1s);
    CHECK_THROWS_WITH(value_of(number), contains("boom"));
    sleep_for(f, 2s);
    CHECK(value_of(number) == 4);

    sleep_for(f, 60s);  // healthy, so the cycle begins again
    for (int expected = 5; expected <= 7; ++expected) {
      spoil(number);
      sleep_for(f, 2s);
      CHECK(value_of(number) == expected);
    }
    spoil(number);
    sleep_for(f, 1h);
    CHECK_THROWS_AS(value_of(number), poisoned);
    CHECK(reports.take(report_kind::give_up).size() == 1);
  });
}

BEHAVIOUR("the time in which nobody wants a poisoned value does not count against its policy") {
  explore([](fiber& f) {
    const auto number = shared<int>::supervised([] { return 1; });
    for (int round = 0; round < 3; ++round) {
      number.invalidate();
      sleep_for(f, 1h);
      CHECK(value_of(number) == 1);
    }
  });
}

TEST_CASE("a report handler may use the shared value whose policy threw") {
  const auto number = shared<int>::supervised([] { return 1; }, [](const failures&) -> next { explode(); });
  int refusals = 0;
  const auto look = [&](const report& /*item*/) {
    thrown_by<poisoned>([&] { value_of(number); });
    ++refusals;
  };
  runtime({.parallelism = parallelism::no, .on_report = look}).run([&](fiber& /*f*/) { number.invalidate(); });
  CHECK(refusals == 2);
}

BEHAVIOUR("a shared value's callback may neither pause nor wait for itself") {
  run([](fiber& f) {
    const shared<int> number(1);
    number.read([&](int) {
      CHECK(value_of(number) == 1);
      CHECK_THROWS_AS(yield(f), usage_error);
      CHECK_THROWS_WITH(number.write([](int&) {}), contains("wait for itself"));
      CHECK_THROWS_AS(number.invalidate(), usage_error);
    });
    number.write([&](int&) {
      CHECK_THROWS_AS(value_of(number), usage_error);
      number.invalidate();
    });
    CHECK_THROWS_AS(value_of(number), poisoned);
  });
}
