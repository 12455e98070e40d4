#pragma once

// A task of either kind, from its spawn until its last handle is gone.
//
// Whoever runs it does these in order, so that each later step can rely on the earlier ones:
//  1. calls the function, unless the task is already cancelled;
//  2. if that threw, publishes the crash and tells the owner;
//  3. destroys the captures and leaves the cancel tree;
//  4. wakes the joiners, and gives the record to the owner.

#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <source_location>
#include <string>
#include <tuple>
#include <utility>

#include <weft/crashed.hpp>
#include <weft/detail/block_cache.hpp>
#include <weft/detail/callable.hpp>
#include <weft/detail/counted.hpp>
#include <weft/detail/runnable.hpp>
#include <weft/event.hpp>
#include <weft/task_local.hpp>

namespace weft::detail {

class task_record;

enum class task_outcome : std::uint8_t { undecided, returned, cancelled, crashed };

/// A failure that someone may yet ask for. If nobody has by the time it is destroyed, it is reported.
class pending_failure final : public counted {
 public:
  explicit pending_failure(environment& env) noexcept;
  ~pending_failure() override;

  void mark_seen() noexcept { seen_.store(true); }
  [[nodiscard]] bool is_seen() const noexcept { return seen_.load(); }
  void report_if_unseen() noexcept;

  std::optional<crashed> failure;

 private:
  ref<reporter> sink_;
  atomic<bool> seen_{false};
};

/// Whoever answers for a task. It is called on the task's thread, and must outlive `on_end`'s last access.
class task_owner {
 public:
  /// The task let `thrown` escape. Its captures still exist. The failure counts as handled, unless the owner leaves
  /// it to the joiners by returning false.
  virtual bool on_crash(task_record& task, const crashed& failure, const std::exception_ptr& thrown) noexcept = 0;
  /// The task has ended. This is sync code.
  virtual void on_end(ref<task_record> task) noexcept = 0;
  /// Called as a task first pauses, if its `tells_first_pause` is set.
  virtual void on_first_pause(task_record& /*task*/) noexcept {}
  /// Works on the owner's tasks until `task`, which is `in_sync_scope`, has ended. It cannot end while `live` is held.
  virtual void help_until_ended(task_record& /*task*/, std::unique_lock<spinlock> /*live*/) noexcept {}
  /// Whether a task that ends because a supervisor in it was killed has crashed, rather than been cancelled.
  [[nodiscard]] virtual bool needs_every_result() const noexcept { return false; }

 protected:
  ~task_owner() = default;
};

class task_record : public counted, public job, public block_allocated {
 public:
  /// Gives the task its owner and its place. A pausing task joins the tree at once, and a sync one when it runs.
  /// It inherits `locals`, which it keeps alive unless they are the parent's.
  void adopt(task_owner& owner, region& parent, const task_locals* locals) noexcept;

  /// Null for a sync task.
  [[nodiscard]] virtual runnable* as_runnable() noexcept { return nullptr; }

  /// Steps 1 to 3 and the waking of joiners, for a sync task.
  void run_sync(region& parent) noexcept;
  /// `run_sync`, and then hands the caller's reference to the owner.
  void run_job(region& parent) noexcept final;

  [[nodiscard]] bool is_spent() const noexcept final { return place() == standing::claimed; }

  /// Where an unstarted task stands. In either queue, `cancel` may end it without waiting for its turn.
  enum class standing : std::uint8_t {
    taken,
    held_back,  ///< Queued for a slot.
    queued,     ///< Queued for a thread.
    withdrawn,  ///< Ended by `cancel`.
    claimed,    ///< Run by a joiner. The queue only has a reference to let go of.
  };
  [[nodiscard]] standing place() const noexcept { return standing_.load(acquire); }
  void mark(standing in_queue) noexcept { standing_.store(in_queue, release); }
  /// For whoever takes it from its queue. Returns false if it was withdrawn or claimed.
  [[nodiscard]] bool take_from_queue() noexcept;
  /// Returns true if it was queued for a thread. The caller must then run it and hand it to the owner.
  [[nodiscard]] bool claim() noexcept;

  void cancel() noexcept;
  [[nodiscard]] bool has_ended() const noexcept { return ended_.is_set(); }
  [[nodiscard]] task_outcome outcome() const noexcept { return outcome_.load(acquire); }

  /// Waits for the task. Returns true if it returned, false at the deadline, and otherwise throws.
  [[nodiscard]] bool await(fiber& f, clock::time_point deadline, std::source_location site);
  void await_in_sync_code(std::source_location site);
  /// Refuses a second taking of a result that is moved out.
  void claim_result(std::source_location site);

  void set_name(std::string name) { info.name = (name_ = std::make_unique<std::string>(std::move(name))).get(); }
  /// Null unless it crashed.
  [[nodiscard]] const ref<pending_failure>& crash() const noexcept { return crash_; }

  task_info info;
  region context;
  std::uint8_t owner_tag = 0;  ///< For the owner's own use.
  bool in_sync_scope = false;

 protected:
  /// `references` counts the one that goes to `on_end`, and a handle's if there is one.
  task_record(std::uint32_t references, std::source_location site) noexcept : counted(references), info{.site = site} {}

  // Nobody can join it any more.
  ~task_record() override {
    if (crash_ != nullptr) crash_->report_if_unseen();
  }

  /// `f` is null for a sync task.
  virtual void invoke(fiber* f) = 0;
  virtual void destroy_captures() noexcept = 0;

  void run_pausing(runnable& self) noexcept;
  /// Ends a record that stands for work done elsewhere. `thrown` is set for a crash.
  void end_as(task_outcome outcome, const std::exception_ptr& thrown) noexcept;
  void crash_unstarted(const std::exception_ptr& why) noexcept;
  [[nodiscard]] task_owner& owner() const noexcept { return *owner_; }

 private:
  [[nodiscard]] bool leave_queue_as(standing outcome) noexcept;
  void live(fiber* f) noexcept;
  void live_traced(fiber* f) noexcept;
  void live_untraced(fiber* f) noexcept;
  void record_crash(const std::exception_ptr& thrown) noexcept;
  void finish() noexcept;
  void throw_unless_returned() const;

  atomic<task_outcome> outcome_{task_outcome::undecided};
  atomic<standing> standing_{standing::taken};
  atomic<bool> result_taken_{false};
  task_owner* owner_ = nullptr;
  event ended_;
  ref<const task_locals> kept_locals_;
  std::unique_ptr<std::string> name_;
  ref<pending_failure> crash_;
};

/// A task with room for its result.
template <class T>
class task_of : public task_record {
 public:
  std::optional<value_of<T>> result;

 protected:
  using task_record::task_record;
};

template <class T>
class pausing_task_of : public task_of<T>, public runnable {
 public:
  [[nodiscard]] runnable* as_runnable() noexcept final { return this; }

 protected:
  using task_of<T>::task_of;

 private:
  void run_fiber() noexcept final { this->run_pausing(*this); }
  void fail_to_start(const std::exception_ptr& why) noexcept final { this->crash_unstarted(why); }
  void tell_first_pause() noexcept final { this->owner().on_first_pause(*this); }
};

template <class Fn, class... Args>
using task_base_for = std::conditional_t<pausing_callable<Fn, Args...>, pausing_task_of<task_result<Fn, Args...>>,
                                         task_of<task_result<Fn, Args...>>>;

/// A task with its function and arguments.
template <class Fn, class... Args>
class closure_task final : public task_base_for<Fn, Args...> {
 public:
  template <class... Given>
  closure_task(std::uint32_t references, std::source_location site, Given&&... given)
      : task_base_for<Fn, Args...>(references, site), captures_(std::in_place, std::forward<Given>(given)...) {}

 private:
  void invoke(fiber* f) override { call(f, std::index_sequence_for<Fn, Args...>()); }

  template <std::size_t... index>
  void call(fiber* f, std::index_sequence<index...> /*all*/) {
    auto& captures = *captures_;  // NOLINT(bugprone-unchecked-optional-access): it is reset only afterwards
    if constexpr (std::is_void_v<task_result<Fn, Args...>>) {
      detail::invoke_task(f, std::move(std::get<index>(captures))...);
    } else {
      this->result.emplace(detail::invoke_task(f, std::move(std::get<index>(captures))...));
    }
  }

  void destroy_captures() noexcept override { captures_.reset(); }

  std::optional<std::tuple<Fn, Args...>> captures_;
};

}  // namespace weft::detail
