// How many threads a runtime has, whose they are, and how it lives beside oneTBB.

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <future>
#include <map>
#include <tuple>

#include <oneapi/tbb/task_group.h>

#include <weft/bind_context.hpp>
#include <weft/task_local.hpp>

#include "cpu_count.hpp"
#include "onetbb_loop.hpp"
#include "pools.hpp"

namespace weft::test {
namespace {

/// The most calls of `occupy` that were in progress together.
class occupancy {
 public:
  void occupy() {
    const int now = ++inside_;
    for (int seen = most_; seen < now && !most_.compare_exchange_weak(seen, now);) {
    }
    std::this_thread::sleep_for(200us);
    --inside_;
  }

  [[nodiscard]] int most() const { return most_; }

 private:
  std::atomic<int> inside_ = 0;
  std::atomic<int> most_ = 0;
};

/// The quota that is found in a tree of these files.
std::optional<std::size_t> quota_given(const std::map<std::string, std::string>& files) {
  const auto root = std::filesystem::temp_directory_path() / ("weft-cgroup-" + std::to_string(getpid()));
  const auto tidy = finally([&] { std::filesystem::remove_all(root); });
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  return detail::cgroup_quota(root);
}

BEHAVIOUR("a loop uses all its runtime's threads, the caller among them, and no more") {
  meeting everyone(threads);
  occupancy load;
  rt.install([&] {
    CHECK(std::cmp_equal(concurrency(), threads));
    parallel_for(0, threads, [&](int) { everyone.attend(); });
    parallel_for(0, 200, [&](int) { load.occupy(); });
  });
  CHECK(load.most() <= threads);
}

BEHAVIOUR("sync tasks use all their runtime's threads, and no more") {
  meeting everyone(threads);
  occupancy load;
  run([&](fiber& f) {
    with_scope(f, [&](scope& s) {
      for (int i = 0; i != threads; ++i) s.spawn([&] { everyone.attend(); });
      for (int i = 0; i != 200; ++i) s.spawn([&] { load.occupy(); });
    });
  });
  CHECK(load.most() <= threads);
}

TEST_CASE("a scope takes ten million sync tasks") {
  constexpr int count = sanitized ? 100'000 : 10'000'000;
  std::vector<char> ran(count);
  const fixture setting(GENERATE(0, 2));
  setting.run([&](fiber& f) {
    with_scope(f, [&](scope& s) {
      for (char& flag : ran) s.spawn([&flag] { ++flag; });
    });
  });
  CHECK(std::ranges::count(ran, 1) == count);
}

TEST_CASE("install chooses the pool for its own extent") {
  const runtime wide({.threads = 3});
  const runtime serial({.parallelism = parallelism::no, .threads = 5});
  wide.install([&] {
    meeting everyone(3);
    const auto strays = [&](int) {
      everyone.attend();
      const auto has_moved = [home = std::this_thread::get_id()](int) {
        return std::this_thread::get_id() != home || concurrency() != 1;
      };
      return serial.install([&] { return parallel_reduce(0, 20'000, 0, has_moved); });
    };
    CHECK(parallel_reduce(0, 3, 0, strays) == 0);
    CHECK(concurrency() == 3);
  });
  CHECK(failing_index([&] { wide.install([] { throw failure_at{4}; }); }) == 4);
}

TEST_CASE("a thread count out of range is refused") {
  CHECK_THROWS_WITH(runtime({.threads = -1}), contains("threads"));
  CHECK_THROWS_AS(runtime({.threads = 1'000'000}), usage_error);
  CHECK(runtime({.threads = unlimited}).install(concurrency) == detail::usable_processors());
}

TEST_CASE("the tightest cgroup quota counts, rounded up") {
  const std::string groups = "proc/self/cgroup";
  const std::string top = "sys/fs/cgroup/";
  CHECK(quota_given({{groups, "0::/"}, {top + "cpu.max", "250000 100000"}}) == 3);
  CHECK(quota_given({{groups, "0::/"}, {top + "cpu.max", "1000 100000"}}) == 1);
  CHECK(quota_given({{groups, "0::/a/b/c"},
                     {top + "a/cpu.max", "200000 100000"},
                     {top + "a/b/cpu.max", "max 100000"},
                     {top + "a/b/c/cpu.max", "800000 100000"}}) == 2);
  CHECK(quota_given({{groups, "0::/outside/the/container"}, {top + "cpu.max", "400000 100000"}}) == 4);
  CHECK(quota_given({{groups, "5:cpuset:/x\n4:cpu,cpuacct:/job"},
                     {top + "cpu,cpuacct/job/cpu.cfs_quota_us", "150000"},
                     {top + "cpu,cpuacct/job/cpu.cfs_period_us", "100000"}}) == 2);
}

TEST_CASE("a cgroup quota that is absent, unlimited or garbled is none") {
  CHECK_FALSE(quota_given({}));
  CHECK_FALSE(quota_given({{"proc/self/cgroup", "4:cpu:/"},
                           {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1"},
                           {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}}));
  for (const char* const text : {"max 100000", "", "100000 0", "100000", "many few"})
    CHECK_FALSE(quota_given({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/cpu.max", text}}));
}

BEHAVIOUR("weft and oneTBB nest in each other, and a pausing task reaches oneTBB through compute") {
  std::atomic<int> calls = 0;
  const auto count = [&](int) { ++calls; };
  const auto nest = [&] { onetbb_loop(10, [&](int) { parallel_for(0, 10, [&](int) { onetbb_loop(10, count); }); }); };
  rt.install(nest);
  run([&](fiber& f) {
    compute(f, nest);
    with_scope(f, [&](scope& s) { s.spawn(nest); });
  });
  CHECK(calls == 3000);
}

BEHAVIOUR("a loop inside a cancelled oneTBB group does all its work") {
  std::atomic<int> calls = 0;
  tbb::task_group group;
  const auto body = [&] {
    group.cancel();
    rt.install([&] { parallel_for(0, 10'000, [&](int) { ++calls; }); });
  };
  CHECK(group.run_and_wait(body) == tbb::canceled);
  CHECK(calls == 10'000);
}

BEHAVIOUR("bind_context carries values, the runtime and cancellation to another thread") {
  static const task_local<int> request;
  const auto look_around = [](std::stop_source& stop) {
    const auto look = bind_context([] { return std::tuple(request.value_or(0), concurrency(), cancel_requested()); });
    const auto from_another_thread = [&] { return std::async(std::launch::async, look).get(); };
    CHECK(from_another_thread() == std::tuple(17, concurrency(), false));
    stop.request_stop();
    CHECK(from_another_thread() == std::tuple(17, concurrency(), true));
    check_cancel();
  };
  CHECK(rt.install([&] { return request.with(17, [&] { return ends_cancelled(look_around); }); }));
}

BEHAVIOUR("a deadline stops the bound bodies of a oneTBB loop") {
  const auto endless = [] { onetbb_loop(100, bind_context([](int) { compute_until_cancelled(); })); };
  CHECK_THROWS_AS(rt.install([&] { timeout(2ms, endless); }), timed_out);
}

BEHAVIOUR("a oneTBB body never sees another task's values") {
  static const task_local<int> owner;
  std::atomic<int> mix_ups = 0;
  const auto work = [&](int id) {
    const auto expect = [&](int if_unset) {
      return [&, if_unset](int) {
        std::this_thread::yield();
        mix_ups += owner.value_or(if_unset) != id ? 1 : 0;
      };
    };
    owner.with(id, [&] {
      onetbb_loop(50, expect(id));
      onetbb_loop(50, bind_context(expect(-1)));
    });
  };
  run([&](fiber& f) {
    with_scope(f, [&](scope& s) {
      for (int id = 0; id != 32; ++id) s.spawn(work, id);
      s.spawn([&] { parallel_for(32, 64, work); });
    });
  });
  CHECK(mix_ups == 0);
}

}  // namespace
}  // namespace weft::test
