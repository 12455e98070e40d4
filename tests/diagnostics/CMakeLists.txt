set(sources inspection_test.cpp trace_test.cpp)

# A core file of a sanitized process would take terabytes, and two sanitizers cannot share one.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=")
  weft_add_tests(diagnostics SOURCES ${sources})
  return()
endif()

find_program(WEFT_GDB gdb)
if(WEFT_GDB AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  list(APPEND sources gdb_test.cpp)
  set(paths WEFT_GDB="${WEFT_GDB}" WEFT_STRIP="${CMAKE_STRIP}" WEFT_SCRIPT="${PROJECT_SOURCE_DIR}/tools/weft-gdb.py"
            WEFT_LIBRARY="$<TARGET_FILE:weft>" WEFT_SONAME="$<TARGET_SONAME_FILE_NAME:weft>")
  set_source_files_properties(gdb_test.cpp PROPERTIES COMPILE_DEFINITIONS "${paths}")
else()
  message(STATUS "The gdb script is not tested: that needs gdb and x86-64")
endif()
weft_add_tests(diagnostics SOURCES ${sources})

# Tests that a program sanitized without the library is sound, and that with `fault` planted it gets `report`.
function(weft_add_sanitizer_tests sanitizer fault report)
  set(program sanitized_${sanitizer})
  add_executable(${program} sanitized_program.cpp)
  target_link_libraries(${program} PRIVATE weft::weft -fsanitize=${sanitizer})
  # Unoptimised, because that compiles fastest. GCC warns of the fences in Asio's own headers.
  target_compile_options(${program} PRIVATE -O0 -g1 -fsanitize=${sanitizer} $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  # The program's copies of inline functions then cannot stand in for the library's.
  set_target_properties(${program} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  weft_enable_warnings(${program})
  add_test(NAME sanitizers.${sanitizer}_is_silent COMMAND ${program} sound)
  add_test(NAME sanitizers.${sanitizer}_finds_${fault} COMMAND ${program} ${fault})
  set_tests_properties(sanitizers.${sanitizer}_finds_${fault} PROPERTIES PASS_REGULAR_EXPRESSION "${report}")
  set_tests_properties(sanitizers.${sanitizer}_is_silent sanitizers.${sanitizer}_finds_${fault}
                       PROPERTIES LABELS sanitizers TIMEOUT 300)
endfunction()

weft_add_sanitizer_tests(address use_after_free "AddressSanitizer: heap-use-after-free")
weft_add_sanitizer_tests(thread race "ThreadSanitizer: data race")
