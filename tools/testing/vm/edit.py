# SPDX-License-Identifier: GPL-2.0-only
"""A change to a file of the kernel's source, which fails if it cannot fit."""

import dataclasses
import re

from host import LabError


@dataclasses.dataclass(frozen=True)
class Edit:
    """Has to match, unless it is for other kernels. See re.sub()."""

    file: str
    pattern: str
    replacement: str
    kernels: str = "old new"  # old is 5.10 and 6.1, which it can name too

    def apply(self, text: str, linux: str, listed_in: str) -> str:
        text, count = re.subn(self.pattern, self.replacement, text)
        if not count:
            raise LabError(f"{self.file} of Linux {linux} has no "
                           f"{self.pattern!r}: update {listed_in}")
        return text


def before(file: str, pattern: str, code: str,
           kernels: str = Edit.kernels) -> Edit:
    return Edit(file, pattern, rf"{code}\n\g<0>", kernels)


def after(file: str, pattern: str, code: str,
          kernels: str = Edit.kernels) -> Edit:
    return Edit(file, pattern, rf"\g<0>\n{code}", kernels)
