# Refuses a platform that weft cannot run on, before the compiler does so less clearly.

include(CheckCXXSourceCompiles)

function(weft_check_platform)
  if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    message(FATAL_ERROR "weft runs only on Linux, not ${CMAKE_SYSTEM_NAME}: it is built on futex and membarrier.")
  endif()

  set(CMAKE_CXX_STANDARD 20)
  set(compiler "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
  check_cxx_source_compiles([[
    #include <version>
    static_assert(_GLIBCXX_RELEASE >= 12);
    int main() {}]] WEFT_HAS_LIBSTDCXX)
  if(NOT WEFT_HAS_LIBSTDCXX)
    unset(WEFT_HAS_LIBSTDCXX CACHE)
    message(FATAL_ERROR "weft needs libstdc++ 12 or later, because it reads that library's std::exception_ptr, and "
                        "${compiler} is set up with an older or different one. "
                        "Use g++ 12 or later, or clang 19 or later with -stdlib=libstdc++.")
  endif()

  check_cxx_source_compiles([[
    #include <source_location>
    int main() { return std::source_location::current().line(); }]] WEFT_HAS_SOURCE_LOCATION)
  if(NOT WEFT_HAS_SOURCE_LOCATION)
    unset(WEFT_HAS_SOURCE_LOCATION CACHE)
    message(FATAL_ERROR "weft needs std::source_location, which ${compiler} lacks. "
                        "Use g++ 12 or later, or clang 19 or later.")
  endif()
endfunction()
