// expect: a background task must be pausing
#include <weft/scope.hpp>

void misuse(weft::scope& s) {
  s.spawn_background([] {});
}
