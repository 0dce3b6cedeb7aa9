# SPDX-License-Identifier: GPL-2.0-only
"""Rate against size as an SVG, with both axes logarithmic."""

import math
from dataclasses import dataclass
from html import escape
from statistics import median

from results import Table

WIDTH, HEIGHT = 640, 400
LEFT, RIGHT, TOP, BOTTOM = 70, 610, 40, 345
# Told apart by their dashes too, for readers who cannot see the colours.
STYLES = [("#0072b2", "none"), ("#d55e00", "8 4"), ("#555555", "2 3")]

Curve = list[tuple[int, float]]


@dataclass
class Axis:
    least: float
    most: float
    start: int
    end: int

    def place(self, value: float) -> float:
        span = math.log(self.most / self.least)
        share = math.log(value / self.least) / span if span else 0.5
        return round(self.start + share * (self.end - self.start), 1)


def curves(table: Table) -> dict[str, Curve]:
    found: dict[str, Curve] = {}
    for outcome in sorted(table.outcomes, key=lambda row: row.size):
        for series in outcome.series:
            if series.samples:
                found.setdefault(series.label, []).append(
                    (outcome.size, median(series.values)))
    return found


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return (f'<text x="{x}" y="{y}" text-anchor="{anchor}">'
            f'{escape(text)}</text>')


def _line(points: list[tuple[float, float]], colour: str = "#dddddd",
          dashes: str = "none", width: int = 1) -> str:
    path = " ".join(f"{x},{y}" for x, y in points)
    return (f'<polyline points="{path}" fill="none" stroke="{colour}" '
            f'stroke-dasharray="{dashes}" stroke-width="{width}"/>')


def _grid(across: Axis, up: Axis, sizes: list[int],
          decades: range) -> list[str]:
    parts = []
    for size in sizes:
        x = across.place(size)
        parts += [_line([(x, TOP), (x, BOTTOM)]),
                  _text(x, BOTTOM + 18, f"{size:,}")]
    for decade in decades:
        y = up.place(10.0**decade)
        parts += [_line([(LEFT, y), (RIGHT, y)]),
                  _text(LEFT - 8, y + 4, f"{10.0**decade:g}", "end")]
    return parts


def as_svg(table: Table) -> str:
    found = curves(table)
    if not found:
        raise ValueError(f"section {table.name} has no result to plot")
    sizes = sorted({size for curve in found.values() for size, _ in curve})
    rates = [rate for curve in found.values() for _, rate in curve]
    decades = range(math.floor(math.log10(min(rates))),
                    math.ceil(math.log10(max(rates))) + 1)
    across = Axis(sizes[0], sizes[-1], LEFT, RIGHT)
    up = Axis(10.0**decades[0], 10.0**decades[-1], BOTTOM, TOP)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" '
        f'height="{HEIGHT}" font-family="sans-serif" font-size="13">',
        "<!-- SPDX-License-Identifier: GPL-2.0-only -->",
        f"<title>{escape(table.title)}</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        *_grid(across, up, sizes, decades),
        _text(LEFT - 8, TOP - 18, table.outcomes[0].unit, "end"),
        _text((LEFT + RIGHT) / 2, BOTTOM + 42, "bytes per datagram"),
    ]
    for index, (label, curve) in enumerate(found.items()):
        colour, dashes = STYLES[index % len(STYLES)]
        points = [(across.place(x), up.place(y)) for x, y in curve]
        key = BOTTOM - 20 * (len(found) - index)
        parts += [_line(points, colour, dashes, 2),
                  _line([(RIGHT - 130, key), (RIGHT - 95, key)], colour,
                        dashes, 2),
                  _text(RIGHT - 88, key + 4, label, "start")]
        parts += [f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>'
                  for x, y in points]
    return "\n".join([*parts, "</svg>", ""])
