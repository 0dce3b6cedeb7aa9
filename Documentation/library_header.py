# SPDX-License-Identifier: GPL-2.0-only
"""Reads the kernel-doc comments of librdsx.h, and what they describe.

The kernel's own script is not at hand where packages are built. Like the other
Python in this folder, this keeps to version 3.6, which RHEL 8 has.
"""

import re
from pathlib import Path
from typing import List, NamedTuple, Tuple

HEADER = Path(__file__).resolve().parents[1] / "tools/rdsx/librdsx.h"

PARTS = re.compile(r"""
    ^/\*\*\n (?P<comment> (?:\ \*(?!/).*\n)+ ) \ \*/\n
    (?P<code> \w.*\{\n (?:.*\n)*? \}; | \w[^;{/]*; )?
  | ^(?:/\*\ (?P<remark>.*)\ \*/\n)? (?P<define> \#define\ (?P<macro>\w+)\ .* )
""", re.MULTILINE | re.VERBOSE)


class Entry(NamedTuple):
    """A call, a type or a macro."""
    kind: str  # "call", "struct", "union", "enum" or "macro"
    name: str
    code: str
    summary: str
    members: List[Tuple[str, str]]  # or arguments
    description: List[str]
    result: List[str]


class Topic(NamedTuple):
    """A DOC: comment, and all that follows it up to the next."""
    title: str
    description: List[str]
    entries: List[Entry]


class HeaderError(Exception):
    pass


def paragraphs(text: str) -> List[str]:
    return [" ".join(part.split()) for part in text.split("\n\n")
            if part.strip()]


def read_entry(comment: str, code: str) -> Entry:
    head, _, body = comment.partition("\n\n")
    title, *members = (" ".join(part.split())
                       for part in re.split(r"\n@(?=[\w.]+:)", head))
    match = re.fullmatch(r"(?:(struct|union|enum) (\w+)|(\w+)\(\)) - (.+)",
                         title)
    if not match:
        raise HeaderError(f'begin the comment "{title}" with "name() - ", '
                          '"struct name - " or "DOC: "')
    name = match[2] or match[3]
    if not re.match(rf".*\b{name}(\(| {{)", code):
        raise HeaderError(f"declare {name} right after its comment")
    description, *result = re.split(r"(?m)^Returns?:", body)
    return Entry(match[1] or "call", name, code, match[4],
                 [member.partition(": ")[::2] for member in members],
                 paragraphs(description), paragraphs("".join(result)))


def read_topics(header: str) -> List[Topic]:
    """The first is about the whole library."""
    topics: List[Topic] = []
    for part in PARTS.finditer(header):
        comment = re.sub(r"(?m)^ \* ?", "", part["comment"] or "")
        if comment.startswith("DOC: "):
            title, _, text = comment[len("DOC: "):].partition("\n")
            topics.append(Topic(title, paragraphs(text), []))
        elif comment:
            topics[-1].entries.append(read_entry(comment, part["code"] or ""))
        else:
            topics[-1].entries.append(Entry(
                "macro", part["macro"], part["define"], "", [],
                paragraphs(part["remark"] or ""), []))
    return topics
