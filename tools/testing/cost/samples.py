# SPDX-License-Identifier: GPL-2.0-only
"""Whose work each sample is."""

import bisect
import collections
import dataclasses
import re
import struct

# The functions that copy or clear, and the bytes that they pass over with each
# instruction. Emulation counts a string instruction once for each element.
BYTES_PER_INSTRUCTION = {
    "rep_movs_alternative": 1, "copy_user_enhanced_fast_string": 1,
    "clear_page_erms": 1, "memcpy_erms": 1, "memset_erms": 1,
    "memcpy_orig": 32 / 12, "memset_orig": 64 / 11}


class Symbols:
    def __init__(self, kallsyms: str) -> None:
        rows = sorted((int(row[0], 16), *row[1:]) for row in re.findall(
            r"(?m)^(\w+) [tT] (\S+)(?:\t\[(.*)\])?$", kallsyms))
        self.addresses = [row[0] for row in rows]
        self.places = [(row[1], row[2]) for row in rows]

    def place(self, address: int) -> tuple[str, str]:
        """The function and its module, which is "" for the kernel's own."""
        index = bisect.bisect(self.addresses, address) - 1
        return self.places[index] if index >= 0 else ("user space", "")


@dataclasses.dataclass
class Tally:
    """Of one module, or of several, and what they call in the kernel."""

    period: int  # the instructions that a sample stands for
    samples: collections.Counter[str] = dataclasses.field(
        default_factory=collections.Counter)  # by the function that ran

    def work(self) -> dict[str, int]:
        """Instructions by function, copies and clearing apart."""
        return {function: count * self.period
                for function, count in self.samples.most_common()
                if function not in BYTES_PER_INSTRUCTION}

    @property
    def instructions(self) -> int:
        return sum(self.work().values())

    @property
    def copying(self) -> int:
        return self.samples.total() * self.period - self.instructions

    @property
    def bytes_passed(self) -> float:
        return sum(self.samples[function] * self.period * each
                   for function, each in BYTES_PER_INSTRUCTION.items())


def tally(samples: bytes, period: int, symbols: Symbols,
          groups: dict[str, str]) -> dict[str, Tally]:
    """A sample goes to the group of the innermost module on its stack."""
    tallies = {group: Tally(period) for group in groups.values()}
    for running, in_module in struct.iter_unpack("<QQ", samples):
        if group := groups.get(symbols.place(in_module)[1]):
            tallies[group].samples[symbols.place(running)[0]] += 1
    return tallies
