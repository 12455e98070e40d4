#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "test.hpp"

namespace weft::test {
namespace {

void wait_by(const std::function<bool()>& condition, const std::function<void()>& pass_time,
             std::source_location site) {
  const auto give_up = std::chrono::steady_clock::now() + 1min;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > give_up) {
      std::fprintf(stderr, "%s:%u: still waiting after a minute\n%s", site.file_name(), site.line(), dump().c_str());
      std::abort();
    }
    pass_time();
  }
}

}  // namespace

std::function<void(const report&)> report_log::sink() {
  return [this](const report& item) {
    const std::lock_guard hold(lock_);
    reports_.push_back(item);
  };
}

std::vector<report> report_log::take(report_kind kind) {
  const std::lock_guard hold(lock_);
  const auto matching = std::ranges::stable_partition(reports_, [&](const report& each) { return each.kind != kind; });
  std::vector<report> taken(matching.begin(), matching.end());
  reports_.erase(matching.begin(), matching.end());
  return taken;
}

std::vector<report> report_log::take() {
  const std::lock_guard hold(lock_);
  return std::exchange(reports_, {});
}

/// Names the setting in every failure.
struct fixture::label {
  Catch::ScopedMessage message;
};

fixture::fixture(int thread_count)
    : parallel(thread_count != 0),
      threads(std::max(thread_count, 1)),
      options{.parallelism = parallel ? parallelism::yes : parallelism::no,
              .threads = threads,
              .on_report = reports.sink()},
      label_(new label{Catch::ScopedMessage(
          Catch::MessageBuilder("INFO", CATCH_INTERNAL_LINEINFO, Catch::ResultWas::Info)
          << (parallel ? "at parallelism::yes, threads = " + std::to_string(threads) : "at parallelism::no"))}),
      rt(runtime_.emplace(options)) {}

fixture::~fixture() {
  runtime_.reset();
  for (const report_kind kind : {report_kind::failure, report_kind::give_up, report_kind::dropped}) {
    for (const report& each : reports.take(kind))
      FAIL_CHECK("unexpected report: " << to_string(kind) << " in " << each.task << ": " << each.message);
  }
}

void fixture::run(const std::function<void(fiber&)>& root, std::source_location site) const { rt.run(root, site); }

void fixture::explore(const std::function<void(fiber&)>& root, int seeds) const { weft::explore(seeds, root, options); }

every_setting::every_setting() : fixture(GENERATE(0, 1, 2, 8)) {}

parallel_settings::parallel_settings() : fixture(GENERATE(2, 8)) {}

void block_until(const std::function<bool()>& condition, std::source_location site) {
  wait_by(condition, [] { std::this_thread::sleep_for(20us); }, site);
}

void pause_until(fiber& f, const std::function<bool()>& condition, std::source_location site) {
  wait_by(condition, [&] { sleep_for(f, 20us); }, site);
}

void compute_until_cancelled() {
  block_until(cancel_requested);
  check_cancel();
  std::abort();
}

void pause_until_cancelled(fiber& f) {
  sleep_for(f, unlimited);
  std::abort();
}

}  // namespace weft::test
