// Programs of pausing tasks, written once for weft and Boost.Fiber. A Library supplies
//
//   fiber, channel, mutex     its types, with weft's operations
//   run(fn)                   calls fn(fiber&) as a task on this thread
//   together(f, count, fn)    runs fn(fiber&, 0) to fn(fiber&, count - 1) as tasks on this thread, and waits for them
//   yield(f), sleep_for(f, length)
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <thread>
#include <vector>

#include "harness/harness.hpp"

namespace bench {

template <class Library>
struct pausing_works {
  using fiber = typename Library::fiber;
  using channel = typename Library::channel;

  /// Like `together`, but deals the tasks out to THREADS threads, so that neighbours are certain to be apart.
  template <class Body>
  static void spread(fiber& f, std::int64_t count, const Body& body) {
    const std::int64_t hands = threads();
    const auto play = [&](fiber& owner, std::int64_t hand) {
      Library::together(owner, (count - hand + hands - 1) / hands,
                        [&](fiber& task, std::int64_t i) { body(task, hand + (i * hands)); });
    };
    std::vector<std::jthread> others;
    for (std::int64_t hand = 1; hand < hands; ++hand) {
      others.emplace_back([&play, hand] { Library::run([&](fiber& root) { play(root, hand); }); });
    }
    play(f, 0);
  }

  static std::int64_t drain(fiber& f, channel& values) {
    std::int64_t total = 0;
    while (const auto value = values.recv(f)) total += *value;
    return total;
  }

  template <int Capacity>
  static void round_trip(fiber& root, state& timer) {
    repeat(timer, size(), [&, count = size()] {
      channel there(Capacity);
      channel back(Capacity);
      spread(root, 2, [&](fiber& f, std::int64_t side) {
        if (side == 1) {
          while (const auto value = there.recv(f)) back.send(f, *value + 1);
          return;
        }
        for (std::int64_t i = 0; i < count; ++i) {
          there.send(f, i);
          check(back.recv(f) == i + 1);
        }
        there.close();
      });
    });
  }

  /// `Pairs` senders and as many receivers share one channel. Each sender sends SIZE values.
  template <int Pairs>
  static void stream(fiber& root, state& timer) {
    repeat(timer, size() * Pairs, [&, count = size()] {
      channel values(128);
      std::atomic<int> sending = Pairs;
      std::atomic<std::int64_t> total = 0;
      spread(root, std::int64_t{2} * Pairs, [&](fiber& f, std::int64_t index) {
        if (index >= Pairs) {
          total += drain(f, values);
          return;
        }
        for (std::int64_t i = 0; i < count; ++i) values.send(f, i);
        if (--sending == 0) values.close();
      });
      check(total == Pairs * sum_below(count));
    });
  }

  /// A token goes round SIZE tasks, each of which adds one to it.
  static void ring(fiber& root, state& timer) {
    const std::int64_t members = size();
    constexpr std::int64_t laps = 100;
    repeat(timer, members * laps, [&] {
      std::deque<channel> links;
      for (std::int64_t i = 0; i < members; ++i) links.emplace_back(1);
      links[0].send(root, 0);
      Library::together(root, members, [&](fiber& f, std::int64_t i) {
        channel& in = links[i];
        channel& out = links[(i + 1) % members];
        for (std::int64_t lap = 0; lap < laps; ++lap) out.send(f, in.recv(f).value_or(0) + 1);
      });
      check(links[0].recv(root) == members * laps);
    });
  }

  /// Times SIZE calls of `step` by each of `count` tasks. Each call must add one to the total that it is given.
  template <class Step>
  static void take_turns(fiber& root, state& timer, std::int64_t count, Step step) {
    repeat(timer, count * size(), [&, turns = size()] {
      std::int64_t total = 0;
      spread(root, count, [&](fiber& f, std::int64_t /*index*/) {
        for (std::int64_t i = 0; i < turns; ++i) step(f, total);
      });
      check(total == count * turns);
    });
  }

  static void yield(fiber& root, state& timer) {
    check(threads() == 1);  // nothing guards the total
    take_turns(root, timer, 2, [](fiber& f, std::int64_t& total) {
      Library::yield(f);
      ++total;
    });
  }

  /// `Tasks` tasks take one lock. If there are several, each yields while holding it, so that the others must wait.
  template <int Tasks>
  static void lock(fiber& root, state& timer) {
    typename Library::mutex mutex;
    take_turns(root, timer, Tasks, [&](fiber& f, std::int64_t& total) {
      const auto guard = mutex.lock(f);
      if constexpr (Tasks > 1) Library::yield(f);
      ++total;
    });
  }

  /// Times the life of SIZE tasks that each call `body`.
  template <class Body>
  static void batch(fiber& root, state& timer, Body body) {
    repeat(timer, size(), [&] {
      std::int64_t total = 0;
      Library::together(root, size(), [&](fiber& f, std::int64_t i) {
        body(f);
        total += i;
      });
      check(total == sum_below(size()));
    });
  }

  static void spawn_batch(fiber& root, state& timer) {
    batch(root, timer, [](fiber& /*f*/) {});
  }

  static void sleepers(fiber& root, state& timer) {
    batch(root, timer, [](fiber& f) { Library::sleep_for(f, std::chrono::milliseconds(1)); });
  }

  static std::int64_t skynet_below(fiber& parent, std::int64_t first, std::int64_t count) {
    if (count < 10) return first;
    std::int64_t total = 0;
    Library::together(parent, 10, [&](fiber& f, std::int64_t i) {
      const std::int64_t part = skynet_below(f, first + (i * count / 10), count / 10);
      total += part;
    });
    return total;
  }

  static void skynet(fiber& root, state& timer) {
    repeat(timer, size(), [&] { check(skynet_below(root, 0, size()) == sum_below(size())); });
  }

  /// The work that runs `body(fiber&, state&)` as a root task.
  static auto as_root(void (*body)(fiber&, state&)) {
    return [body](state& timer) { Library::run([&](fiber& f) { body(f, timer); }); };
  }

  static work_table table() {
    return {
        {"round_trip", as_root(round_trip<1>)},
        {"stream", as_root(stream<1>)},
        {"many_to_many", as_root(stream<8>)},
        {"ring", as_root(ring)},
        {"yield", as_root(yield)},
        {"mutex", as_root(lock<1>)},
        {"mutex_contended", as_root(lock<4>)},
        {"spawn_batch", as_root(spawn_batch)},
        {"sleepers", as_root(sleepers)},
        {"skynet", as_root(skynet)},
    };
  }
};

}  // namespace bench
