"""Draws weft's speed over that of the fastest other library, on a logarithmic scale."""

import math
from html import escape

from driver.result import rounded

_WIDTH, _LEFT, _RIGHT, _TOP, _LINE = 960, 430, 810, 64, 22
_AHEAD, _BEHIND, _INK, _GRID = "#2166ac", "#d6604d", "#222", "#ddd"


def _text(x, y, words, anchor="start"):
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}" fill="{_INK}">{escape(words)}</text>'


def _bars(results):
    for result in results:
        rivals = [peer for peer in result.figures if peer.is_rival]
        if result.row.headline and rivals:
            best = min(rivals, key=result.speedup)
            yield result.row.title.replace("`", ""), result.speedup(best), best.name


def chart(results):
    """The SVG of the headline rows."""
    bars = list(_bars(results))
    powers = [math.log2(speedup) for _, speedup, _ in bars]
    low, high = math.floor(min([-1, *powers])), math.ceil(max([1, *powers]))
    bottom = _TOP + _LINE * len(bars)

    def position(speedup):
        return _LEFT + (math.log2(speedup) - low) / (high - low) * (_RIGHT - _LEFT)

    shapes = [f'<rect width="{_WIDTH}" height="{bottom + 16}" fill="white"/>',
              _text(_WIDTH / 2, 24, "weft's speed over that of the fastest other library (above 1x, weft is ahead)",
                    "middle")]
    for tick in (2.0**power for power in range(low, high + 1)):
        colour = _INK if tick == 1 else _GRID
        shapes += [f'<path d="M{position(tick):.1f} {_TOP - 6}V{bottom}" stroke="{colour}"/>',
                   _text(position(tick), _TOP - 12, f"{rounded(tick)}x", "middle")]
    for index, (title, speedup, rival) in enumerate(bars):
        y = _TOP + _LINE * index
        start, end = sorted([position(1), position(speedup)])
        colour = _AHEAD if speedup >= 1 else _BEHIND
        shapes += [_text(_LEFT - 12, y + 12, title, "end"),
                   f'<rect x="{start:.1f}" y="{y}" width="{end - start:.1f}" height="15" fill="{colour}"/>',
                   _text(end + 6, y + 12, f"{rounded(speedup)}x {rival}")]
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {bottom + 16}" '
                      'font-family="sans-serif" font-size="13">', *shapes, "</svg>\n"])
