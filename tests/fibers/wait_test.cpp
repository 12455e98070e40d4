#include "support/test.hpp"

#include <mutex>

using namespace weft::test;

namespace {

/// A primitive as an application would build it on the public wait: a slot for one waiter and one value.
class mailslot {
 public:
  weft::wait_result take(fiber& f, weft::clock::time_point deadline) {
    std::unique_lock hold(lock_);
    weft::waiter self(f, "a mailslot");
    waiting_ = &self;
    hold.unlock();
    const weft::wait_result result = self.wait(deadline);
    hold.lock();
    waiting_ = nullptr;
    return result;
  }

  bool offer() {
    const std::lock_guard hold(lock_);
    return waiting_ != nullptr && std::exchange(waiting_, nullptr)->try_wake();
  }

 private:
  std::mutex lock_;
  weft::waiter* waiting_ = nullptr;
};

}  // namespace

BEHAVIOUR("a wake that races with parking, a timeout and cancellation is neither lost nor doubled") {
  mailslot slot;
  int delivered = 0;
  int received = 0;
  {
    const std::jthread waker([&](const std::stop_token& stop) {
      for (unsigned round = 0; !stop.stop_requested(); ++round) {
        delivered += slot.offer() ? 1 : 0;
        if (round % 16 == 0) std::this_thread::yield();
      }
    });
    run([&](fiber& f) {
      for (int round = 0; round < 2000 || received == 0; ++round) {
        const auto take = [&] { return slot.take(f, weft::deadline_after((round % 7) * 1us)); };
        received += weft::timeout((round % 5) * 1us, take) == weft::wait_result::woken ? 1 : 0;
      }
      // A doubled wake would end this early.
      const auto start = weft::clock::now();
      weft::sleep_for(f, 2ms);
      CHECK(weft::clock::now() - start >= 2ms);
    });
  }
  CHECK(received == delivered);
}

BEHAVIOUR("a waiter that is dropped after being woken does not disturb the next wait") {
  explore([](fiber& f) {
    CHECK(weft::waiter(f, "nothing").try_wake());
    const auto start = weft::clock::now();
    weft::sleep_for(f, 1s);
    CHECK(weft::clock::now() - start == 1s);
  });
}

BEHAVIOUR("a wait says who decided it, and one that is not cancellable outlasts cancellation") {
  explore([](fiber& f) {
    weft::timeout(f, 1s, [&] {
      CHECK(weft::waiter(f, "a test", weft::cancellable::no).wait(weft::deadline_after(2s)) ==
            weft::wait_result::timed_out);
      CHECK(weft::waiter(f, "a test").wait() == weft::wait_result::cancelled);
    });
  });
}
