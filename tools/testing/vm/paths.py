# SPDX-License-Identifier: GPL-2.0-only
"""Which links of two guests with rails are usable, and which is in use."""

import json
import shlex
import time
from collections.abc import Sequence
from typing import Any

from guest import Guest
from host import LabError, on_each
from rails import LINKS

PATIENCE_SECONDS = 30
POLL_SECONDS = 0.2
SAMPLE_SECONDS = 0.3
# Far more than heartbeats make in that time.
LEAST_BYTES = 64 << 10


def listed(guest: Guest) -> list[dict[str, Any]]:
    """The paths to its partner, as the tool shows them."""
    peers = json.loads(guest.run(shlex.join(
        [f"{guest.tree}/tools/rdsx/rdsx", "--json", "peers"])))
    return [path for peer in peers if peer["remote"] == guest.partner.address
            for path in peer.get("paths", ())]


def describe(guest: Guest) -> str:
    return f"{guest.name} has " + ("; ".join(
        f"{path['rail']} to {path['remote_rail']} {path['state']}"
        + (f" ({path['error']})" if path.get("error") else "")
        for path in listed(guest)) or "no paths")


def has_both(guest: Guest) -> bool:
    """A path that rests can still take over from the other."""
    return {(path["rail"], path["remote_rail"]) for path in listed(guest)
            if path["state"] in ("up", "resting")} >= {
        (guest.address_on(link), guest.partner.address_on(link))
        for link in LINKS}


def await_both(guests: Sequence[Guest]) -> None:
    end = time.monotonic() + PATIENCE_SECONDS
    while not all(on_each(guests, has_both)):
        if time.monotonic() > end:
            raise LabError(f"waited {PATIENCE_SECONDS} s for a path on each "
                           f"link: {', and '.join(map(describe, guests))}")
        time.sleep(POLL_SECONDS)


def carried(guest: Guest) -> dict[int, int]:
    """The bytes that have passed each link either way, by the NICs' counts."""
    counts = iter(map(int, guest.run("cat " + " ".join(
        f"/sys/class/net/eth{link}/statistics/{way}_bytes"
        for link in LINKS for way in ("rx", "tx"))).split()))
    return {link: next(counts) + next(counts) for link in LINKS}


def carried_since(guest: Guest, before: dict[int, int]) -> dict[int, int]:
    return {link: count - before[link]
            for link, count in carried(guest).items()}


def busiest(guest: Guest) -> int:
    """The link that carries most just now."""
    before = carried(guest)
    time.sleep(SAMPLE_SECONDS)
    counts = carried_since(guest, before)
    if max(counts.values()) < LEAST_BYTES:
        raise LabError("neither link carries traffic, so a cut would show "
                       "nothing")
    return max(counts, key=counts.__getitem__)
