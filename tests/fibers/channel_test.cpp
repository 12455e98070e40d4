#include "support/test.hpp"

#include <algorithm>
#include <numeric>

using namespace weft::test;

namespace {

std::vector<int> up_to(int count) {
  std::vector<int> numbers(static_cast<std::size_t>(count));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

/// Repeats `operation` under a deadline so short that it often strikes in the middle.
template <class Operation>
auto despite_timeouts(fiber& f, Operation operation) {
  for (int attempt = 0;; ++attempt) {
    try {
      return weft::timeout(f, (1 + attempt) * 5us, operation);
    } catch (const weft::timed_out&) {  // NOLINT(bugprone-empty-catch): it tries again
    }
  }
}

/// A move throws if the fuse is set, and clears it.
struct brittle {
  explicit brittle(bool& fuse) : armed(&fuse) {}
  brittle(brittle&& other)
      : armed(other.armed) {  // NOLINT(performance-noexcept-move-constructor,bugprone-exception-escape)
    if (std::exchange(*armed, false)) throw std::runtime_error("move");
  }
  bool* armed;
};

}  // namespace

BEHAVIOUR("a channel keeps order, and is drained after closing") {
  const auto capacity =
      GENERATE(weft::quantity(0), weft::quantity(1), weft::quantity(7), weft::quantity(weft::unlimited));
  const auto program = [&](fiber& f) {
    const weft::channel<int> numbers(capacity);
    weft::spawn([numbers](fiber& own) {
      for (const int n : up_to(100)) numbers.send(own, n);
      numbers.close();
    });
    std::vector<int> received;
    while (const auto n = numbers.recv(f)) received.push_back(*n);
    CHECK(received == up_to(100));
    CHECK(numbers.recv(f) == std::nullopt);
  };
  run(program);
  explore(program, 5);
}

BEHAVIOUR("a send waits for room, and in a rendezvous for a receiver") {
  const int capacity = GENERATE(0, 2);
  explore([&](fiber& f) {
    const weft::channel<int> numbers(capacity);
    for (int i = 0; i < capacity; ++i) CHECK(numbers.try_send(i));
    CHECK_FALSE(numbers.try_send(9));
    const auto start = weft::clock::now();
    const auto send = [&](fiber& own) { return numbers.send(own, 9), weft::clock::now() - start; };
    CHECK(std::get<0>(weft::all(f, send, [&](fiber& own) { weft::sleep_for(own, 1s), numbers.recv(own); })) == 1s);
  });
}

BEHAVIOUR("closing wakes everyone, and a value that was not sent has not been moved from") {
  explore([](fiber& f) {
    const weft::channel<std::unique_ptr<int>> full;
    const weft::channel<int> empty;
    auto value = std::make_unique<int>(1);
    const auto send = [&](fiber& own) { full.send(own, std::move(value)); };
    CHECK_FALSE(full.try_send(std::move(value)));
    CHECK_THROWS_AS(weft::timeout(f, 1s, [&] { send(f); }), weft::timed_out);
    weft::all(
        f, [&](fiber& own) { CHECK_THROWS_AS(send(own), weft::channel_closed); },
        [&](fiber& own) { CHECK(empty.recv(own) == std::nullopt); },
        [&](fiber& own) { weft::sleep_for(own, 1s), full.close(), empty.close(); });
    CHECK_THROWS_AS(send(f), weft::channel_closed);
    CHECK_FALSE(full.try_send(std::move(value)));  // NOLINT(bugprone-use-after-move): that is the test
    CHECK(value != nullptr);                       // NOLINT(bugprone-use-after-move)
  });
}

BEHAVIOUR("waiting senders and receivers are served in the order they came") {
  explore([](fiber& f) {
    const weft::channel<int> numbers;
    weft::with_scope(f, [&](weft::scope& s) {
      for (const int n : up_to(5)) s.spawn([&, n](fiber& own) { weft::sleep_for(own, n * 1s), numbers.send(own, n); });
      weft::sleep_for(f, 1min);
      for (const int n : up_to(5)) CHECK(numbers.try_recv() == n);
      for (const int n : up_to(5))
        s.spawn([&, n](fiber& own) {
          weft::sleep_for(own, n * 1s);
          CHECK(numbers.recv(own) == n);
        });
      weft::sleep_for(f, 1min);
      for (const int n : up_to(5)) CHECK(numbers.try_send(n));
    });
  });
}

BEHAVIOUR("no item is lost or doubled among tasks, selects and plain threads under timeouts") {
  const int capacity = GENERATE(0, 3);
  constexpr int each = 500;
  const weft::channel<int> numbers(capacity);
  const weft::channel<int> silent;
  std::vector<int> received;
  std::vector<int> by_thread;
  std::jthread receiver([&] {
    while (const auto n = numbers.recv_blocking()) by_thread.push_back(*n);
  });
  run([&](fiber& f) {
    const auto send = [&](fiber& own, int first) {
      for (int n = first; n < first + each; ++n) {
        const auto plain = [&] { numbers.send(own, n); };
        const auto selecting = [&] {
          weft::select(own, weft::on_send(numbers, n, [] {}), weft::on_recv(silent, [](auto) {}));
        };
        n % 2 == 0 ? despite_timeouts(own, plain) : despite_timeouts(own, selecting);
      }
    };
    const auto receive = [&](fiber& own) {
      std::vector<int> got;
      const auto next = [&] {
        return weft::select(own, weft::on_recv(numbers, std::identity()), weft::on_recv(silent, std::identity()));
      };
      while (const auto n = got.size() % 2 == 0 ? despite_timeouts(own, next) : numbers.recv(own)) got.push_back(*n);
      return got;
    };
    const std::array receivers{weft::spawn(receive), weft::spawn(receive)};
    const std::array senders{weft::spawn(send, 0), weft::spawn(send, each)};
    weft::blocking(f, [&] {
      for (int n = 2 * each; n < 3 * each; ++n) numbers.send_blocking(n);
    });
    for (const auto& task : senders) task.join(f);
    numbers.close();
    for (const auto& task : receivers) std::ranges::copy(task.join(f), std::back_inserter(received));
  });
  receiver.join();
  std::ranges::copy(by_thread, std::back_inserter(received));
  std::ranges::sort(received);
  CHECK(std::ranges::equal(received, up_to(3 * each)));
}

BEHAVIOUR("a move that throws fails only the caller, and the waiting peer goes on") {
  explore([](fiber& f) {
    bool fuse = false;
    const weft::channel<brittle> values;
    weft::all(
        f, [&](fiber& own) { CHECK(values.recv(own).has_value()); },
        [&](fiber& own) {
          weft::sleep_for(own, 1s);
          fuse = true;
          CHECK_THROWS_WITH(values.send(own, brittle(fuse)), "move");
          values.send(own, brittle(fuse));
        });
  });
}

BEHAVIOUR("a blocking channel call in a pausing task and a negative capacity are refused") {
  run([](fiber&) { CHECK_THROWS_WITH(weft::channel<int>(1).send_blocking(1), contains("weft::fiber&")); });
  CHECK_THROWS_WITH(weft::channel<int>(-1), contains("capacity"));
}

BEHAVIOUR("exactly one arm of a select happens, and the losers consume nothing") {
  explore([](fiber& f) {
    const weft::channel<int> source(1);
    const weft::channel<std::unique_ptr<int>> target(1);
    source.send(f, 1);
    auto value = std::make_unique<int>(2);
    const bool received = weft::select(f, weft::on_recv(source, [](std::optional<int> n) { return n == 1; }),
                                       weft::on_send(target, std::move(value), [] { return false; }),
                                       weft::on_timeout(0s, []() -> bool { std::abort(); }));
    CHECK(source.size() == (received ? 0 : 1));
    CHECK(target.size() == (received ? 0 : 1));
    CHECK((value != nullptr) == received);  // NOLINT(bugprone-use-after-move): that is the test
  });
}

BEHAVIOUR("a select waits for its first arm, times out, and sees closing") {
  explore([](fiber& f) {
    const weft::channel<int> numbers;
    const auto choose = [&] {
      return weft::select(f, weft::on_timeout(1h, [] { return -2; }), weft::on_timeout(2s, [] { return -1; }),
                          weft::on_recv(numbers, [&](std::optional<int> n) { return weft::yield(f), n.value_or(0); }));
    };
    CHECK(choose() == -1);
    weft::spawn([numbers](fiber& own) {
      weft::sleep_for(own, 1s), numbers.send(own, 5), weft::sleep_for(own, 1s), numbers.close();
    });
    CHECK(choose() == 5);
    CHECK(choose() == 0);
    CHECK_THROWS_AS(weft::select(f, weft::on_send(numbers, 1, [] {})), weft::channel_closed);
  });
}

BEHAVIOUR("a select neither pairs with itself nor starves an arm") {
  run([](fiber& f) {
    const weft::channel<int> rendezvous;
    CHECK(weft::select(f, weft::on_send(rendezvous, 1, [] { return false; }),
                       weft::on_recv(rendezvous, [](auto) { return false; }),
                       weft::on_timeout(1ms, [] { return true; })));
    rendezvous.close();
    std::array<int, 2> chosen{};
    for (int i = 0; i < 200; ++i)
      weft::select(f, weft::on_recv(rendezvous, [&](auto) { ++chosen[0]; }),
                   weft::on_recv(rendezvous, [&](auto) { ++chosen[1]; }));
    CHECK(std::ranges::min(chosen) > 50);
  });
}
