#pragma once

// Reading weft's environment variables. An empty one counts as unset.

#include <cstdint>
#include <optional>
#include <string>

namespace weft::detail {

/// The value without the white space around it.
[[nodiscard]] std::string setting(const char* name);

/// Throws a `usage_error` that names the variable unless it is unset, or a whole number from `least` to `most`.
[[nodiscard]] std::optional<std::uint64_t> numeric_setting(const char* name, std::uint64_t least, std::uint64_t most);

}  // namespace weft::detail
