// Ways of writing a call that a user would try without looking them up.

#include "support/test.hpp"

#include <weft/weft.hpp>

using namespace weft::test;

namespace awkward {

/// Legal, but in the way of careless generic code.
struct number {
  number() = default;
  explicit number(int given) : value(given) {}
  explicit number(const number&) = default;
  number(number&&) = default;
  number& operator=(const number&) = default;
  number& operator=(number&&) = default;
  ~number() = default;

  void operator&() const = delete;
  friend auto operator<=>(const number&, const number&) = default;

  int value = 0;
};

template <class Iterator>
void advanced(const Iterator& first, std::uint64_t offset) = delete;

}  // namespace awkward

BEHAVIOUR("a value may forbid taking its address and implicit copies, and share names with weft's helpers") {
  std::vector<awkward::number> numbers;
  for (const int each : {3, 1, 2}) numbers.emplace_back(each);
  rt.install([&] { weft::parallel_sort(numbers); });
  CHECK(std::ranges::is_sorted(numbers));
  CHECK(weft::lend(awkward::number(4))->value == 4);
}

BEHAVIOUR("a timeout's body may take the fiber, and a sleep may be until unlimited") {
  explore([](fiber& f) {
    CHECK(weft::timeout(f, 1s, [](fiber& own) { return weft::yield(own), 7; }) == 7);
    CHECK_THROWS_AS(weft::timeout(f, 1s, [](fiber& own) { weft::sleep_until(own, weft::unlimited); }), weft::timed_out);
  });
}

BEHAVIOUR("a back-off may be given as its fields alone") {
  explore([](fiber& f) {
    int tries = 0;
    CHECK_THROWS_WITH(weft::retry(f, {.max_restarts = 2}, [&] { ++tries, weft::panic("again"); }), "again");
    CHECK(tries == 3);
    const auto failing = weft::child("failing", [] { weft::panic("again"); }).policy({.max_restarts = 1});
    CHECK_THROWS_AS(weft::supervise(f, {failing}), weft::escalated);
  });
  CHECK_FALSE(reports.take().empty());
}

BEHAVIOUR("posted work may be named") {
  CHECK_THAT(rt.post(weft::named("errand"), [](fiber&) { return weft::dump(); }).get(), contains("errand ("));
}

BEHAVIOUR("a supervised value need not be movable") {
  run([](fiber&) {
    const auto count = weft::shared<std::atomic<int>>::supervised([] { return std::atomic<int>(3); });
    CHECK(count.read([](const std::atomic<int>& value) { return value.load(); }) == 3);
  });
}
