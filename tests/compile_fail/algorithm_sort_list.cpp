// expect: sorting needs a range with random access
#include <list>

#include <weft/parallel_sort.hpp>

void sort(std::list<int>& values) { weft::parallel_sort(values); }
