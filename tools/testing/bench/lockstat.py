# SPDX-License-Identifier: GPL-2.0-only
"""Finds the module's contended locks in the text of /proc/lock_stat."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

CLASS = re.compile(r"\s*(.+?)(?:-[RW])?:\s+\d+\s+(\d+)\s+\d+\.\d+ ")
POINT = re.compile(r".*\s(\d+)\s+\[<.*>\] (.+)")
# A rule of dashes opens each of a class's two lists of points.
RULE = re.compile(r"\s*-+$")
ROLES = ("wanted in", "held by")


@dataclass
class LockClass:
    """The kernel keeps only the first four points of each role."""
    contentions: int = 0
    points: dict[str, int] = field(default_factory=dict)


def parse(text: str) -> dict[str, LockClass]:
    classes: dict[str, LockClass] = {}
    lock, rules = LockClass(), 0
    for line in text.splitlines():
        if found := CLASS.match(line):
            lock, rules = classes.setdefault(found[1], LockClass()), 0
            lock.contentions += int(found[2])
        elif RULE.match(line):
            rules += 1
        elif found := POINT.match(line):
            lock.points[f"{ROLES[rules - 1]} {found[2]}"] = int(found[1])
    return classes


def contended(loaded: str, unloaded: str) -> dict[str, LockClass]:
    """Ours, given the same statistics before and after rmmod.

    Lockdep forgets the classes that a module has defined. Of the kernel's,
    those count that the module's code takes itself, and those of its sockets.
    """
    kernels = parse(unloaded)
    return {name: lock for name, lock in parse(loaded).items()
            if lock.contentions and (
                name not in kernels or name.endswith("AF_RDS")
                or any(point.endswith("[rdsx]") for point in lock.points))}


def itemise(classes: dict[str, LockClass]) -> Iterator[tuple[str, int]]:
    """Each class and each of its points, with their contentions."""
    for name, lock in classes.items():
        yield name, lock.contentions
        for point, hits in lock.points.items():
            yield f"{name} {point}", hits
