weft_add_tests(fibers USES Boost::fiber Boost::context SOURCES
  asio_test.cpp
  channel_test.cpp
  locks_test.cpp
  loop_test.cpp
  stack_test.cpp
  wait_test.cpp)
