# SPDX-License-Identifier: GPL-2.0-only
"""Each alert rule, on made-up series. metrics_cases.py has real ones."""

import re
import unittest

from local import call
from prometheus import RULES, alerts, promtool

PEER = 'local="a",remote="b",tos="0"'
UP = f'rdsx_association_state{{{PEER},state="up"}}'
NEEDED = f"rdsx_association_needed{{{PEER}}}"
PATH = f'rdsx_path_state{{{PEER},rail="c",remote_rail="d",state="down"}}'
CONGESTED = f"rdsx_association_congested_seconds_total{{{PEER}}}"
STAMP = "rdsx_metrics_timestamp_seconds"


def resets(cause):
    return f'rdsx_association_resets_total{{{PEER},cause="{cause}"}}'


def ended(status):
    return f'rdsx_association_operations_total{{{PEER},status="{status}"}}'


def growing(step):
    return lambda minute: step * minute


# By alert: series that raise it, and much like them that raise none.
CASES = {
    "RdsxPeerDown": ({UP: 0, NEEDED: 1}, {UP: 0, NEEDED: 0, PATH: 1}),
    "RdsxRailDown": ({'rdsx_rail_up{rail="c"}': 0},
                     {'rdsx_rail_up{rail="c"}': 1}),
    "RdsxPathDown": ({UP: 1, PATH: 1}, {UP: 1, NEEDED: 1, PATH: 0}),
    "RdsxConnectionsBreak": (
        {resets("silence"): growing(1)},
        {resets("silence"): lambda minute: 16 * (minute > 12),
         resets("on_request"): growing(9), resets("by_peer"): growing(9)}),
    "RdsxOperationsFail": (
        {ended("success"): growing(1000), ended("dropped"): growing(20)},
        {ended("success"): growing(1000), ended("dropped"): growing(5),
         ended("canceled"): growing(500)}),
    "RdsxPeerCongested": ({CONGESTED: growing(40)}, {CONGESTED: growing(20)}),
    "RdsxModuleNotLoaded": ({"rdsx_module_loaded": 0},
                            {"rdsx_module_loaded": 1}),
    "RdsxMetricsStale": ({STAMP: 0}, {STAMP: growing(60)}),
    "RdsxMetricsIncomplete": ({"rdsx_unlisted": 1}, {"rdsx_unlisted": 0}),
}


def fired(series):
    return alerts(["".join(
        f"{name} {value(minute) if callable(value) else value}\n"
        for name, value in series.items()) for minute in range(20)])


class Rules(unittest.TestCase):
    def test_promtool_accepts_them(self):
        self.assertIn(f"SUCCESS: {len(CASES)} rules",
                      call(promtool(), "check", "rules", RULES))

    def test_each_fires_for_its_cause_alone(self):
        self.assertEqual(set(CASES),
                         set(re.findall(r"alert: (\w+)", RULES.read_text())))
        for alert, (bad, good) in CASES.items():
            with self.subTest(alert):
                self.assertEqual(fired(bad), {alert})
                self.assertEqual(fired(good), set())
