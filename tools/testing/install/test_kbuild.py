# SPDX-License-Identifier: GPL-2.0-only
"""What Kbuild finds out: the kernel's features, and whose RDMA core it has.

The module here is one small file, built by the real Kbuild and Makefile.
"""

import os
import re
import shutil
import tempfile
import unittest
from pathlib import Path

import build
import kernel
import ofed
from host import TREE, LabError
from local import call

WITNESS = """
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt
#include <linux/module.h>
#include "base/compat.h"

char qp_at[offsetof(struct rdma_cm_id, qp)];
void *uses = rdma_connect;
MODULE_DESCRIPTION("A witness");
MODULE_LICENSE("GPL");
"""
KERNELS_QP_AT, STAGED_QP_AT = 16, 8
STAGED_CRC = 0x0fed0fed
OTHER = "5.14.0-1.el9.x86_64"


class Built(unittest.TestCase):
    def setUp(self):
        self.linux = kernel.prepare()
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder = self.root / "rdsx"
        self.module = self.folder / "net/rdsx"
        build.copy_module(self.folder)
        (self.module / "witness.c").write_text(WITNESS)

    def make(self, *arguments):
        return call("make", "-j2", "-C", self.linux.headers,
                    f"M={self.folder}", f"INSTALL_MOD_PATH={self.root}",
                    "rdsx-y=witness.o", "CONFIG_DEBUG_INFO_BTF_MODULES=",
                    "KCFLAGS=-Werror -g0", *arguments)

    def failure(self, *arguments):
        with self.assertRaises(LabError) as caught:
            self.make(*arguments)
        self.assertFalse((self.module / "probes.out").exists())
        return str(caught.exception)

    def features(self):
        return dict(re.findall(r"RDSX_HAS_(\w+) (\d)",
                               (self.module / "probes.out").read_text()))


class Probes(Built):
    def test_they_run_once_and_are_cleaned_away(self):
        self.assertIn("PROBE", self.make("net/rdsx/witness.o"))
        self.assertNotRegex(self.make("net/rdsx/witness.o"), "PROBE|CC ")
        self.make("clean")
        self.assertFalse(list(self.folder.rglob("*probes.out*")))

    def test_silenced_warnings_hide_no_missing_function(self):
        probes = self.module / "base/probes.c"
        probes.write_text(probes.read_text().replace(
            "\tPROBE(", "\tPROBE(RDSX_HAS_THIS, kfree(p));\n"
            "\tPROBE(RDSX_HAS_THAT, that(p));\n\tPROBE(", 1))
        self.make("KCFLAGS=-w", "net/rdsx/witness.o")
        self.assertEqual((self.features()["THIS"], self.features()["THAT"]),
                         ("1", "0"))

    def test_broken_header_is_no_missing_feature(self):
        probes = self.module / "base/probes.c"
        probes.write_text(probes.read_text().replace(
            "#include", '#include "extra.h"\n#include', 1))
        self.assertIn("extra.h: No such file", self.failure())
        (self.module / "extra.h").write_text("unknown_t thing;\n")
        self.assertRegex(self.failure(), "(?s)unknown_t.*cannot tell what")

    def test_compiler_that_dies_is_no_answer(self):
        compiler = self.root / "cc"
        compiler.write_text('#!/bin/sh\ncase "$*" in *-fsyntax-only*probes.c) '
                            'exit 137; esac\nexec gcc "$@"\n')
        compiler.chmod(0o755)
        self.assertIn("cannot tell what", self.failure(f"CC={compiler}"))


class Ofed(Built):
    def install_core(self, place, built_for=None):
        """Just enough of an ib_core for depmod and modinfo."""
        release = self.linux.release
        core = self.root / "lib/modules" / release / place / "ib_core.ko"
        core.parent.mkdir(parents=True)
        info = f"vermagic={built_for or release} SMP\\0" + (
            "intree=Y" if place == "kernel" else "")
        source = self.root / "core.c"
        source.write_text('__attribute__((section(".modinfo"))) '
                          f'const char info[] = "{info}";\n')
        call("cc", "-c", "-o", core, source)
        call("depmod", "-b", self.root, release)

    def stage(self, place=None, built_for=None):
        release = built_for or self.linux.release
        tree = self.root / "usr/src/ofa_kernel" / (
            place or f"x86_64/{release}")
        ofed.stage_headers(self.linux, tree, release)
        self.export(tree, STAGED_CRC)
        return tree

    def export(self, tree, crc):
        (tree / "Module.symvers").write_text(
            f"{crc:#010x}\trdma_connect\tofa/rdma_cm\tEXPORT_SYMBOL\t\n")

    def qp_at(self):
        return int(re.search(r"(\w+) B qp_at", call(
            "nm", "-S", self.module / "witness.o"))[1], 16)

    def crc(self):
        config = (self.linux.headers / ".config").read_text()
        if "CONFIG_MODVERSIONS=y" not in config:
            self.skipTest("this kernel's symbols have no versions")
        return int(re.search(r"(\w+)\trdma_connect\n", call(
            "modprobe", "--dump-modversions", self.module / "rdsx.ko"))[1], 16)

    def assert_refused(self, reason, *arguments):
        said = re.findall(r"rdsx: .*", self.failure(*arguments))
        self.assertEqual(len(said), 1, said)
        self.assertRegex(said[0], reason)
        self.assertIn("RDSX_OFED", said[0])

    def test_offsets_and_versions_follow_the_core_in_use(self):
        self.install_core("kernel")
        tree = self.stage()
        self.stage("default", OTHER)
        self.make("modules")
        self.assertEqual(self.qp_at(), KERNELS_QP_AT)
        self.assertNotEqual(self.crc(), STAGED_CRC)

        self.install_core("updates/dkms")
        self.assertIn("PROBE", self.make("modules"))
        self.assertEqual((self.qp_at(), self.crc()),
                         (STAGED_QP_AT, STAGED_CRC))
        self.assertNotRegex(self.make("modules"), "PROBE|CC |LD ")

        # An upgrade, whose files are older than our objects.
        self.export(tree, STAGED_CRC + 1)
        header = tree / "include/rdma/rdma_cm.h"
        header.write_text(header.read_text().replace(
            "struct rdma_cm_id {", "struct rdma_cm_id { char more[64];"))
        for path in header, tree / "Module.symvers":
            os.utime(path, (1, 1))
        self.assertIn("PROBE", self.make("modules"))
        self.assertEqual((self.qp_at(), self.crc()),
                         (STAGED_QP_AT + 64, STAGED_CRC + 1))

    def test_core_of_an_earlier_kernel_by_weak_updates(self):
        self.install_core("weak-updates/mlnx-ofa_kernel", OTHER)
        self.stage(built_for=OTHER)
        self.make("net/rdsx/witness.o")
        self.assertEqual(self.qp_at(), STAGED_QP_AT)

    def test_variable_names_a_tree_and_probes_see_it(self):
        tree = self.stage("elsewhere")
        header = tree / "include/rdma/rdma_cm.h"
        has = "rdma_set_min_rnr_timer" in header.read_text()
        header.write_text(
            header.read_text().replace("rdma_set_min_rnr_timer", "gone")
            if has else header.read_text()
            + "int rdma_set_min_rnr_timer(struct rdma_cm_id *, u8);\n")
        self.make(f"RDSX_OFED={tree}", "net/rdsx/witness.o")
        self.assertEqual(self.qp_at(), STAGED_QP_AT)
        self.assertEqual(self.features()["SET_MIN_RNR_TIMER"],
                         "0" if has else "1")

    def test_variable_turns_it_off(self):
        self.install_core("updates")
        self.stage()
        self.make("RDSX_OFED=none", "net/rdsx/witness.o")
        self.assertEqual(self.qp_at(), KERNELS_QP_AT)

    def test_file_stands_for_the_variable_under_dkms(self):
        """DKMS names the target kernel, and passes on no variable."""
        self.install_core("kernel")
        (self.root / "etc/rdsx").mkdir(parents=True)
        (self.root / "etc/rdsx/ofed").write_text(f"{self.stage('mine')}\n")
        self.make(f"KERNELRELEASE={self.linux.release}", "net/rdsx/witness.o")
        self.assertEqual(self.qp_at(), STAGED_QP_AT)

    def test_unknown_core_beside_ofed_is_refused(self):
        self.stage()
        self.assert_refused("modinfo finds no ib_core")

    def test_core_without_headers_is_refused_but_can_be_cleaned(self):
        self.install_core("extra/mlnx-ofa_kernel")
        self.assert_refused("mlnx-ofa_kernel/ib_core.ko .* has no headers")
        self.make("clean")

    def test_headers_without_symbols_are_refused(self):
        self.install_core("updates")
        symbols = self.stage() / "Module.symvers"
        symbols.write_text("")
        self.assert_refused("no RDMA symbols")
        symbols.unlink()
        self.assert_refused("no RDMA symbols")

    def test_symbols_without_headers_are_refused(self):
        self.install_core("updates")
        shutil.rmtree(self.stage() / "include")
        self.assert_refused("has no RDMA headers")

    def test_tree_of_another_kernel_is_refused(self):
        self.install_core("updates")
        tree = self.stage("default", OTHER)
        self.assert_refused(f"built for Linux {OTHER}")
        self.assert_refused(f"built for Linux {OTHER}", f"RDSX_OFED={tree}")

    def test_wrong_variable_is_refused(self):
        self.assert_refused("begins with a slash", "RDSX_OFED=ofa_kernel")
        self.assert_refused("has no RDMA headers", f"RDSX_OFED={self.root}")


class Dkms(unittest.TestCase):
    def test_kernels_that_it_builds_for(self):
        pattern = call("bash", "-c", '. "$0"; echo "$BUILD_EXCLUSIVE_KERNEL"',
                       TREE / "dkms.conf").strip()
        for release in ("5.10.0-32-amd64", "5.14.0-570.12.1.el9_6.x86_64",
                        "5.15.0-306.177.4.el8uek.x86_64", "6.0.0", "10.1.0",
                        "6.12.0-1.23.3.el9uek.aarch64"):
            self.assertRegex(release, pattern)
        for release in ("5.9.16", "5.1.0", "4.18.0-553.el8_10.x86_64",
                        "5.4.17-2136.307.3.el8uek.x86_64"):
            self.assertNotRegex(release, pattern)
