#pragma once

// The cancel tree. Every scope, task, deadline, shield and stolen fork is a region in it.
//
// Invariants:
//  - A region's level only rises, and once `cancel` has returned it is at least its parent's unless a barrier
//    stands between them. So a cancellation point loads one byte.
//  - Levels rise from the top down: whoever sees a region cancelled also sees the region that caused it.
//  - A region outlives its children. Its lock guards its list of children, and locks are taken parent first.
//  - Cancelling neither allocates nor waits for a task, and runs no caller's code under a lock.

#include <cstdint>
#include <source_location>
#include <string>

#include <boost/intrusive/list.hpp>

#include <weft/detail/atomic.hpp>
#include <weft/detail/call.hpp>
#include <weft/detail/spinlock.hpp>

namespace weft::detail {

class child_attempt;
class environment;
class region;
class run_state;
class service_owner;
class stop_relay;
class task_locals;

/// For lists whose members are unlinked by hand.
using list_hook = boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>>;
template <class T>
using list_of =
    boost::intrusive::list<T, boost::intrusive::base_hook<list_hook>, boost::intrusive::constant_time_size<false>>;

/// Who is running, and for whom.
struct task_info {
  environment* env = nullptr;
  mutable run_state* run = nullptr;           ///< Null outside `run`.
  mutable service_owner* services = nullptr;  ///< Set for a run's root and a supervisor's child.
  const std::string* name = nullptr;          ///< Null if the task was given none.
  std::source_location site{};
  child_attempt* attempt = nullptr;  ///< The innermost supervised task that this one is, or is below.

  /// The name, or the site's `file:line` for a task without one.
  [[nodiscard]] std::string display_name() const;
};

enum class cancel_level : std::uint8_t { none, cancelled, killed };

/// The highest level that a region keeps out.
enum class barrier : std::uint8_t {
  none,
  supervisor,  ///< Lets only `killed` in, so that children can be stopped in order.
  shield,
};

/// Told when a region's level rises, under that region's lock, on the cancelling thread.
class cancel_listener {
 public:
  virtual void on_cancel(const region& where) noexcept = 0;

 protected:
  ~cancel_listener() = default;
};

class region : public list_hook {
 public:
  explicit region(barrier kept_out = barrier::none) noexcept : barrier_(kept_out) {}
  region(const region&) = delete;
  region& operator=(const region&) = delete;
  ~region() {
    if (parent_ != nullptr) detach();
    lock_.wait_until_free();
    if (relay_ != nullptr) [[unlikely]]
      drop_relay();
  }

  /// Becomes a child of `parent`, taking its level. `task`, `locals` and `listener` must be set before.
  void attach(region& parent) noexcept;
  /// The same, and takes the parent's `task` and `locals`.
  void attach_within(region& parent) noexcept {
    task = parent.task;
    locals = parent.locals;
    attach(parent);
  }
  void detach() noexcept;

  /// Raises this region and everything below it. May be called from any thread, before `attach` too.
  void cancel(cancel_level to = cancel_level::cancelled) noexcept;

  /// Cancels the first region of a `walk` for which `is_wanted` holds.
  void cancel_first(function_ref<bool(const region&)> is_wanted) noexcept;

  // These are safe to follow upwards from inside a `walk`.
  [[nodiscard]] const region* parent() const noexcept { return parent_; }
  [[nodiscard]] barrier kept_out() const noexcept { return barrier_; }

  [[nodiscard]] cancel_level level(std::memory_order order = acquire) const noexcept { return level_.load(order); }
  [[nodiscard]] bool is_cancelled(std::memory_order order = acquire) const noexcept {
    return level(order) != cancel_level::none;
  }
  /// Also true while a cancellation on another thread has reached an ancestor but not yet this region.
  [[nodiscard]] bool is_being_cancelled() const noexcept;

  /// Declares that nobody will cancel this region, so that its children need not share its lock.
  void make_uncancellable() noexcept { cancellable_ = false; }

  /// Calls `enter` for this region and each below it, and `leave` after that one's children, all under their locks.
  /// Where `enter` returns false, the children are passed over.
  void walk(function_ref<bool(region&)> enter, function_ref<void(region&)> leave) noexcept;

  const task_info* task = nullptr;
  const task_locals* locals = nullptr;
  cancel_listener* listener = nullptr;

 private:
  friend class stop_relay;
  friend struct debug_layout;

  [[nodiscard]] bool admits(cancel_level level) const noexcept {
    return static_cast<std::uint8_t>(level) > static_cast<std::uint8_t>(barrier_);
  }
  template <class Enter, class Leave>
  void walk_inline(Enter enter, Leave leave) noexcept;
  void raise(cancel_level to, stop_relay*& relays) noexcept;
  void drop_relay() noexcept;

  region* parent_ = nullptr;
  list_of<region> children_;
  stop_relay* relay_ = nullptr;
  spinlock lock_;
  atomic<cancel_level> level_{cancel_level::none};
  barrier barrier_;
  bool cancellable_ = true;
};

}  // namespace weft::detail
