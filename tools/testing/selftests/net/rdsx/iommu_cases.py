# SPDX-License-Identifier: GPL-2.0-only
"""What the module costs behind a strict IOMMU, which flushes at each unmap."""

import re

from models import MIB
from support import TRACING, modules, run_script


def test_region_is_one_mapping(a, b):
    """The event is switched while nothing unmaps; insight_cases says why."""
    switch = f"{TRACING}/events/iommu/unmap/enable"
    with modules(a, b, "rdsx", "rdsx"):
        a.run(f"cd {TRACING} && echo 0 > options/record-cmd && "
              f"echo > trace && echo 1 > {switch}")
        try:
            run_script(a, f"""
rds = bound(sys.argv[1])
region = register(rds, {MIB})
rds.close()""", a.address)
            trace = a.run(f"cat {TRACING}/trace")
        finally:
            a.run(f"echo 0 > {switch}")
    sizes = [int(size) for size in re.findall(r"unmapped_size=(\d+)", trace)]
    assert sizes.count(MIB) == 1, sizes
