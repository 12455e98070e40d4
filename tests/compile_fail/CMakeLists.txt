# Each file is a misuse. Its line `// expect: TEXT` names the message, which must be the only error.
file(GLOB cases CONFIGURE_DEPENDS *.cpp)
set(includes "$<TARGET_PROPERTY:weft,INTERFACE_INCLUDE_DIRECTORIES>")
foreach(case IN LISTS cases)
  cmake_path(GET case STEM name)
  add_test(NAME compile_fail.${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${case} ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only
                   "-I$<JOIN:${includes},;-I>"
           COMMAND_EXPAND_LISTS)
  set_tests_properties(compile_fail.${name} PROPERTIES LABELS compile_fail)
endforeach()
