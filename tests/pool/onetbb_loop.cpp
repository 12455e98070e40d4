#include "onetbb_loop.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <weft/detail/atomic.hpp>

namespace weft::test {

void onetbb_loop(int count, const std::function<void(int)>& body) {
  struct edges {
    char start = 0, end = 0;
    ~edges() { detail::announce_acquire(&end); }
  } const loop;
  struct visit {
    explicit visit(const edges& whole) noexcept : of(whole) { detail::announce_acquire(&of.start); }
    ~visit() { detail::announce_release(&of.end); }
    const edges& of;
  };
  detail::announce_release(&loop.start);
  tbb::parallel_for(0, count, [&](int index) {
    const visit ordered(loop);
    body(index);
  });
}

}  // namespace weft::test
