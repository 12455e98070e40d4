# Boost.Process became a compiled library in 1.86. Before that its headers needed Boost.Filesystem.
if(Boost_VERSION VERSION_LESS 1.86)
  set(process_library filesystem)
else()
  set(process_library process)
endif()
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS program_options ${process_library})
find_package(ZLIB REQUIRED)

add_library(example_command_line STATIC command_line.cpp)
target_compile_features(example_command_line PUBLIC cxx_std_20)
target_link_libraries(example_command_line PRIVATE Boost::program_options)
weft_enable_warnings(example_command_line)

# add_example(<name> [<library>...]) builds <name>.cpp.
function(add_example name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE weft::weft ${ARGN})
  weft_enable_warnings(${name})
endfunction()

add_example(parallel_gzip example_command_line ZLIB::ZLIB)
add_example(heat_solver example_command_line TBB::tbb)
add_example(tutorial)
add_example(word_count example_command_line)
add_example(http_service example_command_line)
add_example(worker_process example_command_line Boost::${process_library})
