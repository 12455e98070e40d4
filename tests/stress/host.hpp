#pragma once

// What the stress program asks of the machine.

#include <sched.h>

#include <cstddef>
#include <cstdint>
#include <string>

namespace weft::stress {

/// The processors that the process was started with.
class processors {
 public:
  processors();
  /// Moves every thread of the process to one of them.
  void use_one(std::uint64_t choice) const;
  void use_all() const;

 private:
  cpu_set_t allowed_{};
};

struct memory_use {
  std::size_t heap = 0;
  std::size_t resident = 0;

  [[nodiscard]] static memory_use now();
  [[nodiscard]] std::string text() const;
};

}  // namespace weft::stress
