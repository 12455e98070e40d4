#pragma once

#include <exception>
#include <source_location>
#include <string>
#include <string_view>

#include <weft/crashed.hpp>
#include <weft/detail/context.hpp>

#include "environment.hpp"

namespace weft::detail {

/// `cause` as a crash of the running task at `site`.
inline crashed crash_here(const std::exception_ptr& cause, std::source_location site) {
  return {cause, current_region().task->display_name(), site};
}

/// Reports `crash` of `subject`, which may have passed on another task's, to the running code's runtime.
inline void report_crash(report_kind kind, const std::string& subject, const crashed& crash,
                         std::string_view consequence = {}) noexcept {
  environment::current().reports->send([&] {
    report item = crash.to_report(kind);
    if (item.task != subject) item.message = "task \"" + std::exchange(item.task, subject) + "\": " + item.message;
    if (!consequence.empty()) (item.message += "; ") += consequence;
    return item;
  });
}

}  // namespace weft::detail
