// Supervisors, actors, work groups and shared values.
#include <optional>
#include <stdexcept>
#include <weft/weft.hpp>

#include "weft/pausing.hpp"

namespace bench {
namespace {

using channel = weft_tasks::channel;
using children = std::vector<weft::child_spec>;

constexpr auto at_once = [](const weft::failures& /*history*/) { return weft::next::immediate(); };

/// The work that runs `body` as the root of a runtime that reports nothing.
auto quietly(void (*body)(weft::fiber&, state&)) {
  return [body](state& timer) {
    weft::runtime rt(quiet_options());
    rt.run([&](weft::fiber& f) { body(f, timer); });
  };
}

/// Calls `body` while `sup` runs, and then stops `sup`.
void while_running(weft::fiber& f, const weft::supervisor& sup, const std::function<void()>& body) {
  weft::with_scope(f, [&](weft::scope& s) {
    s.spawn_background([&sup](weft::fiber& task) { sup.run(task); });
    weft::yield(f);
    body();
  });
}

/// Children that say when they run, and crash when told to.
class workers {
 public:
  [[nodiscard]] weft::child_spec spec(std::int64_t number) const {
    return weft::child(std::to_string(number), work, running_, orders_).policy(at_once);
  }

  [[nodiscard]] children specs() const {
    children made;
    while (std::ssize(made) < size()) made.push_back(spec(std::ssize(made)));
    return made;
  }

  void await(weft::fiber& f, std::int64_t count) const {
    for (std::int64_t i = 0; i < count; ++i) check(running_.recv(f) == 1);
  }

  void crash_one(weft::fiber& f) const { orders_.send(f, 1); }

 private:
  static void work(weft::fiber& f, const channel& running, const channel& orders) {
    running.send(f, 1);
    if (orders.recv(f)) throw std::runtime_error("told to crash");
  }

  channel running_{128};
  channel orders_{1};
};

/// Calls `body` once SIZE workers run under a supervisor.
void with_workers(weft::fiber& f, weft::strategy strategy,
                  const std::function<void(const workers&, const weft::supervisor&)>& body) {
  const workers team;
  const weft::supervisor sup(team.specs(), {.strategy = strategy});
  while_running(f, sup, [&] {
    team.await(f, size());
    body(team, sup);
  });
}

void crash_restart(weft::fiber& f, state& timer) {
  with_workers(f, weft::strategy::one_for_all, [&](const workers& team, const weft::supervisor& /*sup*/) {
    repeat(timer, 1, [&] {
      team.crash_one(f);
      team.await(f, size());
    });
  });
}

void restart_child(weft::fiber& f, state& timer) {
  with_workers(f, weft::strategy::one_for_one, [&](const workers& team, const weft::supervisor& sup) {
    repeat(timer, 1, [&] {
      sup.stop_child(f, "1");
      sup.restart_child(f, "1");
      team.await(f, 1);
    });
  });
}

void snapshot(weft::fiber& f, state& timer) {
  with_workers(f, weft::strategy::one_for_one, [&](const workers& /*team*/, const weft::supervisor& sup) {
    repeat(timer, size(), [&] { check(std::ssize(sup.snapshot()) == size()); });
  });
}

void start_stop(weft::fiber& f, state& timer) {
  const workers team;
  repeat(timer, size(), [&] {
    const weft::supervisor sup(children{}, {});
    while_running(f, sup, [&] {
      for (std::int64_t i = 0; i < size(); ++i) {
        sup.start_child(f, team.spec(i));
        team.await(f, 1);
      }
    });
  });
}

using tally = weft::shared<std::int64_t>;

void count_once(const tally& total) {
  total.write([](std::int64_t& value) { ++value; });
}

void count_in_task(weft::fiber& /*f*/, const tally& total) { count_once(total); }

std::int64_t value_of(const tally& total) {
  return total.read([](const std::int64_t& value) { return value; });
}

/// Times `step(total)`, which must add SIZE to the total.
void time_counting(state& timer, auto step) {
  const tally total(0);
  repeat(timer, size(), [&] { step(total); });
  check(value_of(total) == size() * timer.iterations());
}

void until_done(weft::fiber& f, state& timer) {
  time_counting(timer, [&](const tally& total) {
    children specs;
    for (std::int64_t i = 0; i < size(); ++i) {
      specs.push_back(weft::child(std::to_string(i), count_in_task, total).restart(weft::restart::transient));
    }
    weft::supervise_until_done(f, std::move(specs));
  });
}

template <auto Body>
void fill_group(weft::fiber& f, state& timer) {
  const weft::work_group group(f, {.max_running = 64});
  time_counting(timer, [&](const tally& total) {
    for (std::int64_t i = 0; i < size(); ++i) group.spawn(Body, total);
    const auto [flushed, given_up] = group.flush(f);
    check(flushed && given_up == 0);
  });
}

void shared_contended(state& timer) {
  time_counting(timer, [](const tally& total) { weft::parallel_for(0, size(), [&](auto) { count_once(total); }); });
}

void retry(weft::fiber& f, state& timer) {
  repeat_expecting(timer, 2, [&] {
    int attempts = 0;
    return weft::retry(f, at_once, [&] { return ++attempts > 1 ? attempts : throw std::runtime_error("not yet"); });
  });
}

struct add {
  std::int64_t amount;
};
struct take {};
struct echo {
  std::int64_t value;
};

struct counter {
  std::int64_t total = 0;
  void handle(weft::fiber& /*f*/, add message) { total += message.amount; }
  std::int64_t handle(weft::fiber& /*f*/, take /*message*/) { return std::exchange(total, 0); }
  std::int64_t handle(weft::fiber& /*f*/, echo message) const { return message.value; }
};

void with_counter(weft::fiber& f, const std::function<void(const weft::address<counter>&)>& body) {
  const weft::address<counter> address;
  while_running(f, weft::supervisor({weft::actor("counter", address)}, {}), [&] { body(address); });
}

void actor_call(weft::fiber& f, state& timer) {
  with_counter(f, [&](const weft::address<counter>& address) {
    repeat_expecting(timer, size(), [&] { return address.call(f, echo{size()}); });
  });
}

void actor_send(weft::fiber& f, state& timer) {
  with_counter(f, [&](const weft::address<counter>& address) {
    repeat(timer, size(), [&, count = size()] {
      for (std::int64_t i = 0; i < count; ++i) address.send(f, add{1});
      check(address.call(f, take{}) == count);
    });
  });
}

void whereis(weft::fiber& f, state& timer) {
  with_counter(f, [&](const weft::address<counter>& address) {
    check(address.call(f, take{}) == 0);
    address.publish("counter");
    repeat(timer, 1, [] { check(weft::whereis<counter>("counter").has_value()); });
  });
}

/// Passes a token on, until it has made SIZE hops.
class relay {
 public:
  relay(const weft::address<relay>& next, const channel& finish) : next_(next), finish_(finish) {}

  void handle(weft::fiber& f, std::int64_t hops) {
    if (++hops < size()) {
      next_.send(f, hops);
    } else {
      finish_.send(f, hops);
    }
  }

 private:
  weft::address<relay> next_;
  channel finish_;
};

void actor_ring(weft::fiber& f, state& timer) {
  const std::vector<weft::address<relay>> ring(size());
  const channel finish(1);
  children specs;
  for (std::size_t i = 0; i < ring.size(); ++i) {
    specs.push_back(weft::actor(std::to_string(i), ring[i], ring[(i + 1) % ring.size()], finish));
  }
  const auto lap = [&] {
    ring[0].send(f, std::int64_t{0});
    check(finish.recv(f) == size());
  };
  while_running(f, weft::supervisor(std::move(specs), {}), [&] {
    lap();  // waits for every actor to start
    repeat(timer, size(), lap);
  });
}

}  // namespace

std::vector<work_table> program_works() {
  const work_table works{
      {"crash_restart", quietly(crash_restart)},
      {"restart_child", quietly(restart_child)},
      {"start_stop", quietly(start_stop)},
      {"snapshot", quietly(snapshot)},
      {"until_done", quietly(until_done)},
      {"retry", quietly(retry)},
      {"group_sync", quietly(fill_group<count_once>)},
      {"group_pausing", quietly(fill_group<count_in_task>)},
      {"actor_call", quietly(actor_call)},
      {"actor_send", quietly(actor_send)},
      {"actor_ring", quietly(actor_ring)},
      {"whereis", quietly(whereis)},
      {"shared_read",
       [](state& t) { repeat_expecting(t, size(), [total = tally(size())] { return value_of(total); }); }},
      {"shared_write", [](state& t) { time_counting(t, count_once); }},
      {"shared_contended", shared_contended},
  };
  return {works};
}

}  // namespace bench
