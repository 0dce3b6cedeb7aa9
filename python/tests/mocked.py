# SPDX-License-Identifier: GPL-2.0-only
"""Runs programs with the installed package, on the mock of the module."""

import functools
import os
import subprocess
from pathlib import Path

from mock_kernel import Kernel
from python_package import PYTHON, installed

HOST, LINK_LOCAL = "10.77.0.1", "fe80::1%lo"
SCENARIOS = Path(__file__).with_name("scenarios.py")
PATIENCE_SECONDS = 120


@functools.cache
def kernel() -> Kernel:
    return Kernel(installed())


def start(*command: object, package: Path | None = None
          ) -> "subprocess.Popen[bytes]":
    """The command is Python's arguments, unless it begins with a program."""
    words = [str(word) for word in command]
    if words[0].startswith("-") or words[0].endswith(".py"):
        words = [PYTHON, "-S", "-B", "-X", "dev", *words]
    return subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT, cwd="/",
        env=dict(os.environ, **kernel().environment,
                 PYTHONPATH=str(package or installed())))


def finish(process: "subprocess.Popen[bytes]", given: bytes = b""
           ) -> tuple[int, str]:
    with process:
        try:
            output = process.communicate(given, PATIENCE_SECONDS)[0]
        finally:
            process.kill()
    return process.returncode, output.decode(errors="replace")
