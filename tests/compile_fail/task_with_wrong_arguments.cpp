// expect: use std::ref to pass a reference
#include <weft/scope.hpp>

void misuse(weft::scope& s, int counter) {
  s.spawn([](int& n) { ++n; }, counter);
}
