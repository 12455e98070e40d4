// Boost.Sort's parallel sorts.
#include <boost/sort/sort.hpp>

#include "works/sorting.hpp"

namespace bench {

std::vector<work_table> program_works() {
  const auto count = [] { return static_cast<std::uint32_t>(threads()); };
  return {
      sort_works([count](auto& keys) { boost::sort::block_indirect_sort(keys.begin(), keys.end(), count()); }),
      stable_sort_works([count](auto& keys) { boost::sort::sample_sort(keys.begin(), keys.end(), count()); }),
  };
}

}  // namespace bench
