# SPDX-License-Identifier: GPL-2.0-only
"""librdsx beside the last release's: what a built program relies on stays."""

import re
import tempfile
import unittest
from pathlib import Path

import release
from host import TREE
from local import call, make


def exports(tree):
    make(tree / "tools/rdsx", "librdsx.so.1")
    table = call("readelf", "-Wd", "--dyn-syms",
                 tree / "tools/rdsx/librdsx.so.1")
    return set(re.findall(r"rdsx_\w+@@\S+|soname: \S+", table))


def evaluate(tree, expressions):
    lines = "".join(f'printf("%lld\\n", (long long)({expression}));\n'
                    for expression in expressions)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "show.c"
        source.write_text("#include <stdio.h>\n#include <librdsx.h>\n"
                          f"int main(void) {{\n{lines}}}\n")
        call("gcc", f"-I{tree}/tools/rdsx", f"-I{tree}/include/uapi", source,
             "-o", f"{folder}/show")
        return dict(zip(expressions, call(f"{folder}/show").split()))


class Release(unittest.TestCase):
    def test_soname_and_calls_stay(self):
        old = exports(release.tree())
        self.assertIn("soname: [librdsx.so.1]", old)
        self.assertIn("rdsx_post@@RDSX_1.0", old)
        self.assertEqual(old - exports(TREE), set())

    def test_structures_and_numbers_stay(self):
        header = (release.tree() / "tools/rdsx/librdsx.h").read_text()
        expressions = re.findall(r"(?m)^(?:#define |\t)(RDSX_\w+)", header)
        for name, body in re.findall(r"(?ms)^(struct \w+) {(.*?)^};", header):
            expressions.append(f"sizeof({name})")
            for member in re.findall(r"(?m)^\t[^\t].*?(\w+)(?:\[.*)?;", body):
                expressions += [f"offsetof({name}, {member})",
                                f"sizeof((({name} *)0)->{member})"]
        self.assertIn("offsetof(struct rdsx_item, peers)", expressions)
        self.assertEqual(evaluate(TREE, expressions),
                         evaluate(release.tree(), expressions))

    def test_header_suits_the_same_compilers(self):
        call("gcc", "-std=c99", "-pedantic-errors", "-fsyntax-only", "-xc",
             f"-I{TREE}/include/uapi", TREE / "tools/rdsx/librdsx.h")
