#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <iterator>
#include <limits>
#include <list>
#include <memory>
#include <numeric>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "pools.hpp"

namespace weft::test {
namespace {

/// The map x -> scale * x + shift. Composing them is associative but not commutative.
struct affine {
  affine(std::uint64_t by, std::uint64_t plus) : scale(by), shift(plus) {}
  bool operator==(const affine&) const = default;

  std::uint64_t scale;
  std::uint64_t shift;
};

affine compose(const affine& first, const affine& second) {
  return {first.scale * second.scale, (first.shift * second.scale) + second.shift};
}

std::vector<affine> random_maps(dice& random) {
  std::vector<affine> maps;
  std::generate_n(std::back_inserter(maps), random.size(16),
                  [&] { return affine((2 * random.below(1000)) + 1, random.below(1000)); });
  return maps;
}

/// Numbers of such different sizes that any other grouping of their sum rounds differently.
std::vector<double> uneven_numbers(std::size_t count) {
  dice random(1);
  std::vector<double> numbers(count);
  std::ranges::generate(numbers, [&] {
    return std::ldexp(static_cast<double>(random.below(2001)) - 1000.3, static_cast<int>(random.below(40)));
  });
  return numbers;
}

TEST_CASE("parallel_reduce agrees with std::accumulate") {
  for_seeds(20, [](dice& random) {
    const std::vector<affine> maps = random_maps(random);
    const affine start(3, 5);
    CHECK(parallel_reduce(maps, start, compose) == std::accumulate(maps.begin(), maps.end(), start, compose));

    const auto count = static_cast<std::int64_t>(random.size(20));
    CHECK(parallel_reduce(-count, count, std::int64_t{0}, std::identity{}) == -count);

    const auto digit = [](std::size_t i) { return std::to_string(i % 10); };
    std::string digits = ">";
    const std::size_t length = random.size(12);
    for (std::size_t i = 0; i != length; ++i) digits += digit(i);
    CHECK(parallel_reduce(0, length, std::string(">"), digit, std::plus{}) == digits);
  });
}

TEST_CASE("parallel_reduce takes move-only values, narrower values and operations that return a reference") {
  on_each_pool([] {
    using box = std::unique_ptr<int>;
    const auto add = [](box left, const box& right) { return *left += *right, std::move(left); };
    CHECK(*parallel_reduce(
              0, 1000, std::make_unique<int>(), [](int i) { return std::make_unique<int>(i); }, add) == 499'500);
    CHECK(parallel_reduce(0, 1000, 0.5, [](int i) { return i % 2 == 0; }) == 500.5);
    const auto name = [](int i) { return std::string(30, 'x') + std::to_string(i); };
    CHECK(parallel_reduce(0, 1000, std::string(), name, std::ranges::max) == name(999));
    CHECK(parallel_reduce(std::list{1, 2, 3}, 10) == 16);
  });
}

TEST_CASE("sums and scans of doubles have the same bits at any thread count and any speed") {
  const std::vector<double> numbers = uneven_numbers(GENERATE(50U, 1000U, 100'003U));
  std::vector<double> first_outcome;
  for_seeds(4, [&](dice& random) {
    const std::vector<bool> slow = random.marks(numbers.size());
    const auto dawdling = [&](std::size_t i) {
      if (slow[i]) std::this_thread::sleep_for(std::chrono::microseconds(100));
      return numbers[i] * 1.1;
    };
    std::vector<double> outcome{parallel_reduce(0, numbers.size(), 0.0, dawdling, std::plus{})};
    parallel_inclusive_scan(numbers, std::back_inserter(outcome));
    parallel_exclusive_scan(numbers, std::back_inserter(outcome), 0.0);
    if (first_outcome.empty()) first_outcome = outcome;
    CHECK(outcome == first_outcome);
  });
}

TEST_CASE("a reduction over a few costly items runs them all at once") {
  on_pool_of(8, [] {
    meeting for_integers(8);
    CHECK(parallel_reduce(0, 8, 0, [&](int i) { return for_integers.attend(), i; }) == 28);
    meeting for_doubles(8);
    CHECK(parallel_reduce(0, 8, 0.0, [&](int i) { return for_doubles.attend(), i; }) == 28);
  });
}

template <class Number>
void check_prompt_cancellation() {
  on_pool_of(0, [] {
    int started = 0;
    CHECK(ends_cancelled([&](std::stop_source& stop) {
      const auto costly = [&](int) {
        std::this_thread::sleep_for(std::chrono::microseconds(100));
        if (++started == 10) stop.request_stop();
        return Number{1};
      };
      std::ignore = parallel_reduce(0, 1'000'000, Number{}, costly, std::multiplies{});
    }));
    CHECK(started == 10);
  });
}

TEST_CASE("a cancelled reduction of costly items starts no more of them") {
  check_prompt_cancellation<long>();
  check_prompt_cancellation<double>();
}

/// How many items `loop(count, item)` starts after one of them has cancelled it, when all were as cheap as can be.
template <class Loop>
int items_after_cancellation(Loop loop) {
  int most = 0;
  on_pool_of(0, [&] {
    for (int moment = 500'000; moment < 502'000; moment += 171) {
      int late = 0;
      CHECK(ends_cancelled([&](std::stop_source& stop) {
        loop(1'000'000, [&](int i) {
          if (i == moment) stop.request_stop();
          if (i > moment) ++late;
          return 1L;
        });
      }));
      most = std::max(most, late);
    }
  });
  return most;
}

TEST_CASE("however cheap the items have been, fewer than 32 start after a cancellation") {
  CHECK(items_after_cancellation([](int count, auto item) { parallel_for(0, count, item); }) < 32);
  CHECK(items_after_cancellation([](int count, auto item) { std::ignore = parallel_reduce(0, count, 0L, item); }) < 32);
  CHECK(items_after_cancellation([](int count, auto item) {
          parallel_for(0, count / 400, [&](int row) { parallel_for(row * 400, (row + 1) * 400, item); });
        }) < 32);
  std::vector<long> out(1'000'000);
  CHECK(items_after_cancellation([&](int count, auto item) {
          parallel_inclusive_scan(std::views::iota(0, count) | std::views::transform(item), out.begin());
        }) < 32);
}

TEST_CASE("a reduction starts each part from its identity only if the values do not convert") {
  on_each_pool([] {
    const std::string letters(5000, 'x');
    CHECK(parallel_reduce(letters, std::string()) == letters);
    CHECK(parallel_reduce(std::vector<const char*>(5000, "x"), std::string(">")) == ">" + letters);
  });
}

TEST_CASE("a reduction throws its lowest failure") {
  for_seeds(20, [](dice& random) {
    const std::vector<bool> fails = random.marks(1 + random.size(17));
    const auto map = [&](std::size_t i) { return fails[i] ? throw failure_at{i} : 1; };
    CHECK(failing_index([&] { std::ignore = parallel_reduce(0, fails.size(), 0, map); }) == first_marked(fails));
    CHECK(failing_index([&] { std::ignore = parallel_reduce(0, fails.size(), 0.0, map); }) == first_marked(fails));
  });
}

TEST_CASE("scans agree with the standard ones, in place too") {
  for_seeds(20, [](dice& random) {
    const std::vector<affine> maps = random_maps(random);
    const affine start(3, 5);
    std::vector<affine> expected = maps;
    std::vector<affine> scanned = maps;
    std::inclusive_scan(maps.begin(), maps.end(), expected.begin(), compose);
    CHECK(parallel_inclusive_scan(scanned, scanned.begin(), compose) == scanned.end());
    CHECK(scanned == expected);

    std::inclusive_scan(maps.begin(), maps.end(), expected.begin(), compose, start);
    parallel_inclusive_scan(maps, scanned.begin(), compose, start);
    CHECK(scanned == expected);

    scanned = maps;
    std::exclusive_scan(maps.begin(), maps.end(), expected.begin(), start, compose);
    CHECK(parallel_exclusive_scan(scanned, scanned.begin(), start, compose) == scanned.end());
    CHECK(scanned == expected);
  });
}

TEST_CASE("scans default to sums, and keep a wider result") {
  on_each_pool([] {
    std::vector<std::string> words{"a", "b", "c"};
    parallel_exclusive_scan(words, words.begin(), std::plus{});
    CHECK(words == std::vector<std::string>{"", "a", "ab"});

    constexpr int most = std::numeric_limits<int>::max();
    std::array<std::int64_t, 2> wide{};
    parallel_inclusive_scan(std::list{most, most}, wide.data(), std::plus<std::int64_t>{});
    CHECK(wide[1] == std::int64_t{2} * most);
    parallel_exclusive_scan(std::array{most, most}, wide.data());
    CHECK(wide == std::array<std::int64_t, 2>{0, most});
  });
}

TEST_CASE("a scan of items that may be moved from reads each one whole") {
  on_each_pool([] {
    std::vector<std::string> words{"a", "b", "c", "d", "e", "f"};
    const auto moved =
        words | std::views::transform([](std::string& word) -> std::string&& { return std::move(word); });
    std::vector<std::string> out(words.size());
    parallel_inclusive_scan(moved, out.begin(), [](std::string left, std::string&& right) {
      return std::move(left) + std::exchange(right, {});
    });
    CHECK(out == std::vector<std::string>{"a", "ab", "abc", "abcd", "abcde", "abcdef"});
  });
}

TEST_CASE("running sums of integers are right in place, and as far as the first item that fails") {
  for_seeds(30, [](dice& random) {
    const std::vector<bool> fails = random.marks(1 + random.size(17));
    std::vector<long> expected(fails.size());
    std::iota(expected.begin(), expected.end(), 1);
    std::vector<long> out(fails.size(), 1);
    parallel_exclusive_scan(out, out.begin(), 1L);
    CHECK(out == expected);

    std::ranges::fill(out, 1);
    const auto read = [&](std::size_t i) { return fails[i] ? throw failure_at{i} : out[i]; };
    const auto items = std::views::iota(std::size_t{0}, out.size()) | std::views::transform(read);
    const std::size_t first = first_marked(fails);
    CHECK(failing_index([&] { parallel_inclusive_scan(items, out.begin()); }) == first);
    std::fill(expected.begin() + static_cast<std::ptrdiff_t>(first), expected.end(), 1);
    CHECK(out == expected);
  });
}

TEST_CASE("a scan throws the serial scan's failure, after writing what that would") {
  for_seeds(30, [](dice& random) {
    // An item that fails holds its own index, negated.
    std::vector<bool> fails = random.marks(1 + random.size(14));
    fails.insert(fails.begin(), false);
    std::vector<long> items(fails.size());
    for (std::size_t i = 0; i != items.size(); ++i) items[i] = fails[i] ? -static_cast<long>(i) : 1;
    const auto add = [](long total, long item) {
      return item < 0 ? throw failure_at{static_cast<std::size_t>(-item)} : total + item;
    };
    const std::size_t first = first_marked(fails);
    std::vector<long> out(items.size());
    CHECK(failing_index([&] { parallel_inclusive_scan(items, out.begin(), add); }) == first);
    out.resize(first);
    std::vector<long> expected(first);
    std::iota(expected.begin(), expected.end(), 1);
    CHECK(out == expected);
  });
}

TEST_CASE("a reduction or scan that is cancelled at any moment either throws or is right") {
  for_seeds(30, [](dice& random) {
    std::vector<long> items(1 + random.size(14), 1);
    const auto count = static_cast<long>(items.size());
    std::atomic<std::size_t> calls_left = 1 + random.below(3 * items.size());
    long sum = 0;
    const bool cut_short = ends_cancelled([&](std::stop_source& stop) {
      const auto add = [&](long left, long right) {
        if (--calls_left == 0) stop.request_stop();
        return left + right;
      };
      sum = parallel_reduce(items, 0L, add);
      parallel_inclusive_scan(items, items.begin(), add);
    });
    CHECK((sum == count || (cut_short && sum == 0)));
    CHECK((cut_short || std::accumulate(items.begin(), items.end(), 0L) == count * (count + 1) / 2));
  });
}

}  // namespace
}  // namespace weft::test
