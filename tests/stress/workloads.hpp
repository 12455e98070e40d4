#pragma once

// Programs whose shape is drawn from a seed. Each is the root of a run, ends by itself, and keeps its books.

#include <cstdint>
#include <functional>

#include <weft/fiber.hpp>

#include "audit.hpp"

namespace weft::stress {

using root = std::function<void(fiber&)>;
/// Makes a run of its argument, and returns once that run has ended.
using runner = std::function<void(const root&)>;

using workload = void (*)(const runner& run, findings& found, std::uint64_t seed);

/// Nested scopes, tasks of both kinds, forks, limits, crashes, deadlines, shields, locks and channels.
void run_random_program(const runner& run, findings& found, std::uint64_t seed);

/// A tree of supervisors of every strategy, with work groups and actors, under crashes, requests, kills and deadlines.
void run_supervision_tree(const runner& run, findings& found, std::uint64_t seed);

/// Echo traffic over loopback sockets, cut short by deadlines and crashes. It cannot be simulated.
void run_echo_traffic(const runner& run, findings& found, std::uint64_t seed);

/// Runs `body`, accounts for what it throws, and closes the books.
void run_audited(const runner& run, audit& books, const root& body);

}  // namespace weft::stress
