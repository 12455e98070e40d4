#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace weft::detail {

/// How many processors this process can keep busy: the smaller of its affinity mask and its cgroup's quota.
[[nodiscard]] std::size_t usable_processors();

/// The tightest CPU quota of the process's cgroup and its ancestors, rounded up to whole processors.
/// `proc` and `sys` are looked for under `root`.
[[nodiscard]] std::optional<std::size_t> cgroup_quota(const std::filesystem::path& root);

}  // namespace weft::detail
