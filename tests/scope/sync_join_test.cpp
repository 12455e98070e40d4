#include "support/test.hpp"

#include <array>

using namespace weft::test;

namespace {

int chain(const weft::sync_scope& s, int depth) {
  return depth == 0 ? 0 : 1 + s.spawn(chain, std::cref(s), depth - 1).join();
}

}  // namespace

BEHAVIOUR("tasks of a sync_scope may join tasks of the same scope, to any depth") {
  const weft::quantity limit = GENERATE(as<weft::quantity>(), weft::unlimited, 1000);
  CHECK(rt.install([&] {
    return weft::with_scope({.limit = limit}, [](weft::sync_scope& s) { return chain(s, 200); });
  }) == 200);
}

BEHAVIOUR("a chain of sync tasks, each spawned by the last, needs no stack in proportion") {
  std::atomic<int> ran = 0;
  const std::function<void(const weft::sync_scope&, int)> link = [&](const weft::sync_scope& s, int left) {
    std::array<volatile char, 2048> frame{};
    if (left > 1) s.spawn(std::cref(link), std::cref(s), left - 1);
    ran += 1 + frame[0];
  };
  run([&](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) { link(s, 10'000); });
    weft::with_scope([&](weft::sync_scope& s) {
      link(s, 10'000);
      block_until([&] { return ran == 20'000; });
    });
  });
  CHECK(ran == 20'000);
}

BEHAVIOUR("a task that joins another never runs on top of it, however deep that one spawns") {
  std::atomic<int> ran = 0;
  const auto spawn_from_deep = [&](const weft::sync_scope& s) {
    std::array<volatile char, 600 << 10> frame{};
    s.spawn([&] { ++ran; });
    ran += frame[0];
  };
  constexpr int seeds = 40;
  const auto body = [&](weft::sync_scope& s) {
    const auto outer = s.spawn([&] { s.spawn(spawn_from_deep, std::cref(s)); });
    s.spawn([outer] { outer.join(); });
    outer.join();
  };
  explore([&](fiber& f) { weft::compute(f, [&] { weft::with_scope(body); }); }, seeds);
  CHECK(ran == seeds);
}

BEHAVIOUR("a task may join one that waits for a slot") {
  std::atomic<int> total = 0;
  rt.install([&] {
    weft::with_scope({.limit = 2}, [&](weft::sync_scope& s) {
      s.spawn([&] {
        s.spawn([&] { ++total; });
        total += s.spawn([] { return 10; }).join();
      });
    });
  });
  CHECK(total == 11);
}

BEHAVIOUR("tasks that their joiners ran do not pile up while every thread is busy") {
  const auto result = std::make_shared<int>();
  long most_results = 0;
  std::atomic<bool> finished = false;
  std::atomic<int> blocked = 0;
  rt.install([&] {
    weft::with_scope([&](weft::sync_scope& s) {
      const int blockers = parallel ? threads : 0;
      for (int i = 0; i < blockers; ++i) s.spawn([&] { ++blocked, block_until([&] { return finished.load(); }); });
      block_until([&] { return blocked == blockers; });  // or a join could run one of them
      for (int i = 0; i < 5000; ++i) {
        const auto task = s.spawn([&] { return std::pair<const std::shared_ptr<int>, int>(result, i); });
        CHECK(task.join().second == i);
        most_results = std::max(most_results, result.use_count());
      }
      finished = true;
    });
  });
  CHECK(most_results < 200);
  CHECK(result.use_count() == 1);
}

BEHAVIOUR("joining a task of a pausing scope without a fiber is refused, even once it has ended") {
  run([](fiber& f) {
    weft::with_scope(f, [&](weft::scope& s) {
      const auto task = s.spawn([] {});
      task.join(f);
      CHECK_THROWS_WITH(task.join(), contains("join(f)"));
    });
  });
}
