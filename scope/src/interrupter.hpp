#pragma once

#include "stall_watch.hpp"

namespace weft::detail {

/// Lets a signal, stop token or deadline reach work that holds a fiber thread, as sync work does at `parallelism::no`.
/// What `weft::spawn`, a supervisor or a work group owns is stopped by a task, which cannot run if it shares that
/// thread. So the watchdog does what it would: it cancels the spawned task or child around the holder, after its grace.
void interrupt_holder(const loop& held, long_turn& turn) noexcept;

}  // namespace weft::detail
