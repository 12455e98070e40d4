#include "debug_layout.hpp"

#include <cstddef>
#include <cstdint>

#include "loop.hpp"
#include "thread_slots.hpp"

// None of these types has a virtual base, so their offsets are constants.
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

namespace weft::detail {

using runtime_list = thread_slots<debugger_listing::entry>;

/// The names are the ones that tools/weft-gdb.py asks for.
struct debug_layout {
  struct field {
    const char* name;
    std::size_t value;
  };

  static runtime_list runtimes;
  static const field fields[];  // NOLINT(modernize-avoid-c-arrays): it ends with a null name
};

constinit runtime_list debug_layout::runtimes;

// NOLINTNEXTLINE(modernize-avoid-c-arrays)
constinit const debug_layout::field debug_layout::fields[] = {{"runtimes.first", offsetof(runtime_list, first_)},
                                                              {"runtime.next", offsetof(runtime_list::slot, next)},
                                                              {"runtime.runs", offsetof(runtime_list::slot, runs)},
                                                              {"region.children", offsetof(region, children_)},
                                                              {"region.task", offsetof(region, task)},
                                                              {"region.listener", offsetof(region, listener)},
                                                              {"region.level", offsetof(region, level_)},
                                                              {"task.name", offsetof(task_info, name)},
                                                              {"task.site", offsetof(task_info, site)},
                                                              {"runnable.state", offsetof(runnable, state)},
                                                              {"runnable.waits_for", offsetof(runnable, waits_for)},
                                                              {"runnable.started_on", offsetof(runnable, started_on)},
                                                              {"runnable.stack", offsetof(runnable, stack)},
                                                              {"loop.running_task", offsetof(loop, running_task_)},
                                                              {"carrier.context", offsetof(carrier, context_)},
                                                              {"carrier.bottom", offsetof(carrier, bottom_)},
                                                              {"armed", sleeper::armed},
                                                              {nullptr, 0}};

// So the address of a task's listener is that of its runnable.
static_assert(offsetof(runnable, state) == sizeof(cancel_listener));

debugger_listing::debugger_listing(const region& runs) : entry_(debug_layout::runtimes.borrow()) {
  entry_.runs.store(&runs, relaxed);
}

debugger_listing::~debugger_listing() {
  entry_.runs.store(nullptr, relaxed);
  runtime_list::give_back(entry_);
}

}  // namespace weft::detail
