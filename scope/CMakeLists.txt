weft_add_module(scope
  SEES fibers
  SOURCES
    src/crashed.cpp
    src/debug_layout.cpp
    src/dump.cpp
    src/failure_log.cpp
    src/interrupter.cpp
    src/post_office.cpp
    src/run_main.cpp
    src/run_state.cpp
    src/runtime.cpp
    src/scope.cpp
    src/scope_state.cpp
    src/simulate.cpp
    src/task_record.cpp
  UNINSTRUMENTED src/signal_trap.cpp)
