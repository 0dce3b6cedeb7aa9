# SPDX-License-Identifier: GPL-2.0-only
"""Builds what the guests run. Modules are built in copies of their source."""

import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

from host import TREE
from kernel import Kernel
from local import call, make

LAB = Path(__file__).resolve().parent
SELFTESTS = TREE / "tools/testing/selftests/net/rdsx"
BOOT_MODULES = ("virtio_pci", "virtio_console", "virtio_net", "9pnet_virtio",
                "9p")
# What the guests load later. One that a kernel lacks is left out.
LATER_MODULES = ("ib_core", "rdma_ucm", "rdma_rxe", "rds_rdma", "rds_tcp",
                 "sch_netem", "veth", "crc32_generic", "crc32c_generic",
                 "libcrc32c")
UNPACKERS = {".ko": "cat", ".xz": "xzcat", ".gz": "zcat", ".zst": "zstdcat"}


def output(kernel: Kernel) -> Path:
    return TREE / "build" / kernel.release


def update(path: Path, content: bytes) -> None:
    """Write a file, but leave an equal one alone: make goes by its time."""
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def source_files(folder: Path) -> list[Path]:
    return [path for pattern in ("*.[ch]", "Makefile", "Kbuild")
            for path in folder.rglob(pattern)
            if not path.name.endswith(".mod.c")]


def copy_source(source: Path, to: Path) -> None:
    for path in source_files(source):
        update(to / path.relative_to(source), path.read_bytes())


def kbuild(kernel: Kernel, folder: Path, *arguments: str) -> str:
    return make(kernel.headers, f"M={folder}",
                "CONFIG_DEBUG_INFO_BTF_MODULES=", *arguments, "modules")


def copy_module(to: Path, tree: Path = TREE) -> None:
    for name in ("Kbuild", "version.mk"):
        update(to / name, (tree / name).read_bytes())
    for part in ("include", "net"):
        copy_source(tree / part, to / part)


def module_arguments(kernel: Kernel) -> list[str]:
    return ["GCOV_PROFILE=y"] if kernel.is_debug else []


def stripped(module: Path, to: Path) -> Path:
    """Under emulation it takes long to read a module, and to check its BTF."""
    with tempfile.NamedTemporaryFile() as copy:
        call("objcopy", "--strip-debug", "--remove-section=.BTF", module,
             copy.name)
        update(to, Path(copy.name).read_bytes())
    return to


@functools.cache
def module(kernel: Kernel) -> Path:
    folder = output(kernel) / "rdsx"
    copy_module(folder)
    print(kbuild(kernel, folder, *module_arguments(kernel)), end="")
    return stripped(folder / "net/rdsx/rdsx.ko", folder / "rdsx.ko")


def files_to_load(modprobe: list[str], *names: str) -> list[Path]:
    plan = call("sh", "-c", '"$@"; true', "sh", *modprobe, "--show-depends",
                "-qa", *names)
    return list(dict.fromkeys(
        Path(line.split()[1]) for line in plan.splitlines()
        if line.startswith("insmod")))


@functools.cache
def modprobe(kernel: Kernel) -> list[str]:
    """The command for the few modules that the guests need, unpacked."""
    root = output(kernel) / "modules"
    folder = root / "lib/modules" / kernel.release
    for file in files_to_load(modprobe_in(kernel.modules), *BOOT_MODULES,
                              *LATER_MODULES):
        to = folder / f"{file.name.partition('.')[0]}.ko"
        if not to.exists() or to.stat().st_mtime < file.stat().st_ctime:
            update(to, subprocess.check_output([UNPACKERS[file.suffix], file]))
            stripped(to, to)
    for path in kernel.modules.glob("modules.[bo]*"):
        update(folder / path.name, path.read_bytes())
    call("depmod", "-b", root, kernel.release)
    return modprobe_in(folder)


def modprobe_in(folder: Path) -> list[str]:
    """That is ROOT/lib/modules/RELEASE."""
    return ["modprobe", "-C", "/dev/null", "-S", folder.name,
            "-d", str(folder.parents[2])]


@functools.cache
def tools() -> None:
    print(make(TREE / "tools/rdsx"), end="")
    print(make(TREE / "tools/testing/bench"), end="")


def test_programs(kernel: Kernel, folder: Path) -> list[str]:
    """Build the programs of a folder of tests, and return their names."""
    print(make(folder, f"KSELFTEST_DIR={kernel.harness}"), end="")
    return make(folder, "list").split()


def initramfs(kernel: Kernel, scratch: Path) -> Path:
    """Just enough to mount the host's files."""
    root = scratch / "initramfs"
    (root / "modules").mkdir(parents=True)
    shutil.copy(kernel.busybox, root / "busybox")
    shutil.copy(LAB / "guest-init.sh", root / "init")
    (root / "init").chmod(0o755)
    shutil.copy(LAB / "agent.py", root)

    for order, file in enumerate(files_to_load(modprobe(kernel),
                                               *BOOT_MODULES)):
        shutil.copy(file, root / "modules" / f"{order:02}-{file.name}")

    call("sh", "-c", "find . | ./busybox cpio -o -H newc > ../initramfs.cpio",
         cwd=root)
    return scratch / "initramfs.cpio"
