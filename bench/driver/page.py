"""Writes the performance page."""

import os
import platform
import re
from pathlib import Path

from driver.measure import WEFT
from driver.result import excess, misses, tally
from rows.explanations import explanation

_INTRODUCTION = """\
# Performance

`./dev bench --write-docs` generates this page. {tally}

**Scaling past two cores is unmeasured.** Rows use one or two threads. Those with eight show what it costs to have more
threads than cores.

![weft's speed over that of the fastest other library, for the headline rows](performance.svg)
"""

_METHOD = """\
## Method

- Each figure comes from a process of its own, so no library's idle threads or global settings touch another's.
  weft and its peers run one after the other, with the same number of threads.
- A figure is the median of {repetitions} repetitions of at least {milliseconds:g} ms of wall-clock time; the slowest
  rows have at most 3. The spread (±) is half their range. Separate runs can differ by more than that.
- In brackets is the peer's median over weft's: above 1x weft is ahead. "Level" allows 5%. Against a C++ library for
  which a row states no target, weft may take at most 1.2x the time. A target whose peers were skipped is not judged.
- Google Benchmark times the C++ programs, which are built with `-O3` and no `-march`. Most works are written once, as
  templates over the library. Every work checks its result.
- Fork-join libraries are called from the main thread. With weft, oneTBB and OpenMP it is one of the threads that
  work; with Rayon and Taskflow it sleeps. Serial code is the same program without forks; its sort is Boost's pdqsort.
- Pausing rows use one thread unless they say otherwise. Across threads, weft's and Boost.Fiber's tasks are placed
  apart, while Go and Tokio may keep tasks that talk on one thread.
- Supervisors log nothing and restart at once, in weft and in Erlang/OTP.

[bench/README.md](../bench/README.md) tells how to run one row, and how to add one.
"""


def _table(header, lines):
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *lines])


def _results(title, results):
    lines = [[f"{result.row.title}<br>`{result.row.name}`", result.figure_text(WEFT), "<br>".join(result.peer_texts()),
              re.sub(r"MISSED by [^<]+", lambda miss: f"**{miss[0].lower()}**", "<br>".join(result.target_texts()))]
             for result in results]
    return f"## {title}\n\n{_table(['Work', 'weft', 'Peers', 'Target'], lines)}"


def _misses(results):
    lines = [[f"`{result.row.name}`", excess(result.worst_usage), explanation(result.row.name)]
             for result in misses(results)]
    return f"## Missed targets\n\n{_table(['Row', 'Missed by', 'Why'], lines)}" if lines else ""


def _machine(build):
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    lines = [["Processor", f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores"],
             ["Memory", f"{memory / 2**30:.0f} GiB"],
             ["System", platform.freedesktop_os_release()["PRETTY_NAME"]],
             ["Linux", platform.release().split("-")[0]],
             ["Build type", build.settings["type"]],
             *build.versions.items()]
    return f"## Hardware and versions\n\n{_table(['Part', 'Measured with'], lines)}"


def page(build, by_title):
    """The page's Markdown. `by_title` holds the results of each section."""
    results = [result for group in by_title.values() for result in group]
    parts = [_INTRODUCTION.format(tally=tally(results)),
             _machine(build),
             _METHOD.format(repetitions=build.repetitions, milliseconds=build.seconds * 1000),
             _misses(results),
             *(_results(title, group) for title, group in by_title.items())]
    return "\n".join(part for part in parts if part)
