// expect: returns void
#include <weft/work_group.hpp>

void start(const weft::work_group& group) {
  group.spawn([] { return 1; });
}
