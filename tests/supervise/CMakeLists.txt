weft_add_tests(supervise
  SOURCES actor_test.cpp context_test.cpp harness.cpp ledger_test.cpp races_test.cpp stop_test.cpp supervisor_test.cpp
          values_test.cpp work_group_test.cpp
  SEES supervise)
