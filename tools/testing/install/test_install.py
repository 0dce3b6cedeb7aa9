# SPDX-License-Identifier: GPL-2.0-only
"""make deb and make install, as far as a folder on this host can show them."""

import re
import shutil
import tempfile
import unittest
from pathlib import Path

import build
import kernel
from host import TREE, LabError
from local import call, make

VERSION = (TREE / "version.mk").read_text().split()[-1]
UNIT = "rdsx-rails.service"


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")
            if not path.is_dir()}


class Installed(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.root = self.scratch / "root"

    def check_library(self, library):
        declared = re.findall(r"(?m)^\w.*?\b(rdsx_\w+)\(",
                              (TREE / "tools/rdsx/librdsx.h").read_text())
        exported = re.findall(r"(?m) [^A] (\w+)\S*$",
                              call("nm", "-D", "--defined-only", library))
        self.assertCountEqual(exported, declared)

    def check_examples(self, prefix, libdir):
        env = ["env", f"PKG_CONFIG_LIBDIR={libdir}/pkgconfig",
               f"PKG_CONFIG_SYSROOT_DIR={self.root}",
               f"LD_LIBRARY_PATH={libdir}"]
        self.assertEqual(call(*env, "pkg-config", "--modversion", "librdsx"),
                         f"{VERSION}\n")
        examples = self.scratch / "examples"
        shutil.copytree(prefix / "share/doc/rdsx/examples", examples)
        call(*env, "make", "-C", examples)
        self.assertIn(f"librdsx.so.1 => {libdir}/",
                      call(*env, "ldd", examples / "block-client"))

    def check_contents(self, prefix):
        for pattern in ("share/man/man7/rdsx.7*", "share/man/man8/rdsx.8*",
                        "share/bash-completion/completions/rdsx",
                        "include/linux/rdsx_netlink.h"):
            self.assertTrue(list(prefix.glob(pattern)), pattern)
        self.assertIn("Usage: rdsx", call(prefix / "bin/rdsx", "--help"))
        library, = prefix.rglob("librdsx.so.1")
        self.check_library(library)
        self.check_examples(prefix, library.parent)

    def check_boot_files(self, lib, example, tool):
        self.assertIn(f'ExecStart="{tool}" rail restore\n',
                      (lib / "systemd/system" / UNIT).read_text())
        self.assertIn(UNIT, (lib / "udev/rules.d/70-rdsx.rules").read_text())
        self.assertEqual(call(f"{self.root}{tool}", "rail", "restore",
                              example), "")

    def check_package_scripts(self):
        package, = (TREE / "build/deb").glob("rdsx_*.deb")
        self.assertEqual(call("dpkg-deb", "--info", package, "conffiles"),
                         "/etc/rdsx/rails.conf\n")
        self.assertIn(f"deb-systemd-helper enable '{UNIT}'",
                      call("dpkg-deb", "--info", package, "postinst"))

    def test_packages(self):
        if not kernel.is_debians():
            self.skipTest("needs Debian 12's packages")
        make(TREE, "deb")
        call("lintian", "--fail-on=error,warning",
             *(TREE / "build/deb").glob("*.changes"))
        for package in (TREE / "build/deb").glob("*.deb"):
            call("dpkg-deb", "-x", package, self.root)
        self.check_contents(self.root / "usr")
        self.check_boot_files(self.root / "lib",
                              self.root / "etc/rdsx/rails.conf",
                              "/usr/bin/rdsx")
        self.check_package_scripts()

        build.copy_module(self.scratch / "module")
        self.assertLessEqual(files_in(self.scratch / "module"),
                             files_in(self.root / f"usr/src/rdsx-{VERSION}"))

    def test_install_and_uninstall(self):
        linux = kernel.prepare()
        where = [f"DESTDIR={self.root}", "PREFIX=/opt/net"]
        # The lab's module saves compiling another.
        make(TREE, "install", *where, f"KDIR={linux.headers}",
             "--assume-old=module", f"MODULE={build.module(linux)}")
        self.assertEqual({name for name in files_in(self.root)
                          if not name.startswith("opt/net/")},
                         {f"lib/modules/{linux.release}/updates/rdsx.ko"})
        self.check_contents(self.root / "opt/net")
        self.check_boot_files(self.root / "opt/net/lib",
                              self.root / "opt/net/share/doc/rdsx/rails.conf",
                              "/opt/net/bin/rdsx")

        (self.root / "opt/net/include/linux/other.h").touch()
        make(TREE, "uninstall", *where)
        self.assertEqual(files_in(self.root),
                         {"opt/net/include/linux/other.h"})
        self.assertEqual(list(self.root.rglob("*rdsx*")), [])

    def test_relative_prefix_is_refused(self):
        with self.assertRaisesRegex(LabError, "must begin with a slash"):
            make(TREE, "install", f"DESTDIR={self.root}", "PREFIX=opt")
        self.assertEqual(files_in(self.scratch), set())
