// expect: pass f first
#include <weft/scope.hpp>

void misuse() {
  weft::with_scope([](weft::scope&) {});
}
