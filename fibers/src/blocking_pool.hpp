#pragma once

#include <condition_variable>
#include <cstddef>
#include <list>
#include <mutex>

#include <weft/detail/region.hpp>

#include "os_thread.hpp"

namespace weft::detail {

/// The threads behind `blocking`. They start as needed, up to `max_blocking_threads`, and stay until the runtime ends.
class blocking_pool {
 public:
  class call : public list_hook {
   public:
    virtual void make() noexcept = 0;
    /// Called after `make`, once the thread is free for the caller's next call. The call may be gone afterwards.
    virtual void announce_end() noexcept = 0;

   protected:
    ~call() = default;

   private:
    friend blocking_pool;
    bool queued_ = false;
  };

  blocking_pool() = default;
  blocking_pool(const blocking_pool&) = delete;
  blocking_pool& operator=(const blocking_pool&) = delete;
  ~blocking_pool();

  /// Throws if there is no thread and none can be created.
  void submit(call& item);
  /// Returns false if a thread has taken `item`.
  [[nodiscard]] bool withdraw(call& item) noexcept;
  [[nodiscard]] std::size_t waiting_calls() noexcept;

 private:
  void serve() noexcept;

  std::mutex lock_;
  std::condition_variable work_came_;
  list_of<call> queue_;
  std::size_t queued_ = 0;
  std::size_t busy_ = 0;
  bool stopping_ = false;
  std::list<os_thread> threads_;
};

}  // namespace weft::detail
