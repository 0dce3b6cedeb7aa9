# SPDX-License-Identifier: GPL-2.0-only
"""Whose locks are whose, on invented text in the kernel's format."""

import unittest

import lockstat

HEAD = f"lock_stat version 0.4\n{'-' * 221}\n{'class name':>40}\n{'-' * 221}\n"


def entry(name, contentions, *points):
    times = f" {'0.10':>14}" * 4
    text = f"{name:>40}:{1:14} {contentions:14}{times} {2:14} {99:14}{times}\n"
    for point in points:
        text += (f"{'-' * len(name):>40}\n{name:>40} {contentions:14} "
                 f"{'[<00000000c0ffee00>]':>29} {point}\n")
    return text + f"\n{'.' * 221}\n\n" * bool(points)


KERNELS = (entry("&pool->lock", 50, "worker+0x1/0x9", "queue+0x2/0x9")
           + entry("&qp->state_lock", 9, "rxe_f+0x1/0x9 [rdma_rxe]")
           + entry("&xa->xa_lock#3", 4, "find+0x1/0x9 [rdsx]")
           + entry("slock-AF_RDS", 2, "lock_sock_nested+0x1/0x9"))
OURS = (entry("&pool->lock#2", 7, "get+0x1/0x9 [rdsx]", "put+0x2/0x9 [rdsx]")
        + entry("&sender->wait", 3, "__wake_up+0x1/0x9")
        + entry("&registrar->rwsem-W", 1) + entry("&registrar->rwsem-R", 5)
        + entry("&link->lock", 0))


class Contended(unittest.TestCase):
    def setUp(self):
        self.ours = lockstat.contended(HEAD + KERNELS + OURS, HEAD + KERNELS)

    def test_only_ours_count(self):
        self.assertEqual(
            {name: lock.contentions for name, lock in self.ours.items()},
            {"&xa->xa_lock#3": 4, "slock-AF_RDS": 2, "&pool->lock#2": 7,
             "&sender->wait": 3, "&registrar->rwsem": 6})

    def test_points_have_their_roles(self):
        self.assertEqual(self.ours["&pool->lock#2"].points,
                         {"wanted in get+0x1/0x9 [rdsx]": 7,
                          "held by put+0x2/0x9 [rdsx]": 7})


if __name__ == "__main__":
    unittest.main()
