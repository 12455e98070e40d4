// expect: cannot have captures
#include <weft/child.hpp>

weft::child_spec spec(int port) {
  return weft::child("a", [port] { return port; });
}
