// expect: the std::string of C++11
#define _GLIBCXX_USE_CXX11_ABI 0
#include <weft/report.hpp>
