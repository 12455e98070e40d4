if(NOT WEFT_BUILD_EXAMPLES)
  return()
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter)

file(GLOB scripts CONFIGURE_DEPENDS *_test.py)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM stem)
  string(REGEX REPLACE "_test$" "" example ${stem})
  foreach(setting no yes)
    add_test(NAME examples.${example}.${setting} COMMAND Python3::Interpreter -B -m unittest ${stem}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set(environment EXAMPLE=$<TARGET_FILE:${example}> WEFT_PARALLELISM=${setting} WEFT_THREADS=3
                    "BOOST_HEADERS=$<TARGET_PROPERTY:Boost::headers,INTERFACE_INCLUDE_DIRECTORIES>/boost")
    set_tests_properties(examples.${example}.${setting} PROPERTIES LABELS examples TIMEOUT 300
                                                                   ENVIRONMENT "${environment}")
  endforeach()
endforeach()
