// expect: this identity would narrow the result
#include <weft/parallel_reduce.hpp>

long sum(const std::vector<long>& sizes) { return weft::parallel_reduce(sizes, 0); }
