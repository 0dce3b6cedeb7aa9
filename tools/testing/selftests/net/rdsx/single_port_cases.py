# SPDX-License-Identifier: GPL-2.0-only
"""Both rails of host a lead through a hub to the one port of host b."""

import contextlib

import rails
from cli import keeper
from rail_support import (Load, all_up, association, awaits, carry_load, fresh,
                          path_becomes)
from rails import FIRST, LINKS, SECOND


@contextlib.contextmanager
def two_ports_to_one(a, b):
    """Each subnet is reached directly from the other."""
    with fresh(a, b):
        a.run(f"ip route replace {b.address} dev eth{SECOND} metric 100\n"
              f"ip route replace {b.address} dev eth{FIRST}")
        b.run(f"ip route replace {a.address_on(SECOND)} dev eth{FIRST}")
        rails.add([a])
        yield


def both_up_at_the_single_port(a, b):
    wanted = [(b.address, a.address_on(link), "up") for link in LINKS]
    awaits(b, "its port to be paired with each rail", lambda: sorted(
        (path["rail"], path["remote_rail"], path["state"])
        for path in association(b).get("paths", [])),
        lambda now: now == wanted)


def fail_each_rail(a, b, cut):
    with (two_ports_to_one(a, b), Load(a) as out,
          Load(b, sockets=2) as back):
        for link in LINKS:
            all_up(a)
            both_up_at_the_single_port(a, b)
            carry_load(a)
            with cut(a, link):
                path_becomes(a, link, "down")
                out.advances()
                back.advances()
        out.settle_after_failovers()
        back.settle_after_failovers()


def test_carrier_drops_at_either_of_two_ports(a, b):
    fail_each_rail(a, b, rails.own_carrier)


def test_either_of_two_ports_is_blocked(a, b):
    fail_each_rail(a, b, rails.one_way)


def test_rail_is_restored_after_a_reload_and_a_reconnect(a, b):
    """In between, host a has had no use for the ticket of host b."""
    with two_ports_to_one(a, b), keeper(b, a):
        with Load(a):
            all_up(a)
        a.use("none")
        a.use("rdsx")
        with Load(a) as load:
            rails.add([a])
            all_up(a)
            with rails.own_carrier(a, FIRST):
                path_becomes(a, FIRST, "down")
                load.advances()
            load.settle_after_failovers()
