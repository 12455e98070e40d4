// expect: cannot pause
#include <weft/parallel_for.hpp>

void loop() {
  weft::parallel_for(0, 9, [](weft::fiber&, int) {});
}
