#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <utility>

#include <weft/cancel.hpp>
#include <weft/detail/call.hpp>
#include <weft/detail/counted.hpp>
#include <weft/task_local.hpp>

namespace weft {
namespace detail {

/// A copy of the running code's context. It hears of cancellation through a stop token rather than by being in the
/// tree, so it may outlive the block it was made in.
class captured_context final : public counted {
 public:
  captured_context()
      : task_(*current_region().task),
        name_(task_.display_name()),
        locals_(current_region().locals),
        relay_(current_stop_token(), canceller{&region_}) {
    task_.name = &name_;
    task_.services = nullptr;
    region_.task = &task_;
    region_.locals = locals_.get();
  }

  void run(function_ref<void()> body) { run_as_guest(region_, body); }

 private:
  struct canceller {
    region* target;
    void operator()() const noexcept { target->cancel(); }
  };

  task_info task_;
  std::string name_;
  ref<const task_locals> locals_;
  region region_;
  std::stop_callback<canceller> relay_;
};

}  // namespace detail

/// Wraps `fn` so that, on whichever thread it is called, it sees the present caller's cancellation, task-local values
/// and runtime. It is meant for the bodies of oneTBB algorithms, and is sync code.
/// The result may be copied and called concurrently, until the caller's `run` returns. It hears of cancellation as
/// long as `current_stop_token` would.
template <class Fn>
[[nodiscard]] auto bind_context(Fn fn) {
  return [context = detail::make_ref<detail::captured_context>(),
          fn = std::move(fn)]<class... Args>(Args&&... args) -> std::invoke_result_t<const Fn&, Args...> {
    return detail::call_through([&](auto&& call) { context->run(call); },
                                [&]() -> decltype(auto) { return std::invoke(fn, std::forward<Args>(args)...); });
  };
}

}  // namespace weft
