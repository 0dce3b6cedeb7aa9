# SPDX-License-Identifier: GPL-2.0-only
"""Mainline as the peer of a host with rails. It runs on rxe only."""

from rail_cases import older_peer_sees_no_rails
from support import modules


def test_mainline_sees_no_rails(a, b):
    with modules(a, b, "rdsx", "mainline"):
        older_peer_sees_no_rails(a, b)
