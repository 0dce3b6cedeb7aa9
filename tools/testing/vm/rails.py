# SPDX-License-Identifier: GPL-2.0-only
"""Sets the rails of guests from lab.boot(rails=True), and cuts their links.

A link is one of LINKS. A function that takes several guests acts at each of
those ends of it.
"""

import contextlib
import re
import shlex
from collections.abc import Callable, Iterator, Sequence

from guest import Guest
from host import on_each
from lab import impairment
from models import RAIL_LINK

# The first has the address that programs bind.
FIRST, SECOND = LINKS = 0, RAIL_LINK

# Cuts a link at a guest, and mends it at the end of the context.
Cut = Callable[[Guest, int], contextlib.AbstractContextManager[None]]


def other(link: int) -> int:
    return SECOND if link == FIRST else FIRST


def rail_command(guest: Guest, verb: str) -> str:
    return shlex.join([f"{guest.tree}/tools/rdsx/rdsx", "rail", verb,
                       guest.address, guest.address_on(SECOND)])


def add(guests: Sequence[Guest]) -> None:
    """Let the second link carry the first's traffic, until an unload."""
    on_each(guests, lambda guest: guest.run(rail_command(guest, "add")))


def delete(guests: Sequence[Guest]) -> None:
    on_each(guests, lambda guest: guest.run(rail_command(guest, "del")))


def set_carrier(guests: Sequence[Guest], link: int, present: bool) -> None:
    """Nothing passes either way while one end lacks it."""
    for guest in guests:
        guest.set_carrier(link, present)


def impair(guests: Sequence[Guest], link: int, how: str) -> None:
    """Give netem a rule for what they send, in place of the one before."""
    on_each(guests, lambda guest: guest.run(impairment(how, link)))


def remove_device(guest: Guest, link: int, shielded: bool = True) -> None:
    """rxe can warn by itself if packets arrive while it is deleted.

    To shield it, the partner sends nothing meanwhile. The link is therefore
    blocked one way for a moment before the device goes, and the partner's
    netem rule is lifted afterwards.
    """
    shield = shielded and not guest.model.is_iwarp
    with impaired([guest.partner] if shield else [], link, "loss 100%"):
        guest.run(f"rdma link delete {guest.model.device_name(link)}")


def add_device(guest: Guest, link: int) -> None:
    guest.run(guest.model.add_command(link))


def revive(guest: Guest, links: Sequence[int] = LINKS,
           shielded: bool = True) -> None:
    """Make the rxe of these links anew, if it has lost its management QP.

    That fails for good if the NIC refuses one of its packets, as it does for a
    moment when the carrier goes. No connection can be made after that.
    """
    if guest.model.is_iwarp:
        return
    qps = guest.run("rdma resource show qp")
    for link in links:
        name = guest.model.device_name(link)
        if re.search(rf"\b{name}/1 .*type GSI state ERR", qps):
            print(f"# {guest.name}: {name} has lost its management QP, and is "
                  "made anew")
            remove_device(guest, link, shielded)
            add_device(guest, link)


def bytes_sent(guest: Guest, link: int) -> int:
    """By the NIC's count, with all headers."""
    return int(guest.run(f"cat /sys/class/net/eth{link}/statistics/tx_bytes"))


@contextlib.contextmanager
def impaired(guests: Sequence[Guest], link: int, how: str) -> Iterator[None]:
    impair(guests, link, how)
    try:
        yield
    finally:
        impair(guests, link, "")


@contextlib.contextmanager
def limited(guest: Guest, link: int, mbit: float) -> Iterator[None]:
    """Each way. The queue is so deep that it drops nothing."""
    with impaired([guest, guest.partner], link,
                  f"rate {round(mbit * 1000)}kbit"):
        yield


@contextlib.contextmanager
def without_carrier(guests: Sequence[Guest], link: int) -> Iterator[None]:
    set_carrier(guests, link, False)
    try:
        yield
    finally:
        try:
            on_each(guests, lambda guest: revive(guest, [link], False))
        finally:
            set_carrier(guests, link, True)


@contextlib.contextmanager
def carrier(guest: Guest, link: int) -> Iterator[None]:
    """Both ends lose the carrier, as when a direct cable is pulled."""
    with without_carrier([guest, guest.partner], link):
        yield


@contextlib.contextmanager
def own_carrier(guest: Guest, link: int) -> Iterator[None]:
    """To the partner the link is only silent, as behind a switch."""
    with without_carrier([guest], link):
        yield


@contextlib.contextmanager
def silence(guest: Guest, link: int) -> Iterator[None]:
    """Packets are lost both ways, and neither end is told."""
    with impaired([guest, guest.partner], link, "loss 100%"):
        yield


@contextlib.contextmanager
def one_way(guest: Guest, link: int) -> Iterator[None]:
    """What this guest sends is lost. It still receives."""
    with impaired([guest], link, "loss 100%"):
        yield


@contextlib.contextmanager
def removal(guest: Guest, link: int) -> Iterator[None]:
    """This guest's device goes, and a new one comes under the same name."""
    remove_device(guest, link)
    try:
        yield
    finally:
        add_device(guest, link)


CUTS: dict[str, Cut] = {
    "carrier": carrier, "own_carrier": own_carrier, "silence": silence,
    "one_way": one_way, "removal": removal}
