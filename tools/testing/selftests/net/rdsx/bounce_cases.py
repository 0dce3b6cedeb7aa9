# SPDX-License-Identifier: GPL-2.0-only
"""An adapter's model behind bounce buffers."""

from dataclasses import replace

from host import use_modules
from model_cases import devices, passes
from models import KIB, MLX5


def test_cpu_does_atomics_beside_stand_ins(a, b):
    with devices(replace(MLX5, max_segment=64 * KIB), a, b):
        use_modules((a, b), ("rdsx", "rdsx"))
        passes(a, b, "atomic", "masked_operations")
        passes(a, b, "calls", "own_program_shares_a_word_with_the_cpu",
               "reads_and_writes_keep_their_order",
               "last_word_of_a_large_region")
        assert b.counters()["bytes_synced"] > 0
