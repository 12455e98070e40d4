// expect: this scan would narrow its result
#include <weft/parallel_scan.hpp>

void scan(std::vector<double>& values) { weft::parallel_exclusive_scan(values, values.begin(), 0); }
