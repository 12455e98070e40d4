// expect: cannot take a lambda with captures
#include <weft/lent.hpp>

auto borrow(int& count) {
  return weft::lend([&count] { ++count; });
}
