# SPDX-License-Identifier: GPL-2.0-only
"""What a module leaves behind in a guest when it is unloaded."""

import re

from guest import Guest
from host import Host, LabError

KMEMLEAK = "/sys/kernel/debug/kmemleak"
# kmemleak reports what is 5 s old, and was the same in two scans.
SCAN = f"""
    [ -e {KMEMLEAK} ] || exit 0
    set -e
    echo scan > {KMEMLEAK}; sleep 5; echo scan > {KMEMLEAK}
    cat {KMEMLEAK}; echo clear > {KMEMLEAK}"""
PINS = """
    echo 1 > /proc/sys/vm/stat_refresh
    awk '/foll_pin_acquired/ { n += $2 } /foll_pin_released/ { n -= $2 }
         END { print n }' /proc/vmstat"""


def pinned_pages(host: Host) -> int:
    return int(host.run(PINS))


def holdings(host: Host) -> str:
    """Pins, bounce buffers, verbs objects and names that are in use."""
    # Print nothing first: 9p can keep the page of a write pinned after it.
    return host.run(f"""
        echo "pinned pages: $({PINS})"
        echo "bounce buffers: $(cat /sys/kernel/debug/swiotlb/io_tlb_used)"
        rdma resource show | sed 's/^[0-9]*: //' | sort
        ls -d /sys/kernel/debug/rdsx /sys/module/rdsx 2>/dev/null
        grep -h ^RDSX /proc/net/protocols /proc/slabinfo; true""")


def check(guest: Guest, scan: bool = True) -> None:
    """No RDS module is loaded. Scanning for allocations takes a while."""
    if (now := holdings(guest)) != guest.holdings_at_boot:
        raise LabError(f"{guest.name}: held at boot:\n{guest.holdings_at_boot}"
                       f"and after rmmod:\n{now}")
    found = guest.run(SCAN, 300) if scan else ""
    if unknown := guest.unexplained(re.split(r"(?m)^(?=unreferenced)", found)):
        raise LabError(f"{guest.name}: kmemleak:\n{unknown}")
