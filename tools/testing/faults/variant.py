# SPDX-License-Identifier: GPL-2.0-only
"""Builds an rdsx whose calls can be failed, and the module that fails them."""

import re
from pathlib import Path

import build
import sites
from host import TREE, LabError
from kernel import Kernel

KERNEL_PART = Path(__file__).resolve().parent / "kernel"
KBUILD = """
subdir-ccflags-y += -include $(src)/fault.h
obj-m += rdsx_faults.o
"""


def max_sites() -> int:
    header = (KERNEL_PART / "fault.h").read_text()
    return int(re.findall(r"RDSX_FAULT_MAX_SITES\s+(\d+)", header)[0])


def write_source(folder: Path, found: list[sites.Site]) -> None:
    if len(found) > max_sites():
        raise LabError(f"the module has {len(found)} fallible calls: raise "
                       "RDSX_FAULT_MAX_SITES in fault.h")
    build.update(folder / "Kbuild",
                 ((TREE / "Kbuild").read_text() + KBUILD).encode())
    build.update(folder / "version.mk", (TREE / "version.mk").read_bytes())
    build.copy_source(KERNEL_PART, folder)
    build.copy_source(TREE / "include", folder / "include")
    module = folder / "net/rdsx"
    build.update(module / "Makefile", (sites.MODULE / "Makefile").read_bytes())
    for file in sites.source_files():
        # Its errors are told apart by their line numbers.
        text = ((sites.MODULE / file).read_text() if file == "base/probes.c"
                else sites.wrapped(file, found))
        build.update(module / file, text.encode())


def modules(kernel: Kernel, found: list[sites.Site]) -> tuple[Path, Path]:
    """Return rdsx_faults.ko and the variant."""
    folder = build.output(kernel) / "faults"
    write_source(folder, found)
    print(build.kbuild(kernel, folder, *build.module_arguments(kernel)),
          end="")
    return folder / "rdsx_faults.ko", build.stripped(
        folder / "net/rdsx/rdsx.ko", folder / "rdsx-variant.ko")
