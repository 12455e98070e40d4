find_package(Python3 REQUIRED COMPONENTS Interpreter)

set(includes $<TARGET_PROPERTY:weft,INTERFACE_INCLUDE_DIRECTORIES> $<TARGET_PROPERTY:TBB::tbb,INTERFACE_INCLUDE_DIRECTORIES>)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page IN LISTS pages ITEMS ${CMAKE_CURRENT_SOURCE_DIR}/rotten.md)
  cmake_path(GET page STEM name)
  add_test(NAME docs.${name} COMMAND_EXPAND_LISTS
           COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/compile_blocks.py ${page} ${CMAKE_CXX_COMPILER}
                   -fopenmp "-I$<JOIN:${includes},;-I>")
  set_tests_properties(docs.${name} PROPERTIES LABELS docs)
endforeach()
set_tests_properties(docs.rotten PROPERTIES PASS_REGULAR_EXPRESSION "rotten.md:6:[0-9]+: error")
