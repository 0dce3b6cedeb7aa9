# SPDX-License-Identifier: GPL-2.0-only
"""The guests' kernel: Debian's, unpacked in a cache, or the user's own."""

import dataclasses
import functools
import os
import re
import shutil
from pathlib import Path

from host import LabError
from local import call

SERIES = "6.12"
OWN_KERNEL = ("KERNEL_IMAGE", "KERNEL_MODULES", "KERNEL_SOURCE")
SOURCE_PARTS = (
    "drivers/infiniband/sw/rxe",
    "drivers/infiniband/sw/siw",
    "scripts/checkpatch.pl",
    "scripts/const_structs.checkpatch",
    "scripts/spelling.txt",
    "tools/testing/selftests/kselftest.h",
    "tools/testing/selftests/kselftest_harness.h",
)


@dataclasses.dataclass(frozen=True)
class Kernel:
    image: Path
    modules: Path  # ROOT/lib/modules/RELEASE
    source: Path  # at least SOURCE_PARTS
    busybox: Path  # statically linked

    @property
    def release(self) -> str:
        return self.modules.name

    @property
    def headers(self) -> Path:
        return self.modules / "build"

    @property
    def kselftest(self) -> Path:
        return self.source / "tools/testing/selftests"

    @property
    def modprobe(self) -> list[str]:
        return ["modprobe", "-C", "/dev/null", "-S", self.release,
                "-d", str(self.modules.parents[2])]


def cache() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base).resolve() / "rdsx"


def download(folder: Path) -> str:
    """Fetch the packages, with lists of our own; return the release."""
    (folder / "lists/partial").mkdir(parents=True)
    private = ("-q", "-o", f"Dir::State::Lists={folder}/lists",
               "-o", f"Dir::Cache={folder}", "-o", "APT::Sandbox::User=root")
    call("apt-get", *private, "update")

    # Old versions leave the archive, so ask the metapackage for today's.
    depends = call("apt-cache", *private, "depends",
                   f"linux-headers-{SERIES}-amd64")
    match = re.search(r"Depends: linux-headers-(\S+)-amd64", depends)
    if not match:
        raise LabError(f"apt offers no Linux {SERIES}: add Debian's "
                       "bookworm-security suite to its sources")
    version = match[1]
    print(f"Unpacking Linux {version} for the guests into {cache()}")
    call("apt-get", *private, "download", f"linux-source-{SERIES}",
         # Installing this one would rebuild the host's initramfs.
         "busybox-static",
         f"linux-image-{version}-amd64", f"linux-headers-{version}-amd64",
         f"linux-headers-{version}-common", f"linux-kbuild-{version}",
         cwd=folder)
    return f"{version}-amd64"


def unpack(root: Path) -> None:
    shutil.rmtree(root, ignore_errors=True)
    packages = root / "packages"
    release = download(packages)
    for package in packages.glob("*.deb"):
        call("dpkg-deb", "-x", package, root)
    shutil.rmtree(packages)

    archive = root / f"usr/src/linux-source-{SERIES}.tar.xz"
    (root / "source").mkdir()
    call("tar", "-xf", archive, "-C", root / "source", "--strip-components=1",
         *(f"linux-source-{SERIES}/{part}" for part in SOURCE_PARTS))
    archive.unlink()

    # The packages expect to be installed under /usr/src.
    headers = root / f"usr/src/linux-headers-{release}"
    makefile = headers / "Makefile"
    makefile.write_text(
        makefile.read_text().replace(" /usr/src/", f" {root}/usr/src/"))
    link = root / "lib/modules" / release / "build"
    link.unlink()
    link.symlink_to(headers)
    call("depmod", "-b", root, release)
    (root / "release").write_text(release)


def own_kernel() -> Kernel:
    for name in OWN_KERNEL:
        if not os.path.exists(os.environ.get(name, "")):
            raise LabError(
                f"{name} names nothing. Without Debian 12's packages, set "
                "KERNEL_IMAGE to a bzImage, KERNEL_MODULES to its "
                "lib/modules/RELEASE and KERNEL_SOURCE to its source tree")
    busybox = shutil.which("busybox")
    if not busybox:
        raise LabError("install a statically linked busybox")
    image, modules, source = (Path(os.environ[name]).resolve()
                              for name in OWN_KERNEL)
    return Kernel(image, modules, source, Path(busybox))


@functools.cache
def prepare() -> Kernel:
    debian_12 = {"ID=debian", 'VERSION_ID="12"'} <= set(
        Path("/etc/os-release").read_text().splitlines())
    if not debian_12 or any(name in os.environ for name in OWN_KERNEL):
        return own_kernel()

    root = cache() / f"linux-{SERIES}"
    if not (root / "release").exists():
        unpack(root)
    release = (root / "release").read_text()
    return Kernel(root / f"boot/vmlinuz-{release}",
                  root / "lib/modules" / release, root / "source",
                  root / "bin/busybox")
