// A shared library that uses weft, for plugin_host.cpp.

#include <weft/parallel_reduce.hpp>
#include <weft/runtime.hpp>

extern "C" long sum_below(long limit) {
  static const weft::runtime own({.threads = 4});
  const auto sum = [=] { return weft::parallel_reduce(0, limit, 0L, [](long i) { return i; }); };
  return (own.run(sum) + sum()) / 2;
}
