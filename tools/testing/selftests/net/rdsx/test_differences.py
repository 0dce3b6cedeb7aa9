# SPDX-License-Identifier: GPL-2.0-only
"""differences.h, the tests and the migration page say the same."""

import re
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
MIGRATION = HERE.parents[4] / "Documentation/migration.rst"

ROW = re.compile(r'^DIFFERENCE\((\w+),\s*"(.+?)",\s*"(.+?)",\s*"(.+?)"\)$',
                 re.MULTILINE)
USE = re.compile(r"\b(?:differs|need_rdsx_for)\((\w+)\)")


def declared() -> list[tuple[str, ...]]:
    return ROW.findall((HERE / "differences.h").read_text())


def documented() -> list[tuple[str, ...]]:
    """The rows of the page's list-tables, without markup or headings."""
    rows = re.findall(r"^   \* - (.+(?:\n     .+)*)", MIGRATION.read_text(),
                      re.MULTILINE)
    cells = [tuple(" ".join(cell.replace("``", "").split())
                   for cell in row.split("\n     - ")) for row in rows]
    return [row for row in cells if row != ("Subject", "Mainline", "rdsx")]


class Differences(unittest.TestCase):
    maxDiff = None

    def test_every_row_is_understood(self) -> None:
        text = (HERE / "differences.h").read_text()
        self.assertEqual(len(declared()), text.count("\nDIFFERENCE("))
        self.assertTrue(declared())

    def test_every_row_is_used_by_a_test(self) -> None:
        used = {name for source in HERE.glob("*.c")
                for name in USE.findall(source.read_text())}
        self.assertEqual({row[0] for row in declared()}, used)

    def test_the_migration_page_has_the_same_rows(self) -> None:
        self.assertEqual([row[1:] for row in declared()], documented())


if __name__ == "__main__":
    unittest.main()
