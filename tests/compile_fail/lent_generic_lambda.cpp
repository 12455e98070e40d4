// expect: cannot take a lambda with captures
#include <weft/child.hpp>

weft::child_spec spec(int& total) {
  return weft::child("a", [](const auto& add) { add(1); }, [&total](auto amount) { total += amount; });
}
