// Cancellation, deadlines, task-local values and scratch objects, as sync code sees them.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <weft/task_local.hpp>

#include "pools.hpp"

namespace weft::test {
namespace {

void fork_for_ever(int depth) {
  if (depth != 0) join([=] { fork_for_ever(depth - 1); }, [=] { fork_for_ever(depth - 1); });
}

int count_in_parallel(int count) {
  return parallel_reduce(0, count, 0, [](int) { return 1; });
}

TEST_CASE("every fork and algorithm is a cancellation point, even with nothing to do") {
  std::vector<int> none;
  const std::vector<std::function<void()>> calls{[] { join([] {}, [] {}); },
                                                 [] { parallel_for(0, 0, [](int) {}); },
                                                 [] { parallel_for_chunks(0, 0, [](int, int) {}); },
                                                 [] { count_in_parallel(0); },
                                                 [&] { parallel_for_each(none, [](int) {}); },
                                                 [&] { parallel_transform(none, none.begin(), std::negate{}); },
                                                 [&] { parallel_inclusive_scan(none, none.begin()); },
                                                 [&] { parallel_exclusive_scan(none, none.begin()); },
                                                 [&] { parallel_sort(none); },
                                                 [&] { parallel_stable_sort(none); },
                                                 [&] { std::ignore = parallel_find_if(none, std::identity{}); },
                                                 [] { timeout(1h, [] {}); },
                                                 check_cancel};
  on_each_pool([&] {
    for (std::size_t i = 0; i != calls.size(); ++i) {
      CAPTURE(i);
      CHECK(ends_cancelled([&](std::stop_source& stop) { stop.request_stop(), calls[i](); }));
    }
  });
}

BEHAVIOUR("the body of every algorithm is sync code, however few its items") {
  const int count = GENERATE(2, 1000);
  run([&](fiber& f) {
    const auto pause = [&](auto... /*operands*/) { return yield(f), 0; };
    std::vector<int> items(static_cast<std::size_t>(count));
    CHECK_THROWS_AS(parallel_for(1, count, pause), usage_error);
    CHECK_THROWS_AS(parallel_for_chunks(1, count, [&](int, int) { pause(); }), usage_error);
    CHECK_THROWS_AS(parallel_for_each(items, pause), usage_error);
    CHECK_THROWS_AS(parallel_reduce(1, count, 0, pause), usage_error);
    CHECK_THROWS_AS(parallel_transform(items, items.begin(), pause), usage_error);
    CHECK_THROWS_AS(parallel_inclusive_scan(items, items.begin(), pause), usage_error);
    CHECK_THROWS_AS(parallel_sort(items, pause), usage_error);
    CHECK_THROWS_AS(parallel_find_if(items, pause), usage_error);
  });
}

TEST_CASE("of four branches, a failure cancels those to its right while the one to its left finishes") {
  on_pool_of(4, [] {
    meeting everyone(4);
    std::atomic<int> stopped = 0;
    bool left_finished = false;
    const auto left = [&] {
      everyone.attend();
      block_until([&] { return stopped == 2; });
      left_finished = !cancel_requested();
    };
    const auto right = [&] {
      const auto note = finally([&] { ++stopped; });
      everyone.attend();
      compute_until_cancelled();
    };
    CHECK(failing_index([&] { join(left, [&] { everyone.attend(), throw failure_at{1}; }, right, right); }) == 1);
    CHECK(left_finished);
  });
}

TEST_CASE("cancellation is sticky, and ends with its region") {
  on_each_pool([] {
    CHECK(ends_cancelled([](std::stop_source& stop) {
      CHECK_FALSE(cancel_requested());
      stop.request_stop();
      CHECK_THROWS_AS(check_cancel(), cancelled);
      CHECK(cancel_requested());
      check_cancel();
    }));
    CHECK_FALSE(cancel_requested());
  });
}

TEST_CASE("a deadline stops work that would never end") {
  constexpr auto endless = std::uint64_t{1} << 62;
  on_each_pool([] {
    std::atomic<int> sink = 0;
    const auto read = [&](std::uint64_t) { return sink.load(); };
    CHECK_THROWS_AS(timeout(2ms, [] { fork_for_ever(62); }), timed_out);
    CHECK_THROWS_AS(timeout(2ms, [&] { parallel_for(0, endless, read); }), timed_out);
    CHECK_THROWS_AS(timeout(2ms, [&] { return parallel_reduce(0, endless, 0, read); }), timed_out);
    CHECK_THROWS_AS(timeout(2ms, [&] { return parallel_reduce(0, endless, 0.0, read); }), timed_out);
  });
}

TEST_CASE("a cancelled sort makes at most one more comparison on each thread") {
  const bool stable = GENERATE(false, true);
  on_each_pool([&] {
    dice random(0);
    std::vector<std::size_t> keys(50'000);
    std::ranges::generate(keys, [&] { return random.below(1'000'000); });
    std::atomic<int> comparisons = 0;
    std::atomic<bool> stopped = false;
    std::atomic<std::size_t> late = 0;
    CHECK(ends_cancelled([&](std::stop_source& stop) {
      const auto compare = [&](std::size_t left, std::size_t right) {
        if (stopped) ++late;
        if (++comparisons == 20'000) stopped = stop.request_stop();
        return left < right;
      };
      stable ? parallel_stable_sort(keys, compare) : parallel_sort(keys, compare);
    }));
    CHECK(late < concurrency());
  });
}

TEST_CASE("a timeout answers only for its own deadline") {
  on_each_pool([] {
    CHECK(timeout(unlimited, [] { return count_in_parallel(100); }) == 100);
    CHECK(timeout(1ms, [] { return block_until(cancel_requested), 7; }) == 7);
    const auto inner_expires = [] {
      CHECK_THROWS_AS(timeout(1ms, compute_until_cancelled), timed_out);
      return cancel_requested();
    };
    CHECK_FALSE(timeout(1h, inner_expires));
    const auto outer_expires = [] { CHECK_THROWS_AS(timeout(1h, compute_until_cancelled), cancelled); };
    timeout(1ms, outer_expires);
  });
}

TEST_CASE("a shield keeps outer cancellation out, but not its own deadlines") {
  on_each_pool([] {
    CHECK(ends_cancelled([](std::stop_source& stop) {
      stop.request_stop();
      CHECK(shield([] { return count_in_parallel(10'000); }) == 10'000);
      CHECK_THROWS_AS(shield([] { timeout(1ms, compute_until_cancelled); }), timed_out);
      check_cancel();
    }));
  });
}

TEST_CASE("a destructor runs a shielded loop while cancelled work unwinds") {
  on_each_pool([] {
    std::atomic<int> started = 0;
    std::atomic<int> cleaned = 0;
    CHECK(ends_cancelled([&](std::stop_source& stop) {
      parallel_for(0, 4, [&](int) {
        ++started;
        const auto guard = finally([&] { parallel_for(0, 1000, [&](int) { ++cleaned; }); });
        stop.request_stop();
        compute_until_cancelled();
      });
    }));
    CHECK(cleaned == 1000 * started);
  });
}

TEST_CASE("a failure in finally is thrown, or reported if another is on its way") {
  const auto reports = on_pool_of(0, [] {
    const auto fail_in_cleanup = [](bool body_fails) {
      const auto guard = finally([] { throw std::runtime_error("cleanup"); });
      if (body_fails) throw failure_at{1};
    };
    CHECK_THROWS_WITH(fail_in_cleanup(false), "cleanup");
    CHECK(failing_index([&] { fail_in_cleanup(true); }) == 1);
  });
  REQUIRE(reports.size() == 1);
  CHECK(reports[0].kind == report_kind::failure);
}

TEST_CASE("a stop token that another thread stops reaches a stolen fork, and its token in turn") {
  on_pool_of(2, [] {
    meeting everyone(3);
    CHECK(ends_cancelled([&](std::stop_source& stop) {
      const std::jthread stopper([&] { everyone.attend(), stop.request_stop(); });
      const auto wait_for_token = [&] {
        const std::stop_token token = current_stop_token();
        everyone.attend();
        block_until([&] { return token.stop_requested(); });
        check_cancel();
      };
      join(wait_for_token, wait_for_token);
    }));
  });
}

TEST_CASE("current_stop_token is stopped by a deadline, but not under a shield") {
  on_each_pool([] {
    CHECK_FALSE(current_stop_token().stop_requested());
    timeout(1ms, [] {
      const std::stop_token token = current_stop_token();
      block_until([&] { return token.stop_requested(); });
      CHECK(current_stop_token().stop_requested());
      CHECK_FALSE(shield(current_stop_token).stop_requested());
    });
  });
}

TEST_CASE("forks see the task-local values of where they were made") {
  static const task_local<int> row;
  static const task_local<std::string> request;
  on_each_pool([] {
    const auto wrong_cells = [](int i) {
      const auto is_wrong = [i](int) { return row.value_or(-1) != i || request.value_or("") != "r-17"; };
      return row.with(i, [&] { return parallel_reduce(0, 500, 0, is_wrong); });
    };
    CHECK(request.with("r-17", [&] { return parallel_reduce(0, 200, 0, wrong_cells); }) == 0);
    CHECK(parallel_reduce(0, 10'000, 0, [](int) { return request.get() != nullptr; }) == 0);
  });
}

TEST_CASE("a scratch object is exclusive while held, across nested forks too") {
  on_each_pool([] {
    scratch<int> owners;
    const auto was_disturbed = [&](int i) {
      const auto mine = owners.take();
      *mine = i;
      parallel_for(0, 50, [&](int) { *owners.take() = -1; });
      return *mine != i;
    };
    CHECK(parallel_reduce(0, 500, 0, was_disturbed) == 0);
  });
}

TEST_CASE("scratch objects are reused, by other threads too, and destroyed with their stock") {
  const auto tracker = std::make_shared<int>();
  {
    scratch copies([&] { return std::make_unique<std::shared_ptr<int>>(tracker); });
    auto first = copies.take();
    const auto* const address = first.get();
    std::jthread([moved = std::move(first)] {}).join();
    CHECK(copies.take().get() == address);
    const auto one = copies.take();
    const auto other = copies.take();
    CHECK(one.get() != other.get());
    CHECK(tracker.use_count() == 3);
  }
  CHECK(tracker.use_count() == 1);
}

TEST_CASE("scratch objects can gather partial results") {
  on_each_pool([] {
    scratch<long> sums;
    parallel_for(0, 10'000, [&](int i) { *sums.take() += i; });
    long total = 0;
    sums.for_each([&](long sum) { total += sum; });
    CHECK(total == 49'995'000);
  });
}

}  // namespace
}  // namespace weft::test
