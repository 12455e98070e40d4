#pragma once

// State that the whole process shares, and what becomes of it in the child of a `fork()`.

#include <cstdint>
#include <memory>

#include <weft/detail/atomic.hpp>

namespace weft::detail {

[[gnu::visibility("hidden")]] extern std::uint32_t forks_with_threads;  // written only while a child has one thread

/// How often this process's ancestors called `fork()` while they had other threads. The threads and held locks of an
/// earlier generation do not exist here.
[[nodiscard]] inline std::uint32_t process_generation() noexcept { return forks_with_threads; }

/// The process's one `T`, made on first use. It is never destroyed, because threads may use it during exit, and the
/// child of a `fork()` gets a new one. When threads race to make it, the losers' are destroyed unused.
template <class T>
T& per_process() {
  struct instance {
    std::uint32_t generation = process_generation();
    instance* inherited = nullptr;  // keeps the parent's reachable, for leak checkers
    T value{};
  };
  static constinit atomic<instance*> latest{nullptr};
  instance* seen = latest.load(acquire);
  if (seen != nullptr && seen->generation == process_generation()) [[likely]]
    return seen->value;
  auto made = std::make_unique<instance>();
  made->inherited = seen;
  return latest.compare_exchange(seen, made.get()) ? made.release()->value : seen->value;
}

}  // namespace weft::detail
