# SPDX-License-Identifier: GPL-2.0-only
"""The man pages that are made from librdsx.h, and the links of the manual."""

import re
import shutil
import tempfile
import unittest
from pathlib import Path

from host import TREE, LabError
from local import call, make

HEADER = "tools/rdsx/librdsx.h"
ODD_CALL = r"""
/**
 * rdsx_odd() - be awkward
 * @it: a *star*, a `tick`, a |bar|, a back\slash and a name_
 *
 * 1. Not a list, and no literal block::
 *
 * .SH is no request.
 */
void rdsx_odd(int it);
"""


def declared_calls():
    return re.findall(r"(?m)^\w.*?\b(rdsx_\w+)\(", (TREE / HEADER).read_text())


def shown(page):
    """As man shows it, with any warnings, in one line."""
    return " ".join(call("env", "LC_ALL=C", "man", "--warnings",
                         "--local-file", page).split())


class InCopy(unittest.TestCase):
    """Of what the pages are made with, and of no page."""

    def setUp(self):
        self.tree = Path(self.enterContext(tempfile.TemporaryDirectory()))
        call("cp", "--parents", "-t", self.tree, "Makefile", "install.mk",
             "version.mk", HEADER, cwd=TREE)
        self.manual = self.tree / "Documentation"
        (self.manual / "man").mkdir(parents=True)
        for script in (TREE / "Documentation").glob("*.py"):
            shutil.copy(script, self.manual)


class ManPages(InCopy):
    def pages(self, addition=""):
        with open(self.tree / HEADER, "a") as header:
            header.write(addition)
        make(self.tree, "Documentation/man/librdsx.3")
        return {page.stem: page for page in self.manual.glob("man/*.3")}

    def test_header_map_and_pages_have_the_same_calls(self):
        calls, pages = declared_calls(), self.pages()
        self.assertCountEqual(calls, re.findall(
            r"(\w+);\n(?=\t|local|})",
            (TREE / "tools/rdsx/librdsx.map").read_text()))
        self.assertCountEqual(pages, [*calls, "librdsx"])
        overview = shown(pages["librdsx"])
        for name in calls:
            self.assertIn(f" {name}() ", overview)

    def test_each_page_renders_cleanly_and_has_a_whatis_entry(self):
        for name, page in self.pages().items():
            with self.subTest(name):
                self.assertEqual(
                    call("groff", "-man", "-Tutf8", "-ww", "-z", page), "")
                self.assertIn(f'"{name} - ', call("lexgrog", page))

    def test_page_has_the_parts_of_its_comment(self):
        self.assertRegex(shown(self.pages()["rdsx_submit"]), ".*".join([
            "NAME rdsx_submit - send a datagram",
            r"SYNOPSIS #include <librdsx.h> int rdsx_submit\(int fd, const",
            "pkg-config", "DESCRIPTION", " fd a bound socket ",
            "RETURN VALUE Returns 0; -EINVAL", "struct rdsx_request {",
            " token any number", " RDSX_NOTIFY the request ends in a status",
            r"SEE ALSO librdsx\(3\)", r"rdsx_collect\(3\)", r"rdsx\(7\)"]))

    def test_text_of_a_comment_stays_text(self):
        self.assertIn(
            r"it a *star*, a `tick`, a |bar|, a back\slash and a name_ 1. Not "
            "a list, and no literal block:: .SH is no request. RETURN VALUE",
            shown(self.pages(ODD_CALL)["rdsx_odd"]))

    def test_comment_of_another_call_is_refused(self):
        with self.assertRaisesRegex(LabError, "declare rdsx_odd right after"):
            self.pages(ODD_CALL.replace("rdsx_odd(int", "rdsx_even(int"))


class Links(InCopy):
    def build(self, text):
        (self.manual / "index.rst").write_text(
            "Top\n===\n\n`Two\nlines <library.rst>`_, `7 <man/rdsx.7.rst>`_, "
            "`8 <man/rdsx.8.rst>`_\n")
        (self.manual / "man/rdsx.8.rst").write_text("Tool\n====\n")
        (self.manual / "library.rst").write_text("=======\nLibrary\n=======\n")
        (self.manual / "man/rdsx.7.rst").write_text(f"Page\n====\n\n{text}")
        (self.manual / "picture.svg").write_text("<svg/>")
        make(self.tree, "html", "SPHINXOPTS=-W")
        return self.tree / "build/manual"

    def test_links_and_pictures_work_offline(self):
        html = self.build("`call <../library.rst#rdsx_submit>`_, `up <#page>`_"
                          f", `header <../../{HEADER}>`_\n\n"
                          ".. image:: ../picture.svg\n")
        page = (html / "man/rdsx.7.html").read_text()
        for link in ("library.html#rdsx-submit", "man/rdsx.7.html#page",
                     f"_files/{HEADER}.txt", "_images/picture.svg"):
            self.assertIn(f'="../{link}"', page)
            self.assertTrue((html / link.partition("#")[0]).is_file(), link)
        library = (html / "library.html").read_text()
        for name in declared_calls():
            self.assertIn(f'id="{name.replace("_", "-")}"', library)

    def test_dead_links_are_refused(self):
        for link in ("../library.rst#rdsx_none", "none.rst", "../../none.c"):
            with self.assertRaisesRegex(LabError, f"dead link to {link}"):
                self.build(f"`dead <{link}>`_")
