weft_add_tests(pool
  SOURCES
    context_test.cpp
    join_test.cpp
    loop_test.cpp
    onetbb_loop.cpp
    pools.cpp
    process_test.cpp
    reduce_test.cpp
    sort_test.cpp
    threads_test.cpp
  USES TBB::tbb
  SEES pool)
set_source_files_properties(onetbb_loop.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all SKIP_PRECOMPILE_HEADERS ON)

# The host does not link weft, so the library first enters its process through dlopen.
add_library(test_plugin MODULE plugin.cpp)
target_link_libraries(test_plugin PRIVATE weft::weft)
add_executable(test_plugin_host plugin_host.cpp)
target_compile_features(test_plugin_host PRIVATE cxx_std_20)
target_link_libraries(test_plugin_host PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
add_test(NAME pool.plugin COMMAND test_plugin_host $<TARGET_FILE:test_plugin>)
set_tests_properties(pool.plugin PROPERTIES LABELS behaviour TIMEOUT 300)
