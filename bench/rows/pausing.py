"""The rows of pausing work."""

from functools import partial

from driver.model import (ASIO, BOOST_FIBER, GO, ONETBB, SERIAL, TOKIO, Peer, Row, Section, Target, also, at_most,
                          faster, linear, vary, within)

ALL = [BOOST_FIBER, TOKIO, GO]
THREAD = Peer("std::thread", is_rival=False, work="thread_lateness")
OneThread = partial(Row, threads=1)

ROUND_TRIP = OneThread("round_trip", "channel round trip", "round_trip", 10**4, ALL, [faster(2, *ALL)], headline=True)
STREAM = OneThread("stream", "channel stream, capacity 128", "stream", 10**5, ALL,
                   [faster(2, GO), faster(1, BOOST_FIBER)], headline=True)
SPAWN_JOIN = OneThread("spawn_join", "spawn and join in a scope, one at a time", "spawn_join", 10**4, ALL,
                       [faster(2, *ALL)], headline=True)
YIELD = OneThread("yield", "yield", "yield", 10**4, ALL, [faster(1.25, *ALL)], headline=True)

TARGETS = [
    ROUND_TRIP,
    STREAM,
    SPAWN_JOIN,
    OneThread("spawn_batch", "spawn and join in a scope, 1,000 at a time", "spawn_batch", 10**3, ALL, [faster(2, *ALL)],
              headline=True),
    YIELD,
    OneThread("park_cancel", "park 100,000 tasks, then cancel them, each", "park_cancel", 10**5, [GO], [within(7, GO)],
              slow=True, headline=True),
    OneThread("parked_memory", "memory of a parked task, with page tables", "parked_memory", 10**5, [GO],
              [at_most(7000, "under 7 KB")], unit="bytes", slow=True),
    Row("timer_lateness", "p99 lateness of a 1 ms timer, pool saturated", "timer_lateness", 300, [THREAD],
        [Target("within 200 µs of std::thread", [THREAD], lambda best: best + 200e3)]),
    OneThread("echo.1", "loopback echo, 1 connection", "echo", 1, [ASIO], [faster(0.9, ASIO)], program="echo",
              headline=True),
    OneThread("echo.1000", "loopback echo, 1,000 connections", "echo", 1000, [ASIO], [faster(0.9, ASIO)],
              program="echo", headline=True),
    Row("idle", "an idle runtime, over 300 ms", "idle", 300, targets=[at_most(0, "none")], unit="wake-ups",
        slow=True),
]

CHANNELS = [
    *(vary(row, "no") for row in [ROUND_TRIP, STREAM, SPAWN_JOIN, YIELD]),
    vary(ROUND_TRIP, "2", size=2000),
    vary(STREAM, "2"),
    *also("2", OneThread("rendezvous", "round trip on rendezvous channels", "rendezvous", 2000, [GO])),
    *also("2 8", OneThread("many_to_many", "8 senders and 8 receivers on a channel", "many_to_many", 10**4,
                           [BOOST_FIBER, GO])),
    OneThread("ring", "a token round 1,000 tasks, per hop", "ring", 1000, [BOOST_FIBER, GO]),
    *also("2", OneThread("select", "`select` over two streams", "select", 10**4, [GO])),
    OneThread("try_send", "`try_send` and `try_recv`", "try_send", 1),
    Row("send_blocking", "stream from a plain thread", "send_blocking", 10**5),
    Row("recv_blocking", "stream to a plain thread", "recv_blocking", 10**5),
    OneThread("mutex", "`mutex`, uncontended", "mutex", 10**4, [BOOST_FIBER, TOKIO]),
    *also("2",
          OneThread("mutex.contended", "`mutex`, 4 tasks", "mutex_contended", 1000, [BOOST_FIBER, TOKIO]),
          OneThread("semaphore", "`semaphore` of 2, 4 tasks", "semaphore", 1000),
          OneThread("event", "`event`, set and awaited", "event", 1000),
          OneThread("condition", "`condition`, taking turns", "condition", 1000)),
]

TASKS = [
    OneThread("skynet", "skynet by tasks, 10^5 leaves, each", "skynet", 10**5, ALL, slow=True),
    OneThread("sleepers", "10^4 tasks that sleep for 1 ms, each", "sleepers", 10**4, ALL),
    OneThread("timeout", "`timeout` that does not expire", "timeout", 1000, [GO]),
    OneThread("timeout.expired", "`timeout` that expires", "timeout_expired", 1),
    OneThread("scope", "an empty scope", "scope", 1),
    OneThread("crash", "a scope whose task crashes", "crash", 1),
    OneThread("all", "`all` of two pausing tasks", "all", 1),
    OneThread("race", "`race` with a parked loser", "race", 1),
    OneThread("background", "a scope with a parked background task", "background", 1),
    *also("no",
          Row("spawn_sync", "10^4 sync tasks in a pausing scope, each", "spawn_sync", 10**4),
          Row("spawn_wait", "`spawn_wait` of sync tasks under a limit of 8, each", "spawn_wait", 1000),
          Row("detached", "`weft::spawn` and join, one at a time", "detached", 1),
          Row("detached.batch", "`weft::spawn` and join, 1,000 at a time", "detached", 1000),
          Row("compute", "`compute`", "compute", 1),
          Row("blocking", "`blocking`", "blocking", 1),
          Row("pipeline.light", "`pipeline`, per item of 100 ns", "pipeline", 100, [SERIAL, ONETBB]),
          Row("pipeline.heavy", "`pipeline`, per item of 20 µs", "pipeline", 20_000, [SERIAL, ONETBB])),
    Row("compute.burst", "`compute` after 10 ms idle", "compute_burst", 10),
    *linear("park_cancel", "parking and cancelling 200,000 tasks", "park_cancel", 200_000, threads=1),
    *linear("spawn_batch", "10^6 pausing tasks in one scope", "spawn_batch", 10**6, threads=1),
    *linear("sleepers", "10^5 sleeping tasks", "sleepers", 10**5, threads=1),
]

RUNTIME = [
    *also("no",
          Row("run", "`run` of an empty root", "run", 1),
          Row("post", "`post` and wait", "post", 1),
          Row("install", "`install`", "install", 1),
          Row("runtime", "making a runtime, using its pool once and destroying it", "runtime", 1)),
    OneThread("dump", "`dump` of 1,000 tasks, each", "dump", 1000),
    OneThread("simulate", "a simulated hour's sleep", "simulate", 1000),
]

SECTIONS = [
    Section("pausing", "Pausing work", TARGETS),
    Section("pausing", "Channels and locks", CHANNELS),
    Section("pausing", "Tasks and scopes", TASKS),
    Section("pausing", "The runtime", RUNTIME),
]
