# SPDX-License-Identifier: GPL-2.0-only
"""make deb, rpm and install, as far as a folder on this host can show them."""

import functools
import re
import shutil
import tempfile
import unittest
from pathlib import Path

import build
import kernel
from host import TREE, LabError
from local import call, make
from test_manual import declared_calls

VERSION = (TREE / "version.mk").read_text().split()[-1]
UNIT = "rdsx-rails.service"
TIMER = "rdsx-metrics.timer"
DEB_OF_RPM = {"rdsx": "rdsx", "rdsx-dkms": "rdsx-dkms", "librdsx": "librdsx1",
              "librdsx-devel": "librdsx-dev", "rdsx-doc": "rdsx-doc"}
# It keeps DKMS's register, and logs what would change a host.
MOCK = """#!/bin/sh
tool=${0##*/}
[ "$tool $1" = "dkms status" ] || echo $tool "$@" >> /log
case "$tool $1" in
"dkms status") [ ! -e /added-$5 ] || echo "rdsx/$5: added" ;;
"dkms add") [ -e /usr/src/rdsx-$5/dkms.conf ] && mkdir /added-$5 ;;
"dkms remove") [ -e /usr/src/rdsx-$5/dkms.conf ] && rmdir /added-$5 ;;
"dkms install") exit $(cat /lib/modules/$7/build/Makefile) ;;
esac
"""


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")
            if not path.is_dir()}


def copy_tree(to):
    return shutil.copytree(TREE, to, symlinks=True,
                           ignore=shutil.ignore_patterns(".git", "build"))


def without_privilege(*command):
    """tshark ignores root's environment, and warns of root."""
    return call("unshare", "--user", "env", *command)


@functools.cache
def built(kind):
    """The folder of the packages. Its path has a space."""
    if not kernel.is_debians():
        raise unittest.SkipTest("needs Debian 12's packages")
    scratch = unittest.enterModuleContext(tempfile.TemporaryDirectory())
    tree = copy_tree(Path(scratch) / "a checkout")
    make(tree, kind)
    return tree / "build" / kind


def rpm_file(name):
    package, = built("rpm").glob(f"{name}-{VERSION}-*.rpm")
    return package


def deb_file(name):
    package, = built("deb").glob(f"{name}_*.deb")
    return package


def in_common_terms(paths):
    """Without each format's own files, and with the folders of make."""
    for pattern, replacement in (
            (r"\.gz$", ""), (r"^lib/", "usr/lib/"),
            (r"^usr/(lib64|lib/\w+-linux-\w+)/", "usr/lib/")):
        paths = {re.sub(pattern, replacement, path) for path in paths}
    return {path for path in paths if not re.search(
        r"/(copyright|changelog|LICENSE)$|/\.build-id/", path)}


class InScratch(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.root = self.scratch / "root"

    def query(self, package, *options):
        # Debian's rpm would make a database in the home folder.
        return call("rpm", f"--dbpath={self.scratch}/db", "--query", *options,
                    "--package", package.name, cwd=package.parent)

    def unpack(self, package, to):
        to.mkdir(exist_ok=True)
        call("sh", "-c", 'rpm2archive - < "$1" | tar -xzC "$2"', "sh",
             package, to)


class Installed(InScratch):
    def check_library(self, library):
        exported = re.findall(r"(?m) [^A] (\w+)\S*$",
                              call("nm", "-D", "--defined-only", library))
        self.assertCountEqual(exported, declared_calls())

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
        self.assertEqual({file.name for file in examples.glob("*.py")},
                         {file.name for file in TREE.glob("examples/*.py")})

    def check_man_pages(self, prefix):
        names = ["librdsx", *declared_calls()]
        found = call("man", f"--manpath={prefix}/share/man", "--where", "3",
                     *names).splitlines()
        self.assertEqual([Path(page).name.partition(".")[0] for page in found],
                         names)

    def check_html(self):
        """Each page is there, and needs nothing from the network."""
        html = self.root / "usr/share/doc/rdsx/html"
        manual = TREE / "Documentation"
        for source in manual.rglob("*.rst"):
            page = html / source.relative_to(manual).with_suffix(".html")
            text = page.read_text()
            self.assertNotRegex(text, r'(src|<link [^>]*href)="(\w+:|//)')
            for link in re.findall(r'(?:src|href)="([^"#:]+)["#]', text):
                file = page.parent / link
                # Debian's scripts are links into a package that it depends on.
                if file.is_symlink():
                    file = "/" / file.resolve().relative_to(self.root)
                self.assertTrue(file.is_file(), f"{page}: {link}")
        self.assertIn('id="rdsx-submit"', (html / "library.html").read_text())

    def check_dissector(self, folder):
        tshark = [f"WIRESHARK_PLUGIN_DIR={folder}", "tshark", "-G"]
        self.assertIn(f"\t{folder}/rdsx.lua\n",
                      without_privilege(*tshark, "plugins"))
        self.assertIn("\trdsx\n", without_privilege(*tshark, "protocols"))

    def check_contents(self, prefix):
        for pattern in ("share/man/man7/rdsx.7*", "share/man/man8/rdsx.8*",
                        "share/bash-completion/completions/rdsx",
                        "include/linux/rdsx_netlink.h"):
            self.assertTrue(list(prefix.glob(pattern)), pattern)
        self.assertIn("Usage: rdsx", call(prefix / "bin/rdsx", "--help"))
        library, = prefix.rglob("librdsx.so.1")
        self.check_library(library)
        self.check_examples(prefix, library.parent)
        self.check_man_pages(prefix)
        self.check_dissector(library.parent / "wireshark/plugins")
        self.assertEqual(
            (prefix / "share/rdsx/rdsx.rules.yml").read_text(),
            (TREE / "tools/rdsx/metrics/rdsx.rules.yml").read_text())

    def check_boot_files(self, lib, example, tool):
        self.assertIn(f'ExecStart="{tool}" rail restore\n',
                      (lib / "systemd/system" / UNIT).read_text())
        self.assertIn(f'ExecStart="{tool}" metrics',
                      (lib / "systemd/system/rdsx-metrics.service")
                      .read_text())
        self.assertEqual(list(self.root.rglob(TIMER)),
                         [lib / "systemd/system" / TIMER])
        self.assertIn(UNIT, (lib / "udev/rules.d/70-rdsx.rules").read_text())
        self.assertEqual(call(f"{self.root}{tool}", "rail", "restore",
                              example), "")

    def check_package_scripts(self):
        package = deb_file("rdsx")
        self.assertEqual(call("dpkg-deb", "--info", package, "conffiles"),
                         "/etc/rdsx/rails.conf\n")
        postinst = call("dpkg-deb", "--info", package, "postinst")
        self.assertIn(f"deb-systemd-helper enable '{UNIT}'", postinst)
        # That is what keeps a first installation from enabling a unit.
        self.assertEqual(re.findall(r"debian-installed '(.*)'", postinst),
                         [TIMER])
        self.assertNotIn("rdsx-metrics.service", postinst)
        self.assertIn(f"stop '{TIMER}'",
                      call("dpkg-deb", "--info", package, "prerm"))

    def check_dkms_source(self):
        source = self.root / f"usr/src/rdsx-{VERSION}"
        build.copy_module(self.scratch / "module")
        self.assertLessEqual(files_in(self.scratch / "module"),
                             files_in(source))
        self.assertIn(f'PACKAGE_VERSION="{VERSION}"',
                      (source / "dkms.conf").read_text())

    def test_debs(self):
        call("lintian", "--fail-on=error,warning",
             *built("deb").glob("*.changes"))
        for package in built("deb").glob("*.deb"):
            call("dpkg-deb", "-x", package, self.root)
        self.check_contents(self.root / "usr")
        self.check_boot_files(self.root / "lib",
                              self.root / "etc/rdsx/rails.conf",
                              "/usr/bin/rdsx")
        self.check_package_scripts()
        self.check_html()
        loaded, = re.findall(r"Global Lua Plugins:\s*/(.*)",
                             without_privilege("tshark", "-G", "folders"))
        self.assertTrue((self.root / loaded / "rdsx.lua").is_file(), loaded)
        self.check_dkms_source()

    def test_rpms(self):
        for package in built("rpm").glob("*.rpm"):
            self.unpack(package, self.root)
        self.check_contents(self.root / "usr")
        self.check_boot_files(self.root / "usr/lib",
                              self.root / "etc/rdsx/rails.conf",
                              "/usr/bin/rdsx")
        self.check_dkms_source()
        self.check_html()
        # On RHEL 8 that decides whether the package provides its soname.
        self.assertEqual(
            (self.root / "usr/lib64/librdsx.so.1").stat().st_mode, 0o100755)
        for name in ("rdsx", "librdsx"):
            debug, = built("rpm").glob(f"debug/{name}-debuginfo-*.rpm")
            self.assertRegex(self.query(debug, "--list"), rf"/{name}.*\.debug")

    def test_each_file_is_in_one_package_and_the_same_in_both_formats(self):
        packaged = []
        self.assertEqual(len(list(built("rpm").glob("*.rpm"))),
                         len(DEB_OF_RPM))
        self.assertEqual(len(list(built("deb").glob("*.deb"))),
                         len(DEB_OF_RPM))
        for name, deb_name in DEB_OF_RPM.items():
            rpm, deb = self.scratch / name, self.scratch / f"{name}.deb"
            self.unpack(rpm_file(name), rpm)
            call("dpkg-deb", "-x", deb_file(deb_name), deb)
            self.assertEqual(in_common_terms(files_in(rpm)),
                             in_common_terms(files_in(deb)), name)
            packaged += in_common_terms(files_in(rpm))
        make(TREE, "install-packaged", f"DESTDIR={self.root}", "PREFIX=/usr")
        self.assertCountEqual(packaged, files_in(self.root))

    def test_install_and_uninstall(self):
        linux = kernel.prepare()
        where = [f"DESTDIR={self.root}", "PREFIX=/opt/net"]
        # The lab's module saves compiling another.
        make(TREE, "install", *where, f"KDIR={linux.headers}",
             "--assume-old=module", f"MODULE={build.module(linux)}")
        self.assertNotIn("sphinx", make(TREE, "install-tools", "--dry-run",
                                        "--always-make", *where))
        self.assertEqual({name for name in files_in(self.root)
                          if not name.startswith("opt/net/")},
                         {f"lib/modules/{linux.release}/updates/rdsx.ko"})
        self.check_contents(self.root / "opt/net")
        self.check_boot_files(self.root / "opt/net/lib",
                              self.root / "opt/net/share/doc/rdsx/rails.conf",
                              "/opt/net/bin/rdsx")

        (self.root / "opt/net/include/linux/other.h").touch()
        make(TREE, "install-html", *where)
        make(TREE, "uninstall", *where)
        self.assertEqual(files_in(self.root),
                         {"opt/net/include/linux/other.h"})
        self.assertEqual(list(self.root.rglob("*rdsx*")), [])

    def test_relative_prefix_is_refused(self):
        with self.assertRaisesRegex(LabError, "must begin with a slash"):
            make(TREE, "install", f"DESTDIR={self.root}", "PREFIX=opt")
        self.assertEqual(files_in(self.scratch), set())


class RpmBuild(InScratch):
    def test_missing_packages_are_named_in_one_line(self):
        tree = copy_tree(self.scratch / "tree")
        rpm = self.scratch / "rpm"
        rpm.write_text("#!/bin/sh\n"
                       "case $* in *-devel | *rpm-build) exit 1; esac\n")
        rpm.chmod(0o755)
        with self.assertRaisesRegex(
                LabError, r"failed:\nPackages are missing.* dnf install "
                r"rpm-build json-c-devel libmnl-devel\nmake: .*$"):
            call("env", f"PATH={self.scratch}:/usr/bin:/bin",
                 "make", "-sC", tree, "rpm", "on_debian=")

    def test_numbers_keep_64_bits_with_an_old_json_c(self):
        (self.scratch / "old.c").write_text("""
            #include <inttypes.h>
            #include <stdio.h>
            #include <json-c/json.h>
            #undef JSON_C_MINOR_VERSION
            #define JSON_C_MINOR_VERSION 13
            #include "tools/rdsx/cli/json.h"
            int main(void)
            {
                json_object *number = json_object_new_uint64(-2);

                printf("%s %" PRIu64, json_object_get_string(number),
                       json_object_get_uint64(number));
            }""")
        call("gcc", f"-I{TREE}", "old.c", "-ljson-c", cwd=self.scratch)
        self.assertNotIn("uint64", call("nm", "-u", self.scratch / "a.out"))
        self.assertEqual(call(self.scratch / "a.out").split(),
                         [str(2**64 - 2)] * 2)


class RpmTransactions(InScratch):
    """The real rpm and scriptlets, in a root that has busybox and mocks."""

    ADD = f"dkms add -m rdsx -v {VERSION}"
    REMOVE = f"dkms remove -m rdsx -v {VERSION} --all"
    BUILD = f"dkms install -m rdsx -v {VERSION} -k 5.15.0-uek --force"

    def setUp(self):
        super().setUp()
        self.packages = [shutil.copy(rpm_file(name), self.scratch)
                         for name in DEB_OF_RPM]
        for folder in ("bin", "sbin"):
            (self.root / folder).mkdir(parents=True)
        shutil.copy(kernel.prepare().busybox, self.root / "bin/busybox")
        for name in ("sh", "basename", "cat", "mkdir", "rmdir", "uname"):
            (self.root / "bin" / name).symlink_to("busybox")
        for name in ("dkms", "ldconfig", "systemctl"):
            (self.root / "sbin" / name).write_text(MOCK)
            (self.root / "sbin" / name).chmod(0o755)
        self.add_kernel("5.15.0-uek", dkms_status=0)
        (self.root / "lib/modules/5.14.0-without-headers").mkdir()

    def add_kernel(self, release, dkms_status):
        headers = self.root / "lib/modules" / release / "build"
        headers.mkdir(parents=True)
        (headers / "Makefile").write_text(str(dkms_status))

    def rpm(self, *arguments):
        """Returns the commands that the scriptlets have run."""
        (self.root / "log").write_text("")
        self.output = call("unshare", "--map-root-user", "rpm", "--nodeps",
                           f"--root={self.root}", "--dbpath=/db", *arguments)
        return (self.root / "log").read_text().splitlines()

    def other_dkms_rpm(self, version, release):
        """With the real one's scriptlets, and quicker to build."""
        scripts = self.query(
            rpm_file("rdsx-dkms"), "--queryformat",
            "%%preun\n%{PREUN}\n%%posttrans\n%{POSTTRANS}\n")
        scripts = re.sub(r"%(?=/)", "%%", scripts.replace(VERSION, version))
        (self.scratch / "other.spec").write_text(
            f"Name: rdsx-dkms\nVersion: {version}\nRelease: {release}\n"
            "Summary: -\nLicense: -\nBuildArch: noarch\n%description\n"
            "%install\ninstall -D /dev/null "
            f"%buildroot/usr/src/rdsx-{version}/dkms.conf\n"
            f"{scripts}%files\n/usr/src/rdsx-{version}\n")
        call("rpmbuild", "-bb", "--nodeps", f"-D_topdir {self.scratch}/top",
             self.scratch / "other.spec")
        package, = self.scratch.glob(f"top/RPMS/*/*-{version}-{release}.*")
        return package

    def test_install_and_erase(self):
        self.assertCountEqual(self.rpm("--install", *self.packages), [
            "ldconfig", f"systemctl --no-reload --quiet enable {UNIT}",
            self.ADD, self.BUILD])
        self.assertRegex(self.output, "running kernel.* dnf install kernel-")
        self.assertCountEqual(self.rpm("--erase", *DEB_OF_RPM), [
            f"systemctl --no-reload --quiet disable --now {UNIT} {TIMER}",
            "ldconfig", self.REMOVE])
        self.assertFalse((self.root / "usr/lib64/wireshark").exists())
        self.assertEqual(list(self.root.rglob("*rdsx*")), [])

    def test_reinstall_builds_anew_and_keeps_the_settings(self):
        self.rpm("--install", *self.packages)
        settings = [self.root / "etc/rdsx/rails.conf",
                    self.root / "etc/modules-load.d/rdsx.conf"]
        for file in settings:
            file.write_text("mine")
        for how in (["--reinstall"], ["--upgrade", "--force"]):
            commands = self.rpm(*how, *self.packages)
            self.assertEqual([line for line in commands if line != "ldconfig"],
                             [self.REMOVE, self.ADD, self.BUILD], how)
            self.assertEqual([file.read_text() for file in settings],
                             ["mine"] * 2)

    def test_upgrades(self):
        self.rpm("--install", self.other_dkms_rpm("0.1", "1"))
        self.assertEqual(
            self.rpm("--upgrade", *self.scratch.glob("rdsx-dkms-*.rpm")),
            ["dkms remove -m rdsx -v 0.1 --all", self.ADD, self.BUILD])
        self.assertEqual(
            self.rpm("--upgrade", self.other_dkms_rpm(VERSION, "2")),
            [self.REMOVE, self.ADD, self.BUILD])
        self.assertEqual([path.name for path in self.root.glob("added-*")],
                         [f"added-{VERSION}"])

    def test_excluded_kernel_is_no_failure(self):
        self.add_kernel("4.18.0", dkms_status=77)
        self.assertIn(self.BUILD, self.rpm("--install", *self.packages))
        self.assertNotIn("failed", self.output)

    def test_failed_build_is_reported_and_spares_the_other_kernels(self):
        self.add_kernel("5.14.0", dkms_status=10)
        self.assertIn(self.BUILD, self.rpm("--install", *self.packages))
        self.assertRegex(self.output, "posttrans.* failed")
