# SPDX-License-Identifier: GPL-2.0-only
"""Two rails under load, on each kind of device: sharing, failure, return."""

import json

import rails
import release
from cli import shown, text
from host import use_modules
from leaks import check, pinned_pages
from rail_support import (LOAD_BYTES, STRAY_PINS, Load, all_up,
                          another_address, association, awaits, carry_load,
                          connections_on, expect, fresh, path_becomes, paths,
                          pins_return, railed)
from rails import FIRST, LINKS, SECOND
from support import Program, run_script

# Four such blocks make a region that has several keys on each device.
LARGE_KIB = 1000
SUCCESS, REMOTE_ERROR = 0, 1
# Two and a half seconds at that rate.
FLOOD_MBIT, FLOOD_BYTES = 8, 2500 * 1000
# What comes after a flood queues behind it only if it has a rate too.
LATER_MBIT = 400
MOST_FLAPS = 8
PORT = 26900


def survive(cut, victim, link, *loads):
    """Cut a link that carries load. It has been mended at the end."""
    all_up(victim, victim.partner)
    carry_load(loads[0].host)
    with cut(victim, link):
        for host in victim, victim.partner:
            path_becomes(host, link, "down")
        for load in loads:
            load.advances()


def fail_each_rail(a, b, cut, block_kib=64):
    """Each host is initiator and target. The first rail has to take over from
    the second after its return, with the cookies from before its failure.
    """
    pins = [pinned_pages(host) for host in (a, b)]
    with railed(a, b):
        with (Load(a, block_kib=block_kib) as out,
              Load(b, sockets=2) as back):
            survive(cut, b, FIRST, out, back)
            survive(cut, a, SECOND, out, back)
            all_up(a, b)
            carry_load(a)
            out.settle_after_failovers()
            back.settle_after_failovers()
        counters = [host.counters() for host in (a, b)]
        for name in "path_failures", "lanes_failed_over", "regions_followed":
            expect(a, any(each[name] for each in counters), f"no {name}")
        for host, before in zip((a, b), pins):
            pins_return(host, before)
            expect(host, not shown(host, "regions"), "regions are left")
    for host in a, b:
        check(host, scan=False)


def test_carrier_drops(a, b):
    fail_each_rail(a, b, rails.carrier)


def test_carrier_drops_at_one_end(a, b):
    fail_each_rail(a, b, rails.own_carrier)


def test_link_goes_silent(a, b):
    fail_each_rail(a, b, rails.silence)


def test_link_is_blocked_one_way(a, b):
    fail_each_rail(a, b, rails.one_way)


def test_device_is_removed(a, b):
    fail_each_rail(a, b, rails.removal)


def test_large_region_outlasts_its_devices(a, b):
    fail_each_rail(a, b, rails.removal, LARGE_KIB)


def test_three_failures_in_a_row(a, b):
    """The last one takes the device on which the region was registered."""
    with railed(a, b), Load(a) as load:
        survive(rails.carrier, b, FIRST, load)
        survive(rails.silence, b, SECOND, load)
        survive(rails.removal, b, FIRST, load)
        load.settle_after_failovers()


def test_both_rails_share_a_region(a, b):
    """Blocks of different sockets and the target's own bytes share pages."""
    with railed(a, b), Load(a) as load:
        all_up(a, b)
        # Until a stretch of rounds has had sockets on both rails.
        awaits(a, "a fair share on each path", lambda: bytes_during(load, 20),
               lambda moved: min(moved) >= max(sum(moved) // 8, LOAD_BYTES))
        carry_load(a)
        carry_load(b)
        load.settle_undisturbed()


def bytes_during(load, rounds):
    before = paths(load.host)
    load.advances(rounds)
    after = paths(load.host)
    return [after[link]["bytes"] - before[link]["bytes"] for link in LINKS]


def expect_dead_cookie(load):
    statuses = load.initiator.ask("stray")["statuses"]
    expect(load.host, SUCCESS not in statuses,
           f"a released region's cookie has worked: {statuses}")
    # iWARP may tell the initiator only that the connection has ended.
    expect(load.host, load.host.model.is_iwarp or REMOTE_ERROR in statuses,
           f"no operation was refused: {statuses}")
    expect(load.host, not load.target.ask()["changed_after_release"],
           "a released region has changed")


def release_on_both_rails(a, b, block_kib):
    pins = pinned_pages(b)
    with railed(a, b), Load(a, block_kib=block_kib) as load:
        all_up(a, b)
        carry_load(a)
        load.settle_undisturbed()
        expect(b, b.counters()["regions_followed"], "it has no second key")
        expect(b, pinned_pages(b) > pins + STRAY_PINS, "nothing is pinned")
        load.target.ask("release")
        pins_return(b, pins)
        # The lanes still know the keys. Later ones have to ask for them.
        expect_dead_cookie(load)
        for link in LINKS:
            path_becomes(a, rails.other(link), "up", "resting")
            with rails.carrier(b, link):
                path_becomes(a, link, "down")
                expect_dead_cookie(load)
    check(b, scan=False)


def test_release_kills_the_key_on_each_device(a, b):
    release_on_both_rails(a, b, 64)


def test_release_kills_a_large_regions_keys_on_each_device(a, b):
    release_on_both_rails(a, b, LARGE_KIB)


def lose_both(a, b, cut):
    with railed(a, b), Load(a) as load:
        all_up(a, b)
        carry_load(a)
        with cut(b, FIRST):
            path_becomes(a, FIRST, "down")
            load.advances()
            events = load.events()
            expect(a, not any(each["down"] for each in events),
                   f"DOWN with a rail left: {events}")
            with cut(b, SECOND):
                awaits(a, "the event DOWN at both ends", load.events,
                       lambda now: all(each["down"] for each in now))
                expect(a, association(a)["state"] != "up", "it is still up")
            # The association's own addresses are still dead.
            events = awaits(a, "the event UP at both ends", load.events,
                            lambda now: all(each["up"] for each in now))
            expect(a, not any(each["restarted"] for each in events),
                   f"the association has not lasted: {events}")
            load.advances()
        load.settle()


def test_down_only_when_no_carrier_is_left(a, b):
    lose_both(a, b, rails.carrier)


def test_down_only_when_both_links_are_silent(a, b):
    lose_both(a, b, rails.silence)


def start_beside_a_dead_address(a, b, cut):
    """The later loads bind, register and connect while it is dead."""
    with railed(a, b), Load(a, sockets=1) as first:
        all_up(a, b)
        first.pause()
        with cut(b, FIRST):
            path_becomes(a, FIRST, "down")
            text(a, f"rdsx reset {b.address}")
            first.resume()
            first.settle()
            for host, tos in (a, 0), (b, 0), (a, 8), (b, 16):
                with Load(host, sockets=1, tos=tos) as later:
                    path_becomes(host, SECOND, "up", "resting", tos=tos)
                    later.settle()


def test_known_rail_is_tried_without_a_carrier(a, b):
    start_beside_a_dead_address(a, b, rails.carrier)


def test_known_rail_is_tried_beside_a_silent_link(a, b):
    start_beside_a_dead_address(a, b, rails.silence)


def test_known_rail_is_tried_without_a_device(a, b):
    start_beside_a_dead_address(a, b, rails.removal)


def rests_under_load(load, link):
    """False if the rest has ended too soon to tell. The next is longer."""
    path_becomes(load.host, link, "resting", "up")
    load.advances()
    before = paths(load.host)[link]
    carry_load(load.host, [rails.other(link)])
    load.advances()
    after = paths(load.host)[link]
    if not before["state"] == after["state"] == "resting":
        return False
    expect(load.host, after["bytes"] == before["bytes"],
           f"a resting path has carried load: {before}, then {after}")
    return True


def test_flapping_rail_rests_and_is_a_reserve(a, b):
    with railed(a, b), Load(a) as load:
        all_up(a, b)
        for flaps in range(1, MOST_FLAPS + 1):
            with rails.carrier(b, SECOND):
                path_becomes(a, SECOND, "down")
                load.advances()
            path_becomes(a, SECOND, "resting", "up")
            if flaps >= 4 and rests_under_load(load, SECOND):
                break
        else:
            expect(a, False, f"no rest to speak of after {flaps} flaps")
        expect(a, paths(a)[SECOND]["failures"] >= flaps,
               f"not all of {flaps} failures are counted")
        with rails.carrier(b, FIRST):
            path_becomes(a, FIRST, "down")
            load.advances()
        load.settle_after_failovers()


def backlog(host, link):
    qdisc, = json.loads(host.run(f"tc -j -s qdisc show dev eth{link} root"))
    return qdisc["backlog"]


FLOOD = f"""
udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
udp.setsockopt(socket.SOL_SOCKET, 32, 1 << 28)  # SO_SNDBUFFORCE
for _ in range({FLOOD_BYTES} // 60000):
    udp.sendto(bytes(60000), (sys.argv[1], 9))
"""


def keep_busy(load, link):
    """Other traffic makes each request wait longer than silence may last."""
    host = load.host
    with rails.limited(host, link, FLOOD_MBIT):
        run_script(host, FLOOD, host.partner.address_on(link))
        with rails.limited(host, link, LATER_MBIT):
            expect(host, backlog(host, link) >= FLOOD_BYTES // 2,
                   f"no deep queue on eth{link}")
            load.advances(3)


def test_busy_link_is_not_given_up(a, b):
    """The other path answers at once, which makes it tempting."""
    with railed(a, b), Load(a) as load:
        all_up(a, b)
        for link in LINKS:
            carry_load(a)
            keep_busy(load, link)
        load.settle_undisturbed()
        for host in a, b:
            counters = host.counters()
            for name in "path_failures", "lanes_failed_over":
                expect(host, not counters[name], f"{name} is not 0")


def have_no_paths(*hosts):
    for host in hosts:
        awaits(host, "the paths to go", lambda: association(host),
               lambda now: "paths" not in now and "paths_up" not in now)


def test_rails_come_and_go_under_load(a, b):
    with fresh(a, b), Load(a) as out, Load(b, sockets=2) as back:
        have_no_paths(a, b)
        for one, other in (a, b), (b, a):
            for host in one, other:
                rails.add([host])
                out.advances()
            all_up(a, b)
            carry_load(a)
            expect(a, connections_on(a, SECOND), "the probe sees no lane")
            for host in one, other:
                rails.delete([host])
                out.advances()
            have_no_paths(a, b)
            awaits(a, "the lanes to close", lambda: connections_on(a, SECOND),
                   lambda now: not now)
            back.advances()
        out.settle_undisturbed()
        back.settle_undisturbed()


def test_rail_is_exchanged_under_load(a, b):
    """The delay keeps operations in flight on the old one."""
    with another_address(a, SECOND) as new, railed(a, b), Load(a) as load:
        all_up(a, b)
        carry_load(a)
        with rails.impaired([b], SECOND, "delay 100ms"):
            text(a, f"""rdsx rail del {a.address} {a.address_on(SECOND)}
                        rdsx rail add {a.address} {new}""")
            load.advances()
        awaits(a, "the new rail alone", lambda: association(a)["paths"],
               lambda now: {(path["rail"], path["state"]) for path in now}
               == {(a.address, "up"), (new, "up")})
        load.settle_undisturbed()
        expect(a, not a.counters()["connections_lost"], "a lane has broken")


def test_rails_over_ipv6(a, b):
    addresses = a.address6_on(FIRST), b.address6_on(FIRST)
    with fresh(a, b):
        for host in a, b:
            text(host, f"rdsx rail add {host.address6_on(FIRST)} "
                       f"{host.address6_on(SECOND)}")
        with Load(a, addresses=addresses) as load:
            for link in LINKS:
                path_becomes(a, link, "up", remote=addresses[1])
            carry_load(a)
            with rails.carrier(b, FIRST):
                path_becomes(a, FIRST, "down", remote=addresses[1])
                load.advances()
            load.settle_after_failovers()


def test_rails_own_association_stays_apart(a, b):
    """Its lanes have the same addresses as those of the second path."""
    own = a.address_on(SECOND), b.address_on(SECOND)
    with railed(a, b), Load(a) as load, Load(a, addresses=own) as apart:
        survive(rails.carrier, b, FIRST, load, apart)
        load.settle_after_failovers()
        apart.settle_undisturbed()
        expect(a, "paths" not in association(a, own[1]), "it has paths")


def test_reloaded_peer_joins_anew(a, b):
    with railed(a, b):
        with Load(a):
            all_up(a, b)
            carry_load(a)
        b.use("none")
        b.use("rdsx")
        rails.add([b])
        with Load(a) as load:
            survive(rails.carrier, b, FIRST, load)
            load.settle()


def test_idle_tos_learns_of_a_reloaded_peer(a, b):
    """Only one TOS has heard the new ticket when the first link goes."""
    with railed(a, b):
        for tos in 0, 4:
            with Load(a, sockets=1, tos=tos):
                path_becomes(a, SECOND, "up", tos=tos)
        b.use("none")
        b.use("rdsx")
        rails.add([b])
        with Load(a, sockets=1, tos=8):
            for host in a, b:
                path_becomes(host, SECOND, "up", "resting", tos=8)
            with rails.carrier(b, FIRST):
                for host, tos in (a, 16), (a, 0), (b, 4):
                    with Load(host, sockets=1, tos=tos) as later:
                        later.settle()


def sockets_are_on(host, address, link):
    awaits(host, f"the sockets of {address} to be on eth{link}",
           lambda: {port.get("device") for port in shown(host, "ports")
                    if port.get("local") == address},
           lambda devices: devices == {host.model.device_name(link)})


def put_on(host, address, link):
    host.run(f"""set -e
        ip address flush to {address}/32
        ip address add {address}/24 dev eth{link}""")


def test_cookie_follows_a_moved_address_without_rails(a, b):
    addresses = "10.81.0.1", "10.81.0.2"
    ends = list(zip((a, b), addresses))
    with fresh(a, b):
        try:
            for host, address in ends:
                put_on(host, address, FIRST)
            with Load(a, addresses=addresses) as load:
                for link in SECOND, FIRST:
                    load.pause()
                    for host, address in ends:
                        put_on(host, address, link)
                    for host, address in ends:
                        rails.revive(host)
                        sockets_are_on(host, address, link)
                    load.resume()
                    carry_load(a, [link])
                load.settle()
            use_modules((a, b), ("none", "none"))
        finally:
            for host, address in ends:
                host.run(f"ip address flush to {address}/32")


def reload_each_driver(a, b, block_kib):
    pins = pinned_pages(b)
    with fresh(a, b), Load(a, block_kib=block_kib) as load:
        for host in b, a, b:
            load.pause()
            with rails.removal(host, FIRST):
                expect(b, pinned_pages(b) > pins + STRAY_PINS,
                       "the region's pages are no longer pinned")
            sockets_are_on(host, host.address, FIRST)
            load.resume()
        load.settle()
        load.target.ask("release")
        pins_return(b, pins)
        expect_dead_cookie(load)


def test_cookie_outlasts_its_device_without_rails(a, b):
    reload_each_driver(a, b, 64)


def test_large_cookie_outlasts_its_device_without_rails(a, b):
    reload_each_driver(a, b, LARGE_KIB)


ECHO = f"""
rds = bound(sys.argv[1], {PORT})
rds.setsockopt(socket.SOL_SOCKET, 32, 1 << 20)  # SO_SNDBUFFORCE
rds.setsockopt(socket.SOL_SOCKET, 33, 1 << 20)  # SO_RCVBUFFORCE
print("ready")
while True:
    rds.sendto(*rds.recvfrom(1 << 16))
"""
# Between new hosts these sockets would be spread.
TALKER = f"""
sockets = [bound(sys.argv[1]) for _ in range(4)]
for number in range(100):
    datagram = bytes([number]) * 50000
    for rds in sockets:
        rds.sendto(datagram, (sys.argv[2], {PORT}))
    for rds in sockets:
        assert readable(rds) and rds.recv(1 << 16) == datagram, number
"""


def older_peer_sees_no_rails(a, b):
    """Host a has rails, and host b an older module."""
    rails.add([a])
    sent = rails.bytes_sent(a, SECOND)
    for talker in a, b:
        with Program(talker.partner, ECHO, talker.partner.address) as echo:
            echo.says("ready")
            run_script(talker, TALKER, talker.address, talker.partner.address)
    peer = association(a)
    assert peer["state"] == "up" and not peer["reconnects"], peer
    assert "rails" not in peer["extensions"] and "paths" not in peer, peer
    assert not connections_on(a, SECOND), connections_on(a, SECOND)
    sent = rails.bytes_sent(a, SECOND) - sent
    assert sent < 50000, f"{sent} bytes on the second link"


def test_last_release_sees_no_rails(a, b):
    b.release_file = str(release.module())
    with fresh(a, b):
        b.use("release")
        older_peer_sees_no_rails(a, b)
