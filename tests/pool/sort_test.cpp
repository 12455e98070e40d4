#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <deque>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "pools.hpp"

namespace weft::test {
namespace {

/// Keys in one of the shapes that trouble sorts.
std::vector<std::size_t> shaped_keys(dice& random, std::size_t count) {
  const std::size_t shape = random.below(8);
  const std::size_t period = 1 + random.size(10);
  const auto key = [&](std::size_t i) -> std::size_t {
    switch (shape) {
      case 0: return i / period;
      case 1: return count - i;
      case 2: return (count - i) / period;
      case 3: return std::min(i, count - i);
      case 4: return i % period;
      case 5: return random.below(period);
      case 6: return random.below(period + 1) == 0 ? random.below(count) : i;
      default: return random.below(count);
    }
  };
  std::vector<std::size_t> keys(count);
  for (std::size_t i = 0; i != count; ++i) keys[i] = key(i);
  return keys;
}

/// Sorted by branch-free steps. `origin` tells equal keys apart.
struct small_record {
  small_record(std::size_t sort_key, std::size_t position) : key(sort_key), origin(position) {}
  [[nodiscard]] std::size_t position() const { return origin; }

  std::size_t key;
  std::size_t origin;
};

/// Sorted by moves, and shows if it has been moved from.
struct owning_record {
  owning_record(std::size_t sort_key, std::size_t position)
      : key(sort_key), origin(std::make_unique<std::size_t>(position)) {}
  [[nodiscard]] std::size_t position() const { return origin ? *origin : std::numeric_limits<std::size_t>::max(); }

  std::size_t key;
  std::unique_ptr<std::size_t> origin;
};

using key_order = std::function<bool(std::size_t, std::size_t)>;

template <class Record>
class records {
 public:
  explicit records(const std::vector<std::size_t>& keys) {
    for (const std::size_t key : keys) items_.emplace_back(key, items_.size());
  }

  void sort(bool stable, const key_order& order) {
    const auto compare = [&](const Record& left, const Record& right) { return order(left.key, right.key); };
    stable ? parallel_stable_sort(items_, compare) : parallel_sort(items_, compare);
  }

  [[nodiscard]] std::vector<std::size_t> origins() const {
    std::vector<std::size_t> all(items_.size());
    std::ranges::transform(items_, all.begin(), &Record::position);
    return all;
  }

  [[nodiscard]] bool are_sorted() const { return std::ranges::is_sorted(items_, {}, &Record::key); }

  [[nodiscard]] bool are_all_there() const {
    std::vector<std::size_t> all = origins();
    std::ranges::sort(all);
    return std::ranges::all_of(all, [next = std::size_t{0}](std::size_t each) mutable { return each == next++; });
  }

 private:
  std::vector<Record> items_;
};

TEST_CASE("parallel_sort agrees with std::sort on numbers") {
  for_seeds(25, [](dice& random) {
    std::vector<std::size_t> keys = shaped_keys(random, random.size(17));
    std::deque<float> floats(keys.begin(), keys.end());
    std::vector<std::size_t> expected = keys;
    std::ranges::sort(expected);
    parallel_sort(keys);
    CHECK(keys == expected);
    parallel_sort(floats.begin(), floats.end(), std::greater{});
    CHECK(floats == std::deque<float>(expected.rbegin(), expected.rend()));
  });
}

TEST_CASE("every short length is sorted") {
  on_pool_of(0, [] {
    dice random(0);
    for (std::size_t round = 0; round != 7000; ++round) {
      std::vector<std::size_t> keys(round % 70);
      std::ranges::generate(keys, [&] { return random.below(2 + (round % 3 * 20)); });
      std::vector<std::size_t> expected = keys;
      std::ranges::sort(expected);
      parallel_sort(keys);
      REQUIRE(keys == expected);
    }
  });
}

template <class Record>
void check_order() {
  for_seeds(12, [](dice& random) {
    const std::vector<std::size_t> keys = shaped_keys(random, random.size(16));
    records<Record> unstable(keys);
    unstable.sort(false, std::less{});
    CHECK(unstable.are_sorted());
    CHECK(unstable.are_all_there());

    std::vector<std::size_t> expected(keys.size());
    std::iota(expected.begin(), expected.end(), 0);
    std::ranges::stable_sort(expected, {}, [&](std::size_t i) { return keys[i]; });
    records<Record> stable(keys);
    stable.sort(true, std::less{});
    CHECK(stable.origins() == expected);
  });
}

TEST_CASE("sorts order records, and the stable one as std::stable_sort does") {
  check_order<small_record>();
  check_order<owning_record>();
}

template <class Record>
void check_interruption() {
  for_seeds(20, [](dice& random) {
    const std::vector<std::size_t> keys = shaped_keys(random, 2 + random.size(15));
    records<Record> items(keys);
    const bool by_throwing = random.below(2) == 0;
    std::atomic<long> calls_left = 1 + static_cast<long>(random.below(keys.size() * std::bit_width(keys.size())));
    std::optional<std::size_t> failure;
    const bool cut_short = ends_cancelled([&](std::stop_source& stop) {
      const auto order = [&](std::size_t left, std::size_t right) {
        if (--calls_left == 0) by_throwing ? throw failure_at{0} : stop.request_stop();
        return left < right;
      };
      failure = failing_index([&] { items.sort(random.below(2) == 0, order); });
    });
    CHECK(failure.has_value() == (by_throwing && calls_left <= 0));
    CHECK((cut_short || failure.has_value() || items.are_sorted()));
    CHECK(items.are_all_there());
  });
}

TEST_CASE("a sort that fails or is cancelled at any moment loses no item") {
  check_interruption<small_record>();
  check_interruption<owning_record>();
}

template <class Record>
void check_broken_order() {
  const std::array<key_order, 3> broken{
      std::less_equal{}, [](std::size_t, std::size_t) { return true; },
      [](std::size_t left, std::size_t right) { return (left + (2 * right)) % 5 < 2; }};
  for_seeds(8, [&](dice& random) {
    records<Record> items(shaped_keys(random, random.size(14)));
    items.sort(random.below(2) == 0, broken.at(random.below(broken.size())));
    CHECK(items.are_all_there());
  });
}

TEST_CASE("an order that is not strict and weak loses no item") {
  check_broken_order<small_record>();
  check_broken_order<owning_record>();
}

TEST_CASE("parallel_sort leaves equal items in the same order at any thread count") {
  dice random(0);
  std::vector<std::size_t> keys(40'000);
  std::ranges::generate(keys, [&] { return random.below(500); });
  std::vector<std::size_t> first_outcome;
  on_each_pool([&] {
    records<small_record> items(keys);
    items.sort(false, std::less{});
    if (first_outcome.empty()) first_outcome = items.origins();
    CHECK(items.origins() == first_outcome);
  });
}

TEST_CASE("no shape of input makes a sort quadratic") {
  constexpr std::size_t count = 1 << 14;
  on_pool_of(0, [] {
    for (unsigned seed = 0; seed != 40; ++seed) {
      dice random(seed);
      std::size_t comparisons = 0;
      records<small_record> items(shaped_keys(random, count));
      items.sort(seed % 2 == 0, [&](std::size_t left, std::size_t right) { return ++comparisons, left < right; });
      CHECK(comparisons < 2 * count * 14);
    }
  });
}

TEST_CASE("an adversary that makes every pivot small cannot make parallel_sort quadratic") {
  constexpr std::size_t count = 1 << 14;
  on_pool_of(0, [] {
    // Values are fixed only when two open ones meet, and the one that looks like a pivot gets the lowest left.
    constexpr std::size_t open = count;
    std::vector<std::size_t> values(count, open);
    values[0] = 1;
    values[1] = 0;
    values[2] = 2;
    std::size_t fixed = 3;
    std::size_t candidate = 0;
    std::size_t comparisons = 0;
    const auto order = [&](std::size_t left, std::size_t right) {
      ++comparisons;
      if (values[left] == open && values[right] == open) values[left == candidate ? left : right] = fixed++;
      if (values[left] == open || values[right] == open) candidate = values[left] == open ? left : right;
      return values[left] < values[right];
    };
    std::vector<std::size_t> names(count);
    std::iota(names.begin(), names.end(), 0);
    records<small_record> items(names);
    items.sort(false, order);
    CHECK(comparisons < 5 * count * 14);
    CHECK(std::ranges::is_sorted(items.origins(), {}, [&](std::size_t name) { return values[name]; }));
  });
}

TEST_CASE("sorts take arrays, spans and vectors of bool") {
  on_each_pool([] {
    std::string words[] = {"pear", "fig", "apple", "date"};  // NOLINT(*-avoid-c-arrays)
    parallel_sort(std::span(words).first(3));
    CHECK(std::ranges::equal(words, std::array{"apple", "fig", "pear", "date"}));
    parallel_stable_sort(words, [](auto& left, auto& right) { return left.size() < right.size(); });
    CHECK(std::ranges::equal(words, std::array{"fig", "pear", "date", "apple"}));

    std::vector<bool> bits(30'000);
    for (std::size_t i = 0; i < bits.size(); i += 3) bits[i] = true;
    parallel_sort(bits);
    CHECK(first_marked(bits) == 20'000);
    CHECK(std::count(bits.begin(), bits.end(), true) == 10'000);
  });
}

}  // namespace
}  // namespace weft::test
