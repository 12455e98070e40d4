weft_add_module(supervise
  SOURCES
    src/child_attempt.cpp
    src/group_keeper.cpp
    src/keeper.cpp
    src/ledger.cpp
    src/mailbox.cpp
    src/policy.cpp
    src/registry.cpp
    src/shared.cpp
    src/stop.cpp
    src/supervisor.cpp
    src/supervisor_keeper.cpp
  SEES scope)
