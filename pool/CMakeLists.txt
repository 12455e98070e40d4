weft_add_module(pool
  SOURCES
    src/block_cache.cpp
    src/context.cpp
    src/cpu_count.cpp
    src/deadline.cpp
    src/environment.cpp
    src/errors.cpp
    src/fork.cpp
    src/fork_stack.cpp
    src/futex.cpp
    src/job_queue.cpp
    src/os_thread.cpp
    src/pool.cpp
    src/process.cpp
    src/rearrange.cpp
    src/region.cpp
    src/report.cpp
    src/scratch.cpp
    src/search.cpp
    src/sorting_network.cpp
    src/strand.cpp
    src/settings.cpp
    src/trace.cpp
    src/trace_file.cpp
    src/watchdog.cpp
  UNINSTRUMENTED src/onetbb.cpp
  USES TBB::tbb Threads::Threads)
