#include "pools.hpp"

#include <algorithm>

namespace weft::test {

std::vector<report> on_pool_of(int threads, const std::function<void()>& body) {
  fixture setting(threads);
  setting.rt.install(body);
  return setting.reports.take();
}

void on_each_pool(const std::function<void()>& body) {
  for (const int threads : {0, 1, 2, 8, 64}) fixture(threads).rt.install(body);
}

std::optional<std::size_t> failing_index(const std::function<void()>& work) {
  try {
    work();
  } catch (const failure_at& failure) {
    return failure.index;
  }
  return std::nullopt;
}

bool ends_cancelled(const std::function<void(std::stop_source&)>& work) {
  std::stop_source stop;
  try {
    with_stop_token(stop.get_token(), [&] { work(stop); });
  } catch (const cancelled&) {
    return true;
  }
  return false;
}

void block_until_set(const std::atomic<bool>& flag) {
  block_until([&] { return flag.load(); });
}

std::vector<bool> dice::marks(std::size_t count) {
  std::vector<bool> marked(count);
  for (std::size_t left = 1 + below(3); left != 0; --left) marked[below(count)] = true;
  return marked;
}

void for_seeds(unsigned rounds, const std::function<void(dice&)>& round) {
  unsigned seed = 0;
  on_each_pool([&] {
    for (const unsigned end = seed + rounds; seed != end; ++seed) {
      CAPTURE(seed);
      dice choices(seed);
      round(choices);
    }
  });
}

std::size_t first_marked(const std::vector<bool>& marks) {
  return static_cast<std::size_t>(std::find(marks.begin(), marks.end(), true) - marks.begin());
}

}  // namespace weft::test
