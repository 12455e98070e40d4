// Boost.Fiber with its stock scheduler, and pooled stacks without guards, which are its fastest.
#include <boost/fiber/buffered_channel.hpp>
#include <boost/fiber/fiber.hpp>
#include <boost/fiber/mutex.hpp>
#include <boost/fiber/operations.hpp>
#include <boost/fiber/pooled_fixedsize_stack.hpp>
#include <mutex>
#include <optional>

#include "works/tasks.hpp"

namespace bench {
namespace {

template <class Fn>
boost::fibers::fiber launch(Fn fn) {
  constexpr std::size_t stack_bytes = std::size_t{64} * 1024;
  thread_local const boost::fibers::pooled_fixedsize_stack stacks(stack_bytes, 32, 1'024);
  return {std::allocator_arg, boost::fibers::pooled_fixedsize_stack(stacks), std::move(fn)};
}

struct boost_fiber {
  struct fiber {};

  class channel {
   public:
    // Boost wants a power of two, and leaves one slot empty.
    explicit channel(std::size_t capacity) : values_(std::max<std::size_t>(capacity, 2)) {}
    void send(fiber& /*f*/, std::int64_t value) { values_.push(value); }
    void close() { values_.close(); }
    std::optional<std::int64_t> recv(fiber& /*f*/) {
      std::int64_t value = 0;
      if (values_.pop(value) != boost::fibers::channel_op_status::success) return std::nullopt;
      return value;
    }

   private:
    boost::fibers::buffered_channel<std::int64_t> values_;
  };

  class mutex {
   public:
    auto lock(fiber& /*f*/) { return std::unique_lock(mutex_); }

   private:
    boost::fibers::mutex mutex_;
  };

  static void run(auto fn) {
    fiber root;
    fn(root);
  }

  static void together(fiber& f, std::int64_t count, const auto& body) {
    std::vector<boost::fibers::fiber> tasks;
    tasks.reserve(count);
    for (std::int64_t i = 0; i < count; ++i) tasks.push_back(launch([&f, &body, i] { body(f, i); }));
    for (boost::fibers::fiber& task : tasks) task.join();
  }

  static void yield(fiber& /*f*/) { boost::this_fiber::yield(); }
  static void sleep_for(fiber& /*f*/, steady::duration length) { boost::this_fiber::sleep_for(length); }
};

void spawn_join(state& timer) {
  repeat_expecting(timer, 1, [] {
    int result = 0;
    launch([&result] { result = 1; }).join();
    return result;
  });
}

}  // namespace

std::vector<work_table> program_works() { return {pausing_works<boost_fiber>::table(), {{"spawn_join", spawn_join}}}; }

}  // namespace bench
