#pragma once

// What the gdb script reads. It finds everything through one exported table, and so needs no debug information.

#include <weft/detail/region.hpp>

namespace weft::detail {

/// Shows a runtime's tasks to debuggers for as long as it exists.
class debugger_listing {
 public:
  explicit debugger_listing(const region& runs);
  debugger_listing(const debugger_listing&) = delete;
  debugger_listing& operator=(const debugger_listing&) = delete;
  ~debugger_listing();

  struct entry {
    atomic<const region*> runs{nullptr};
  };

 private:
  entry& entry_;
};

}  // namespace weft::detail
