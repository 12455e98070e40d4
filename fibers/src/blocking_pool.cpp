#include "blocking_pool.hpp"

#include <system_error>

#include <weft/compute.hpp>

namespace weft::detail {

blocking_pool::~blocking_pool() {
  {
    const std::lock_guard hold(lock_);
    stopping_ = true;
  }
  work_came_.notify_all();
}

void blocking_pool::submit(call& item) {
  {
    const std::lock_guard hold(lock_);
    if (busy_ + queued_ >= threads_.size() && threads_.size() < max_blocking_threads) {
      try {
        threads_.emplace_back("weft-blocking", [this] { serve(); });
      } catch (const std::system_error&) {
        if (threads_.empty()) throw;
      }
    }
    item.queued_ = true;
    queue_.push_back(item);
    ++queued_;
  }
  work_came_.notify_one();
}

bool blocking_pool::withdraw(call& item) noexcept {
  const std::lock_guard hold(lock_);
  if (!item.queued_) return false;
  queue_.erase(list_of<call>::s_iterator_to(item));
  --queued_;
  return true;
}

std::size_t blocking_pool::waiting_calls() noexcept {
  const std::lock_guard hold(lock_);
  return queued_;
}

void blocking_pool::serve() noexcept {
  std::unique_lock hold(lock_);
  for (;;) {
    work_came_.wait(hold, [this] { return stopping_ || queued_ != 0; });
    if (stopping_) return;
    call& next = queue_.front();
    queue_.pop_front();
    next.queued_ = false;
    --queued_;
    ++busy_;
    hold.unlock();
    next.make();
    hold.lock();
    --busy_;
    hold.unlock();
    next.announce_end();
    hold.lock();
  }
}

}  // namespace weft::detail
