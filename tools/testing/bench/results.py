# SPDX-License-Identifier: GPL-2.0-only
"""What a run found, how it is judged, and its JSON form."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import mean, median
from typing import Any

import stats

# The units in which less is better. All others are rates.
MICROSECONDS = "us"
MILLISECONDS = "ms"
KIB = "KiB"
PER_OPERATION = "per op"


@dataclass
class Sample:
    """One measurement. The costs and findings are per operation."""
    value: float
    costs: dict[str, float] = field(default_factory=dict)
    # What the value is made of, where that differs from run to run.
    findings: dict[str, float] = field(default_factory=dict)


@dataclass
class Series:
    """All rounds of one contender."""
    label: str
    samples: list[Sample]
    failures: list[str]
    # On a baseline: the ratio that the row's subject should reach.
    target: float | None = None

    @property
    def values(self) -> list[float]:
        return [sample.value for sample in self.samples]

    def cost(self, name: str) -> float | None:
        known = [s.costs[name] for s in self.samples if name in s.costs]
        return median(known) if known else None

    def findings(self) -> dict[str, float]:
        """Means, since a median would hide what few rounds have found."""
        names = {name for sample in self.samples for name in sample.findings}
        return {name: mean(s.findings.get(name, 0) for s in self.samples)
                for name in sorted(names)}


@dataclass
class Outcome:
    """One row: a subject against its baselines."""
    name: str
    title: str
    unit: str
    size: int
    subject: Series
    baselines: list[Series]
    any_target: bool = False
    limit: float | None = None
    # A limit holds for each round, and not only for the median.
    worst: bool = False

    @property
    def series(self) -> list[Series]:
        return [self.subject, *self.baselines]

    @property
    def less_is_better(self) -> bool:
        return self.unit in (MICROSECONDS, MILLISECONDS, KIB, PER_OPERATION)

    def figure(self, series: Series) -> float:
        """That which stands for all its rounds."""
        if not self.worst:
            return median(series.values)
        return (max if self.less_is_better else min)(series.values)

    def ratio(self, baseline: Series) -> float | None:
        if not self.subject.samples or not baseline.samples:
            return None
        return stats.ratio(self.subject.values, baseline.values)

    def interval(self, baseline: Series) -> tuple[float, float] | None:
        return stats.interval(self.subject.values, baseline.values)

    def reaches(self, value: float | None, target: float) -> bool:
        if value is None:
            return False
        return value <= target if self.less_is_better else value >= target

    def verdict(self) -> str:
        """FAILED, MISSED, met, or nothing for a row without a target."""
        if any(series.failures for series in self.series):
            return "FAILED"
        reached = [self.reaches(self.ratio(baseline), baseline.target)
                   for baseline in self.baselines
                   if baseline.target is not None]
        if self.limit is not None:
            reached.append(self.reaches(self.figure(self.subject), self.limit))
        if not reached:
            return ""
        return "met" if (any if self.any_target else all)(reached) \
            else "MISSED"


@dataclass
class Table:
    """One section."""
    name: str
    title: str
    note: str
    conditions: list[str]
    outcomes: list[Outcome]


def _table_to_json(table: Table) -> dict[str, Any]:
    """Adds the derived figures, for readers other than load()."""
    data = asdict(table)
    for outcome, row in zip(table.outcomes, data["outcomes"]):
        row["verdict"] = outcome.verdict()
        for baseline, entry in zip(outcome.baselines, row["baselines"]):
            entry["ratio"] = outcome.ratio(baseline)
            entry["interval"] = outcome.interval(baseline)
    return data


def save(tables: list[Table], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    data = {"tables": [_table_to_json(table) for table in tables]}
    path.write_text(json.dumps(data, indent=1) + "\n")


def _series(data: dict[str, Any]) -> Series:
    return Series(data["label"], [Sample(**s) for s in data["samples"]],
                  data["failures"], data["target"])


def _outcome(data: dict[str, Any]) -> Outcome:
    return Outcome(data["name"], data["title"], data["unit"], data["size"],
                   _series(data["subject"]),
                   [_series(entry) for entry in data["baselines"]],
                   data["any_target"], data["limit"], data.get("worst", False))


def load(path: Path) -> list[Table]:
    return [Table(data["name"], data["title"], data["note"],
                  data["conditions"], [_outcome(o) for o in data["outcomes"]])
            for data in json.loads(path.read_text())["tables"]]
