# SPDX-License-Identifier: GPL-2.0-only
"""What the module costs behind a strict IOMMU, which flushes at each unmap."""

import contextlib
import re

from models import MIB
from module_cases import read_after_removal
from support import TRACING, modules, run_script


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
    sizes = read_after_removal(b, unmaps(b))
    assert not sizes, sizes
