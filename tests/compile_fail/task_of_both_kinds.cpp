// expect: could be sync or pausing
#include <weft/scope.hpp>

#include <functional>

void misuse(weft::scope& s) {
  s.spawn(std::bind([](int) {}, 1));  // NOLINT(modernize-avoid-bind)
}
