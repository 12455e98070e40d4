"""The rows of sync work. weft is called from a plain thread, with two threads, unless a row says otherwise."""

from driver.measure import COMPILER
from driver.model import (BOOST_SORT, ONETBB, OPENMP, RAYON, SERIAL, TASKFLOW, Peer, Row, Section, also, at_most,
                          faster, level, linear, vary, within)

FORKERS = [SERIAL, ONETBB, OPENMP, TASKFLOW, RAYON]
LOOPERS = [SERIAL, OPENMP, ONETBB]
SORTERS = [SERIAL, ONETBB, BOOST_SORT, TASKFLOW]
SPAWNERS = [ONETBB, OPENMP, TASKFLOW]
TBB_HEADER = Peer("oneTBB", work="oneapi/tbb.h")
EVERY_WAY = "task fiber no"

TARGETS = [
    Row("fib", "fib(39), a fork at every call", "fib", 39, [SERIAL, ONETBB, RAYON],
        [faster(35, ONETBB), faster(4, RAYON)], slow=True, headline=True),
    Row("tree.small", "sum of a pointer tree, 2^10 nodes", "tree_sum", 10, FORKERS, [within(3, SERIAL)], headline=True),
    Row("tree.large", "sum of a pointer tree, 2^24 nodes", "tree_sum", 24, [SERIAL, ONETBB, RAYON], [faster(1, SERIAL)],
        slow=True, headline=True),
    Row("queens", "14 queens, a fork per move", "queens", 14, [SERIAL, ONETBB, RAYON], [faster(1.8, SERIAL)],
        slow=True, headline=True),
    Row("long_leaf", "200 ms leaf under 20 forks of 10 ms", "long_leaf", 20, [ONETBB, RAYON],
        [at_most(210e6, "at most 210 ms")], slow=True, headline=True),
    Row("two_branches", "two 50 µs branches", "two_branches", 50, FORKERS, [faster(1, RAYON), within(1.3, ONETBB)],
        headline=True),
    Row("axpy.small", "`parallel_for` axpy, 1,000 floats", "axpy", 10**3, LOOPERS, [faster(3, OPENMP)], headline=True),
    Row("axpy.medium", "`parallel_for` axpy, 10^5 floats", "axpy", 10**5, LOOPERS, [level(OPENMP, ONETBB)],
        headline=True),
    Row("axpy.large", "`parallel_for` axpy, 10^7 floats", "axpy", 10**7, LOOPERS, [level(OPENMP, ONETBB)],
        headline=True),
    Row("uneven", "`parallel_for`, 10^4 uneven bodies", "uneven", 10**4, [*LOOPERS, TASKFLOW], [level(OPENMP, ONETBB)],
        headline=True),
    Row("sort", "sort 10^7 random 64-bit keys", "sort", 10**7, [*SORTERS, RAYON],
        [faster(3, ONETBB), faster(1.8, BOOST_SORT)], slow=True, headline=True),
    Row("tiny_tasks", "10^6 tiny sync tasks in one scope, each", "tiny_tasks", 10**6, SPAWNERS, [faster(4, ONETBB)],
        slow=True, headline=True),
    Row("integrate", "adaptive integration, a fork per interval", "integrate", 20, [SERIAL, ONETBB, OPENMP, TASKFLOW],
        [faster(8, ONETBB)], headline=True),
    Row("skynet", "skynet by forks, 10^5 leaves", "skynet", 10**5, FORKERS, [faster(8, ONETBB)]),
    Row("nested_loops", "nested loops, 64 by 16", "nested_loops", 64, LOOPERS, [faster(8, ONETBB)], headline=True),
    Row("header", "compiling `<weft/weft.hpp>`, against `<oneapi/tbb.h>`", "weft/weft.hpp", 1, [TBB_HEADER],
        [faster(1, TBB_HEADER)], program=COMPILER, slow=True, headline=True),
]

PROGRAMS = [
    *also("task fiber no 8", Row("fib.25", "fib(25)", "fib", 25, FORKERS)),
    *also("8", Row("unbalanced", "unbalanced tree search, 2,000 roots", "unbalanced", 2000, FORKERS)),
    Row("multiply", "recursive matrix multiply, order 256", "multiply", 256, [SERIAL, ONETBB, OPENMP, TASKFLOW]),
    Row("quicksort", "quicksort of 300,000 keys", "quicksort", 300_000, [SERIAL, ONETBB, OPENMP, TASKFLOW]),
    *also("task fiber", Row("burst", "two 200 µs branches after 10 ms idle", "burst", 200, FORKERS[1:])),
]

ALGORITHMS = [
    *also("task fiber no 8", Row("axpy.10k", "`parallel_for` axpy, 10^4 floats", "axpy", 10**4, LOOPERS)),
    *(row for work, call, peers in [
        ("reduce", "parallel_reduce", [SERIAL, ONETBB, OPENMP, TASKFLOW, RAYON]),
        ("for_each", "parallel_for_each", [SERIAL, ONETBB, TASKFLOW]),
        ("chunks", "parallel_for_chunks", []),
        ("transform", "parallel_transform", [SERIAL, ONETBB]),
        ("scan", "parallel_inclusive_scan", [SERIAL, ONETBB]),
        ("exclusive_scan", "parallel_exclusive_scan", []),
        ("find_if", "parallel_find_if", [SERIAL, TASKFLOW]),
    ] for row in [Row(f"{work}.small", f"`{call}`, 1,000 integers", work, 10**3, peers),
                  Row(f"{work}.large", f"`{call}`, 10^6 integers", work, 10**6, peers)]),
    *(vary(Row("reduce.large", "`parallel_reduce`, 10^6 integers", "reduce", 10**6, [ONETBB]), way)
      for way in EVERY_WAY.split()),
    Row("sort.small", "sort 1,000 keys", "sort", 10**3, SORTERS),
    *also("fiber no 8", Row("sort.medium", "sort 200,000 keys", "sort", 200_000, [ONETBB, BOOST_SORT])),
    Row("sort.repeated", "sort 10^6 keys of 16 values", "sort_repeated", 10**6, SORTERS),
    Row("sort.nearly_sorted", "sort 10^6 nearly sorted keys", "sort_nearly_sorted", 10**6, SORTERS),
    Row("sort.text", "sort 10^5 strings", "sort_text", 10**5, SORTERS),
    Row("stable_sort.small", "stable sort of 1,000 keys", "stable_sort", 10**3, [SERIAL, BOOST_SORT, RAYON]),
    Row("stable_sort.large", "stable sort of 300,000 keys", "stable_sort", 300_000, [SERIAL, BOOST_SORT, RAYON]),
    *also(EVERY_WAY, Row("tiny_tasks.few", "10 tiny sync tasks in one scope, each", "tiny_tasks", 10, SPAWNERS)),
]

FEATURES = [
    *also(EVERY_WAY,
          Row("join", "one outermost `join` of three", "join", 1),
          Row("timeout", "sync `timeout` that does not expire", "timeout", 1),
          Row("task_local", "reading a `task_local`", "task_local", 1)),
    *also("task",
          Row("check_cancel", "`check_cancel`", "check_cancel", 1),
          Row("shield", "`shield`", "shield", 1),
          Row("finally", "`finally`", "finally", 1),
          Row("with_stop_token", "`with_stop_token`", "with_stop_token", 1),
          Row("bind_context", "`bind_context` and one call", "bind_context", 1),
          Row("scratch", "`scratch::take`", "scratch", 1),
          Row("throw", "an exception through 10 forks", "throw", 10)),
    *(Row(f"deadline@{parallelism}", f"how late a deadline stops a fork tree, at `{parallelism}`", "deadline", 5,
          targets=[at_most(2e6, "at most 2 ms")], parallelism=parallelism, threads=threads)
      for parallelism, threads in [("yes", 2), ("no", 1)]),
    *linear("tiny_tasks", "10^7 tiny sync tasks", "tiny_tasks", 10**7),
]

SECTIONS = [
    Section("sync", "Sync work", TARGETS),
    Section("sync", "Fork-join programs", PROGRAMS),
    Section("sync", "Algorithms", ALGORITHMS),
    Section("sync", "Calls in sync code", FEATURES),
]
