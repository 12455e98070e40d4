"""A row's figures, how they stand against its targets, and their wording."""

import math
from dataclasses import dataclass, field

from driver.measure import WEFT, Failed, NotBuilt
from driver.model import Row

_SCALES = {
    "ns": [(1e9, "s"), (1e6, "ms"), (1e3, "µs"), (1, "ns")],
    "bytes": [(1e6, "MB"), (1e3, "KB"), (1, "bytes")],
}


def rounded(value):
    """Three significant digits, without an exponent."""
    return f"{float(f'{value:.3g}'):g}"


def amount(value, unit):
    scales = _SCALES.get(unit, [(1, unit)])
    scale, name = next((step for step in scales if value >= step[0]), scales[-1])
    return f"{rounded(value / scale)} {name}"


def excess(usage):
    """How far a target was missed, rounded up so that no miss reads as 1x."""
    return f"{rounded(math.ceil(usage * 100) / 100)}x" if math.isfinite(usage) else "all of it"


def ratio(numerator, denominator):
    if denominator == 0:
        return 1 if numerator == 0 else math.inf
    return numerator / denominator


@dataclass
class Result:
    row: Row
    figures: dict = field(default_factory=dict)  # by Peer
    problems: dict = field(default_factory=dict)  # by Peer: why there is no figure

    @classmethod
    def take(cls, build, row, weft_only):
        result = cls(row)
        for peer in [WEFT] if weft_only else [WEFT, *row.peers]:
            try:
                result.figures[peer] = build.measure(row, peer)
            except (NotBuilt, Failed) as problem:
                result.problems[peer] = problem
        return result

    @property
    def failed(self):
        return WEFT in self.problems or any(isinstance(problem, Failed) for problem in self.problems.values())

    def speedup(self, peer):
        return ratio(self.figures[peer].median, self.figures[WEFT].median)

    def usage(self, target):
        """weft's median over the most that `target` allows: above 1 is a miss. None if it cannot be judged."""
        medians = [self.figures[peer].median for peer in target.peers if peer in self.figures]
        if WEFT not in self.figures or (target.peers and not medians):
            return None
        return ratio(self.figures[WEFT].median, target.allowance(min(medians, default=None)))

    @property
    def worst_usage(self):
        return max((usage for usage in map(self.usage, self.row.all_targets()) if usage is not None), default=None)

    @property
    def missed(self):
        return (self.worst_usage or 0) > 1

    def figure_text(self, peer):
        if peer in self.problems:
            problem = self.problems[peer]
            return f"{'FAILED' if isinstance(problem, Failed) else 'skipped'}: {problem}"
        figure = self.figures[peer]
        text = f"{amount(figure.median, self.row.unit)} ±{figure.spread:.0%}"
        return f"{text} ({rounded(self.speedup(peer))}x)" if peer != WEFT and WEFT in self.figures else text

    def peer_texts(self):
        tried = self.figures.keys() | self.problems.keys()
        return [f"{peer.name} {self.figure_text(peer)}" for peer in self.row.peers if peer in tried]

    def target_texts(self):
        def verdict(usage):
            if usage is None:
                return "not judged"
            return "met" if usage <= 1 else f"MISSED by {excess(usage)}"

        return [f"{target.text}: {verdict(self.usage(target))}" for target in self.row.all_targets()]


def tally(results):
    judged = [result for result in results if result.worst_usage is not None]
    met = sum(not result.missed for result in judged)
    return f"{met} of the {len(judged)} rows that could be judged meet all their targets."


def misses(results):
    """The rows that miss a target, worst first."""
    return sorted((result for result in results if result.missed), key=lambda result: -result.worst_usage)
