# SPDX-License-Identifier: GPL-2.0-only
"""Samples go to the right owner, and copies are counted apart."""

import unittest

from samples import PERIOD, Symbols, tally

SYMBOLS = Symbols("""\
0000000000001000 T kmalloc
0000000000002000 T clear_page_erms
0000000000002800 D some_data
0000000000004000 t rxe_post_send\t[rdma_rxe]
0000000000003000 t rdsx_sendmsg\t[rdsx]
""")


def tallies(*stacks):
    return tally("".join(stack.replace(" ", "\n\t") + "\n\n"
                         for stack in stacks),
                 SYMBOLS, {"rdsx": "own", "rdma_rxe": "rxe"})


class Samples(unittest.TestCase):
    def test_innermost_module_owns_a_sample(self):
        found = tallies("1010 3010", "3fff", "1010 4000 3010", "1010 10", "10")
        self.assertEqual(found["own"].work(),
                         {"kmalloc": PERIOD, "rdsx_sendmsg": PERIOD})
        self.assertEqual(found["rxe"].work(), {"kmalloc": PERIOD})

    def test_clearing_is_bytes_and_not_work(self):
        own = tallies("2900 3010", "2010 3010", "2010 4010")["own"]
        self.assertEqual((own.instructions, own.bytes_passed), (0, 2 * PERIOD))
