// Boost.Sort's parallel sorts.
#include <boost/sort/sort.hpp>

#include "works/sorting.hpp"

int main(int argc, char** argv) {
  using namespace bench;
  const auto count = [] { return static_cast<std::uint32_t>(threads()); };
  return run(
      argc, argv,
      {
          sort_works([count](auto& keys) { boost::sort::block_indirect_sort(keys.begin(), keys.end(), count()); }),
          stable_sort_works([count](auto& keys) { boost::sort::sample_sort(keys.begin(), keys.end(), count()); }),
      });
}
