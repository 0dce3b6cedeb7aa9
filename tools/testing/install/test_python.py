# SPDX-License-Identifier: GPL-2.0-only
"""pip install of the Python package, from a repository of these files."""

import os
import shutil
import tempfile
import unittest
from pathlib import Path

from host import TREE, LabError
from local import call
from python_package import PYTHON, install

VERSION = (TREE / "version.mk").read_text().split()[-1]
REPORT = ("import importlib.metadata, rdsx; "
          "print(rdsx.__file__, importlib.metadata.version('rdsx'))")
WRONG_TYPES = """import rdsx
sock = rdsx.AsyncSocket("::1")
old: int = sock.fetch_add(sock.address, 1, 1)
sock.receive().data
rdsx.Socket("::1").send("text", sock.address)
"""


class PipTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.clone, self.site = self.folder / "clone", self.folder / "site"
        for name in call("git", "ls-files", "-z", "--cached", "--others",
                         "--exclude-standard", cwd=TREE).split("\0"):
            if (TREE / name).is_file():
                os.makedirs((self.clone / name).parent, exist_ok=True)
                shutil.copy(TREE / name, self.clone / name)
        self.git("init", "-q")
        self.git("add", ".")
        self.git("-c", "user.name=test", "-c", "user.email=test@example.org",
                 "-c", "commit.gpgsign=false", "commit", "-qm", "All files")

    def git(self, *arguments):
        return call("git", *arguments, cwd=self.clone)

    def with_package(self, *command):
        return call("env", f"PYTHONPATH={self.site}", *command,
                    cwd=self.folder)

    def test_git_url(self):
        install(f"git+file://{self.clone}", self.site)
        shutil.rmtree(self.clone)
        self.assertEqual(self.with_package(PYTHON, "-c", REPORT),
                         f"{self.site}/rdsx/__init__.py {VERSION}\n")

    def test_checkout_stays_clean_and_programs_get_types(self):
        install(self.clone, self.site)
        self.assertEqual(self.git("status", "--short"), "")
        self.assertEqual(os.listdir(self.clone / "build"), ["python"])

        examples = self.clone.glob("examples/*.py")
        self.with_package("mypy", "--strict", *examples)
        with self.assertRaisesRegex(LabError, "(?s):3: .*:4: .*:5: "):
            self.with_package("mypy", "--strict", "-c", WRONG_TYPES)
