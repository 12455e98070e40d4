// expect: Use _GLIBCXX_ASSERTIONS
#define _GLIBCXX_DEBUG 1
#include <weft/errors.hpp>
