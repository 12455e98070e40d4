// expect: a sync_scope cannot run a pausing task
#include <weft/scope.hpp>

void misuse(weft::sync_scope& s) {
  s.spawn([](weft::fiber&) {});
}
