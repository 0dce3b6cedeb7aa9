# SPDX-License-Identifier: GPL-2.0-only
"""Sphinx's settings, for "make manual" and the packages.

The pages are plain reStructuredText and link to each other's source files, so
that they work in a git browser. The hooks here turn that into a manual. They
keep to what RHEL 8 has: Python 3.6, Sphinx 1.7 and docutils 0.14.
"""

import posixpath
import re
import shutil
import sys
from pathlib import Path
from typing import Any, List

FOLDER = Path(__file__).resolve().parent
sys.path.insert(0, str(FOLDER))

from library_header import HEADER  # noqa: E402
from library_pages import Reference  # noqa: E402

project = "rdsx"
release = (FOLDER.parent / "version.mk").read_text().split()[-1]
master_doc = "index"
highlight_language = "none"
html_copy_source = False
html_show_copyright = False
html_theme_options = {"page_width": "75em"}

ABI_FOLDER = "ABI/testing/"


def contents(index: str) -> str:
    """The manual has the pages that the index links to, in that order."""
    titles = {page: " ".join(title.split()) for title, page
              in re.findall(r"`([^`<]+)\s<([^>]+)\.rst>`_", index)}
    return ".. toctree::\n   :hidden:\n\n" + "".join(
        f"   {title} <{page}>\n" for page, title in titles.items())


def complete_page(app: Any, page: str, source: List[str]) -> None:
    if page == master_doc:
        source[0] += "\n" + contents(source[0])
    elif page == "library":
        source[0] += "\n" + Reference(HEADER.read_text("utf-8")).whole()


def include_file(app: Any, file: Path) -> str:
    """Copy a file into the manual, under a name that a browser will show."""
    name = f"_files/{file.resolve().relative_to(FOLDER.parent)}"
    if file.suffix != ".svg":
        name += ".txt"
    copy = Path(app.outdir, name)
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file, copy)
    return name


def destination(app: Any, page: str, link: str) -> str:
    """Where a relative link leads, from the top of the manual."""
    file, _, anchor = link.partition("#")
    file = posixpath.normpath(posixpath.join(posixpath.dirname(page), file)
                              if file else f"{page}.rst")
    if file.startswith(ABI_FOLDER):
        file, anchor = "abi.rst", file[len(ABI_FOLDER):]
    target, suffix = posixpath.splitext(file)
    if suffix != ".rst" and (FOLDER / file).is_file():
        return include_file(app, FOLDER / file)
    # A git browser keeps the underscores of a title, and docutils does not.
    anchor = anchor.replace("_", "-")
    if (suffix != ".rst" or target not in app.env.found_docs
            or anchor and anchor not in app.env.get_doctree(target).ids):
        raise ValueError(f"{page}.rst: dead link to {link}")
    return f"{target}.html#{anchor}" if anchor else f"{target}.html"


def is_source_link(node: Any) -> bool:
    return (node.tagname == "reference" and not node.get("internal")
            and "refuri" in node and ":" not in node["refuri"])


def rewrite_links(app: Any, tree: Any, page: str) -> None:
    for node in tree.traverse(is_source_link):
        node["refuri"] = ("../" * page.count("/")
                          + destination(app, page, node["refuri"]))


def setup(app: Any) -> None:
    app.connect("source-read", complete_page)
    app.connect("doctree-resolved", rewrite_links)
