# One program for each area of weft and one for each peer. `weft_bench_all` builds them, and bench/run runs them.

find_package(benchmark 1.7 REQUIRED)

add_custom_target(weft_bench_all)
set(programs_dir ${CMAKE_CURRENT_BINARY_DIR})

add_library(weft_bench_harness STATIC harness/harness.cpp)
target_include_directories(weft_bench_harness PUBLIC .)
target_compile_features(weft_bench_harness PUBLIC cxx_std_20)
# g++ 12 vectorises few loops below -O3. Aligning them keeps a change of layout from passing for one of speed.
target_compile_options(weft_bench_harness PUBLIC -O3 -g1 -falign-loops=32)
target_link_libraries(weft_bench_harness PUBLIC benchmark::benchmark Boost::headers Threads::Threads)
weft_enable_warnings(weft_bench_harness)

# weft_add_bench(<name> <source>... [USES <library>...])
function(weft_add_bench name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES")
  set(target weft_bench_${name})
  add_executable(${target} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${target} PRIVATE weft_bench_harness ${arg_USES})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${programs_dir})
  weft_enable_warnings(${target})
  add_dependencies(weft_bench_all ${target})
endfunction()

weft_add_bench(sync weft/sync.cpp USES weft::weft)
weft_add_bench(pausing weft/pausing.cpp weft/waits.cpp weft/scopes.cpp weft/runtime.cpp USES weft::weft)
weft_add_bench(echo weft/echo.cpp USES weft::weft)
weft_add_bench(supervision weft/supervision.cpp USES weft::weft)

add_subdirectory(peers)

# What bench/run needs to time the compiler and to describe the build.
file(GENERATE OUTPUT build.ini CONTENT "[build]
compiler = ${CMAKE_CXX_COMPILER}
type = $<CONFIG>
includes = $<TARGET_PROPERTY:weft,INTERFACE_INCLUDE_DIRECTORIES>
tbb_includes = $<TARGET_PROPERTY:TBB::tbb,INTERFACE_INCLUDE_DIRECTORIES>
erl = ${WEFT_ERL}
[versions]
weft = ${PROJECT_VERSION}
${CMAKE_CXX_COMPILER_ID} C++ = ${CMAKE_CXX_COMPILER_VERSION}
oneTBB = ${TBB_VERSION}
Boost = ${Boost_VERSION}
Google Benchmark = ${benchmark_VERSION}
${peer_versions}")
