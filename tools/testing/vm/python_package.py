# SPDX-License-Identifier: GPL-2.0-only
"""Installs the Python package as a user would, outside the checkout."""

import atexit
import fcntl
import functools
import shlex
import shutil
import tempfile
from pathlib import Path

from host import TREE
from local import call

# The guests' Python, for which Debian's cffi is.
PYTHON = "/usr/bin/python3"


def install(source: str | Path, folder: Path) -> None:
    """Source is a checkout or a URL. No package index is asked."""
    call(PYTHON, "-m", "pip", "--isolated", "install", "--no-index",
         "--no-build-isolation", "--no-deps", "--no-cache-dir", "--target",
         folder, source)


@functools.cache
def installed() -> Path:
    # Not under $TMPDIR, which may lie in /run: the guests have their own.
    folder = Path(tempfile.mkdtemp(prefix="rdsx-python-", dir="/var/tmp"))
    atexit.register(shutil.rmtree, folder)
    folder.chmod(0o755)
    (TREE / "build").mkdir(exist_ok=True)
    # pip builds in the checkout, where another run's may be at work.
    with open(TREE / "build/python.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        install(TREE, folder)
    # Then Python needs no site module, which is slow in a guest.
    backend = Path(call(PYTHON, "-I", "-c", "import _cffi_backend as module; "
                        "print(module.__file__)").strip())
    (folder / backend.name).symlink_to(backend)
    return folder


def python_command() -> str:
    """Return the start of a shell command: Python, with the package."""
    return shlex.join(["env", f"PYTHONPATH={installed()}", PYTHON, "-S"])
