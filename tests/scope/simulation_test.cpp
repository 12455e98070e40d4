#include "support/test.hpp"

#include <cstdio>
#include <set>

using namespace weft::test;

namespace {

/// The order in which tasks of every sort got to run.
std::string interleaving(fiber& f) {
  std::string order;
  weft::with_scope(f, [&](weft::scope& s) {
    s.spawn([&] { order += 's'; });
    s.spawn([&](fiber& own) { weft::compute(own, [&] { order += 'c'; }); });
    s.spawn([&](fiber& own) { weft::blocking(own, [&] { order += 'b'; }); });
    s.spawn([&](fiber& own) { weft::spawn([&](fiber&) { order += 'p'; }).join(own); });
  });
  return order;
}

/// Reads a balance, pauses, and writes it back: wrong only if the other task runs in between.
void lost_update(fiber& f) {
  int balance = 0;
  const weft::channel<int> audit(2);
  const auto deposit = [&](fiber& own) {
    const int seen = balance;
    audit.send(own, seen);
    balance = seen + 1;
  };
  weft::all(f, deposit, deposit);
  if (balance != 2) throw std::runtime_error("an update was lost");
}

const child_program explores("explores", [] {
  int runs = 0;
  try {
    weft::explore(1000, [&](fiber& f) { ++runs, lost_update(f); });
  } catch (const weft::simulation_failed& failure) {
    std::printf("seed %s after %d", std::to_string(failure.seed()).c_str(), runs);
  }
  return 0;
});

}  // namespace

TEST_CASE("a seed fixes the order of all tasks, and different seeds give every order") {
  std::set<std::string> orders;
  for (int seed = 0; seed < 2000 && orders.size() < 24; ++seed) {
    const std::string order = weft::simulate(seed, interleaving);
    REQUIRE(weft::simulate(seed, interleaving) == order);
    orders.insert(order);
  }
  CHECK(orders.size() == 24);
}

TEST_CASE("a simulation at parallelism::no runs sync tasks inline") {
  for (int seed = 0; seed < 20; ++seed)
    CHECK(weft::simulate(seed, interleaving, {.parallelism = weft::parallelism::no}).front() == 's');
}

BEHAVIOUR("virtual time passes only in waits, on the calling thread") {
  explore([caller = std::this_thread::get_id()](fiber& f) {
    const auto start = weft::clock::now();
    weft::sleep_for(f, 24h * 365);
    CHECK(weft::compute(f, std::this_thread::get_id) == caller);
    CHECK(weft::blocking(f, std::this_thread::get_id) == caller);
    CHECK(weft::clock::now() - start == 24h * 365);
  });
}

TEST_CASE("a task that never waits does not stop virtual time") {
  const auto spin = [](fiber& f) {
    for (;;) weft::yield(f);
  };
  CHECK_THROWS_AS(weft::simulate(1, [&](fiber& f) { weft::timeout(f, 1s, [&] { spin(f); }); }), weft::timed_out);
}

TEST_CASE("explore finds a planted ordering bug, and its seed replays it") {
  const auto failure = thrown_by<weft::simulation_failed>([] { weft::explore(1000, lost_update); });
  const std::string seed = std::to_string(failure.seed());
  CHECK_THAT(failure.what(), contains("WEFT_SEED=" + seed) && contains("an update was lost"));
  CHECK_THROWS_WITH(weft::simulate(failure.seed(), lost_update), "an update was lost");

  child_process replay(explores, {"WEFT_SEED=" + seed});
  CHECK(replay.wait() == 0);
  CHECK(replay.output() == "seed " + seed + " after 1");
}

TEST_CASE("explore finds a planted deadlock, shows who waits, and unwinds every task") {
  const auto token = std::make_shared<int>();
  const auto root = [&](fiber& f) {
    const std::array<weft::mutex, 2> locks;
    const auto lock_both = [&, token](fiber& own, std::size_t first) {
      weft::shield([&] {
        const auto outer = locks.at(first).lock(own);
        const auto inner = locks.at(1 - first).lock(own);
      });
    };
    weft::with_scope(f, [&](weft::scope& s) {
      s.spawn(weft::named("forwards"), lock_both, 0);
      s.spawn(weft::named("backwards"), lock_both, 1);
    });
  };
  const auto failure = thrown_by<weft::deadlock>([&] { weft::explore(1000, root); });
  CHECK_THAT(failure.what(), contains("forwards") && contains("backwards") && contains("mutex::lock"));
  CHECK(token.use_count() == 1);
}

TEST_CASE("a call that would block a simulation's only thread is refused") {
  const auto root = [](fiber& f) { weft::blocking(f, [] { weft::channel<int>().recv_blocking(); }); };
  CHECK_THROWS_WITH(weft::simulate(1, root), contains("simulation"));
}
