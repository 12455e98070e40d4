#pragma once

#include <cstdint>
#include <exception>
#include <source_location>
#include <string>
#include <string_view>

#include <weft/detail/requirements.hpp>

namespace weft {

/// Why a report was made.
enum class report_kind : std::uint8_t {
  failure,       ///< A failure that no caller will see.
  unreached,     ///< A failure of forked work that the serial program would never have reached.
  dropped,       ///< Work or mail that was accepted and will never be handled.
  restart,       ///< Something failed and will be started again.
  give_up,       ///< Something failed and will not be started again.
  unresponsive,  ///< A task has outlasted the time it was given to stop.
  stall,         ///< A task has held a fiber thread for over a second while others waited.
};

/// The enumerator's name.
[[nodiscard]] std::string_view to_string(report_kind kind) noexcept;

/// Something that happened and that no caller will be told of. See `runtime_options::on_report`.
struct report {
  report_kind kind = report_kind::failure;
  std::string task{};           ///< The task it concerns.
  std::string message{};        ///< What happened.
  std::source_location site{};  ///< Where the task was started, or where it called `panic`.
  std::exception_ptr cause{};   ///< The exception behind it, if there is one.
};

/// The default `on_report`. It writes one line to stderr, folds repeats, and ignores `report_kind::unreached`.
/// May be called from anywhere, such as your own handler.
void print_report(const report& item);

}  // namespace weft
