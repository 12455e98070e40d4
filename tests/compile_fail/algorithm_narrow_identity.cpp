// expect: this identity would narrow the result
#include <weft/parallel_reduce.hpp>

double sum() {
  return weft::parallel_reduce(0, 9, 0, [](int i) { return i * 0.5; }, std::plus{});
}
