"""Measures weft beside its peers, and prints each figure with its spread, its ratio to weft's and its target."""

import argparse
import re
import resource
import sys
from pathlib import Path

from driver.chart import chart
from driver.measure import WEFT, Build
from driver.page import page
from driver.result import Result, excess, misses, tally
from rows import pausing, supervision, sync

SECTIONS = [*sync.SECTIONS, *pausing.SECTIONS, *supervision.SECTIONS]
DOCS = Path(__file__).resolve().parents[2] / "docs"


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build directory in which weft_bench_all has been built")
    parser.add_argument("filters", nargs="*", metavar="ROW", help="run the rows whose names match one of these regexes")
    parser.add_argument("--list", action="store_true", help="name the rows and run nothing")
    parser.add_argument("--headline", action="store_true", help="only the rows of the chart")
    parser.add_argument("--weft-only", action="store_true", help="leave out the peers")
    parser.add_argument("--repetitions", type=int, default=5, metavar="N", help="default: 5; slow rows have at most 3")
    parser.add_argument("--min-time", type=float, default=0.04, metavar="S", help="of a repetition; default: 0.04")
    parser.add_argument("--commands", action="store_true", help="show each command, to run it under a profiler")
    parser.add_argument("--write-docs", nargs="?", type=Path, const=DOCS, metavar="DIR",
                        help="write performance.md and performance.svg, by default in docs/")
    arguments = parser.parse_intermixed_args()
    if arguments.repetitions < 1 or arguments.min_time <= 0:
        parser.error("--repetitions and --min-time must be positive")
    if arguments.write_docs == DOCS and (arguments.filters or arguments.headline or arguments.weft_only):
        parser.error("the page in docs/ needs a whole run: give --write-docs another directory")
    if arguments.write_docs and not arguments.write_docs.is_dir():
        parser.error(f"{arguments.write_docs} is not a directory")
    return arguments


def select(arguments):
    """The chosen rows, each with its section."""
    try:
        patterns = [re.compile(pattern) for pattern in arguments.filters or [""]]
    except re.error as error:
        sys.exit(f"bad row filter {error.pattern!r}: {error}")
    chosen = [(section, row) for section in SECTIONS for row in section.rows()
              if any(pattern.search(row.name) for pattern in patterns) and (row.headline or not arguments.headline)]
    if not chosen:
        sys.exit("no row matches; --list names them all")
    return chosen


def show(result):
    print(f"{result.row.name:<42} weft {result.figure_text(WEFT):<16} {result.row.title}")
    for label, texts in (("peers", result.peer_texts()), ("target", result.target_texts())):
        if texts:
            print(f"    {label:<7}", " | ".join(texts))
    sys.stdout.flush()


def main():
    arguments = parse_arguments()
    chosen = select(arguments)
    if arguments.list:
        print("\n".join(f"{row.name:<42} {row.title}" for _, row in chosen))
        return 0
    try:
        build = Build(arguments.build, arguments.repetitions, arguments.min_time, arguments.commands)
    except FileNotFoundError:
        sys.exit(f"{arguments.build} has no benchmarks: configure it with -DWEFT_BUILD_BENCH=ON")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # the echo holds 2,000 sockets

    print("Medians ± half their range. In brackets: the peer's figure over weft's, so above 1x weft is ahead.")
    by_title = {}
    for section, row in chosen:
        if section.title not in by_title:
            print(f"\n== {section.title}", flush=True)
        result = Result.take(build, row, arguments.weft_only)
        by_title.setdefault(section.title, []).append(result)
        show(result)

    results = [result for group in by_title.values() for result in group]
    print(f"\n{tally(results)}")
    for result in misses(results):
        print(f"  {result.row.name:<42} missed by {excess(result.worst_usage)}")
    failures = [result.row.name for result in results if result.failed]
    if failures:
        sys.exit(f"These rows did not run to a right result: {' '.join(failures)}")
    if arguments.write_docs:
        (arguments.write_docs / "performance.md").write_text(page(build, by_title), encoding="utf-8")
        (arguments.write_docs / "performance.svg").write_text(chart(results), encoding="utf-8")
    return 0
