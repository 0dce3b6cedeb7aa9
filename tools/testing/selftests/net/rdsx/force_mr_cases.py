# SPDX-License-Identifier: GPL-2.0-only
"""With ib_core.force_mr=1, which the module cannot see until it has a QP."""

from dataclasses import replace

from cli import keeper
from model_cases import SMALL_PAGES, devices, is_refused
from models import IRDMA
from support import facts, wait_until


def test_device_without_the_kernels_pages_is_refused(a, b):
    with devices(replace(IRDMA, page_sizes=SMALL_PAGES), a), keeper(a, b):
        wait_until(lambda: facts(a)["state"], lambda state: state != "usable")
        is_refused(a, "ib_core.force_mr needs pages of this kernel's size")
