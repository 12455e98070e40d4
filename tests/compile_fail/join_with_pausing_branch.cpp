// expect: use weft::all
#include <weft/join.hpp>

void misuse() {
  weft::join([](weft::fiber&) {}, [] {});
}
