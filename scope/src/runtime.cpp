#include <weft/runtime.hpp>

#include <cstdio>
#include <cstdlib>

#include "exception_state.hpp"
#include "interrupter.hpp"
#include "pool.hpp"
#include "process.hpp"
#include "run_state.hpp"
#include "runtime_state.hpp"

namespace weft {
namespace detail {
namespace {

/// The owner of a run's root task. It ends the loop when the task has ended.
class root_owner final : public task_owner {
 public:
  explicit root_owner(loop& home) noexcept : home_(home) {}

  std::exception_ptr escaped;

 private:
  bool on_crash(task_record& /*task*/, const crashed& /*failure*/, const std::exception_ptr& thrown) noexcept override {
    escaped = thrown;
    return true;
  }
  void on_end(ref<task_record> /*task*/) noexcept override { home_.quit(); }

  loop& home_;
};

std::size_t fiber_workers(const environment& env) noexcept { return env.workers->size() == 0 ? 0 : env.threads - 1; }

}  // namespace

void require_plain_thread(std::source_location site) {
  const region* const here = this_thread.current;
  const bool in_task = here != nullptr && here->task != here->task->env->outside.task;
  if (in_task || loop::of_this_thread() != nullptr || this_thread.fork_limit != nullptr || inside_onetbb())
    refuse("run", "it cannot be called inside a task or a fork. Use weft::with_scope, or runtime::post.", site);
}

void require_shared_cxx_runtime(const void* callers_exceptions) {
  if (callers_exceptions != &exception_state::of_this_thread())
    refuse("run or post",
           "the caller has a hidden copy of libstdc++, so tasks would mix up their exceptions. "
           "Link it without -static-libstdc++.");
}

runtime_state::runtime_state(const runtime_options& options, bool simulated)
    : own_env_(std::make_unique<environment>(options, !simulated)),
      env_(*own_env_),
      loops_(env_, fiber_workers(env_), interrupt_holder) {
  env_.runtime = this;
}

runtime_state::runtime_state()
    : env_(environment::process_default()), loops_(env_, fiber_workers(env_), interrupt_holder) {}

runtime_state::~runtime_state() {
  if (posted_ != nullptr) posted_->close();
  flush_folded_reports();
}

runtime_state& runtime_state::current() {
  runtime_state* const own = environment::current().runtime;
  return own != nullptr ? *own : default_runtime();
}

void runtime_state::require_same_process(const char* operation, std::source_location site) const {
  if (!env_.workers->is_of_this_process())
    refuse(operation, "this runtime was made before fork(), and its threads are gone. Make a new one.", site);
}

void runtime_state::run(root_body root, run_control& control, simulator* simulated, std::source_location site,
                        caller_follower follow) {
  require_same_process("run", site);
  require_plain_thread(site);
  follow(control.root, [&] { serve_root(root, control, simulated, site); });
}

void runtime_state::serve_root(root_body root, run_control& control, simulator* simulated, std::source_location site) {
  loop home(loops_, simulated);
  const loop_group::membership member(home);
  root_owner owner(home);
  const auto host = [&](fiber& f) {
    try {
      run_state::host(f, home, control, root);
    } catch (...) {
      owner.escaped = std::current_exception();
    }
  };
  ref<task_record> task(new closure_task<decltype(host)>(1, site, host), false);
  task->set_name("root");
  task->adopt(owner, env_.runs, this_thread.current != nullptr ? this_thread.current->locals : nullptr);
  runnable& first = *task.detach()->as_runnable();
  first.home = &home;
  home.schedule(first);
  home.serve();
  flush_folded_reports();
  if (owner.escaped != nullptr) std::rethrow_exception(owner.escaped);
}

post_office& runtime_state::posted() {
  require_same_process("post", {});
  const std::lock_guard hold(opening_);
  if (posted_ == nullptr) posted_ = std::make_unique<post_office>(loops_);
  return *posted_;
}

runtime_state& default_runtime() { return per_process<runtime_state>(); }

ref<pending_failure> new_pending_failure(runtime_state& state) { return make_ref<pending_failure>(state.env()); }

void run_here(runtime_state& state, root_body root, std::source_location site, caller_follower follow) {
  run_control control;
  state.run(root, control, nullptr, site, follow);
}

void post_task(runtime_state& state, ref<task_record> task) { state.posted().post(std::move(task)); }

void run_posted(fiber& f, root_body root) {
  run_control control;
  run_state::host(f, runtime_state::current().posted().home(), control, root);
}

}  // namespace detail

runtime::runtime(const runtime_options& options) : state_(std::make_unique<detail::runtime_state>(options)) {}

runtime::~runtime() {
  if (const detail::region* const here = detail::this_thread.current;
      here != nullptr && here->task->env == &state_->env()) {
    std::fputs("weft: a runtime was destroyed by one of its own tasks, which it would have to wait for.\n", stderr);
    std::abort();
  }
  // In the child of a fork() its threads can never be joined.
  if (!state_->env().workers->is_of_this_process()) std::ignore = state_.release();
}

void runtime::install_erased(detail::function_ref<void()> work) const {
  using namespace detail;
  // The caller's name, cancellation and task-local values carry over; its run does not.
  region* const caller = this_thread.current;
  environment& env = state_->env();
  if (caller == nullptr) return run_as_guest(env.outside, work);
  const task_info guest{.env = &env, .name = caller->task->name, .site = caller->task->site};
  region inside;
  inside.task = caller->task->env == &env ? caller->task : &guest;
  inside.locals = caller->locals;
  inside.attach(*caller);
  run_as_guest(inside, work);
}

}  // namespace weft
