#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only
"""Turns results of bench.py into reStructuredText tables and a plot.

Where several files hold the same row, the last one counts.
"""

import argparse
import sys
import textwrap
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import median

import plot
import results
from results import Outcome, Series, Table

# Every table has the first costs; the others only where they tell something.
COSTS = ["requests", "doorbells", "completions", "packets"]
EXTRA_COSTS = {"announce": ["at target"], "reads": ["registered"],
               "siw": ["registered"], "bulk": ["bulk writes"],
               "fast": ["uncopied", "polled", "wake-ups", "interrupts"],
               "locks": ["senders", "receivers", "lanes"]}
# These have other columns instead, which their notes explain.
OWN_COLUMNS = {
    "failover": ["datagrams", "reads", "writes", "atomics", "dropped"],
    "rails": ["unlimited", "limit", "second link"]}
RATIO = "A ratio is the row's first median over that line's."
LEGEND = (f"{RATIO} Requests and the columns after it are per operation, "
          "summed over both hosts.")


def number(value: float | None) -> str:
    if value is None:
        return ""
    if abs(value) >= 100:
        return f"{value:,.0f}"
    if 0 < abs(value) < 0.005:
        return f"{value:.1g}"
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def _median(outcome: Outcome, series: Series) -> str:
    if not series.samples:
        return "failed"
    failed = f" ({len(series.failures)} failed)" if series.failures else ""
    worst = (f", worst {number(outcome.figure(series))} {outcome.unit}"
             if outcome.worst else "")
    return f"{number(median(series.values))} {outcome.unit}{worst}{failed}"


def _judgement(outcome: Outcome, series: Series) -> list[str]:
    """The ratio, interval, target and verdict cells."""
    sign = "<=" if outcome.less_is_better else ">="
    if series is outcome.subject:
        limit = ("" if outcome.limit is None
                 else f"{sign} {outcome.limit:g} {outcome.unit}")
        return ["", "", limit, outcome.verdict()]
    ratio, bounds = outcome.ratio(series), outcome.interval(series)
    cells = [number(ratio), "-".join(map(number, bounds or ()))]
    if series.target is None:
        return [*cells, "", ""]
    met = "(yes)" if outcome.reaches(ratio, series.target) else "(no)"
    several = sum(b.target is not None for b in outcome.baselines) > 1
    return [*cells, f"{sign} {series.target:g}",
            met if several and ratio is not None else ""]


def cells(table: Table) -> list[list[str]]:
    costs = OWN_COLUMNS.get(table.name,
                            COSTS + EXTRA_COSTS.get(table.name, []))
    lines = [["Workload", "Contender", "Median", "Ratio", "95% CI", "Target",
              "Verdict", *(cost.capitalize() for cost in costs)]]
    for outcome in table.outcomes:
        lines += [[outcome.title if series is outcome.subject else "",
                   series.label, _median(outcome, series),
                   *_judgement(outcome, series),
                   *(number(series.cost(cost)) for cost in costs)]
                  for series in outcome.series]
    return lines


def _grid(lines: list[list[str]]) -> list[str]:
    """A simple table of reStructuredText, which also suits a terminal."""
    widths = [max(map(len, column)) for column in zip(*lines)]
    rule = ["=" * width for width in widths]
    return ["  ".join(map(str.ljust, line, widths)).rstrip()
            for line in (rule, lines[0], rule, *lines[1:], rule)]


def _failures(table: Table) -> list[str]:
    counts = Counter(f"{outcome.name}, {series.label}: {failure}"
                     for outcome in table.outcomes
                     for series in outcome.series
                     for failure in series.failures)
    return [f"failed {count}x: {text}" for text, count in counts.items()]


def _findings(table: Table) -> list[str]:
    lines = []
    for outcome in table.outcomes:
        for series in outcome.series:
            if found := series.findings():
                lines += [f"{outcome.name}, {series.label}, per operation:",
                          *(f"{number(value):>8}  {name}"
                            for name, value in found.items()), ""]
    return lines


def _page(table: Table, note: str, lines: list[list[str]],
          ending: list[str]) -> str:
    about = " ".join([*(f"{text}." for text in table.conditions), note])
    return "\n".join([table.title, "-" * len(table.title), "",
                      textwrap.fill(about, 79), "", *_grid(lines), "",
                      *ending])


def as_text(table: Table) -> str:
    legend = RATIO if table.name in OWN_COLUMNS else LEGEND
    return _page(table, f"{table.note} {legend}", cells(table),
                 [*_findings(table),
                  *(f"{failure}\n" for failure in _failures(table))])


def as_rst(table: Table) -> str:
    # An empty first cell would continue the line above.
    lines = [[first or "\\", *rest] for first, *rest in cells(table)]
    failures = [f"    {failure}" for failure in _failures(table)]
    return _page(table, table.note, lines,
                 ["::", "", *failures, ""] if failures else [])


def merge(tables: list[Table]) -> list[Table]:
    merged: dict[str, Table] = {}
    for table in tables:
        old = merged.get(table.name, table)
        rows = {row.name: row for row in old.outcomes + table.outcomes}
        kept = old.conditions if len(rows) > len(table.outcomes) else []
        merged[table.name] = replace(
            table, outcomes=list(rows.values()),
            conditions=list(dict.fromkeys(kept + table.conditions)))
    return list(merged.values())


def _load(path: Path) -> list[Table]:
    try:
        return results.load(path)
    except (ValueError, KeyError, TypeError):
        sys.exit(f"report: {path} holds no results; give a file of bench.py's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", nargs="+", type=Path)
    parser.add_argument("--svg", type=Path, metavar="PATH",
                        help="also plot the sweep section into this file")
    args = parser.parse_args()
    try:
        tables = merge([table for path in args.json for table in _load(path)])
        if args.svg:
            sweeps = [table for table in tables if table.name == "sweep"]
            if not sweeps:
                sys.exit("report: nothing to plot; run bench.py "
                         "--section sweep")
            args.svg.write_text(plot.as_svg(sweeps[0]))
    except (OSError, ValueError) as error:
        sys.exit(f"report: {error}")
    print("\n".join(as_rst(table) for table in tables), end="")


if __name__ == "__main__":
    main()
