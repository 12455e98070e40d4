#include <weft/detail/context.hpp>

#include <algorithm>

#include <weft/cancel.hpp>
#include <weft/detail/fork.hpp>
#include <weft/task_local.hpp>

#include "environment.hpp"
#include "onetbb.hpp"

namespace weft::detail {
namespace {
constinit fork_stack_head no_forks_yet;
}

[[gnu::tls_model("initial-exec")]] __thread thread_state this_thread{nullptr, &no_forks_yet, nullptr, nullptr};

nested_region::nested_region(barrier kept_out, const task_locals* replaced_locals)
    : region(kept_out), outer_(this_thread.current) {
  region& parent = current_region();
  task = parent.task;
  locals = replaced_locals != nullptr ? replaced_locals : parent.locals;
  listener = parent.listener;
  attach(parent);
  this_thread.current = this;
}

void run_as_guest(region& where, function_ref<void()> body) {
  const scoped_value inside(this_thread.current, &where);
  // The next fork must find out whose pool it belongs to.
  const scoped_value outermost(this_thread.fork_limit, nullptr);
  const sync_code no_pausing;
  run_isolated(body);
}

void report_cleanup_failure(const std::exception_ptr& failure, std::source_location site) noexcept {
  const task_info& task = *current_region().task;
  task.env->reports->send([&] {
    return report{report_kind::failure, task.display_name(), "cleanup failed: " + describe(failure), site, failure};
  });
}

task_locals::task_locals(const task_locals* base, const void* key, ref<const counted> value) {
  values_.reserve(base != nullptr ? base->values_.size() + 1 : 1);
  values_.emplace_back(key, std::move(value));
  if (base != nullptr)
    std::ranges::copy_if(base->values_, std::back_inserter(values_), [&](auto& each) { return each.first != key; });
}

const counted* task_locals::find(const void* key) const noexcept {
  const auto found = std::ranges::find(values_, key, [](auto& each) { return each.first; });
  return found != values_.end() ? found->second.get() : nullptr;
}

}  // namespace weft::detail
