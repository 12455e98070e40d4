// The channel and lock works that Boost.Fiber does not share.
#include <optional>

#include "weft/pausing.hpp"

namespace bench {
namespace {

using channel = weft_tasks::channel;

void select_of_two(weft::fiber& root, state& timer) {
  repeat(timer, 2 * size(), [&, count = size()] {
    const channel a(128);
    const channel b(128);
    std::int64_t total = 0;
    const auto add = [&total](std::optional<std::int64_t> value) { total += value.value_or(-1); };
    weft_works::spread(root, 3, [&](weft::fiber& f, std::int64_t index) {
      if (index == 1) {
        for (std::int64_t i = 0; i < 2 * count; ++i) weft::select(f, weft::on_recv(a, add), weft::on_recv(b, add));
      } else {
        for (std::int64_t i = 0; i < count; ++i) (index == 0 ? a : b).send(f, i);
      }
    });
    check(total == 2 * sum_below(count));
  });
}

void try_send(state& timer) {
  const channel values(1);
  repeat(timer, 1, [&] { check(values.try_send(size()) && values.try_recv() == size()); });
}

void send_blocking(weft::fiber& f, state& timer) {
  repeat(timer, size(), [&, count = size()] {
    channel values(128);
    const std::jthread sender([&] {
      for (std::int64_t i = 0; i < count; ++i) values.send_blocking(i);
      values.close();
    });
    check(weft_works::drain(f, values) == sum_below(count));
  });
}

void recv_blocking(weft::fiber& f, state& timer) {
  repeat(timer, size(), [&, count = size()] {
    const channel values(128);
    const std::jthread receiver([&] {
      for (std::int64_t i = 0; i < count; ++i) check(values.recv_blocking() == i);
    });
    for (std::int64_t i = 0; i < count; ++i) values.send(f, i);
  });
}

void share_permits(weft::fiber& root, state& timer) {
  weft::semaphore permits(2);
  std::atomic<int> holders = 0;
  repeat(timer, 4 * size(), [&, turns = size()] {
    weft_works::spread(root, 4, [&](weft::fiber& f, std::int64_t /*index*/) {
      for (std::int64_t i = 0; i < turns; ++i) {
        const auto permit = permits.acquire(f);
        check(++holders <= 2);
        weft::yield(f);
        --holders;
      }
    });
  });
}

/// Two tasks go along a row of events, each awaiting the one that the other sets.
void relay_events(weft::fiber& root, state& timer) {
  repeat(timer, size(), [&, count = size()] {
    std::vector<weft::event> events(count + 1);
    std::int64_t turn = 0;
    events[0].set();
    weft_works::spread(root, 2, [&](weft::fiber& f, std::int64_t side) {
      for (std::int64_t i = side; i < count; i += 2) {
        events[i].wait(f);
        check(turn++ == i);
        events[i + 1].set();
      }
    });
  });
}

void alternate_on_condition(weft::fiber& root, state& timer) {
  weft::mutex mutex;
  weft::condition changed;
  repeat(timer, size(), [&, count = size()] {
    std::int64_t turn = 0;
    weft_works::spread(root, 2, [&](weft::fiber& f, std::int64_t side) {
      for (std::int64_t i = side; i < count; i += 2) {
        auto guard = mutex.lock(f);
        changed.wait(f, guard, [&] { return turn == i; });
        ++turn;
        changed.notify_one();
      }
    });
    check(turn == count);
  });
}

}  // namespace

work_table wait_works() {
  return {
      {"rendezvous", weft_works::as_root(weft_works::round_trip<0>)},
      {"select", weft_works::as_root(select_of_two)},
      {"try_send", try_send},
      {"send_blocking", weft_works::as_root(send_blocking)},
      {"recv_blocking", weft_works::as_root(recv_blocking)},
      {"semaphore", weft_works::as_root(share_permits)},
      {"event", weft_works::as_root(relay_events)},
      {"condition", weft_works::as_root(alternate_on_condition)},
  };
}

}  // namespace bench
