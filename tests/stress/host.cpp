#include "host.hpp"

#include <malloc.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace weft::stress {
namespace {

void confine_every_thread(const cpu_set_t& set) {
  // A thread that has just ended is refused, which does no harm.
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task"))
    sched_setaffinity(std::stoi(thread.path().filename()), sizeof set, &set);
}

}  // namespace

processors::processors() { sched_getaffinity(0, sizeof allowed_, &allowed_); }

void processors::use_one(std::uint64_t choice) const {
  int number = -1;
  for (std::uint64_t remaining = (choice % CPU_COUNT(&allowed_)) + 1; remaining != 0;) {
    ++number;
    if (CPU_ISSET(number, &allowed_)) --remaining;
  }
  cpu_set_t one{};
  CPU_SET(number, &one);
  confine_every_thread(one);
}

void processors::use_all() const { confine_every_thread(allowed_); }

memory_use memory_use::now() {
  const struct mallinfo2 heap = mallinfo2();
  std::size_t mapped_pages = 0;
  std::size_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return {heap.uordblks + heap.hblkhd, resident_pages * static_cast<std::size_t>(sysconf(_SC_PAGESIZE))};
}

std::string memory_use::text() const {
  return "heap " + std::to_string(heap >> 10U) + " KiB, resident " + std::to_string(resident >> 10U) + " KiB";
}

}  // namespace weft::stress
