// expect: in a range that is not const
#include <weft/parallel_sort.hpp>

void sort(const std::vector<int>& values) { weft::parallel_sort(values); }
