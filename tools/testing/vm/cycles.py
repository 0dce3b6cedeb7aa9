#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only
"""Finds files of the module that need each other.

x.c and x.h are one stem. A stem needs another if it includes its header, or
uses a function or variable that the other defines. A prototype is neither a
use nor a definition. Tracepoints are declared outside the module's folder, so
they do not count.
"""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# For each stem, those that it needs, and one reason.
Graph = dict[str, dict[str, str]]

COMMENT_OR_LITERAL = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.S)
DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|.)*", re.M)
ATTRIBUTE = re.compile(r"\b__[a-z_]+\b(?:\([^()]*\))?")
# As in DEFINE_MUTEX(name), LIST_HEAD(name) and DEFINE_PER_CPU(type, name). The
# prefix tells these from such as DEFINE_SHOW_ATTRIBUTE(), which define no name
# that another file could use.
BY_MACRO = re.compile(r"(?:DEFINE_PER_CPU\w*\([^,]*,|"
                      r"(?:DEFINE_\w+|DECLARE_(?!PER_CPU)\w+|\w+_HEAD)\()"
                      r"\s*(rdsx_\w+)")
DECLARATOR = re.compile(r"[\w*][\s*]+(?:\(\*\s*)?(\w+)\s*(?:[()\[]|$)")
MEMBER_OR_TAG = re.compile(r"(?:\.|->|\b(?:struct|union|enum)\s)\s*\w+")


def declarations(code: str) -> Iterator[tuple[str, str]]:
    """Each one at file scope, cut where its body or initializer begins."""
    depth = start = 0
    cut = None
    for mark in re.finditer(r"[(){};=]", code):
        if not depth and cut is None and mark[0] in "{=;":
            cut = mark.start()
        depth += (mark[0] in "({") - (mark[0] in ")}")
        if depth or cut is None:
            continue
        head = ATTRIBUTE.sub(" ", code[start:cut]).strip()
        if mark[0] == ";" or mark[0] == "}" and head.endswith(")"):
            yield head, code[cut:mark.end()]
            start, cut = mark.end(), None


def defined_by(head: str, body: str) -> str | None:
    if by_macro := BY_MACRO.search(head):
        return by_macro[1]
    is_prototype = body == ";" and head.endswith(")") and "(*" not in head[
        :head.index("(") + 2]
    if is_prototype or re.match(r"(extern|typedef)\b|(struct|union|enum)\s+"
                                r"\w+$", head):
        return None
    found = DECLARATOR.search(head)
    return found[1] if found else None


class Source:
    def __init__(self, root: Path, path: Path) -> None:
        self.name = str(path.relative_to(root))
        self.stem = self.name[:-2]
        text = COMMENT_OR_LITERAL.sub(
            lambda found: " " if found[0][0] == "/" else found[0],
            path.read_text())
        self.includes = [
            os.path.relpath(path.parent / name, root)
            if (path.parent / name).exists() else name
            for name in re.findall(r'#\s*include\s*"(.+?)"', text)]
        text = COMMENT_OR_LITERAL.sub(" ", text)
        self.defines: set[str] = set()
        self.offers: set[str] = set()
        using = [line for line in DIRECTIVE.findall(text)
                 if re.match(r"\s*#\s*define", line)]
        for head, body in declarations(DIRECTIVE.sub("", text)):
            if name := defined_by(head, body):
                self.defines.add(name)
                if path.suffix == ".h" or "static" not in head.split():
                    self.offers.add(name)
            # A macro's arguments are uses, as in DECLARE_WORK(work, function).
            is_macro = re.match(r"(static\s+)?(?!DECLARE_PER_CPU)\w+\(", head)
            using += [head, body] if is_macro else [body]
        self.uses = set(re.findall(r"\w+",
                                   MEMBER_OR_TAG.sub(" ", " ".join(using))))


def read_graph(root: Path) -> Graph:
    sources = [Source(root, path) for path in sorted(root.rglob("*.[ch]"))
               if not path.name.endswith(".mod.c")]
    owners = {name: source.stem for source in sources
              for name in source.offers}
    graph: Graph = {source.stem: {} for source in sources}
    for source in sources:
        needs = [(name[:-2], f"includes {name}") for name in source.includes]
        needs += [(owners[name], f"uses {name}")
                  for name in sorted(source.uses - source.defines)
                  if name in owners]
        for stem, reason in needs:
            if stem in graph and stem != source.stem:
                graph[source.stem].setdefault(stem, f"{source.name} {reason}")
    return graph


def shortest_cycle(graph: Graph, start: str) -> list[str]:
    """Its stems from start on, or none."""
    paths, seen = [[start]], {start}
    for path in paths:
        for stem in graph[path[-1]]:
            if stem == start:
                return path
            if stem not in seen:
                seen.add(stem)
                paths.append([*path, stem])
    return []


def report(root: Path) -> str:
    """Names a shortest cycle through each stem that is on one."""
    graph = read_graph(root)
    cycles = {frozenset(cycle): cycle for stem in reversed(graph)
              if (cycle := shortest_cycle(graph, stem))}
    text = ""
    for cycle in sorted(cycles.values(), key=lambda each: (len(each), each)):
        ring = [*cycle, cycle[0]]
        text += f"cycle: {' -> '.join(ring)}\n"
        text += "".join(f"    {graph[stem][needed]}\n"
                        for stem, needed in zip(ring, ring[1:]))
    return text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a tree's net/rdsx")
    folder = parser.parse_args().folder
    if not any(folder.glob("*.c")):
        parser.error(f"{folder} has no C file: give a tree's net/rdsx")
    text = report(folder)
    print(text, end="")
    return bool(text)


if __name__ == "__main__":
    sys.exit(main())
