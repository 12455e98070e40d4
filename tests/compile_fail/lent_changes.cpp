// expect: must not change or consume
#include <weft/child.hpp>

weft::child_spec spec() {
  return weft::child("a", [](weft::fiber& /*f*/, int& count) { ++count; }, 0);
}
