#pragma once

// A work group is a keeper whose children are unordered, bounded by slots, and forgotten once they are down.
//
// Every task belongs to an epoch: its spawner's if that is in the group, and otherwise the present one. A flush ends
// the present epoch and waits until no task of that or an earlier one is left.

#include <cstddef>
#include <cstdint>
#include <map>

#include <weft/work_group.hpp>

#include "environment.hpp"
#include "keeper.hpp"

namespace weft::detail {

class group_keeper final : public service, public keeper, private task_owner {
 public:
  group_keeper(work_group_options options, std::source_location site);

  /// Starts the keeper's task.
  void start();

  // From any thread.

  /// Spawns what `make` returns, after pausing for a slot if `f` is given.
  [[nodiscard]] task<void> enrol(fiber* f, function_ref<child_plan()> make, std::source_location site);
  [[nodiscard]] flush_result flush(fiber& f, timespan limit, std::source_location site);

 private:
  class member;
  class own_task;

  void begin_stop() noexcept override { shut_down(cancel_level::cancelled); }
  void await_stop(fiber& f) noexcept override { std::ignore = ended_.try_wait(f, "a work group", cancellable::no); }

  bool on_crash(task_record& /*task*/, const crashed& failure, const std::exception_ptr& thrown) noexcept override;
  void on_end(ref<task_record> task) noexcept override;

  void on_change(ward& child, const phase_change& change) override;
  verdict judge(ward& child, next answer, clock::time_point now) override;
  void on_uncharged(ward& child, bool absorbed) override;

  [[nodiscard]] member* calling_member() const noexcept;
  void reserve(fiber* f, std::source_location site);
  void release() noexcept;
  [[nodiscard]] bool is_flushed(std::uint64_t epoch) const noexcept;
  void admit(const ref<member>& task);
  void give_up_on(member& task, const char* why);
  void dismiss(member& task) noexcept;

  const work_group_options options_;
  const std::size_t slots_;
  run_state& run_;
  const ref<reporter> reports_;  // a spawn may come after the runtime has gone
  const task_info origin_;
  region outside_;  // what tickets take their runtime from
  event ended_;

  spinlock lock_;
  std::size_t reserved_ = 0;         // tasks that have not ended for good, and spawners that were given a slot
  std::size_t waiting_members_ = 0;  // tasks that hold a slot and wait for another
  std::size_t lost_ = 0;
  std::uint64_t epoch_ = 0;
  std::map<std::uint64_t, std::size_t> unfinished_;  // by epoch
  wait_queue spawners_;
  wait_queue flushers_;
};

}  // namespace weft::detail
