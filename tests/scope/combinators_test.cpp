#include "support/test.hpp"

#include <weft/weft.hpp>

#include <variant>

using namespace weft::test;

namespace {

/// A source of the numbers below `count`.
auto numbers(int count) {
  return [count, next = 0](fiber&) mutable { return next < count ? std::optional(next++) : std::nullopt; };
}

void fail_when_cancelled(fiber& f) {
  try {
    pause_until_cancelled(f);
  } catch (const weft::cancelled&) {
    throw std::runtime_error("later");
  }
}

}  // namespace

BEHAVIOUR("all returns the results of both kinds in order") {
  run([&](fiber& f) {
    auto [number, text, nothing] = weft::all(
        f, [] { return std::make_unique<int>(1); }, [](fiber& own) { return weft::yield(own), std::string("two"); },
        [] {});
    CHECK(*number == 1);
    CHECK(text == "two");
    CHECK(nothing == std::monostate());
  });
}

BEHAVIOUR("all passes the first exception unchanged and reports the rest") {
  run([&](fiber& f) {
    CHECK_THROWS_AS(weft::all(f, fail_when_cancelled, [](fiber&) { throw std::out_of_range("first"); }),
                    std::out_of_range);
  });
  const auto failures = reports.take(weft::report_kind::failure);
  REQUIRE(failures.size() == 1);
  CHECK(failures[0].message == "later");
}

BEHAVIOUR("race returns the first to end, once the others have been cancelled") {
  explore([](fiber& f) {
    bool loser_ended = false;
    const auto slow = [&](fiber& own) {
      const auto note = weft::finally([&] { weft::sleep_for(own, 1s), loser_ended = true; });
      return weft::sleep_for(own, 1h), 1;
    };
    CHECK(weft::race(f, slow, [](fiber& own) { return weft::sleep_for(own, 1s), 2; }) == 2);
    CHECK(loser_ended);
    CHECK(std::get<1>(weft::race(f, pause_until_cancelled, [] { return std::string("sync"); })) == "sync");
    CHECK_THROWS_AS(weft::race(f, slow, []() -> int { throw std::out_of_range("first"); }), std::out_of_range);
    CHECK_THROWS_AS(weft::timeout(f, 1s, [&] { return weft::race(f, slow, slow); }), weft::timed_out);
  });
}

BEHAVIOUR("a loser's failure is reported and does not spoil the race") {
  run([&](fiber& f) { CHECK(weft::race(f, fail_when_cancelled, [](fiber&) { return 1; }).index() == 1); });
  CHECK(reports.take(weft::report_kind::failure).size() == 1);
}

BEHAVIOUR("a pipeline keeps the source's order and its bound") {
  const auto program = [](fiber& f) {
    std::atomic<int> in_flight = 0;
    int most_in_flight = 0;
    std::vector<int> in_order;
    std::vector<int> sunk;
    weft::pipeline(
        f, 4,
        [&, source = numbers(60)](fiber& own) mutable {
          most_in_flight = std::max(most_in_flight, ++in_flight);
          return source(own);
        },
        [](int n) { return std::make_unique<int>(n); }, [](std::unique_ptr<int> n) { return *n; },
        [](fiber& own, int n) { return weft::sleep_for(own, (n % 3) * 100us), n; },
        weft::in_order([&](int n) { return in_order.push_back(n), n; }),
        [&](int n) { sunk.push_back(n), --in_flight; });
    CHECK(sunk.size() == 60);
    CHECK(std::is_sorted(sunk.begin(), sunk.end()));
    CHECK(in_order == sunk);
    CHECK(most_in_flight <= 4);
  };
  run(program);
  explore(program);
}

PARALLEL_BEHAVIOUR("a pipeline's sync stage works on several items at once") {
  std::atomic<int> arrived = 0;
  int sunk = 0;
  const auto meet = [&](int n) { return ++arrived, block_until([&] { return arrived == 2; }), n; };
  run([&](fiber& f) { weft::pipeline(f, 2, numbers(2), meet, [&](fiber&, int) { ++sunk; }); });
  CHECK(sunk == 2);
}

BEHAVIOUR("a failure anywhere in a pipeline passes unchanged, and nothing after it is sunk") {
  const int failing_part = GENERATE(0, 1, 2);
  const auto step = [&](int part, int n) {
    return part == failing_part && n == 10 ? throw std::out_of_range("ten") : n;
  };
  int last_sunk = -1;
  run([&](fiber& f) {
    int next = 0;
    CHECK_THROWS_AS(weft::pipeline(
                        f, 4, [&] { return std::optional(step(0, next++)); }, [&](int n) { return step(1, n); },
                        [&](fiber&, int n) { last_sunk = step(2, n); }),
                    std::out_of_range);
  });
  CHECK(last_sunk < 10);
}

BEHAVIOUR("a pipeline reports the failures that follow its first") {
  explore([&](fiber& f) {
    const auto stage = [](fiber& own, int n) -> int {
      if (n == 0) fail_when_cancelled(own);
      weft::sleep_for(own, 1s);
      throw std::out_of_range("first");
    };
    CHECK_THROWS_AS(weft::pipeline(f, 2, numbers(2), stage, [](fiber&, int) {}), std::out_of_range);
    const auto failures = reports.take();
    REQUIRE(failures.size() == 1);
    CHECK(failures[0].message == "later");
  });
}

BEHAVIOUR("an empty pipeline ends, a cancelled one throws, and one without room is refused") {
  run([&](fiber& f) {
    const auto stuck = [](fiber& own, int) { pause_until_cancelled(own); };
    weft::pipeline(f, weft::unlimited, numbers(0), stuck);
    CHECK_THROWS_AS(weft::timeout(f, 1ms, [&] { weft::pipeline(f, 4, numbers(2), stuck); }), weft::timed_out);
    CHECK_THROWS_AS(weft::pipeline(f, 0, numbers(2), stuck), weft::usage_error);
  });
}

BEHAVIOUR("a killed supervisor ends all, race and pipeline") {
  const auto until_killed = [](fiber& f) {
    const weft::supervisor tree({weft::child("idle", pause_until_cancelled)});
    weft::spawn([tree](fiber& own) { weft::sleep_for(own, 1s), tree.kill(); });
    tree.run(f);
  };
  explore([&](fiber& f) {
    CHECK_THROWS_AS(weft::all(f, until_killed, [](fiber&) {}), weft::cancelled);
    CHECK_THROWS_AS(weft::race(f, until_killed, pause_until_cancelled), weft::cancelled);
    const auto source = [](fiber&) { return std::optional(0); };
    CHECK_THROWS_AS(weft::pipeline(f, 4, source, [&](fiber& own, int) { until_killed(own); }), weft::cancelled);
  });
}

BEHAVIOUR("all loses no failure of branches that pass on the same crash") {
  run([&](fiber& f) {
    const auto shared = weft::spawn([](fiber&) { weft::panic("cause"); });
    const auto crash = thrown_by<weft::crashed>([&] { shared.join(f); });
    const auto with_other = [&](const char* other) {
      return [&crash, other](fiber& own) {
        weft::shield([&] { weft::yield(own); });
        throw crash.with_others({weft::crashed(std::make_exception_ptr(std::runtime_error(other)), other, {})});
      };
    };
    const auto thrown = thrown_by<weft::crashed>([&] { weft::all(f, with_other("first"), with_other("second")); });
    CHECK(thrown.others().at(0).message() == "first");
  });
  const auto reported = reports.take();
  REQUIRE(reported.size() == 1);
  CHECK(reported[0].message == "second");
}
