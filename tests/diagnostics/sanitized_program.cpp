// A user's program, which is compiled with a sanitizer and linked with the ordinary library.
// Its argument is "sound", or names the fault to plant. Its data is plain, so only weft orders the accesses.

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <functional>
#include <future>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>

#include <weft/asio.hpp>
#include <weft/join.hpp>
#include <weft/tasks.hpp>

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): LeakSanitizer's name
extern "C" [[gnu::weak]] int __lsan_do_recoverable_leak_check();

namespace {

constexpr int workers = 4;

using namespace std::chrono_literals;
using weft::fiber;

/// Tells another thread that something has happened, without ordering anything for the sanitizer.
/// It is kept apart, or polling it would push the accesses of its neighbours out of the sanitizer's records.
class alignas(8) cue {
 public:
  void give() { given_.store(true, std::memory_order_relaxed); }
  void await() const {
    while (!given_.load(std::memory_order_relaxed)) std::this_thread::yield();
  }

 private:
  std::atomic<bool> given_{false};
};

void expect(bool holds) {
  if (!holds) throw std::logic_error("a result was wrong");
}

[[noreturn]] void fail() { throw std::runtime_error("long enough to be kept on the heap"); }

/// Runs `right` on a thief, while `left` runs on this thread.
template <class Left, class Right>
void join_with_thief(Left left, Right right) {
  cue stolen;
  weft::join([&] { stolen.await(), left(); }, [&] { stolen.give(), right(); });
}

void pass_data(fiber& f) {
  std::string text = "a";
  weft::with_scope(f, [&](weft::scope& s) { s.spawn([&] { text += 'b'; }); });
  weft::compute(f, [&] { join_with_thief([] {}, [&] { text += 'c'; }); });
  weft::blocking(f, [&] { text += 'd'; });
  const weft::channel<std::reference_wrapper<std::string>> turns;
  cue started;
  const weft::task<void> other = weft::spawn([&](fiber& own) { started.give(), turns.recv(own).value().get() += 'e'; });
  started.await();
  turns.send(f, std::ref(text));
  other.join(f);
  expect(text == "abcde");
}

void pass_exceptions(fiber& f) {
  std::string seen;
  try {
    weft::compute(f, [] { join_with_thief([] {}, fail); });
  } catch (const std::runtime_error& error) {
    weft::yield(f);
    seen = error.what();
  }
  try {
    weft::with_scope(f, [&](weft::scope& s) {
      s.spawn([](fiber& own) { weft::sleep_for(own, weft::unlimited); });
      s.spawn(fail);
    });
  } catch (const weft::crashed& crash) {
    expect(seen == crash.cause_as<std::runtime_error>()->what());
  }
}

void pass_stop_requests(fiber& f) {
  std::string reason;
  cue listening;
  weft::with_scope(f, [&](weft::scope& s) {
    s.spawn([&] {
      const std::stop_token token = weft::current_stop_token();
      const std::stop_callback on_stop(token, [&] { reason += " and heard"; });
      listening.give();
      while (!token.stop_requested()) std::this_thread::yield();
    });
    listening.await();
    reason = "asked";
    s.cancel();
  });
  expect(reason == "asked and heard");
}

void pass_bytes(fiber& f) {
  using socket = boost::asio::local::stream_protocol::socket;
  socket near(weft::asio::executor(f));
  socket far(weft::asio::executor(f));
  boost::asio::local::connect_pair(near, far);
  std::string received(1, ' ');
  cue started;
  const weft::task<void> reader = weft::spawn([&](fiber& own) {
    started.give();
    far.async_read_some(boost::asio::buffer(received), weft::asio::token(own));
    try {
      weft::timeout(own, 100us, [&] { far.async_read_some(boost::asio::buffer(received), weft::asio::token(own)); });
    } catch (const weft::timed_out&) {
      received += '!';
    }
  });
  started.await();
  near.async_write_some(boost::asio::buffer("x", 1), weft::asio::token(f));
  reader.join(f);
  expect(received == "x!");
}

void pass_futures(const weft::runtime& rt) {
  expect(rt.post([] { return std::vector{1, 2}; }).get().back() == 2);
  try {
    std::future<void> plain = rt.post(fail);  // NOLINT(cppcoreguidelines-slicing): users may
    plain.get();
  } catch (const std::runtime_error& error) {
    expect(*error.what() == 'l');
  }
}

void stop_run_from_outside(const weft::runtime& rt) {
  std::stop_source source;
  cue running;
  const std::jthread stopper([&] { running.await(), source.request_stop(); });
  const auto root = [&](fiber& f) {
    const auto slow = weft::finally([&] { weft::sleep_for(f, 1ms); });
    running.give();
    weft::sleep_for(f, weft::unlimited);
  };
  try {
    weft::with_stop_token(source.get_token(), [&] { std::ignore = weft::current_stop_token(), rt.run(root); });
  } catch (const weft::cancelled&) {
    expect(source.stop_requested());
  }
}

/// oneTBB gives a new thread the memory of one that has ended, in an order that the sanitizer cannot see.
void call_from_unordered_threads(const weft::runtime& rt) {
  const auto first_calls = {+[](const weft::runtime& shared) { shared.run([](fiber& /*root*/) {}); },
                            +[](const weft::runtime& shared) { shared.install([] {}); },
                            +[](const weft::runtime& shared) { shared.post([] {}).get(); },
                            +[](const weft::runtime& /*unused*/) { const weft::runtime own({.threads = 2}); }};
  std::atomic<pid_t> finished = 0;
  for (auto* const call : first_calls) {
    std::vector<std::jthread> callers;
    while (callers.size() < 8) {
      callers.emplace_back([&rt, &finished, call] { call(rt), finished.store(gettid(), std::memory_order_relaxed); });
      // A join would order this thread's end before the next one's start.
      while (finished.load(std::memory_order_relaxed) == 0) std::this_thread::yield();
      const std::string entry = "/proc/self/task/" + std::to_string(finished.exchange(0, std::memory_order_relaxed));
      while (std::filesystem::exists(entry)) std::this_thread::yield();
    }
  }
}

/// Looks for leaks at a moment when a runtime has gone, and only a task in oneTBB's queue still refers to its pool.
void end_runtime_before_its_helper_starts(fiber& f) {
  std::atomic<int> held = 0;
  cue checked;
  weft::with_scope(f, [&](weft::scope& s) {
    const auto release = weft::finally([&] { checked.give(); });
    for (int i = 0; i < workers; ++i) s.spawn([&] { ++held, checked.await(); });
    while (held < workers) std::this_thread::yield();
    std::jthread([] { weft::runtime({.threads = 2}).install([] { weft::join([] {}, [] {}); }); }).join();
    expect(__lsan_do_recoverable_leak_check == nullptr || __lsan_do_recoverable_leak_check() == 0);
  });
}

void race(fiber& f) {
  int contested = 0;
  cue spawned;  // a task that ended before `spawn` returned could be ordered by the locks that both take
  cue written;
  weft::with_scope(f, [&](weft::scope& s) {
    s.spawn([&] { spawned.await(), ++contested, written.give(); });
    spawned.give();
    written.await();
    ++contested;
  });
  std::cout << contested;
}

void use_after_free(fiber& f) {
  auto owner = std::make_unique<int>(1);
  weft::with_scope(f, [&](weft::scope& s) {
    s.spawn([borrowed = owner.get()](fiber& /*own*/) { std::cout << *borrowed; });
    owner.reset();
  });
}

}  // namespace

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape): one that escapes fails the test
  const std::string mode = count == 2 ? arguments[1] : "";
  const weft::runtime rt({.threads = workers});
  if (mode == "race") rt.run(race);
  if (mode == "use_after_free") rt.run(use_after_free);
  if (mode != "sound") return 0;
  for (int round = 0; round < 30; ++round) {
    for (auto* const each : {pass_data, pass_exceptions, pass_stop_requests, pass_bytes}) rt.run(each);
    pass_futures(rt);
    stop_run_from_outside(rt);
  }
  call_from_unordered_threads(rt);
  rt.run(end_runtime_before_its_helper_starts);
}
