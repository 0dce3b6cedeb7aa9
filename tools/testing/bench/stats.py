# SPDX-License-Identifier: GPL-2.0-only
"""Ratios of medians, and how far they can be trusted."""

import random
from statistics import median
from typing import Sequence

RESAMPLES = 2000
CONFIDENCE = 0.95
# The whole range of 3 and 3 samples misses the true ratio one time in ten.
MIN_SAMPLES = 4


def ratio(subject: Sequence[float], baseline: Sequence[float]) -> float | None:
    """None if the baseline is 0, as a count can be."""
    return median(subject) / median(baseline) if median(baseline) else None


def interval(subject: Sequence[float],
             baseline: Sequence[float]) -> tuple[float, float] | None:
    """Percentile bootstrap of ratio(); None if a side has too few samples.

    None also if the baseline has a 0, which a resample might divide by.
    The seed is fixed, so that the same results always give the same report.
    """
    if min(len(subject), len(baseline)) < MIN_SAMPLES or not all(baseline):
        return None
    draw = random.Random(0).choices
    ratios = sorted(median(draw(subject, k=len(subject)))
                    / median(draw(baseline, k=len(baseline)))
                    for _ in range(RESAMPLES))
    tail = round(RESAMPLES * (1 - CONFIDENCE) / 2)
    return ratios[tail], ratios[-1 - tail]
