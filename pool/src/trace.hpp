#pragma once

// `WEFT_TRACE`: what each thread does, in the Trace Event format that Perfetto and Chrome open.
// Callers check `tracing` first, which is all that a program without a trace pays.

#include <string_view>

#include <weft/detail/atomic.hpp>
#include <weft/detail/region.hpp>
#include <weft/report.hpp>

namespace weft::detail {

[[gnu::visibility("hidden")]] extern atomic<bool> trace_is_open;

[[nodiscard]] inline bool tracing() noexcept { return trace_is_open.load(relaxed); }

/// Opens the process's trace, if one is asked for and this is the first call. Throws `usage_error` if it cannot.
void start_tracing();
/// Writes out the events that are still in memory, if there is a trace.
void flush_trace() noexcept;

/// The calling thread begins to work for `task`. Slices of one thread nest.
[[gnu::cold]] void trace_begin(std::string_view category, const task_info& task) noexcept;
/// Ends the thread's innermost slice.
[[gnu::cold]] void trace_end(std::string_view ending) noexcept;
/// The same for a task that pauses. `what` is null for a yield.
[[gnu::cold]] void trace_pause(const char* what) noexcept;
[[gnu::cold]] void trace_report(const report& item) noexcept;

/// A slice that lasts until the end of the block, if there is a trace.
class [[nodiscard]] traced_slice {
 public:
  traced_slice(const char* category, const task_info& task) noexcept {
    if (traced_) [[unlikely]]
      trace_begin(category, task);
  }
  traced_slice(const traced_slice&) = delete;
  traced_slice& operator=(const traced_slice&) = delete;
  ~traced_slice() {
    if (traced_) [[unlikely]]
      trace_end("ended");
  }

 private:
  const bool traced_ = tracing();
};

}  // namespace weft::detail
