# SPDX-License-Identifier: GPL-2.0-only
"""The faults, and the order in which they come. Each returns at its end."""

import contextlib
import itertools
import random
import time
from collections.abc import Callable, Iterator, Sequence

import lab
import paths
import rails
from guest import Guest
from host import LabError
from models import DEVICES
from records import Event, Role
from traffic import TUNABLES, Traffic

Fault = Callable[[Traffic, random.Random], None]
# Copies of each kind of reset in every deck but the first. Those decks have
# each of RAIL_FAULTS twice.
RESET_CARDS = 12
# Of so many decks, one has RENEWALS. A pool wears out after 64 resets.
DECKS_PER_RENEWAL = 4
# A large datagram or Read is on the lab's link for at least 3 ms.
STRIKE_WITHIN_US = 2000
# A connection that a fault has doomed may last for a heartbeat of 5 s, and on
# iWARP for 5 s more.
DOOM_SECONDS = 6
IWARP_DOOM_SECONDS = 11
# The lanes of a rail that was deleted may last for 10 s.
RAILS_DOOM_SECONDS = 11
LEAST_RECV_KIB = 2048


def set_netem(guests: Sequence[Guest], links: Sequence[int],
              rule: str) -> None:
    for guest in guests:
        guest.run(" && ".join(lab.impairment(rule, link) for link in links))


@contextlib.contextmanager
def netem(guests: Sequence[Guest], links: Sequence[int],
          rule: str) -> Iterator[None]:
    set_netem(guests, links, rule)
    yield
    set_netem(guests, links, "")


def impair(traffic: Traffic, dice: random.Random, rule: str,
           longest: float = 2) -> None:
    """What one guest sends, or both. With rails, on one link or both."""
    guests = dice.sample(traffic.guests, dice.randint(1, 2))
    seconds = dice.uniform(0.5, longest)
    links = dice.sample(traffic.links, dice.randint(1, len(traffic.links)))
    with netem(guests, links, rule):
        time.sleep(seconds)


@contextlib.contextmanager
def losing_keys(traffic: Traffic, dice: random.Random) -> Iterator[Guest]:
    """Pick an rdsx guest whose keys will die. Mainline must not use them."""
    victim = dice.choice(traffic.rdsx_guests)
    if traffic.journal.mainline:
        traffic.distrust(victim.partner)
    yield victim
    if traffic.journal.mainline:
        traffic.renew(victim)


def loss(traffic: Traffic, dice: random.Random) -> None:
    impair(traffic, dice, f"loss {dice.randint(1, 20)}%")


def delay(traffic: Traffic, dice: random.Random) -> None:
    impair(traffic, dice, f"delay {dice.randint(5, 300)}ms")


def duplication(traffic: Traffic, dice: random.Random) -> None:
    impair(traffic, dice, f"duplicate {dice.randint(5, 50)}%")


def reordering(traffic: Traffic, dice: random.Random) -> None:
    impair(traffic, dice, f"delay {dice.randint(2, 20)}ms "
                          f"reorder {dice.randint(5, 50)}%")


def outage(traffic: Traffic, dice: random.Random) -> None:
    """Some are shorter than the heartbeat, and some longer."""
    impair(traffic, dice, "loss 100%", longest=8)


def crossed_connects(traffic: Traffic, dice: random.Random) -> None:
    """Both ends ask for a new connection before either hears the other."""
    pair = dice.choice(traffic.pairs)
    before = traffic.total("connections_crossed")
    with netem(traffic.guests, traffic.links,
               f"delay {dice.randint(100, 200)}ms"):
        traffic.command([(guest, pair, "reset")
                         for guest in traffic.rdsx_guests], Event.RESET)
        traffic.free_mainline()
        time.sleep(0.5)
        traffic.journal.crossings += (traffic.total("connections_crossed")
                                      - before)


def strike(traffic: Traffic, dice: random.Random, order: str) -> None:
    worker = dice.choice(traffic.rdsx_guests), dice.choice(traffic.pairs)
    traffic.command([(*worker, order)], Event.RESET,
                    dice.randrange(STRIKE_WITHIN_US))


def reset_in_message(traffic: Traffic, dice: random.Random) -> None:
    strike(traffic, dice, "reset-in-message")


def reset_in_read(traffic: Traffic, dice: random.Random) -> None:
    strike(traffic, dice, "reset-in-read")


def kill(traffic: Traffic, dice: random.Random) -> None:
    with losing_keys(traffic, dice) as victim:
        traffic.end_workers(victim, {dice.choice(traffic.pairs):
                                     "die-in-read"})


def stopped_reader(traffic: Traffic, dice: random.Random) -> None:
    guest, pair = dice.choice(traffic.guests), dice.choice(traffic.pairs)
    traffic.order(guest, "deaf", pair, 1)
    time.sleep(dice.uniform(1, 3))
    traffic.order(guest, "deaf", pair, 0)


def revocation(traffic: Traffic, dice: random.Random) -> None:
    """Regions are freed under operations, which a delay keeps in flight."""
    victim = dice.choice(traffic.rdsx_guests)
    with netem([victim.partner], traffic.links,
               f"delay {dice.randint(20, 60)}ms"):
        time.sleep(0.2)
        traffic.renew(victim)


def calm(traffic: Traffic, dice: random.Random) -> None:
    """No fault: waits until earlier ones can break no more connections."""
    if traffic.journal.rails:
        paths.await_both(traffic.guests)
    if traffic.journal.faults[:-1] == ["start"]:
        return
    seconds = DOOM_SECONDS if is_rxe(traffic.guests[0]) else IWARP_DOOM_SECONDS
    if traffic.journal.rails:
        seconds = max(seconds, RAILS_DOOM_SECONDS)
    lost, since = -1, 0.0

    def is_calm() -> bool:
        nonlocal lost, since
        if (now := traffic.total("connections_lost")) != lost:
            lost, since = now, time.monotonic()
        return time.monotonic() - since > seconds

    traffic.wait(f"{seconds} s without a lost connection", is_calm,
                 lambda: time.sleep(0.5))


def misbehave(traffic: Traffic, dice: random.Random, offender: Guest,
              role: Role, partner_role: Role) -> None:
    """It has a mark of its own, and goes on until every stream has advanced.

    Each worker's operations from before the last mark have ended by now.
    """
    journal, model = traffic.journal, offender.model
    last = len(journal.expected) - 1
    refuser = offender.partner.name if partner_role == Role.LENDER else ""
    if not refuser or not (model.is_iwarp or model.blames_oldest):
        journal.sheltered += [(last, refuser), (last + 1, refuser)]
    with traffic.bystanders(offender, role, partner_role):
        time.sleep(dice.uniform(0.2, 1.5))
        traffic.advance()


def flood(traffic: Traffic, dice: random.Random) -> None:
    """Many sockets send to a port that nobody reads, and whose cap is low."""
    offender, journal = dice.choice(traffic.guests), traffic.journal
    cap = f"{TUNABLES}/socket_recv_kib"
    usual = offender.partner.run(f"cat {cap} && echo {LEAST_RECV_KIB} > {cap}")
    before = [guest.counters() for guest in traffic.guests]
    misbehave(traffic, dice, offender, Role.FLOODER, Role.SLEEPER)
    after = [guest.counters() for guest in traffic.guests]
    lost, refused = (sum(new[name] - old[name]
                         for old, new in zip(before, after))
                     for name in ("connections_lost", "datagrams_refused"))
    journal.floods.append((len(journal.expected), lost))
    journal.refusals += refused
    offender.partner.run(f"echo {int(usual)} > {cap}")


def bad_cookies(traffic: Traffic, dice: random.Random) -> None:
    misbehave(traffic, dice, dice.choice(traffic.guests), Role.TRESPASSER,
              Role.LENDER)


def revoked_writes(traffic: Traffic, dice: random.Random) -> None:
    misbehave(traffic, dice, dice.choice(traffic.guests), Role.WRITER,
              Role.LENDER)


def is_rxe(guest: Guest) -> bool:
    return not guest.model.is_iwarp


def replace_device(traffic: Traffic, guest: Guest, seconds: float) -> None:
    """rxe can warn by itself if packets arrive while it is deleted."""
    name = guest.rdma_device
    traffic.announce_unplugging(guest)
    with netem([guest.partner] if is_rxe(guest) else [], [rails.FIRST],
               "loss 100%"):
        guest.run(f"rdma link delete {name} && sleep {seconds:.2f} && "
                  f"{{ {guest.model.add_command(0)}; }}")


def device_removal(traffic: Traffic, dice: random.Random) -> None:
    with losing_keys(traffic, dice) as victim:
        replace_device(traffic, victim, dice.uniform(0, 1))


def address_removal(traffic: Traffic, dice: random.Random) -> None:
    with losing_keys(traffic, dice) as victim:
        # The alias is a secondary address, so it goes and returns too.
        victim.run(f"""set -e
            ip address delete {victim.alias}/16 dev eth0
            ip address delete {victim.address}/16 dev eth0
            sleep {dice.uniform(0.2, 2):.2f}
            ip address add {victim.address}/16 dev eth0
            ip address add {victim.alias}/16 dev eth0""")
        # A CM message from the old address kills rxe's management QP. It may
        # be a repeat that is still to come, so the QP's state proves nothing.
        if is_rxe(victim):
            replace_device(traffic, victim, 0)


def reload_module(traffic: Traffic, dice: random.Random, guest: Guest) -> None:
    pairs = dice.sample(traffic.pairs, len(traffic.pairs))
    traffic.end_workers(guest, {pair: ("close", "kill")[index % 2]
                                for index, pair in enumerate(pairs)})
    traffic.unload(guest)
    traffic.load(guest)


def reload(traffic: Traffic, dice: random.Random) -> None:
    with losing_keys(traffic, dice) as victim:
        reload_module(traffic, dice, victim)


def reload_with_peer_gone(traffic: Traffic, dice: random.Random) -> None:
    """The victim is cut off first, so it posts operations that cannot end."""
    with (losing_keys(traffic, dice) as victim,
          netem([victim, victim.partner], traffic.links, "loss 100%")):
        reload_module(traffic, dice, victim)


@contextlib.contextmanager
def cut_link(traffic: Traffic, dice: random.Random, cut: rails.Cut,
             link: int) -> Iterator[None]:
    """At either guest."""
    guest = dice.choice(traffic.guests)
    print(f"#   {cut.__name__} of eth{link} at {guest.name}")
    if cut is rails.removal:
        traffic.announce_unplugging(guest)
    with cut(guest, link):
        yield


def advance_on_one_rail(traffic: Traffic) -> None:
    """The paths are shown here, since a cut is mended even after a failure."""
    try:
        traffic.advance()
    except LabError:
        for guest in traffic.guests:
            with contextlib.suppress(LabError):
                print(f"#   {paths.describe(guest)}")
        raise


def lose_rail(traffic: Traffic, dice: random.Random, cut: rails.Cut,
              flaps: int = 0) -> None:
    """The last cut is not mended until every stream has advanced."""
    link = dice.choice(rails.LINKS)
    paths.await_both(traffic.guests)
    traffic.journal.cuts += 1
    with traffic.sparing_a_rail():
        for _ in range(flaps):
            with cut_link(traffic, dice, cut, link):
                time.sleep(dice.uniform(0.05, 1.5))
            time.sleep(dice.uniform(0.05, 1.5))
        with cut_link(traffic, dice, cut, link):
            advance_on_one_rail(traffic)
            time.sleep(dice.uniform(0, 2))


def rail_cut(traffic: Traffic, dice: random.Random) -> None:
    lose_rail(traffic, dice, dice.choice((rails.carrier, rails.own_carrier)))


def rail_flapping(traffic: Traffic, dice: random.Random) -> None:
    lose_rail(traffic, dice, dice.choice((rails.carrier, rails.own_carrier,
                                          rails.silence)), dice.randint(2, 4))


def rail_silence(traffic: Traffic, dice: random.Random) -> None:
    lose_rail(traffic, dice, rails.silence)


def rail_one_way(traffic: Traffic, dice: random.Random) -> None:
    lose_rail(traffic, dice, rails.one_way)


def rail_removal(traffic: Traffic, dice: random.Random) -> None:
    lose_rail(traffic, dice, rails.removal)


def rail_deletion(traffic: Traffic, dice: random.Random) -> None:
    """By the operator of one host, or of both. Its lanes may still last."""
    guests = dice.sample(traffic.guests, dice.randint(1, 2))
    paths.await_both(traffic.guests)
    with traffic.sparing_a_rail():
        rails.delete(guests)
        time.sleep(dice.choice((0, dice.uniform(0, 2), RAILS_DOOM_SECONDS)))
        advance_on_one_rail(traffic)
        rails.add(guests)


def both_rails(traffic: Traffic, dice: random.Random) -> None:
    """Each is cut in a way of its own. Then one returns, and has to do."""
    cuts = list(rails.CUTS.values())
    link = dice.choice(rails.LINKS)
    paths.await_both(traffic.guests)
    with cut_link(traffic, dice, dice.choice(cuts), link):
        # The second cut may come in the middle of the failover.
        time.sleep(dice.choice((0, dice.uniform(0, 1.5))))
        with cut_link(traffic, dice, dice.choice(cuts), rails.other(link)):
            time.sleep(dice.uniform(0.2, 6))
        advance_on_one_rail(traffic)


RESETS: tuple[Fault, ...] = (reset_in_message, reset_in_read)
# After these a guest has a new receive pool.
RENEWALS: tuple[Fault, ...] = (
    device_removal, address_removal, reload, reload_with_peer_gone)
FAULTS: tuple[Fault, ...] = (
    loss, delay, duplication, reordering, outage, crossed_connects, *RESETS,
    kill, stopped_reader, revocation, *RENEWALS)
RAIL_FAULTS: tuple[Fault, ...] = (
    rail_cut, rail_flapping, rail_silence, rail_one_way, rail_removal,
    rail_deletion, both_rails)
# These open each deck in this order, so that they need only one calm, and no
# break by a bad cookie is taken for the flood's.
BYSTANDERS: tuple[Fault, ...] = (calm, flood, bad_cookies, revoked_writes)


def kinds_for(device: str, peer: str, has_rails: bool) -> list[Fault]:
    """A bad Write wedges mainline, and siw may finish one after a release.

    Neighbours are safe only with this module at both ends.
    """
    return [fault for fault in (*BYSTANDERS, *FAULTS, *RAIL_FAULTS)
            if (fault not in RAIL_FAULTS or has_rails)
            and (fault not in BYSTANDERS or peer == "rdsx")
            and (fault is not revocation
                 or not (peer == "mainline" or DEVICES[device].is_iwarp))]


def deal(kinds: Sequence[Fault],
         seed: int) -> Iterator[tuple[Fault, random.Random]]:
    """The first deck has each kind once. Every fault has dice of its own."""
    dice = random.Random(seed)
    opening = [fault for fault in kinds if fault in BYSTANDERS]
    deck = others = [fault for fault in kinds if fault not in BYSTANDERS]
    copies = [*RESETS * (RESET_CARDS - 1),
              *(fault for fault in kinds if fault in RAIL_FAULTS)]
    for number in itertools.count(1):
        for fault in opening + dice.sample(deck, len(deck)):
            yield fault, random.Random(dice.getrandbits(64))
        deck = [fault for fault in (*others, *copies)
                if fault not in RENEWALS or not number % DECKS_PER_RENEWAL]
