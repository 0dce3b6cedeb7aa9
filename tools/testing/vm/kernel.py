# SPDX-License-Identifier: GPL-2.0-only
"""The guests' kernel: Debian's, built from its source, or the user's own."""

import dataclasses
import functools
import os
import shutil
from pathlib import Path

from debian import Archive
from edit import Edit
from host import LabError
from local import call, make

CONFIGS = Path(__file__).resolve().parent
DEFAULT = "6.12"
# By name: the metapackage of its headers.
PACKAGED = {"5.10": "linux-headers-amd64", "6.1": "linux-headers-amd64",
            "6.12": "linux-headers-6.12-amd64"}
# Where a kernel is not Debian 12's.
SUITES = {"5.10": "bullseye", "newest": "trixie-backports"}
# By name: whose source, and which options.
BUILT = {"newest": ("newest", ["guest.config"]),
         "debug": (DEFAULT, ["guest.config", "debug.config"])}
# The checkers and their unwinder run at every lock and allocation. They need
# not check each other: KASAN sees a freed lock in the code that takes it.
UNCHECKED = [f"{checker}_SANITIZE_{file}.o=n"
             for checker in ("KASAN", "UBSAN")
             for file in ("lockdep", "trace_preemptirq", "kmemleak",
                          "debugobjects", "stacktrace", "unwind_frame")]
# ib_mad_port_close() would free a QP that a running handler still posts to.
# KASAN overwrites freed memory, so there the race ends in an oops.
# The source is edited in place, so the pattern also fits the result.
MAD_MEND = Edit(
    "drivers/infiniband/core/mad.c",
    r"(?:flush_work.*\s+)?(destroy_workqueue\(port_priv->wq\);\s+destroy_mad)",
    r"flush_work(&port_priv->cq->work);\n\t\1")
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
    name: str
    image: Path
    modules: Path  # ROOT/lib/modules/RELEASE
    source: Path  # at least SOURCE_PARTS
    busybox: Path  # statically linked

    @property
    def release(self) -> str:
        return self.modules.name

    @property
    def is_debug(self) -> bool:
        return self.name == "debug"

    @property
    def is_old(self) -> bool:
        return self.release.startswith(("5.10.", "6.1."))

    @property
    def headers(self) -> Path:
        return self.modules / "build"

    @property
    def kselftest(self) -> Path:
        return self.source / "tools/testing/selftests"

    @property
    def harness(self) -> Path:
        """That of 6.1 can neither list its tests nor pick one."""
        return (self if self.name == "own" else packaged(DEFAULT)).kselftest


def cache() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base).resolve() / "rdsx"


def unpack(series: str, root: Path) -> None:
    archive = Archive(root, SUITES.get(series))
    version = archive.current(PACKAGED[series], r"linux-headers-(\S+)-amd64")
    release = f"{version}-amd64"
    print(f"Unpacking Linux {version} for the guests into {cache()}")
    archive.unpack(
        f"linux-source-{series}",
        # Installing this one would rebuild the host's initramfs.
        "busybox-static",
        f"linux-image-{release}", f"linux-headers-{release}",
        f"linux-headers-{version}-common",
        archive.current(f"linux-headers-{release}", r"(linux-kbuild-\S+)"))
    archive.extract_source(series, *SOURCE_PARTS)

    # The packages expect to be installed under /usr/src.
    headers = root / f"usr/src/linux-headers-{release}"
    makefile = headers / "Makefile"
    makefile.write_text(
        makefile.read_text().replace(" /usr/src/", f" {root}/usr/src/"))
    # Debian 12 has no gcc-10, and a later compiler will do.
    variables = headers / ".kernelvariables"
    variables.write_text(variables.read_text().replace("gcc-10", "gcc"))
    link = root / "lib/modules" / release / "build"
    link.unlink()
    link.symlink_to(headers)
    call("depmod", "-b", root, release)
    (root / "release").write_text(release)


def packaged(series: str) -> Kernel:
    root = cache() / f"linux-{series}"
    if not (root / "release").exists():
        unpack(series, root)
    release = (root / "release").read_text()
    return Kernel(series, root / f"boot/vmlinuz-{release}",
                  root / "lib/modules" / release, root / "source",
                  root / "bin/busybox")


def whole_source(series: str) -> Path:
    root = cache() / f"source-{series}"
    if not (root / "unpacked").exists():
        archive = Archive(root, SUITES.get(series))
        if series == "newest":
            series = archive.current("linux-source", r"linux-source-(\S+)")
        print(f"Unpacking the source of Linux {series} into {cache()}")
        archive.unpack(f"linux-source-{series}")
        archive.extract_source(series)
        (root / "unpacked").touch()
    return root / "source"


def options_of(name: str) -> str:
    return f'CONFIG_LOCALVERSION="-{name}"\n' + "".join(
        (CONFIGS / file).read_text() for file in BUILT[name][1])


def configure(name: str, folder: Path, *arguments: str) -> None:
    """Make a tree against which outside modules compile."""
    source = whole_source(BUILT[name][0])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "wanted.config").write_text(options_of(name))
    make(source, f"O={folder}", f"KCONFIG_ALLCONFIG={folder}/wanted.config",
         *arguments, "allnoconfig")
    make(folder, *arguments, "modules_prepare")


def prepared(name: str, variant: str, *arguments: str) -> Path:
    folder = cache() / f"headers-{name}-{variant}"
    configure(name, folder, *arguments)
    return folder


def built(name: str) -> Kernel:
    root = cache() / f"linux-{name}"
    folder, stamp = root / "build", root / "options"
    recipe = options_of(name) + "\n".join([*UNCHECKED, repr(MAD_MEND)])
    if not stamp.exists() or stamp.read_text() != recipe:
        print(f"Building the {name} kernel in {root}: 5 to 15 minutes")
        configure(name, folder)
        mad = whole_source(BUILT[name][0]) / MAD_MEND.file
        mad.write_text(MAD_MEND.apply(mad.read_text(), name, "kernel.py"))
        make(folder, *UNCHECKED, "bzImage", "modules")
        make(folder, f"INSTALL_MOD_PATH={root}", "modules_install")
        stamp.write_text(recipe)
    release = (folder / "include/config/kernel.release").read_text().strip()
    return Kernel(name, folder / "arch/x86/boot/bzImage",
                  root / "lib/modules" / release,
                  whole_source(BUILT[name][0]), packaged(DEFAULT).busybox)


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
    return Kernel("own", image, modules, source, Path(busybox))


def is_debians() -> bool:
    """Whether the kernels come from Debian 12's packages."""
    return not any(name in os.environ for name in OWN_KERNEL) and {
        "ID=debian", 'VERSION_ID="12"'} <= set(
            Path("/etc/os-release").read_text().splitlines())


def chosen() -> str:
    return os.environ.get("KERNEL", "").strip().lower() or DEFAULT


@functools.cache
def prepare() -> Kernel:
    """The one that KERNEL names."""
    if not is_debians():
        return own_kernel()
    name = chosen()
    if name in PACKAGED:
        return packaged(name)
    if name in BUILT:
        return built(name)
    raise LabError(f"no kernel is called {name!r}: KERNEL is one of "
                   + ", ".join([*PACKAGED, *BUILT]))
