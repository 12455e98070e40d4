// weft's pausing tasks.
#include "weft/pausing.hpp"

namespace bench {

std::vector<work_table> program_works() { return {weft_works::table(), wait_works(), scope_works(), runtime_works()}; }

}  // namespace bench
