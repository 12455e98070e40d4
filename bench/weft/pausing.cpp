// weft's pausing tasks.
#include "weft/pausing.hpp"

int main(int argc, char** argv) {
  using namespace bench;
  return run(argc, argv, {weft_works::table(), wait_works(), scope_works(), runtime_works()});
}
