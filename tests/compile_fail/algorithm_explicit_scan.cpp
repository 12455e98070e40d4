// expect: the items of a scan must convert implicitly to its totals
#include <weft/parallel_scan.hpp>

using list = std::vector<int>;

struct append {
  list operator()(list front, int item) const;
  list operator()(list front, list back) const;
};

void prefixes(const list& items, list* out) { weft::parallel_inclusive_scan(items, out, append{}, list{}); }
