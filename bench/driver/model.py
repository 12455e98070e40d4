"""What a row of the suite is: a work, those who run it, and the targets that weft is held to."""

from dataclasses import dataclass, field, replace
from typing import Callable, Mapping, Optional, Sequence


@dataclass(frozen=True)
class Peer:
    """Something that weft is compared with."""

    name: str
    program: str = ""  # weft_bench_PROGRAM; by default the row's own
    language: str = "C++"
    is_rival: bool = True  # another library, as opposed to a baseline
    work: str = ""  # by default the row's own
    size_divisor: int = 1


SERIAL = Peer("serial", "serial", is_rival=False)
ONETBB = Peer("oneTBB", "onetbb")
OPENMP = Peer("OpenMP", "openmp")
BOOST_SORT = Peer("Boost.Sort", "boost_sort")
TASKFLOW = Peer("Taskflow", "taskflow")
BOOST_FIBER = Peer("Boost.Fiber", "boost_fiber")
ASIO = Peer("Asio callbacks", "asio")
RAYON = Peer("Rayon", "rayon", "Rust")
TOKIO = Peer("Tokio", "tokio", "Rust")
GO = Peer("Go", "go", "Go")
ERLANG = Peer("Erlang/OTP", "erlang", "Erlang")
TENTH = Peer("a tenth the size", is_rival=False, size_divisor=10)


@dataclass(frozen=True)
class Target:
    """weft's median may be at most `allowance` of the best median among `peers`."""

    text: str
    peers: Sequence[Peer]
    allowance: Callable[[Optional[float]], float]


def _best_of(peers):
    return peers[0].name if len(peers) == 1 else "the best of " + "/".join(peer.name for peer in peers)


def faster(factor, *peers):
    text = f"ahead of {_best_of(peers)}" if factor == 1 else f"{factor:g}x {_best_of(peers)}"
    return Target(text, peers, lambda best: best / factor)


def within(factor, *peers):
    return Target(f"within {factor:g}x of {_best_of(peers)}", peers, lambda best: best * factor)


def level(*peers):
    return Target(f"level with {_best_of(peers)}", peers, lambda best: best * 1.05)


def at_most(limit, text):
    return Target(text, (), lambda _: limit)


@dataclass(frozen=True)
class Row:
    """One line of the results. Every figure is better when lower."""

    name: str
    title: str
    work: str
    size: int
    peers: Sequence[Peer] = ()
    targets: Sequence[Target] = ()
    program: str = ""  # weft's, as in Peer
    threads: int = 2
    parallelism: str = "yes"
    caller: str = ""  # where weft is called from, if the work offers a choice
    unit: str = "ns"  # or "bytes", or what the work counts
    peak_memory: bool = False  # the figure is the process's peak memory over `size`
    slow: bool = False  # takes seconds, so it is repeated less
    headline: bool = False  # goes in the chart

    def all_targets(self):
        """Those stated, and the one that holds wherever there is a C++ rival."""
        stated = {peer for target in self.targets for peer in target.peers}
        others = [peer for peer in self.peers if peer.is_rival and peer.language == "C++" and peer not in stated]
        return [*self.targets, replace(within(1.2, *others), text="within 1.2x of C++")] if others else self.targets


@dataclass(frozen=True)
class Way:
    """Another way to run a row."""

    title: str
    changes: Mapping[str, object] = field(default_factory=dict)


WAYS = {
    "task": Way("from a sync task", {"caller": "task"}),
    "fiber": Way("from a pausing task", {"caller": "fiber"}),
    "no": Way("at `no`", {"parallelism": "no", "threads": 1}),
    "1": Way("1 thread", {"threads": 1}),
    "2": Way("2 threads", {"threads": 2}),
    "8": Way("8 threads", {"threads": 8}),
}


def vary(row, way, **changes):
    """`row` run in another way. It keeps its peers, but not its targets."""
    return replace(row, **{"name": f"{row.name}@{way}", "title": f"{row.title}; {WAYS[way].title}", "targets": (),
                           "headline": False, **WAYS[way].changes, **changes})


def also(ways, *rows):
    """Each row, followed by its variations. `ways` is a string of keys of WAYS."""
    return [each for row in rows for each in (row, *(vary(row, way) for way in ways.split()))]


def linear(name, title, work, size, **options):
    """Two rows that hold time and memory per item at `size` to those at a tenth of it."""
    time = Row(f"{name}.linear_time", f"{title}: time per item", work, size, [TENTH], [within(1.5, TENTH)],
               slow=True, **options)
    return [time, replace(time, name=f"{name}.linear_memory", title=f"{title}: peak memory per item", unit="bytes",
                          peak_memory=True, targets=[within(1.2, TENTH)])]


@dataclass(frozen=True)
class Section:
    """Rows under one heading. Their names begin with `area`, which is also weft's program unless a row names one."""

    area: str
    title: str
    members: Sequence[Row]

    def rows(self):
        return [replace(row, name=f"{self.area}/{row.name}", program=row.program or self.area) for row in self.members]
