weft_add_module(fibers
  SEES pool
  SOURCES
    src/blocking_pool.cpp
    src/carrier_cache.cpp
    src/compute.cpp
    src/inbox.cpp
    src/loop.cpp
    src/loop_group.cpp
    src/overflow.cpp
    src/poller_set.cpp
    src/select.cpp
    src/simulator.cpp
    src/stack_pool.cpp
    src/stall_watch.cpp
    src/waiter.cpp
  UNINSTRUMENTED src/carrier.cpp
  USES Boost::fiber Boost::context ${CMAKE_DL_LIBS})
