# SPDX-License-Identifier: GPL-2.0-only
"""What the module costs behind a strict IOMMU, which flushes at each unmap."""

import contextlib
import re

from models import MIB
from module_cases import HOLDER
from support import TRACING, Program, add_device, modules, run_script


@contextlib.contextmanager
def unmaps(host):
    """The event is switched while nothing unmaps; insight_cases says why."""
    switch = f"{TRACING}/events/iommu/unmap/enable"
    sizes = []
    host.run(f"cd {TRACING} && echo 0 > options/record-cmd && "
             f"echo > trace && echo 1 > {switch}")
    try:
        yield sizes
        sizes += map(int, re.findall(r"unmapped_size=(\d+)",
                                     host.run(f"cat {TRACING}/trace")))
    finally:
        host.run(f"echo 0 > {switch}")


def test_region_is_one_mapping(a, b):
    with modules(a, b, "rdsx", "rdsx"), unmaps(a) as sizes:
        run_script(a, f"""
rds = bound(sys.argv[1])
region = register(rds, {MIB})
rds.close()""", a.address)
    assert sizes.count(MIB) == 1, sizes


def test_no_mapping_outlasts_its_device(a, b):
    """Reading frees the buffers of the datagrams, with any mapping left."""
    with Program(b, HOLDER, b.address) as holder:
        holder.word_after("holding")
        b.run(f"rdma link delete {b.rdma_device}")
        try:
            with unmaps(b) as sizes:
                holder.go_on("holding")
                holder.word_after("emptied")
        finally:
            add_device(b)
        holder.go_on("emptied")
        holder.succeeds()
    assert not sizes, sizes
