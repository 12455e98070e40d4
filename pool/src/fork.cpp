// The slow paths of the owner's side of a fork.

#include <weft/detail/fork.hpp>

#include <string>

#include "environment.hpp"
#include "fork_stack.hpp"
#include "patience.hpp"
#include "pool.hpp"

namespace weft::detail {
namespace {

/// The stack that the thread keeps between sections.
[[gnu::tls_model("initial-exec")]] __thread fork_stack* kept_stack = nullptr;

/// A stack for a section that cannot use the kept one. It becomes the kept one if the thread has none.
[[gnu::noinline]] fork_stack& borrow_stack() {
  thread_local constinit bool exiting = false;
  fork_stack& stack = fork_stack::all().borrow();
  if (exiting || (kept_stack != nullptr && kept_stack->is_of_this_process())) return stack;
  thread_local const struct returner {
    ~returner() {
      exiting = true;
      // `exit` may be called from inside a fork.
      if (kept_stack->workers() == nullptr) thread_slots<fork_stack>::give_back(*std::exchange(kept_stack, nullptr));
    }
  } at_thread_exit;
  return *(kept_stack = &stack);
}

/// Waits for the thief of `slot`, meanwhile running only what that thief forks, and then pops the slot.
std::exception_ptr outlast_thief(fork_stack& stack, fork** slot, theft& stolen) noexcept {
  const std::unique_ptr<theft> owner(&stolen);
  const auto finished = [&] { return stolen.done.is_raised(); };
  helping_wait::until(stolen.done, finished, [&](bool hungry) {
    if (hungry) stolen.descendants.stack->show_hunger();
    // A thief that has finished may be forking for someone else, at the same height.
    theft* const descendant = stolen.descendants.stack->steal(stolen.descendants.base, [&] { return !finished(); });
    return descendant != nullptr ? haul(run_theft(*descendant)) : std::nullopt;
  });
  stack.forget_stolen(slot);
  return std::move(stolen.failure);
}

}  // namespace

pool& fork_section::pool_unless_cancelled() {
  const region& here = current_region();
  if (here.is_cancelled()) throw_cancelled();
  return *here.task->env->workers;
}

fork_section::fork_section() : fork_section(pool_unless_cancelled()) { this_thread.current = &current_region(); }

fork_section::fork_section(pool& workers) : outer_(this_thread) {
  fork_stack* stack = outer_.fork_limit != nullptr ? &fork_stack::of_this_thread() : kept_stack;
  if (stack == nullptr || stack->workers() != &workers) {
    if (stack == nullptr || stack->workers() != nullptr || !stack->is_of_this_process()) [[unlikely]]
      stack = &borrow_stack();
    stack->set_guest(true);
    stack->open(workers);
    opened_stack_ = true;
  } else if (stack->top.load(relaxed) == stack->limit()) {
    refuse("join", "more than " + std::to_string(fork_stack::capacity) +
                       " forks are nested on one thread. Split the work in halves, or use parallel_for.");
  }
  this_thread = {outer_.current, stack, stack->limit(), nullptr};
}

fork_section::~fork_section() {
  if (opened_stack_) {
    fork_stack& stack = fork_stack::of_this_thread();
    stack.close();
    if (&stack != kept_stack) [[unlikely]]
      thread_slots<fork_stack>::give_back(stack);
  }
  this_thread = outer_;
}

void attend() noexcept { fork_stack::of_this_thread().attend(); }

bool await_if_stolen(fork** slot) {
  fork_stack& stack = fork_stack::of_this_thread();
  theft* const stolen = stack.resolve_pop(slot);
  if (stolen == nullptr) return false;
  if (const std::exception_ptr failure = outlast_thief(stack, slot, *stolen)) std::rethrow_exception(failure);
  return true;
}

bool abandon(fork** slot) {
  fork_stack& stack = fork_stack::of_this_thread();
  stack.top.store(slot, release);
  theft* const stolen = stack.needs_attention(slot) ? stack.resolve_pop(slot) : nullptr;
  if (stolen == nullptr) return false;
  stolen->context.cancel();
  const std::exception_ptr failure = outlast_thief(stack, slot, *stolen);
  if (failure == nullptr) return true;
  if (!is_cancellation(failure)) {
    if (is_cancellation(std::current_exception())) std::rethrow_exception(failure);
    environment::report_failure(report_kind::unreached, *this_thread.current, failure);
  }
  return false;
}

}  // namespace weft::detail
