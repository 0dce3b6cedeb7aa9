# SPDX-License-Identifier: GPL-2.0-only
"""Samples go to the right owner, and copies are counted apart."""

import struct
import unittest

from samples import Symbols, tally

PERIOD = 1000
SYMBOLS = Symbols("""\
0000000000001000 T kmalloc
0000000000002000 T clear_page_erms
0000000000002800 D some_data
0000000000004000 t rxe_post_send\t[rdma_rxe]
0000000000003000 t rdsx_sendmsg\t[rdsx]
0000000000005000 t start_xmit\t[virtio_net]
""")


def tallies(*samples):
    return tally(b"".join(struct.pack("<QQ", *each) for each in samples),
                 PERIOD, SYMBOLS, {"rdsx": "own", "rdma_rxe": "rxe"})


class Samples(unittest.TestCase):
    def test_innermost_module_owns_a_sample(self):
        found = tallies((0x1010, 0x3010), (0x3fff, 0x3fff), (0x1010, 0x4000),
                        (0x1010, 0x5000))
        self.assertEqual(found["own"].work(),
                         {"kmalloc": PERIOD, "rdsx_sendmsg": PERIOD})
        self.assertEqual(found["rxe"].work(), {"kmalloc": PERIOD})

    def test_clearing_is_bytes_and_not_work(self):
        own = tallies((0x2900, 0x3010), (0x2010, 0x3010),
                      (0x2010, 0x4010))["own"]
        self.assertEqual((own.instructions, own.bytes_passed), (0, 2 * PERIOD))
