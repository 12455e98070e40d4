#pragma once

#include <string>

namespace weft::detail {

class environment;

/// The text of `runtime::dump`.
[[nodiscard]] std::string dump_tasks(environment& env);

}  // namespace weft::detail
