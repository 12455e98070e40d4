#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <forward_list>
#include <iterator>
#include <limits>
#include <list>
#include <map>
#include <memory>
#include <numeric>
#include <ranges>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include "pools.hpp"

namespace weft::test {
namespace {

using visitor = std::function<void(std::size_t)>;

/// Visits `[0, count)` through one of the loops.
void visit_with_any_loop(dice& random, std::size_t count, const visitor& visit) {
  const auto indices = std::views::iota(std::size_t{0}, count);
  std::vector<int> unused(count);
  switch (random.below(5)) {
    case 0: return parallel_for(0, count, visit);
    case 1:
      return parallel_for_chunks(0, count, [&](std::size_t begin, std::size_t end) {
        for (; begin != end; ++begin) visit(begin);
      });
    case 2: return parallel_for_each(indices, visit);
    case 3: return void(parallel_transform(indices, unused.begin(), [&](std::size_t i) { return visit(i), 0; }));
    default: return void(parallel_find_if(indices, [&](std::size_t i) { return visit(i), false; }));
  }
}

template <class First, class Last>
std::pair<int, int> visits_of_all_and_of_last(First first, Last last) {
  std::atomic<int> count = 0;
  std::atomic<int> reached_last = 0;
  parallel_for(first, last, [&](auto i) {
    ++count;
    reached_last += std::cmp_equal(+i, last - 1) ? 1 : 0;
  });
  return {count, reached_last};
}

/// Items that stay costly until a second thread has joined in.
class shared_cluster {
 public:
  void visit() {
    if (shared_) return;
    std::thread::id seen;
    if (!first_in_.compare_exchange_strong(seen, std::this_thread::get_id()) && seen != std::this_thread::get_id())
      shared_ = true;
    std::this_thread::sleep_for(1ms);
  }

  [[nodiscard]] bool was_shared() const { return shared_; }

 private:
  std::atomic<std::thread::id> first_in_;
  std::atomic<bool> shared_ = false;
};

TEST_CASE("a loop visits each index once") {
  for_seeds(40, [](dice& random) {
    std::vector<int> visits(random.size(17));
    visit_with_any_loop(random, visits.size(), [&](std::size_t i) { ++visits[i]; });
    CHECK(visits == std::vector<int>(visits.size(), 1));
  });
}

TEST_CASE("a loop throws its lowest failure, after running everything below it") {
  for_seeds(40, [](dice& random) {
    const std::vector<bool> fails = random.marks(1 + random.size(17));
    std::vector<int> visits(fails.size());
    const auto visit = [&](std::size_t i) {
      if (fails[i]) throw failure_at{i};
      ++visits[i];
    };
    const std::size_t first = first_marked(fails);
    CHECK(failing_index([&] { visit_with_any_loop(random, fails.size(), visit); }) == first);
    visits.resize(first);
    CHECK(visits == std::vector<int>(first, 1));
  });
}

TEST_CASE("a loop that is cancelled at any moment either throws or has done everything") {
  for_seeds(40, [](dice& random) {
    std::vector<int> visits(1 + random.size(17));
    const std::size_t moment = random.below(visits.size());
    const bool cut_short = ends_cancelled([&](std::stop_source& stop) {
      visit_with_any_loop(random, visits.size(), [&](std::size_t i) {
        ++visits[i];
        if (i == moment) stop.request_stop();
      });
    });
    CHECK((cut_short || visits == std::vector<int>(visits.size(), 1)));
  });
}

TEST_CASE("index ranges may be empty, reversed, negative, mixed or end at their type's maximum") {
  on_each_pool([] {
    constexpr auto int_max = std::numeric_limits<int>::max();
    constexpr auto size_max = std::numeric_limits<std::uint64_t>::max();
    CHECK(visits_of_all_and_of_last(3, 3) == std::pair(0, 0));
    CHECK(visits_of_all_and_of_last(9, 3) == std::pair(0, 0));
    CHECK(visits_of_all_and_of_last(std::uint64_t{3}, -3) == std::pair(0, 0));
    CHECK(visits_of_all_and_of_last(3, 4) == std::pair(1, 1));
    CHECK(visits_of_all_and_of_last(-500, 500) == std::pair(1000, 1));
    CHECK(visits_of_all_and_of_last(int_max - 1000, int_max) == std::pair(1000, 1));
    CHECK(visits_of_all_and_of_last(size_max - 1000, size_max) == std::pair(1000, 1));
    CHECK(visits_of_all_and_of_last(std::int8_t{-128}, std::int8_t{127}) == std::pair(255, 1));
    CHECK_THROWS_AS(visits_of_all_and_of_last(-1, std::uint64_t{3}), usage_error);
  });
}

TEST_CASE("a loop over every 64-bit integer stops at its first failure") {
  on_each_pool([] {
    using limits = std::numeric_limits<std::int64_t>;
    const auto body = [](std::int64_t i) {
      if (i == limits::min() + 100'000) throw failure_at{1};
    };
    CHECK(failing_index([&] { parallel_for(limits::min(), limits::max(), body); }) == 1);
  });
}

TEST_CASE("a few costly items all run at once") {
  const int count = GENERATE(2, 3, 8, 20);
  on_pool_of(count, [&] {
    meeting everyone(count);
    std::atomic<int> met = 0;
    parallel_for(0, count, [&](int) { everyone.attend(), ++met; });
    CHECK(met == count);
  });
}

TEST_CASE("costly items that follow cheap ones are shared") {
  const std::size_t start = GENERATE(300'000U, 700'001U, 998'000U);
  on_pool_of(2, [&] {
    shared_cluster cluster;
    parallel_for(0, std::size_t{1'000'000}, [&](std::size_t i) {
      if (i >= start && i < start + 2000) cluster.visit();
    });
    CHECK(cluster.was_shared());
  });
}

TEST_CASE("a body with state of its own is not copied") {
  on_pool_of(0, [] {
    int last = 0;
    parallel_for(0, 10'000, [&last, calls = 0](int) mutable { last = ++calls; });
    CHECK(last == 10'000);
  });
}

TEST_CASE("a failure stops the items to its right while those to its left still run") {
  for (unsigned seed = 0; seed != 20; ++seed) {
    on_pool_of(8, [&] {
      dice random(seed);
      meeting everyone(4);
      std::atomic<int> stopped = 0;
      const auto visit = [&](std::size_t i) {
        everyone.attend();
        if (i == 0) return block_until([&] { return stopped == 2; });
        if (i == 1) throw failure_at{i};
        const auto note = finally([&] { ++stopped; });
        compute_until_cancelled();
      };
      CHECK(failing_index([&] { visit_with_any_loop(random, 4, visit); }) == 1);
    });
  }
}

TEST_CASE("a loop's failure outranks cancellation to its left, and one to its right is reported") {
  for (unsigned seed = 0; seed != 20; ++seed) {
    const auto reports = on_pool_of(3, [&] {
      dice random(seed);
      meeting everyone(3);
      std::stop_source stop;
      const auto visit = [&](std::size_t i) {
        everyone.attend();
        if (i != 0) throw failure_at{i};
        stop.request_stop();
        check_cancel();
      };
      const auto loop = [&] { visit_with_any_loop(random, 3, visit); };
      CHECK(failing_index([&] { with_stop_token(stop.get_token(), loop); }) == 1);
    });
    REQUIRE(reports.size() == 1);
    CHECK(reports[0].kind == report_kind::unreached);
    CHECK(failing_index([&] { std::rethrow_exception(reports[0].cause); }) == 2);
  }
}

TEST_CASE("loops nest") {
  on_each_pool([] {
    std::vector<std::vector<int>> rows;
    for (std::size_t length = 0; length != 300; ++length) rows.emplace_back(length);
    parallel_for_each(rows, [](auto& row) { parallel_for_each(row, [](int& cell) { ++cell; }); });
    CHECK(std::ranges::all_of(rows, [](const auto& row) { return row == std::vector<int>(row.size(), 1); }));
  });
}

TEST_CASE("a costly inner loop that follows cheap ones is shared, and throws its lowest failure") {
  on_pool_of(2, [] {
    shared_cluster cluster;
    const auto row = [&](int i) {
      parallel_for(0, i == 9999 ? 2000 : 8, [&](std::size_t j) {
        if (i == 9999) j < 1990 ? cluster.visit() : throw failure_at{j};
      });
    };
    CHECK(failing_index([&] { parallel_for(0, 10'000, row); }) == 1990);
    CHECK(cluster.was_shared());
  });
}

TEST_CASE("parallel_for_each changes the items of any container") {
  on_each_pool([] {
    const auto doubled = [](auto&& range) {
      parallel_for_each(range, [](auto& item) { item *= 2; });
      return std::accumulate(std::begin(range), std::end(range), 0);
    };
    int plain[] = {1, 2, 3};  // NOLINT(*-avoid-c-arrays)
    CHECK(doubled(plain) == 12);
    CHECK(doubled(std::span(plain).first(2)) == 12);
    CHECK(doubled(std::deque<int>(5000, 1)) == 10'000);
    CHECK(doubled(std::forward_list<int>(5000, 1)) == 10'000);
    CHECK(doubled(std::list<int>()) == 0);

    std::map<int, std::unique_ptr<int>> owners;
    for (int key = 0; key != 100; ++key) owners[key];
    parallel_for_each(owners.begin(), owners.end(),
                      [](auto& entry) { entry.second = std::make_unique<int>(entry.first); });
    CHECK(std::ranges::all_of(owners, [](auto& entry) { return *entry.second == entry.first; }));
  });
}

TEST_CASE("parallel_for_each reads views and streams") {
  on_each_pool([] {
    const auto sum_of = [](auto&& range) {
      std::atomic<int> sum = 0;
      parallel_for_each(range, [&](auto& item) { sum += item; });
      return sum.load();
    };
    std::istringstream text("1 2 3 4");
    CHECK(sum_of(std::views::istream<int>(text)) == 10);
    CHECK(sum_of(std::views::iota(0, 100) | std::views::filter([](int i) { return i % 2 == 1; })) == 2500);
  });
}

TEST_CASE("a range that can be read only once is left as it was, unless it gives its items away") {
  on_each_pool([] {
    std::vector<std::vector<std::string>> rows{{"a", "bb"}, {"ccc"}};
    const auto before = rows;
    auto words = rows | std::views::transform([](auto& row) { return std::span(row); }) | std::views::join;
    static_assert(!std::ranges::forward_range<decltype(words)>);
    std::vector<std::size_t> sizes;
    parallel_transform(words, std::back_inserter(sizes), [](const std::string& word) { return word.size(); });
    CHECK(sizes == std::vector<std::size_t>{1, 2, 3});
    CHECK(parallel_reduce(words, std::string()) == "abbccc");
    CHECK(rows == before);

    std::atomic<int> total = 0;
    const auto box = [](const std::string& word) { return std::make_unique<int>(static_cast<int>(word.size())); };
    parallel_for_each(words | std::views::transform(box), [&](std::unique_ptr<int>& size) { total += *size; });
    CHECK(total == 6);
  });
}

TEST_CASE("neighbours in a vector of bool are written without a race") {
  for_seeds(5, [](dice& random) {
    std::vector<int> numbers(random.size(17));
    std::ranges::generate(numbers, [&] { return random.below(2); });
    std::vector<bool> bits(numbers.size() + 3);
    CHECK(parallel_transform(numbers, bits.begin() + 3, [](int n) { return n == 0; }) == bits.end());
    parallel_for_each(bits, [](auto& bit) { bit = !bit; });
    numbers.insert(numbers.begin(), 3, 1);
    CHECK(bits == std::vector<bool>(numbers.begin(), numbers.end()));
  });
}

TEST_CASE("parallel_transform agrees with std::transform, in place and through any output iterator") {
  for_seeds(10, [](dice& random) {
    std::vector<std::string> words(random.size(13));
    std::ranges::generate(words, [&] { return std::to_string(random.below(1000)); });
    const auto shout = [](const std::string& word) { return word + "!"; };
    std::vector<std::string> expected;
    std::ranges::transform(words, std::back_inserter(expected), shout);

    std::list<std::string> appended;
    parallel_transform(std::list(words.begin(), words.end()), std::back_inserter(appended), shout);
    CHECK(std::ranges::equal(appended, expected));
    CHECK(parallel_transform(words, words.begin(), shout) == words.end());
    CHECK(words == expected);
  });
}

TEST_CASE("a failed parallel_transform has appended what the serial one would") {
  on_each_pool([] {
    std::vector<std::unique_ptr<std::size_t>> out;
    const auto box = [](std::size_t i) { return i == 700 ? throw failure_at{i} : std::make_unique<std::size_t>(i); };
    const auto indices = std::views::iota(std::size_t{0}, std::size_t{1000});
    CHECK(failing_index([&] { parallel_transform(indices, std::back_inserter(out), box); }) == 700);
    REQUIRE(out.size() == 700);
    CHECK(*out.back() == 699);
  });
}

TEST_CASE("parallel_find_if ends as std::find_if does, with a match or a failure") {
  for_seeds(60, [](dice& random) {
    const std::vector<bool> matches = random.marks(1 + random.size(17));
    const std::vector<bool> fails = random.marks(matches.size());
    const auto indices = std::views::iota(std::size_t{0}, matches.size());
    const auto test = [&](std::size_t i) { return fails[i] ? throw failure_at{i} : matches[i]; };
    std::optional<std::size_t> expected;
    std::optional<std::size_t> found;
    const auto expected_failure = failing_index([&] { expected = *std::ranges::find_if(indices, test); });
    CHECK(failing_index([&] { found = *parallel_find_if(indices, test); }) == expected_failure);
    CHECK(found == expected);
  });
}

TEST_CASE("parallel_find_if returns an iterator of a list, or its end") {
  on_each_pool([] {
    const std::list<int> numbers{1, 3, 4, 6};
    CHECK(parallel_find_if(numbers, [](int n) { return n % 2 == 0; }) == std::next(numbers.begin(), 2));
    CHECK(parallel_find_if(numbers, [](int n) { return n < 0; }) == numbers.end());
  });
}

TEST_CASE("a match cancels the tests to its right, whose failures are only reported") {
  const auto reports = on_pool_of(4, [] {
    const std::array<std::size_t, 4> items{0, 1, 2, 3};
    meeting everyone(4);
    std::atomic<bool> stopped = false;
    const auto test = [&](std::size_t i) {
      everyone.attend();
      if (i == 0) return block_until_set(stopped), false;
      if (i == 1) return true;
      if (i == 3) throw failure_at{i};
      const auto note = finally([&] { stopped = true; });
      compute_until_cancelled();
    };
    CHECK(parallel_find_if(items, test) == items.begin() + 1);
  });
  REQUIRE(reports.size() == 1);
  CHECK(reports[0].kind == report_kind::unreached);
}

TEST_CASE("a match is not returned when the search before it was cancelled") {
  on_pool_of(2, [] {
    const std::array items{0, 1};
    CHECK(ends_cancelled([&](std::stop_source& stop) {
      std::ignore = parallel_find_if(items, [&](int i) {
        if (i == 0) compute_until_cancelled();
        return stop.request_stop();
      });
    }));
  });
}

}  // namespace
}  // namespace weft::test
