#include <weft/report.hpp>

#include <cstdio>
#include <map>
#include <mutex>

#include <weft/errors.hpp>

#include "environment.hpp"
#include "process.hpp"

namespace weft {
namespace {

/// Prints each line once, and after that only how often it has come.
class folding_printer {
 public:
  void print(const std::string& line) {
    const std::lock_guard hold(lock_);
    if (lines_.size() == remembered_lines && !lines_.contains(line)) flush_locked();
    tally& seen = lines_[line];
    // Printing at each tenfold shows a fault that goes on, without flooding.
    if (++seen.count == 1 || seen.count == seen.printed * 10) write(line, seen);
  }

  void flush() {
    const std::lock_guard hold(lock_);
    flush_locked();
  }

 private:
  static constexpr std::size_t remembered_lines = 256;

  struct tally {
    std::uint64_t count = 0;
    std::uint64_t printed = 0;
  };

  static void write(const std::string& line, tally& seen) {
    const std::string suffix = seen.count == 1 ? "\n" : " [" + std::to_string(seen.count) + " times]\n";
    std::fputs((line + suffix).c_str(), stderr);
    seen.printed = seen.count;
  }

  void flush_locked() {
    for (auto& [line, seen] : lines_) {
      if (seen.count != seen.printed) write(line, seen);
    }
    lines_.clear();
  }

  std::mutex lock_;
  std::map<std::string, tally> lines_;
};

}  // namespace

std::string_view to_string(report_kind kind) noexcept {
  switch (kind) {
    case report_kind::failure: return "failure";
    case report_kind::unreached: return "unreached";
    case report_kind::dropped: return "dropped";
    case report_kind::restart: return "restart";
    case report_kind::give_up: return "give_up";
    case report_kind::unresponsive: return "unresponsive";
    case report_kind::stall: return "stall";
  }
  return "unknown";
}

void print_report(const report& item) {
  if (item.kind == report_kind::unreached) return;
  std::string line = "weft: " + std::string(to_string(item.kind)) + " in task \"" + item.task + "\"";
  if (const std::string site = detail::describe(item.site); !site.empty() && site != item.task)
    line += " (" + site + ")";
  detail::per_process<folding_printer>().print(detail::printable(line + ": " + item.message));
}

void detail::flush_folded_reports() noexcept {
  try {
    per_process<folding_printer>().flush();
  } catch (const std::bad_alloc&) {
    report_out_of_memory();
  }
}

void detail::report_out_of_memory() noexcept { std::fputs("weft: out of memory while making a report\n", stderr); }

}  // namespace weft
