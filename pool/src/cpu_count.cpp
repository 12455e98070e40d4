#include "cpu_count.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string>

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

/// Version 2 keeps both numbers in one file and version 1 in two. "max" and -1 mean no quota.
std::optional<std::size_t> quota_of(const fs::path& group) {
  long long quota = 0;
  long long period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<std::size_t>(((quota - 1) / period) + 1);
}

}  // namespace

std::optional<std::size_t> cgroup_quota(const fs::path& root) {
  std::optional<std::size_t> tightest;
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, group)) {
    if (!controllers.empty() && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    // A container often sees its own group as the top of the mount, so missing levels are expected.
    for (fs::path level = fs::path(group).relative_path();; level = level.parent_path()) {
      if (const auto quota = quota_of(root / "sys/fs/cgroup" / controllers / level))
        tightest = std::min(tightest.value_or(*quota), *quota);
      if (level.empty()) break;
    }
  }
  return tightest;
}

std::size_t usable_processors() {
  static const std::optional<std::size_t> quota = cgroup_quota("/");
  std::array<cpu_set_t, 8> mask{};  // the kernel supports at most 8192 processors
  sched_getaffinity(0, sizeof mask, mask.data());
  const auto allowed = static_cast<std::size_t>(std::max(CPU_COUNT_S(sizeof mask, mask.data()), 1));
  return std::min(allowed, quota.value_or(allowed));
}

}  // namespace weft::detail
