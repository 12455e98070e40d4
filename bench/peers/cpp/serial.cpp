// Serial code: plain loops, the standard library, and Boost's pdqsort.
#include <algorithm>
#include <boost/sort/pdqsort/pdqsort.hpp>
#include <numeric>

#include "works/loops.hpp"
#include "works/recursion.hpp"

namespace bench {

std::vector<work_table> program_works() {
  const auto loop = [](std::int64_t count, auto body) {
    for (std::int64_t i = 0; i < count; ++i) body(i);
  };
  const auto pipe = [loop](std::int64_t count, auto stage, auto sink) {
    loop(count, [&](std::int64_t i) { sink(stage(i)); });
  };
  return {
      recursion_works<no_forks>::table(),
      loop_works(loop),
      uneven_loop_works(loop),
      pipeline_works(pipe),
      reduce_works([](const numbers& values) { return std::reduce(values.begin(), values.end()); }),
      scan_works([](const numbers& in, numbers& out) { std::inclusive_scan(in.begin(), in.end(), out.begin()); }),
      transform_works([](const numbers& in, numbers& out, auto fn) { std::ranges::transform(in, out.begin(), fn); }),
      for_each_works(std::ranges::for_each),
      find_works(std::ranges::find_if),
      sort_works([](auto& keys) { boost::sort::pdqsort(keys.begin(), keys.end()); }),
      stable_sort_works(std::ranges::stable_sort),
  };
}

}  // namespace bench
