#include <atomic>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuple>
#include <variant>

#include "pools.hpp"

namespace weft::test {
namespace {

int fibonacci(int n) {
  if (n < 2) return n;
  const auto [left, right] = join([=] { return fibonacci(n - 1); }, [=] { return fibonacci(n - 2); });
  return left + right;
}

int depth_by_left_branches(int remaining) {
  if (remaining == 0) return 0;
  const auto [below, one] = join([=] { return depth_by_left_branches(remaining - 1); }, [] { return 1; });
  return below + one;
}

int depth_by_right_branches(int remaining) {
  if (remaining == 0) return 0;
  const auto [one, below] = join([] { return 1; }, [=] { return depth_by_right_branches(remaining - 1); });
  return one + below;
}

/// Calls `leaf` for each index, in a tree of forks whose shape follows `seed`.
void fork_tree(std::size_t begin, std::size_t end, unsigned seed, const std::function<void(std::size_t)>& leaf) {
  if (end - begin == 1) return leaf(begin);
  std::minstd_rand random(seed);
  const std::size_t cut = begin + 1 + (random() % (end - begin - 1));
  const auto next = static_cast<unsigned>(random());
  join([&] { fork_tree(begin, cut, next, leaf); }, [&] { fork_tree(cut, end, next + 1, leaf); });
}

struct no_default {
  explicit no_default(int given) : value(given) {}
  int value;
};

TEST_CASE("join returns its branches' results in order") {
  on_each_pool([] {
    CHECK(fibonacci(22) == 17711);
    const auto all = join([] { return 1; }, [] {}, [] { return std::string("three"); }, [] { return 4.5; });
    CHECK(all == std::tuple(1, std::monostate{}, std::string("three"), 4.5));
  });
}

TEST_CASE("a stolen branch may return a value that is move-only or has no default") {
  on_pool_of(2, [] {
    meeting both(2);
    const auto [plain, owned] = join([&] { return both.attend(), no_default(1); },
                                     [&] { return both.attend(), std::make_unique<no_default>(2); });
    CHECK(plain.value == 1);
    CHECK(owned->value == 2);
  });
}

TEST_CASE("join works on a plain thread with no set-up") {
  int result = 0;
  std::jthread([&] { result = fibonacci(15); }).join();
  CHECK(result == 610);
}

TEST_CASE("forks nest 10,000 deep") {
  on_each_pool([] {
    CHECK(depth_by_left_branches(10'000) == 10'000);
    CHECK(depth_by_right_branches(10'000) == 10'000);
  });
}

TEST_CASE("every fork is stolen while its owner is in a leaf that never calls weft") {
  on_pool_of(2, [] {
    constexpr int forks = 20;
    std::atomic<int> stolen = 0;
    const std::function<void(int)> descend = [&, owner = std::this_thread::get_id()](int level) {
      if (level == forks) return block_until([&] { return stolen == forks; });
      join([&] { descend(level + 1); }, [&] { stolen += std::this_thread::get_id() != owner ? 1 : 0; });
    };
    descend(0);
    CHECK(stolen == forks);
  });
}

TEST_CASE("when both branches throw, the right one first, the caller gets the left one's") {
  std::atomic<bool> right_threw = false;
  const auto reports = on_pool_of(2, [&] {
    const auto left = [&] {
      block_until_set(right_threw);
      throw failure_at{7};
    };
    const auto right = [&] {
      const auto signal = finally([&] { right_threw = true; });
      throw std::runtime_error("right");
    };
    CHECK(failing_index([&] { join(left, right); }) == 7);
  });
  REQUIRE(reports.size() == 1);
  CHECK(reports[0].kind == report_kind::unreached);
  CHECK_THAT(reports[0].message, contains("right"));
}

TEST_CASE("a failure cancels the running branch to its right, and waits for it") {
  on_pool_of(2, [] {
    meeting both(2);
    bool right_ended = false;
    const auto right = [&] {
      const auto note = finally([&] { right_ended = true; });
      both.attend();
      compute_until_cancelled();
    };
    CHECK(failing_index([&] { join([&] { both.attend(), throw failure_at{1}; }, right); }) == 1);
    CHECK(right_ended);
  });
}

TEST_CASE("a failure on the right outranks cancellation on the left") {
  on_pool_of(2, [] {
    meeting both(2);
    std::stop_source stop;
    const auto left = [&] {
      both.attend();
      stop.request_stop();
      check_cancel();
    };
    const auto right = [&] { both.attend(), throw failure_at{2}; };
    CHECK(failing_index([&] { with_stop_token(stop.get_token(), [&] { join(left, right); }); }) == 2);
  });
}

TEST_CASE("the result of a stolen branch is destroyed when the other one throws") {
  on_pool_of(2, [] {
    const auto resource = std::make_shared<int>();
    meeting both(2);
    const auto right = [&] { return both.attend(), std::shared_ptr<int>(resource); };
    CHECK(failing_index([&] { join([&] { both.attend(), throw failure_at{0}; }, right); }) == 0);
    CHECK(resource.use_count() == 1);
  });
}

TEST_CASE("a tree of forks throws its leftmost failure, after running everything to the left once") {
  for_seeds(30, [](dice& random) {
    const std::vector<bool> fails = random.marks(1 + random.size(13));
    std::vector<int> visits(fails.size());
    const auto leaf = [&](std::size_t i) {
      if (fails[i]) throw failure_at{i};
      ++visits[i];
    };
    const std::size_t first = first_marked(fails);
    CHECK(failing_index([&] { fork_tree(0, fails.size(), static_cast<unsigned>(random.below(1000)), leaf); }) == first);
    visits.resize(first);
    CHECK(visits == std::vector<int>(first, 1));
  });
}

TEST_CASE("a thread that waits for a stolen fork takes no unrelated work") {
  // Unrelated work wants the lock that the waiter holds, so it would deadlock the waiter, or bury it if it were long.
  runtime pool({.threads = 2});
  std::mutex lock;
  std::atomic<bool> stolen = false;
  std::atomic<bool> offered = false;
  std::atomic<int> taken_by_waiter = 0;
  const std::thread::id waiter = std::this_thread::get_id();
  const auto unrelated = [&](int) {
    offered = true;
    if (std::this_thread::get_id() == waiter) return void(++taken_by_waiter);
    const std::lock_guard hold(lock);
  };
  std::jthread other([&] {
    block_until_set(stolen);
    pool.install([&] { parallel_for(0, 64, unrelated); });
  });
  pool.install([&] {
    const std::lock_guard hold(lock);
    const auto keep_waiter_idle = [&] {
      stolen = true;
      block_until_set(offered);
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    };
    join([&] { block_until_set(stolen); }, keep_waiter_idle);
  });
  other.join();
  CHECK(taken_by_waiter == 0);
}

TEST_CASE("a thread that waits for a stolen fork helps with that fork's descendants") {
  on_pool_of(2, [] {
    meeting outer(2);
    meeting inner(2);
    const auto helper = [&] { return inner.attend(), std::this_thread::get_id(); };
    const auto ids = join([&] { outer.attend(); }, [&] { return outer.attend(), join(helper, helper); }).second;
    CHECK(ids.second == std::this_thread::get_id());
  });
}

}  // namespace
}  // namespace weft::test
