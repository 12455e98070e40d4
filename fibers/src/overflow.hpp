#pragma once

#include "stack_pool.hpp"

namespace weft::detail {

/// While it exists, a task of this thread that overflows its stack is named before the process ends.
/// Any other fault goes to the handler that was there before.
class overflow_watch {
 public:
  /// The handler needs a stack of its own, which comes from `stacks` unless the thread has one.
  explicit overflow_watch(stack_pool& stacks) noexcept;
  overflow_watch(const overflow_watch&) = delete;
  overflow_watch& operator=(const overflow_watch&) = delete;
  ~overflow_watch();

 private:
  stack_pool& stacks_;
  stack_memory signal_stack_;
};

}  // namespace weft::detail
