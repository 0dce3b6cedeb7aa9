# SPDX-License-Identifier: GPL-2.0-only
"""Takes the commands and the programs out of the manual's pages."""

import dataclasses
import re
import textwrap

import build
from host import TREE
from local import call

PROGRAMS = TREE / "build/manual-programs"
# How the tutorial marks what it cannot show exactly.
VARYING = {
    "<n>": r"[\d.]+",
    "<port>": r"\d+",
    "<time>": r"(?:\d+ min )?[\d.]+ s",
    "<cookie>": "(0x[0-9a-f]+)",
    "...\n": r"(?:.*\n)+",
}


@dataclasses.dataclass
class Step:
    """With no command, it shows the rest of what the guest's last one says."""

    guest: str
    command: str
    output: str
    ends: bool = True


def page(name):
    return (TREE / "Documentation" / name).read_text()


def blocks(text, opening="::"):
    """The indented text below each line that ends with the opening."""
    return [textwrap.dedent(block).strip("\n") + "\n" for block in re.findall(
        re.escape(opening) + r"\n\n((?:  .*\n|\n)+)", text)]


def steps_of(block):
    if ending := re.fullmatch(r"(?s)(.*\n)([ab])#\n", block):
        return [Step(ending[2], "", ending[1])]
    before, *commands = re.split(r"(?m)^(?=[ab]# )", block)
    assert not before, f"no prompt says which guest this is for:\n{block}"
    return [Step(*re.fullmatch(
        r"(?s)([ab])# ([^\n]*<<'EOF'\n.*?\nEOF\n|[^\n]*\n)(.*)", command
    ).groups()) for command in commands]


def tutorial_steps():
    """A command runs on if a later block ends with its guest's bare prompt."""
    steps, last = [], {}
    for block in blocks(page("tutorial.rst")):
        for step in steps_of(block):
            if not step.command:
                last[step.guest].ends = False
                step.output = last[step.guest].output + step.output
            last[step.guest] = step
            steps.append(step)
    return steps


def match(shown, output):
    """The groups of the result are the cookies."""
    parts = re.split(f"({'|'.join(map(re.escape, VARYING))})", shown)
    return re.fullmatch(
        "".join(VARYING.get(part, re.escape(part)) for part in parts), output)


def readme_programs():
    """The server, and the client."""
    block, = re.findall(r"(?s)```python\n(.*?)```",
                        (TREE / "README.md").read_text())
    return block.split("\n\n")


def man_page_example():
    text = page("man/rdsx.7.rst")
    section = re.search(r"(?s)\nEXAMPLE\n=+\n(.*?)\n[A-Z ]+\n=+\n", text)[1]
    return "".join(re.findall(r"#include .*\n", text) + blocks(section))


def guide_code():
    """The whole program, and then the fragments."""
    return blocks(page("programming.rst"), ".. code:: c")


def gcc(name, source, *arguments):
    path = PROGRAMS / f"{name}.c"
    build.update(path, source.encode())
    call("gcc", "-Wall", "-Wextra", "-Werror", f"-I{TREE}/tools/rdsx",
         f"-I{TREE}/include/uapi", path, *arguments)


def compiled(name, source):
    """The library must have been built."""
    gcc(name, source, TREE / "tools/rdsx/librdsx.a", "-o", PROGRAMS / name)
    return PROGRAMS / name
