# SPDX-License-Identifier: GPL-2.0-only
"""Statistics, verdicts, tables and the plot, on invented samples."""

import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import plot
import report
import results
import stats
from results import Outcome, Sample, Series, Table


def series(label, values, target=None, failures=()):
    return Series(label, [Sample(v, {"packets": 2.0}) for v in values],
                  list(failures), target)


def row(values, *baselines, unit="op/s", size=64, **rest):
    return Outcome(f"sweep/{size}", "stream", unit, size,
                   series("rdsx", values), list(baselines), **rest)


def table(*rows):
    return Table("sweep", "Title", "Note.", ["rxe0"], list(rows))


class Statistics(unittest.TestCase):
    def test_ratio_ignores_an_outlier(self):
        self.assertEqual(stats.ratio([9, 10, 900], [4, 5, 6]), 2)

    def test_interval_holds_the_ratio_and_narrows_with_rounds(self):
        subject, baseline = [8, 9, 10, 11, 12], [4, 4.5, 5, 5.5, 6]
        low, high = stats.interval(subject, baseline)
        narrow = stats.interval(subject * 8, baseline * 8)
        self.assertTrue(low < narrow[0] <= 2 <= narrow[1] < high)

    def test_three_rounds_give_no_interval(self):
        self.assertIsNone(stats.interval([1, 2, 3], [1, 2, 3, 4]))


class Verdicts(unittest.TestCase):
    def test_direction_follows_the_unit(self):
        baseline = series("raw", [10], 1.15)
        self.assertEqual(row([12], baseline).verdict(), "met")
        self.assertEqual(row([12], baseline, unit="us").verdict(), "MISSED")
        self.assertEqual(row([11], baseline, unit="us").verdict(), "met")

    def test_all_targets_or_any(self):
        both = series("mainline", [10], 2.5), series("raw", [20], 0.85)
        self.assertEqual(row([18], *both).verdict(), "MISSED")
        self.assertEqual(row([18], *both, any_target=True).verdict(), "met")

    def test_limit(self):
        self.assertEqual(row([512], unit="KiB", limit=512).verdict(), "met")
        self.assertEqual(row([513], unit="KiB", limit=512).verdict(), "MISSED")

    def test_a_limit_on_the_worst_round(self):
        pauses = row([100, 200, 501], unit="ms", limit=500)
        self.assertEqual(pauses.verdict(), "met")
        pauses.worst = True
        self.assertEqual(pauses.verdict(), "MISSED")
        self.assertIn("200 ms, worst 501 ms", report.as_text(table(pauses)))

    def test_a_time_needs_its_limit_and_its_ratio(self):
        for ms, tenth, verdict in ((900, 90, "met"), (900, 50, "MISSED"),
                                   (1100, 110, "MISSED")):
            self.assertEqual(row([ms], series("tenth", [tenth], 15), unit="ms",
                                 limit=1000).verdict(), verdict)

    def test_a_count_needs_a_baseline_above_zero(self):
        for values, verdict in (([0, 2, 2, 2], "met"), ([0] * 4, "MISSED")):
            counts = row([0] * 4, series("one lane", values, 0.1),
                         unit="per op", limit=0)
            self.assertEqual(report.cells(table(counts))[1][6], verdict)

    def test_no_target_no_verdict(self):
        self.assertEqual(row([1], series("raw", [2])).verdict(), "")


class Reports(unittest.TestCase):
    def test_cells(self):
        lines = report.cells(table(row([600] * 4, series("raw", [3] * 4, 5))))
        self.assertEqual(lines[1][:7],
                         ["stream", "rdsx", "600 op/s", "", "", "", "met"])
        self.assertEqual(lines[2], ["", "raw", "3.00 op/s", "200", "200-200",
                                    ">= 5", "", "", "", "", "2.00"])

    def test_a_small_count_is_not_shown_as_zero(self):
        self.assertEqual([report.number(n) for n in (0, 0.00031, 0.02)],
                         ["0.00", "0.0003", "0.02"])

    def test_a_failure_shows_even_beside_good_rounds(self):
        for values in ([], [1]):
            failed = table(row([9], series("raw", values, 1, ["no route"])))
            for text in (report.as_text(failed), report.as_rst(failed)):
                self.assertIn("FAILED", text)
                self.assertIn("raw: no route", text)

    def test_a_finding_of_one_round_shows(self):
        found = row([0, 0, 3])
        found.subject.samples[2].findings["&lane->lock"] = 3
        self.assertIn("1.00  &lane->lock", report.as_text(table(found)))

    def test_json_round_trip(self):
        tables = [table(row([1, 2], series("raw", [], 1, ["lost"])),
                        row([1], worst=True))]
        with tempfile.TemporaryDirectory() as folder:
            results.save(tables, Path(folder, "new/bench.json"))
            self.assertEqual(results.load(Path(folder, "new/bench.json")),
                             tables)

    def test_later_rows_replace_earlier_ones(self):
        merged, = report.merge([table(row([1]), row([2], size=512)),
                                table(row([3]))])
        self.assertEqual([r.subject.values for r in merged.outcomes],
                         [[3], [2]])

    def test_plot_is_logarithmic_and_leaves_out_failures(self):
        lost = series("raw", [], failures=["lost"])
        svg = plot.as_svg(table(row([1], lost), row([10], size=512),
                                row([100], size=4096)))
        dots = [(float(dot.get("cx")), float(dot.get("cy"))) for dot in
                ElementTree.fromstring(svg).findall("{*}circle")]
        middle = (plot.LEFT + plot.RIGHT) / 2, (plot.TOP + plot.BOTTOM) / 2
        self.assertEqual(dots, [(plot.LEFT, plot.BOTTOM), middle,
                                (plot.RIGHT, plot.TOP)])


if __name__ == "__main__":
    unittest.main()
