# SPDX-License-Identifier: GPL-2.0-only
"""The last release, built from git. What works with it must go on working."""

import functools
from pathlib import Path

import build
import drivers
import kernel
from host import TREE, LabError, Skip
from local import call, make

COMMIT = "f9c69a90351be4cde3a5dbc023ad480d931f4f9c"
TOO_OLD = "needs the last release, which does not build on Linux 5.10"


class TooOld(Skip, LabError):
    """A test skips, and any other user of the release ends."""


def builds() -> bool:
    return not drivers.is_5_10(kernel.prepare())


@functools.cache
def tree() -> Path:
    """With its tool and library built."""
    folder = TREE / "build/release" / COMMIT
    if not (folder / "unpacked").exists():
        folder.mkdir(parents=True, exist_ok=True)
        try:
            call("git", "archive", "-o", folder / "tar", COMMIT, cwd=TREE)
        except LabError:
            raise LabError(f"the history lacks the last release, {COMMIT}: "
                           "run 'git fetch --unshallow' in a clone")
        call("tar", "-xf", "tar", cwd=folder)
        (folder / "tar").rename(folder / "unpacked")
    make(folder / "tools/rdsx")
    return folder


@functools.cache
def module() -> Path:
    if not builds():
        raise TooOld(TOO_OLD)
    linux = kernel.prepare()
    folder = build.output(linux) / "release" / COMMIT
    build.copy_module(folder, tree())
    build.kbuild(linux, folder, "KCFLAGS=-g0")
    return build.stripped(folder / "net/rdsx/rdsx.ko", folder / "rdsx.ko")
