weft_add_tests(supervise
  SOURCES actor_test.cpp context_test.cpp harness.cpp ledger_test.cpp races_test.cpp stop_test.cpp supervisor_test.cpp
          values_test.cpp work_group_test.cpp
  SEES supervise)

add_library(foreign_macros OBJECT foreign_macros.cpp)
target_link_libraries(foreign_macros PRIVATE weft::weft)
target_compile_options(foreign_macros PRIVATE -Wshadow)
weft_enable_warnings(foreign_macros)
