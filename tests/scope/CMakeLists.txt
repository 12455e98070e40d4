weft_add_tests(scope SOURCES scope_test.cpp)
