weft_add_tests(scope USES TBB::tbb SOURCES
  cancellation_test.cpp
  combinators_test.cpp
  crash_test.cpp
  interruption_test.cpp
  lifetime_test.cpp
  limit_test.cpp
  natural_calls_test.cpp
  run_main_test.cpp
  runtime_test.cpp
  scope_test.cpp
  simulation_test.cpp
  sync_join_test.cpp)
