# SPDX-License-Identifier: GPL-2.0-only
"""What makes a cycle between files, and what only looks like one."""

import tempfile
import unittest
from pathlib import Path

import cycles


def report(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        return cycles.report(Path(folder))


def under(upper, lower):
    """The upper file needs the lower one in any case."""
    return report({"x/upper.c": f'#include "x/lower.h"\n{upper}\n',
                   "x/lower.h": "", "x/lower.c": lower})


FUNCTION = "int rdsx_it(void)\n{\n\treturn 0;\n}"
USE = "void user(void)\n{\n\tif (1) {\n\t\ttake(&rdsx_it);\n\t}\n}"


class Cycles(unittest.TestCase):
    def test_message_names_the_cycle_and_each_step(self):
        self.assertEqual(report({
            "main.c": '#include "x/a.h"\n',
            "x/a.h": "", "x/a.c": f'#include "b.h"\n{FUNCTION}',
            "x/b.h": '#include "y/c.h"\n',
            "y/c.h": "", "y/c.c": USE,
        }), "cycle: x/a -> x/b -> y/c -> x/a\n"
            "    x/a.c includes x/b.h\n"
            "    x/b.h includes y/c.h\n"
            "    y/c.c uses rdsx_it\n")

    def test_each_kind_of_definition(self):
        for upper in (
                FUNCTION, "int rdsx_it;", "int rdsx_it __read_mostly = 1;",
                'const char * const rdsx_it[] = { "}", ";" };',
                "struct tag *rdsx_it;", "void (*rdsx_it)(int number);",
                "__printf(1, 2) struct tag *\nrdsx_it(char *text, ...)\n{\n}",
                "void rdsx_it(void (*visit)(int))\n\t__releases(lock)\n{\n}",
                "struct tag {\n\tint member;\n};\nint rdsx_it;",
                "DEFINE_PER_CPU(u64, rdsx_it[4]);", "DEFINE_MUTEX(rdsx_it);",
                "ATOMIC_NOTIFIER_HEAD(rdsx_it);"):
            with self.subTest(upper):
                self.assertIn("x/lower.c uses rdsx_it", under(upper, USE))

    def test_each_kind_of_use(self):
        for lower in ("static struct ops ops = { .call = rdsx_it };",
                      "#define call() \\\n\trdsx_it()\n",
                      "static DECLARE_WORK(work, rdsx_it);"):
            with self.subTest(lower):
                self.assertIn("x/lower.c uses rdsx_it", under(FUNCTION, lower))

    def test_what_is_no_definition(self):
        for upper in (f"static {FUNCTION}", "static DEFINE_MUTEX(rdsx_it);",
                      "int rdsx_it(void (*visit)(int));", "struct rdsx_it;",
                      "extern int rdsx_it;",
                      "struct rdsx_it {\n\tint member;\n};",
                      "DECLARE_PER_CPU(u64, rdsx_it);"):
            with self.subTest(upper):
                self.assertEqual(under(upper, USE), "")

    def test_what_is_no_use(self):
        for lower in ("int rdsx_it(void);", "extern int rdsx_it;",
                      '/*\n#include "x/upper.h"\n */',
                      f"static {FUNCTION}\n{USE}",
                      *(USE.replace("&rdsx_it", text) for text in (
                          '"rdsx_it"', "/* rdsx_it */", "it->rdsx_it",
                          "it.rdsx_it", "sizeof(struct rdsx_it)"))):
            with self.subTest(lower):
                self.assertEqual(under(FUNCTION, lower), "")

    def test_macro_that_only_derives_names(self):
        self.assertEqual(under("DEFINE_SHOW_ATTRIBUTE(regions);",
                               USE.replace("rdsx_it", "regions")), "")

    def test_source_and_header_are_one(self):
        self.assertEqual(report({"a.c": f'#include "a.h"\n{FUNCTION}',
                                 "a.h": f"static inline {USE}"}), "")
