# SPDX-License-Identifier: GPL-2.0-only
"""What is made of the two ends' reports of a mixed load."""

import unittest

from failover import pause_sample
from host import LabError


def ends(failed_over=0, path_failures=0):
    return [{"pauses": [0, 120, 130, 140], "dropped": 3,
             "counters": {"lanes_failed_over": 0, "path_failures": 0}},
            {"pauses": [150, 0, 0, 0], "dropped": 0,
             "counters": {"lanes_failed_over": failed_over,
                          "path_failures": path_failures}}]


class Pauses(unittest.TestCase):
    def test_the_longest_at_either_end_counts(self):
        sample = pause_sample(ends(1, 1), has_failure=True)
        self.assertEqual(sample.value, 150)
        self.assertEqual(sample.costs, {
            "datagrams": 150, "reads": 120, "writes": 130, "atomics": 140,
            "dropped": 3})

    def test_a_cut_must_hit_traffic(self):
        with self.assertRaisesRegex(LabError, "no lane has failed over"):
            pause_sample(ends(0, 1), has_failure=True)

    def test_a_busy_link_must_not_fail(self):
        pause_sample(ends(), has_failure=False)
        with self.assertRaisesRegex(LabError, "only busy"):
            pause_sample(ends(0, 1), has_failure=False)
