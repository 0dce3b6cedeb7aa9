# SPDX-License-Identifier: GPL-2.0-only
"""Usage: library_pages.py FOLDER

Writes librdsx(3) and a man page for each call, from the comments of librdsx.h.
conf.py takes the same text for the manual's reference.
"""

import re
import sys
import textwrap
from pathlib import Path
from typing import Dict, Iterable, List, Match

from docutils.core import publish_string  # type: ignore[import]

from library_header import HEADER, Entry, HeaderError, Topic, read_topics

# What a terminal of 80 columns leaves for code.
CODE_WIDTH = 66
LINKING = "Compile and link with ``$(pkg-config --cflags --libs librdsx)``."
ERRORS = "A negative result is an error number with its sign changed."
# Neither hyphenate the names of constants, nor stretch their lines.
TYPESETTING = ".. raw:: manpage\n\n   .nr HY 0\n   .nh\n   .ad l"

MARKED = re.compile(r"""
    @(?P<argument> \w+ )
  | \b(?P<call> \w+ )\(\)
  | \b(?P<page> \w+ )\((?P<section> \d )\)
  | \b(?:struct|union|enum)\ (?P<type> rdsx?_\w+ )
  | (?P<constant> -E[A-Z0-9]+\b | \b[A-Z0-9]*_[A-Z0-9_]+\b | \bNULL\b
                | <[\w/]+\.h> )
  | (?P<markup> [*`|\\] | _\b | :(?=:) )
""", re.VERBOSE)


def heading(title: str, line: str) -> str:
    return f"{title}\n{line * len(title)}"


def literal(code: str) -> str:
    return "::\n\n" + textwrap.indent(code, "  ")


def definition(term: str, text: str) -> str:
    return f"{term}\n  {text}"


def join(blocks: Iterable[str]) -> str:
    return "\n\n".join(blocks) + "\n"


def title_of(entry: Entry) -> str:
    return {"call": f"{entry.name}()", "macro": entry.name}.get(
        entry.kind, f"{entry.kind} {entry.name}")


def code_of(entry: Entry) -> str:
    """The header's lines are too long for a man page."""
    if entry.kind == "macro":
        return " \\\n    ".join(textwrap.wrap(entry.code, CODE_WIDTH - 6))
    if entry.kind != "call":
        return entry.code.expandtabs(4)
    first, *others = re.split(r"(?<=,) ", " ".join(entry.code.split()))
    lines = [first]
    if len(first) > CODE_WIDTH:
        lines = first.replace("(", "(\n    ", 1).splitlines()
    for argument in others:
        if len(f"{lines[-1]} {argument}") <= CODE_WIDTH:
            lines[-1] += f" {argument}"
        else:
            lines.append(f"    {argument}")
    return "\n".join(lines)


def words_of(entry: Entry) -> List[str]:
    return re.findall(r"\w+", " ".join([
        entry.code, *(text for _, text in entry.members), *entry.description,
        *entry.result]))


class Writer:
    """Turns comments into reStructuredText. A subclass says how names look."""

    def __init__(self, header: str) -> None:
        self.library, *self.topics = read_topics(header)
        self.entries = {entry.name: entry for topic in self.topics
                        for entry in topic.entries}

    def name(self, text: str, name: str) -> str:
        raise NotImplementedError

    def page(self, name: str, section: str) -> str:
        return rf"**{name}**\ ({section})"

    def mark(self, match: Match[str]) -> str:
        if match["markup"]:
            return "\\" + match[0]
        if match["argument"]:
            marked = f"*{match['argument']}*"
        elif match["page"]:
            marked = self.page(match["page"], match["section"])
        else:
            marked = self.name(match[0], match[match.lastgroup or 0])
        # Markup counts only between blanks, and an escaped one is not shown.
        return rf"\ {marked}\ "

    def text(self, prose: str) -> str:
        """Escaped at both ends, or "0." would begin a list."""
        return rf"\ {MARKED.sub(self.mark, prose)}".rstrip("\\ ")

    def texts(self, paragraphs: List[str]) -> List[str]:
        return [self.text(paragraph) for paragraph in paragraphs]

    def explanation(self, entry: Entry) -> List[str]:
        summary = entry.summary[:1].upper() + entry.summary[1:]
        sign = "" if entry.kind == "enum" else "@"
        return [*self.texts([f"{summary}."] if summary else []),
                *(definition(self.text(sign + name), self.text(text))
                  for name, text in entry.members),
                *self.texts(entry.description)]

    def result(self, entry: Entry) -> List[str]:
        return self.texts([*(f"Returns {text}" for text in entry.result[:1]),
                           *entry.result[1:]])

    def calls(self, topic: Topic) -> List[str]:
        return [definition(self.text(title_of(entry)),
                           self.text(entry.summary))
                for entry in topic.entries if entry.kind == "call"]


class Reference(Writer):
    """The body of library.rst. Each entry is a section, and so an anchor."""

    def name(self, text: str, name: str) -> str:
        if name in self.entries:
            return f"`{text} <{title_of(self.entries[name])}_>`__"
        return f"``{text}``"

    def page(self, name: str, section: str) -> str:
        if name == "rdsx":
            return f"`rdsx({section}) <man/rdsx.{section}.rst>`__"
        return super().page(name, section)

    def whole(self) -> str:
        blocks = [heading("Conventions", "="),
                  *self.texts(self.library.description),
                  literal("#include <librdsx.h>"), LINKING]
        for topic in self.topics:
            blocks += [heading(topic.title, "="),
                       *self.texts(topic.description), *self.calls(topic)]
            for entry in topic.entries:
                blocks += [heading(title_of(entry), "-"),
                           literal(code_of(entry)), *self.explanation(entry),
                           *self.result(entry)]
        return join(blocks)


class ManPages(Writer):
    def name(self, text: str, name: str) -> str:
        return rf"**{name}**\ ()" if text.endswith("()") else f"**{text}**"

    def document(self, name: str, summary: str, code: List[str],
                 sections: Dict[str, List[str]], related: List[str]) -> str:
        see_also = [*(self.page(other, "3") for other in related),
                    self.page("rdsx", "7")]
        blocks = ["=" * len(name) + "\n" + heading(name, "="),
                  "-" * len(summary) + "\n" + heading(summary, "-"),
                  ":Manual section: 3\n:Manual group: rdsx",
                  heading("SYNOPSIS", "="), TYPESETTING,
                  literal(join(["#include <librdsx.h>", *code])), LINKING]
        for title, body in sections.items():
            if body:
                blocks += [heading(title, "="), *body]
        return join([*blocks, heading("SEE ALSO", "="), ", ".join(see_also)])

    def overview(self) -> str:
        body = self.texts(self.library.description)
        for topic in self.topics:
            body += [heading(topic.title, "-"),
                     *self.texts(topic.description), *self.calls(topic)]
        return self.document("librdsx", "the C library for rdsx sockets", [],
                             {"DESCRIPTION": body}, [])

    def needed_by(self, call: Entry) -> List[Entry]:
        """The types and macros that it names, and those that they name."""
        found = [call]
        for entry in found:
            for word in words_of(entry):
                other = self.entries.get(word)
                if other and other.kind != "call" and other not in found:
                    found.append(other)
        return found[1:]

    def call_page(self, call: Entry, topic: Topic) -> str:
        needed = self.needed_by(call)
        types: List[str] = []
        for entry in needed:
            types += [heading(title_of(entry), "-"), literal(code_of(entry)),
                      *self.explanation(entry)]
        result = self.result(call) or ["None."]
        if call.code.startswith("int "):
            result.append(ERRORS)
        named = {word for entry in [call, *needed] for word in words_of(entry)}
        related = sorted(
            name for name, entry in self.entries.items()
            if entry.kind == "call" and entry is not call
            and (name in named or entry in topic.entries))
        return self.document(call.name, call.summary, [code_of(call)], {
            "DESCRIPTION": self.explanation(call), "RETURN VALUE": result,
            "TYPES AND CONSTANTS": types}, ["librdsx", *related])

    def all(self) -> Dict[str, str]:
        """The overview is last, since make takes it for all of them."""
        return {**{entry.name: self.call_page(entry, topic)
                   for topic in self.topics for entry in topic.entries
                   if entry.kind == "call"}, "librdsx": self.overview()}


def main(folder: str) -> None:
    for name, source in ManPages(HEADER.read_text("utf-8")).all().items():
        Path(folder, f"{name}.3").write_bytes(publish_string(
            source, source_path=name, writer_name="manpage",
            settings_overrides={"halt_level": 2}))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        main(sys.argv[1])
    except HeaderError as error:
        sys.exit(f"{HEADER}: {error}")
