"""The rows of supervision."""

from dataclasses import replace

from driver.model import ERLANG, Row, Section, also, faster, level, linear, vary

CRASH = Row("crash", "crash to running again, one child", "crash_restart", 1, [ERLANG], [faster(8, ERLANG)],
            headline=True)
# Erlang/OTP's supervisor walks its recent restarts at every crash. It meets 20 crashes above, and 5,000 here.
ERLANG_IN_A_STORM = replace(ERLANG, work="crash_storm")
STORM = Row("crash.storm", "crash to running again, thousands of times in a row", "crash_restart", 1,
            [ERLANG_IN_A_STORM], [faster(8, ERLANG_IN_A_STORM)], headline=True)
ONE_FOR_ALL = Row("one_for_all", "`one_for_all` restart of 100 children", "crash_restart", 100, [ERLANG],
                  [level(ERLANG)], headline=True)
START_STOP = Row("start_stop", "start, then stop, 100,000 children, each", "start_stop", 10**5, [ERLANG],
                 [faster(3, ERLANG)], slow=True, headline=True)
CALL = Row("actor_call", "actor call and reply, against bare messages", "actor_call", 1000, [ERLANG],
           [faster(2, ERLANG)], threads=1, headline=True)

TARGETS = [
    CRASH,
    STORM,
    ONE_FOR_ALL,
    vary(ONE_FOR_ALL, "no", targets=[faster(1.3, ERLANG)], headline=True),
    START_STOP,
    CALL,
]

FEATURES = [
    vary(CRASH, "no"),
    vary(START_STOP, "no"),
    vary(CALL, "no"),
    vary(CALL, "2"),
    *also("no",
          Row("restart_child", "`stop_child` and `restart_child` among 1,000", "restart_child", 1000, [ERLANG]),
          Row("actor_send", "a stream of messages to an actor", "actor_send", 10**4, [ERLANG]),
          Row("actor_ring", "a token round 1,000 actors, per hop", "actor_ring", 1000, [ERLANG]),
          Row("until_done", "`supervise_until_done` of 100 children, each", "until_done", 100),
          Row("group.sync", "10^4 sync tasks in a work group, each", "group_sync", 10**4),
          Row("group.pausing", "10^4 pausing tasks in a work group, each", "group_pausing", 10**4)),
    Row("snapshot", "`snapshot` of 1,000 children, each", "snapshot", 1000),
    Row("whereis", "`whereis`", "whereis", 1),
    Row("retry", "`retry` with one failure", "retry", 1),
    Row("shared.read", "`shared::read`", "shared_read", 1),
    Row("shared.write", "`shared::write`", "shared_write", 1),
    Row("shared.contended", "`shared::write` from a parallel loop", "shared_contended", 10**5),
    *linear("start_stop", "starting and stopping 100,000 children", "start_stop", 10**5),
    *linear("group", "10^6 sync tasks in a work group", "group_sync", 10**6),
]

SECTIONS = [
    Section("supervision", "Supervision", TARGETS),
    Section("supervision", "Supervisors, actors, groups and shared values", FEATURES),
]
