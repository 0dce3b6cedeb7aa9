# SPDX-License-Identifier: GPL-2.0-only
"""Commands on the machine that runs the lab."""

import os
import subprocess
from pathlib import Path

from host import LabError


def call(*command: str | Path, cwd: Path | None = None) -> str:
    """Return the output of a command that has to succeed."""
    environment = dict(os.environ, LC_ALL="C",
                       PATH=os.environ["PATH"] + ":/usr/sbin:/sbin")
    # Those of the make that started us are not meant for the ones we start.
    for name in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL"):
        environment.pop(name, None)
    done = subprocess.run(command, cwd=cwd, env=environment, text=True,
                          errors="replace", stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        raise LabError(f"{command[0]} failed:\n{done.stdout.rstrip()}")
    return done.stdout


def make(folder: Path, *arguments: str) -> str:
    return call("make", "-s", f"-j{os.cpu_count()}", "-C", folder, *arguments)
