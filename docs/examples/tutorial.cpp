// The program of docs/tutorial.md. Its output is the same at any thread count.

#include <chrono>
#include <iostream>
#include <optional>
#include <stdexcept>

#include <weft/weft.hpp>

using namespace std::chrono_literals;

namespace {

long fib(int n) {
  if (n < 2) return n;
  const auto [a, b] = weft::join([n] { return fib(n - 1); }, [n] { return fib(n - 2); });
  return a + b;
}

void fork_and_join() {
  const long squares = weft::parallel_reduce(0, 1000, 0L, [](long i) { return i * i; });
  std::cout << "fib(30) = " << fib(30) << ", sum of squares = " << squares << '\n';
}

void produce(weft::fiber& f, const weft::channel<int>& out) {
  for (int n = 20; n < 23; ++n) {
    weft::sleep_for(f, 10ms);
    out.send(f, n);
  }
  out.close();
}

void pause_and_compute(weft::fiber& f) {
  const weft::channel<int> numbers(8);
  weft::with_scope(f, [&](weft::scope& s) {
    s.spawn(produce, numbers);
    while (const std::optional<int> n = numbers.recv(f)) {
      const long value = weft::compute(f, [&] { return fib(*n); });
      std::cout << "fib(" << *n << ") = " << value << '\n';
    }
  });
}

void set_a_deadline(weft::fiber& f) {
  try {
    weft::timeout(f, 20ms, [&] { return weft::compute(f, [] { return fib(80); }); });
  } catch (const weft::timed_out&) {
    std::cout << "fib(80) takes too long\n";
  }
}

void fail_together(weft::fiber& f) {
  try {
    weft::with_scope(f, [](weft::scope& s) {
      s.spawn([](weft::fiber& f) { weft::sleep_for(f, 1h); });
      s.spawn(weft::named("parser"), [] { throw std::runtime_error("bad input"); });
    });
  } catch (const weft::crashed& crash) {
    std::cout << crash.task() << " crashed: " << crash.message() << '\n';
  }
}

void log_in(weft::fiber& f, const weft::shared<int>& attempts) {
  const int attempt = attempts.write([](int& count) { return ++count; });
  weft::sleep_for(f, 10ms);
  if (attempt < 3) throw std::runtime_error("connection refused");
  std::cout << "connected at attempt " << attempt << '\n';
}

void restart_what_fails(weft::fiber& f) {
  const weft::shared<int> attempts(0);
  weft::supervise_until_done(f, {weft::child("client", log_in, attempts).restart(weft::restart::transient)});
}

}  // namespace

int main() {
  return weft::run_main([](weft::fiber& f) {
    weft::compute(f, fork_and_join);
    pause_and_compute(f);
    set_a_deadline(f);
    fail_together(f);
    restart_what_fails(f);
  });
}
