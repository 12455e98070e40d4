# How weft's modules are compiled, and linked into one library.

function(weft_enable_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic
                                           $<$<BOOL:${WEFT_WARNINGS_AS_ERRORS}>:-Werror>)
  # clang 19 blames the caller of std::stable_sort for what libstdc++ 12 has deprecated inside it.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
endfunction()

# weft_add_module(<name> SOURCES ... [UNINSTRUMENTED ...] [SEES <module>] [USES <library>...])
#
# A module sees only the module it names and what that one sees, so an include the wrong way does not compile.
# UNINSTRUMENTED sources run where no sanitizer can follow: in a signal handler, or among oneTBB's or Boost's code.
function(weft_add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SEES" "SOURCES;UNINSTRUMENTED;USES")
  set(target weft_${name})
  add_library(${target} OBJECT ${arg_SOURCES} ${arg_UNINSTRUMENTED})
  set_source_files_properties(${arg_UNINSTRUMENTED} PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition -fno-plt -fstack-clash-protection)
  # A parent project that has not chosen how to optimise would otherwise get an unoptimised scheduler.
  if(NOT CMAKE_CXX_FLAGS MATCHES "(^| )-O")
    target_compile_options(${target} BEFORE PRIVATE $<$<CONFIG:>:-O2>)
  endif()
  target_include_directories(${target} PUBLIC include src)
  target_link_libraries(${target} PUBLIC Boost::headers PRIVATE ${arg_USES})
  if(arg_SEES)
    target_link_libraries(${target} PUBLIC weft_${arg_SEES})
  endif()
  weft_enable_warnings(${target})
  install(DIRECTORY include/ TYPE INCLUDE)
endfunction()

# The library is always shared and exports only weft's names. A sanitized program then cannot replace the library's
# copies of Boost's inline functions with instrumented ones, and a process holds one copy of the per-thread state.
function(weft_add_library)
  add_library(weft SHARED)
  add_library(weft::weft ALIAS weft)
  foreach(module IN LISTS ARGN)
    target_link_libraries(weft PRIVATE $<BUILD_INTERFACE:weft_${module}>)
    target_include_directories(weft PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${module}/include>)
  endforeach()
  target_link_libraries(weft PUBLIC Boost::headers Threads::Threads)
  target_compile_features(weft PUBLIC cxx_std_20)
  # Without probes a large frame could jump over the guard of a fiber's stack.
  target_compile_options(weft INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-fstack-clash-protection>)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  # nodelete: weft's threads may outlive a plug-in that brought the library in.
  target_link_options(weft PRIVATE LINKER:--version-script=${exports} LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
  set_target_properties(weft PROPERTIES LINK_DEPENDS ${exports} VERSION ${PROJECT_VERSION}
                                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endfunction()
