# SPDX-License-Identifier: GPL-2.0-only
"""rdsx on a connection manager whose structures are not the kernel's."""

import shlex

import kernel
import ofed
import tool_cases
from host import use_modules
from support import ping


def test_files_move_on_a_replaced_core(a, b):
    """Guest b keeps the kernel's."""
    manager, module = ofed.modules(kernel.prepare())
    usual = a.module_file
    use_modules((a, b), ("none", "none"))
    a.run("rmmod rdma_ucm rdma_cm")
    try:
        a.run(f"insmod {shlex.quote(str(manager))}")
        a.module_file = str(module)
        use_modules((a, b), ("rdsx", "rdsx"))
        ping(a, b.address)
        tool_cases.test_odd_sizes(a, b)
        # Now the replaced one accepts.
        use_modules((a, b), ("none", "none"))
        use_modules((a, b), ("rdsx", "rdsx"))
        ping(b, a.address)
    finally:
        a.module_file = usual
        a.use("none")
        a.run(f"rmmod rdma_cm; {a.modprobe} rdma_ucm")
