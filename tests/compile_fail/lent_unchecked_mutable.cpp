// expect: nor be a mutable lambda
#include <weft/child.hpp>

weft::child_spec spec() {
  return weft::child("a", weft::unchecked([count = 0]() mutable { ++count; }));
}
