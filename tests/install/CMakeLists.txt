# Each test builds the tutorial outside the checkout, in one of the ways that a user can get weft.
foreach(way IN ITEMS find_package pkg_config fetch_content deb)
  add_test(NAME install.${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${way} ${PROJECT_BINARY_DIR})
  set_tests_properties(install.${way} PROPERTIES LABELS install SKIP_RETURN_CODE 77 TIMEOUT 900
                                                 ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
endforeach()

# The consumer's own source is a target here too, so that it is in the compilation database.
add_executable(test_install_asio EXCLUDE_FROM_ALL consumer/asio.cpp)
target_link_libraries(test_install_asio PRIVATE weft::weft)
