// weft as a Library of works/tasks.hpp, and the parts of its pausing program.
#pragma once

#include <cstdlib>
#include <functional>
#include <string_view>
#include <weft/tasks.hpp>

#include "works/tasks.hpp"

namespace bench {

struct weft_tasks {
  using fiber = weft::fiber;
  using channel = weft::channel<std::int64_t>;
  using mutex = weft::mutex;

  static void run(auto fn) { weft::run(fn); }

  static void together(fiber& f, std::int64_t count, const auto& body) {
    weft::with_scope(f, [&](weft::scope& s) {
      for (std::int64_t i = 0; i < count; ++i) s.spawn([&body, i](fiber& task) { body(task, i); });
    });
  }

  static void yield(fiber& f) { weft::yield(f); }
  static void sleep_for(fiber& f, steady::duration length) { weft::sleep_for(f, length); }
};

using weft_works = pausing_works<weft_tasks>;

/// Options with the setting that the environment gives the default runtime, and no reports.
inline weft::runtime_options quiet_options() {
  const char* const setting = std::getenv("WEFT_PARALLELISM");
  const bool serial = setting != nullptr && std::string_view(setting) == "no";
  return {.parallelism = serial ? weft::parallelism::no : weft::parallelism::yes,
          .threads = threads(),
          .on_report = [](const weft::report&) {}};
}

/// A pausing task that does nothing but give a result to check.
inline constexpr auto answer = [](weft::fiber& /*f*/) { return size(); };

/// Pauses until it is cancelled.
inline std::int64_t park(weft::fiber& f) {
  weft::sleep_for(f, weft::unlimited);
  return 0;
}

/// Calls `inspect` while SIZE tasks wait for one event, and then cancels them.
inline void with_parked_tasks(weft::fiber& root, const std::function<void()>& inspect) {
  weft::event never_set;
  std::int64_t parked = 0;
  weft::with_scope(root, [&, count = size()](weft::scope& s) {
    for (std::int64_t i = 0; i < count; ++i) {
      s.spawn([&](weft::fiber& f) {
        ++parked;
        never_set.wait(f);
        --parked;
      });
    }
    while (parked < count) weft::yield(root);
    inspect();
    s.cancel();
  });
  check(parked == size());
}

/// Channels and locks.
work_table wait_works();

/// Scopes, tasks and combinators.
work_table scope_works();

/// The runtime, its timers and its threads.
work_table runtime_works();

}  // namespace bench
