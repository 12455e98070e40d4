add_test(NAME stealing_model COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${CMAKE_CURRENT_BINARY_DIR}/spin)
# The script ends with 77 where Spin is not installed.
set_tests_properties(stealing_model PROPERTIES LABELS model SKIP_RETURN_CODE 77 TIMEOUT 600)
