#include <weft/scope.hpp>

#include <weft/combinators.hpp>

#include "environment.hpp"
#include "run_state.hpp"
#include "scope_state.hpp"

namespace weft::detail {

void run_scope(fiber* f, quantity limit, crash_rule rule, function_ref<void(scope&)> body, std::source_location site) {
  if (f != nullptr) share_thread(*f, "with_scope", site);
  check_cancel();
  region& outer = current_region();
  nested_region around_body;
  scope_state state(outer, &around_body, f != nullptr ? runnable::of(*f).home : nullptr, false, limit, rule);
  scope handle(state);
  try {
    body(handle);
  } catch (...) {
    state.failures().add_from_body(std::current_exception(), *outer.task);
    state.cancel();
  }
  state.close(f);
  state.failures().conclude();
  if (state.was_cut_short() && outer.is_being_cancelled()) throw_cancelled();
}

void enrol(scope_state& owner, ref<task_record> task, admission how) { owner.enrol(std::move(task), how); }

void cancel_tasks(scope_state& owner) noexcept { owner.cancel(); }

scope_state& scope_of_run(std::source_location site) { return run_state::current("weft::spawn", site).spawned(); }

slot_reservation::slot_reservation(scope_state& owner, fiber& f, std::source_location site)
    : hold_(owner, site), owner_(&owner) {
  checkpoint(f, "spawn_wait", site);
  owner.reserve_slot(f);
}

slot_reservation::~slot_reservation() {
  if (owner_ != nullptr) owner_->release_slot();
}

void report_loser() noexcept {
  const task_info& loser = *this_thread.current->task;
  crashed(std::current_exception(), loser).report_once(*loser.env->reports);
}

}  // namespace weft::detail
