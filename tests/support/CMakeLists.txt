add_library(weft_test_support STATIC child_process.cpp fixture.cpp main.cpp)
target_include_directories(weft_test_support PUBLIC ..)
target_link_libraries(weft_test_support PUBLIC weft::weft Catch2::Catch2)
# Most of the suite's time is compiling it, so the tests are lightly optimised whatever the build type.
target_compile_options(weft_test_support PUBLIC -O1 -g1)
target_precompile_headers(weft_test_support PRIVATE test.hpp)
set_source_files_properties(main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -O0)
weft_enable_warnings(weft_test_support)
