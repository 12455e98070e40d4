// expect: cannot take a view
#include <string_view>

#include <weft/lent.hpp>

auto borrow(std::string_view text) { return weft::lend(text); }
