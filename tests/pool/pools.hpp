#pragma once

// What the tests of sync work share.

#include <atomic>
#include <cstddef>
#include <functional>
#include <optional>
#include <random>
#include <stop_token>
#include <vector>

#include <weft/algorithms.hpp>

#include "support/test.hpp"

namespace weft::test {

/// Runs `body` as sync code on the test's thread: at `no`, and at `yes` with 1, 2, 8 and 64 threads.
void on_each_pool(const std::function<void()>& body);

/// Runs `body` in the same way with `threads` threads, or at `no` for 0, and returns the reports that were made.
std::vector<report> on_pool_of(int threads, const std::function<void()>& body);

/// Not a `std::exception`, so it shows that weft passes on anything.
struct failure_at {
  std::size_t index;
};

/// The index of the `failure_at` that `work` throws, if it throws.
[[nodiscard]] std::optional<std::size_t> failing_index(const std::function<void()>& work);

/// Calls `work(stop)` so that `stop.request_stop()` cancels it, and returns whether it threw `cancelled`.
[[nodiscard]] bool ends_cancelled(const std::function<void(std::stop_source&)>& work);

/// Waits without calling weft.
void block_until_set(const std::atomic<bool>& flag);

/// Returns once `parties` threads are in it together.
class meeting {
 public:
  explicit meeting(int parties) : missing_(parties) {}

  void attend() {
    --missing_;
    block_until([this] { return missing_ <= 0; });
  }

 private:
  std::atomic<int> missing_;
};

/// The seeded choices of one round of a property test.
class dice {
 public:
  explicit dice(unsigned seed) : engine_(seed) {}

  [[nodiscard]] std::size_t below(std::size_t limit) { return engine_() % limit; }

  /// Below `2^bits`, with every order of magnitude as likely as any other.
  [[nodiscard]] std::size_t size(std::size_t bits) { return below(std::size_t{1} << (1 + below(bits))); }

  /// Whether each of `count` positions, which must be some, is among one to three that are chosen.
  [[nodiscard]] std::vector<bool> marks(std::size_t count);

 private:
  std::mt19937_64 engine_;
};

/// Calls `round` `rounds` times on each pool. Each call has its own seed, which a failed check names.
void for_seeds(unsigned rounds, const std::function<void(dice&)>& round);

[[nodiscard]] std::size_t first_marked(const std::vector<bool>& marks);

}  // namespace weft::test
