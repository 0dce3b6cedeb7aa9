# SPDX-License-Identifier: GPL-2.0-only
"""A stand-in for OFED's ofa_kernel folder: the kernel's RDMA core, changed."""

import functools
import re
from pathlib import Path

import build
import kernel
from edit import Edit
from host import Skip
from kernel import Kernel

CORE = "drivers/infiniband/core"
# rdsx uses both members. ib_core uses neither, and the size stays, so only
# rdma_cm has to be built anew.
SWAP = Edit("include/rdma/rdma_cm.h",
            r"(\tvoid\s+\*context;\n)(\tstruct ib_qp\s+\*qp;\n)", r"\2\1")
# As OFED's: a header to be included first, and wrappers that rely on it.
COMPAT = {
    "compat/config.h": "#define HAVE_STAGED_TREE 1\n",
    "include/linux/compat-2.6.h":
        '#include "../../compat/config.h"\n#include <linux/module.h>\n',
    "include/rdma/ib_verbs.h":
        "#include_next <rdma/ib_verbs.h>\n"
        "_Static_assert(HAVE_STAGED_TREE, \"no compat-2.6.h\");\n",
}
CM_KBUILD = """
obj-m := rdma_cm.o
rdma_cm-y := cma.o cma_trace.o
rdma_cm-$(CONFIG_INFINIBAND_ADDR_TRANS_CONFIGFS) += cma_configfs.o
NOSTDINC_FLAGS += -I$(src)/include
ccflags-y += -I$(src) -include $(src)/include/linux/compat-2.6.h
"""


def kernels_header(linux: Kernel, name: str) -> str:
    """A folder of headers may leave most of them to one that it includes."""
    makefile = (linux.headers / "Makefile").read_text()
    other = re.search(r"(?m)^include (/.*)/Makefile$", makefile)
    return ((Path(other[1]) if other else linux.headers) / name).read_text()


def stage_headers(linux: Kernel, tree: Path, release: str) -> None:
    changed = SWAP.apply(kernels_header(linux, SWAP.file), linux.release,
                         "ofed.py")
    for name, text in {**COMPAT, SWAP.file: changed,
                       "configure.mk.kernel": f"KVERSION={release}\n"}.items():
        build.update(tree / name, text.encode())


def core_source(linux: Kernel) -> Path:
    if (linux.source / CORE).exists():
        return linux.source / CORE
    if linux.name != kernel.DEFAULT:
        raise Skip("the source of this kernel's RDMA core is not unpacked")
    return kernel.whole_source(linux.name) / CORE


@functools.cache
def modules(linux: Kernel) -> tuple[Path, Path]:
    """Return the changed rdma_cm.ko, and an rdsx.ko that is built for it."""
    tree, folder = (build.output(linux) / "ofed" / name
                    for name in ("ofa_kernel", "rdsx"))
    for path in core_source(linux).glob("*.[ch]"):
        build.update(tree / path.name, path.read_bytes())
    stage_headers(linux, tree, linux.release)
    build.update(tree / "Kbuild", CM_KBUILD.encode())
    build.kbuild(linux, tree, "KCFLAGS=-g0")
    build.copy_module(folder)
    build.kbuild(linux, folder, f"RDSX_OFED={tree}", "KCFLAGS=-g0")
    return tree / "rdma_cm.ko", folder / "net/rdsx/rdsx.ko"
