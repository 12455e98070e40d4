# Each test builds the tutorial outside the checkout, in one of the ways that a user can get weft.
foreach(way IN ITEMS find_package pkg_config fetch_content deb)
  add_test(NAME install.${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${way} ${PROJECT_BINARY_DIR})
  set_tests_properties(install.${way} PROPERTIES LABELS install SKIP_RETURN_CODE 77 TIMEOUT 900
                                                 ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
endforeach()

# The consumer's own sources are a target here too, so that they are in the compilation database.
add_library(test_install_sources OBJECT EXCLUDE_FROM_ALL consumer/asio.cpp consumer/asio_plugin.cpp
                                                         consumer/asio_plugin_host.cpp)
target_link_libraries(test_install_sources PRIVATE weft::weft)
