#pragma once

// Refuses the settings under which a program would link with the library and then misread its objects.

#include <version>

#if defined(_GLIBCXX_DEBUG)
#error "weft: _GLIBCXX_DEBUG changes the containers that the library shares with you. Use _GLIBCXX_ASSERTIONS."
#endif

#if defined(__GLIBCXX__) && !_GLIBCXX_USE_CXX11_ABI
#error "weft: the library uses the std::string of C++11. Compile without _GLIBCXX_USE_CXX11_ABI=0."
#endif

#if !defined(__cpp_rtti)
#error "weft: exceptions and actors are told apart by type. Compile without -fno-rtti."
#endif
