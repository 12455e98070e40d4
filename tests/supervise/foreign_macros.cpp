// weft's headers must compile after those of libraries that define lower-case macros.

#include <boost/fiber/all.hpp>

// Qt's keywords. It defines some as nothing, which could change the meaning of code that still compiles.
// NOLINTBEGIN(readability-identifier-naming)
#define slots @
#define signals @
#define foreach @
#define forever @
#define timeout(delay) @  // curses
// NOLINTEND(readability-identifier-naming)

#include <weft/weft.hpp>
