#include <weft/stop.hpp>

#include <weft/event.hpp>

#include "child_attempt.hpp"

namespace weft {

void ready() noexcept {
  if (detail::child_attempt* const attempt = detail::child_attempt::current()) attempt->announce_ready();
}

bool stop_requested() noexcept {
  const detail::child_attempt* const attempt = detail::child_attempt::current();
  // A kill reaches the attempt before its supervisor can ask.
  return attempt != nullptr ? attempt->stop_request.is_cancelled() || attempt->context.is_cancelled()
                            : cancel_requested();
}

void wait_for_stop(fiber& f, std::source_location site) {
  checkpoint(f, "wait_for_stop", site);
  const event asked;
  detail::listener_of listener([&asked] { asked.set(); });
  const detail::stop_watch watch(listener);
  detail::woken_or_throw(asked.try_wait(f, "wait_for_stop"));
}

bool detail::run_until_stop(fiber& f, function_ref<void()> body, std::source_location site) {
  checkpoint(f, "until_stop", site);
  const region& outside = *this_thread.current;
  nested_region inside;
  listener_of listener([&inside] { inside.cancel(); });
  const stop_watch watch(listener);
  if (watch.is_cancelled()) return false;
  try {
    body();
    return true;
  } catch (const cancelled&) {
    if (!watch.is_cancelled() || outside.is_being_cancelled()) throw;
    return false;
  }
}

}  // namespace weft
