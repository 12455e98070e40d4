#pragma once

#include <boost/intrusive/set.hpp>

#include <weft/clock.hpp>

namespace weft::detail {

/// Something to do at a moment.
class timer : public boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  /// Must not wait for anything.
  virtual void fire() noexcept = 0;

  clock::time_point due = never;

 protected:
  ~timer() = default;
};

/// Timers in order of time, and of arrival among equals. It has no lock, and a destroyed timer leaves by itself.
class timer_queue {
 public:
  void add(timer& item) noexcept { timers_.insert(timers_.end(), item); }  // the hint fits timeouts of one length

  [[nodiscard]] bool empty() const noexcept { return timers_.empty(); }
  [[nodiscard]] clock::time_point earliest() const noexcept { return empty() ? never : timers_.begin()->due; }

  /// Removes and returns the earliest timer if it is due at `now`.
  [[nodiscard]] timer* take_due(clock::time_point now) noexcept {
    if (empty() || earliest() > now) return nullptr;
    timer* const first = &*timers_.begin();
    timers_.erase(timers_.begin());
    return first;
  }

 private:
  struct earlier {
    bool operator()(const timer& a, const timer& b) const noexcept { return a.due < b.due; }
  };
  boost::intrusive::multiset<timer, boost::intrusive::compare<earlier>, boost::intrusive::constant_time_size<false>>
      timers_;
};

/// How a fiber thread keeps time. Both are null on other threads.
struct thread_timekeeping {
  timer_queue* timers;
  const clock::time_point* virtual_now;  ///< Set in a simulation.
};
[[gnu::tls_model("initial-exec")]] extern __thread thread_timekeeping timekeeping;

}  // namespace weft::detail
