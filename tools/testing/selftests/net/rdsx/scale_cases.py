# SPDX-License-Identifier: GPL-2.0-only
"""Many associations: no peer or socket uses up what they share."""

import contextlib
from ipaddress import IPv4Address

from cli import has, only, shown, text
from support import (DEBUGFS, TUNABLES, Program, modules, ping, run_script,
                     silenced, table, wait_until)

PORT = 25900
MAX_PEERS = 16
WITH_RESERVE = MAX_PEERS + MAX_PEERS // 4
# As heartbeat_ms: nobody counts as silent, and no probe is sent.
AN_HOUR = 3600000

WITH_TOS = """
import errno, fcntl

def with_tos(address, tos):
    SIOCRDSSETTOS = 0x89e0
    rds = bound(address)
    fcntl.ioctl(rds, SIOCRDSSETTOS, bytes([tos]))
    return rds

def ping(rds, peer):
    rds.sendto(b"", (peer, 0))
    receive(rds)
    return rds
"""


def tune(host, **values):
    host.run(" && ".join(f"echo {value} > {TUNABLES}/{name}"
                         for name, value in values.items()))


def count_up(host):
    return sum(row["state"] == "up" for row in table(host, "peers"))


def newcomer_is_answered(a, b):
    """By the second link, so from an address that b has not seen."""
    ping(a, b.address_on(1), a.address_on(1))


GREEDY = WITH_TOS + """
uid, peer, *addresses = sys.argv[1:]
os.setuid(int(uid))
sockets = []
for tos in range(256):
    for address in addresses:
        rds = with_tos(address, tos)
        try:
            rds.sendto(b"", (peer, 0))
            sockets.append(rds)
        except OSError as error:
            assert error.errno == errno.ENOSPC, error
print("took", len(sockets))
stay()
"""


def test_peer_with_every_tos_leaves_room_for_others(a, b):
    with modules(a, b, "rdsx", "rdsx"):
        tune(b, max_peers=MAX_PEERS, heartbeat_ms=AN_HOUR)
        # Those that are rejected would keep both guests busy.
        tune(a, reconnect_min_ms=60000, reconnect_max_ms=60000)
        with Program(a, GREEDY, 0, b.address, a.address, a.alias) as greedy:
            assert greedy.word_after("took") == "512"
            wait_until(lambda: sum(peer["state"] != "up"
                                   and "error" not in peer
                                   for peer in shown(a, "peers")),
                       lambda untried: untried == 0)
            wait_until(lambda: count_up(b), lambda up: up >= MAX_PEERS)
            newcomer_is_answered(a, b)
            assert MAX_PEERS < len(table(b, "peers")) <= WITH_RESERVE


OTHER_USER = WITH_TOS + """
os.setuid(65533)
ping(bound(sys.argv[1]), sys.argv[2])
"""


def test_user_with_every_tos_leaves_room_for_others(a, b):
    with modules(a, b, "rdsx", "rdsx"):
        tune(a, max_peers=MAX_PEERS)
        with Program(a, GREEDY, 65534, b.address, a.address,
                     a.alias) as greedy:
            assert greedy.word_after("took") == str(MAX_PEERS)
            run_script(a, OTHER_USER, a.address, b.alias)
            wait_until(lambda: count_up(a), lambda up: up == MAX_PEERS + 1)
            has(a.counters(), associations_evicted=0)


HOLDER = WITH_TOS + f"""
sockets = [ping(with_tos(sys.argv[1], tos), sys.argv[2])
           for tos in range({MAX_PEERS})]
print("answered")
stay()
"""


def test_one_host_may_have_all_of_max_peers(a, b):
    with modules(a, b, "rdsx", "rdsx"):
        for host in a, b:
            tune(host, max_peers=MAX_PEERS)
        with Program(a, HOLDER, a.address, b.address) as holder:
            holder.says("answered")
            for host in a, b:
                assert count_up(host) == MAX_PEERS, table(host, "peers")
                has(host.counters(), associations_evicted=0)


# All come from one address, so the reserve is closed to them.
VISITORS = WITH_TOS + f"""
RDSX_SO_FORGET = 0x7805
local, peer, generation, manner = sys.argv[1:]
for number in range({MAX_PEERS}):
    ping(with_tos(local, int(generation) * {MAX_PEERS} + number), peer).close()
    if manner == "leave":
        bound(local).setsockopt(SOL_RDS, RDSX_SO_FORGET, struct.pack(
            "H2x4s152x", socket.AF_INET, socket.inet_aton(peer)))
"""
GENERATIONS = 3


def table_was_reused(host):
    assert len(table(host, "peers")) <= MAX_PEERS, table(host, "peers")
    evicted = host.counters()["associations_evicted"]
    assert evicted >= (GENERATIONS - 1) * MAX_PEERS, evicted


def test_peers_that_leave_make_room(a, b):
    with modules(a, b, "rdsx", "rdsx"):
        tune(b, max_peers=MAX_PEERS, heartbeat_ms=AN_HOUR)
        for generation in range(GENERATIONS):
            run_script(a, VISITORS, a.address, b.address, generation, "leave")
        table_was_reused(b)


def test_peers_that_vanish_make_room(a, b):
    with modules(a, b, "rdsx", "rdsx"):
        tune(b, max_peers=MAX_PEERS, heartbeat_ms=1000)
        for generation in range(GENERATIONS):
            run_script(a, VISITORS, a.address, b.address, generation, "stay")
            with silenced(a):
                text(a, f"rdsx forget {b.address}")
            assert count_up(b), "b has heard them go"
        table_was_reused(b)


LISTENER = f"""
rds = bound(sys.argv[1], {PORT})
print("bound")
while True:
    print(rds.recv(16).decode())
"""
SPEAKER = f"""
rds = bound(sys.argv[1])
for word in "first", "second", "third":
    pause("before-" + word)
    rds.sendto(word.encode(), (sys.argv[2], {PORT}))
stay()
"""


def test_dormant_peer_returns_without_a_duplicate(a, b):
    with (modules(a, b, "rdsx", "rdsx"),
          Program(b, LISTENER, b.address) as listener,
          Program(a, SPEAKER, a.address, b.address) as speaker):
        # A table of one has no reserve.
        tune(b, max_peers=1, heartbeat_ms=1000)
        tune(a, heartbeat_ms=AN_HOUR)
        listener.says("bound")
        speaker.go_on("before-first")
        listener.says("first")
        speaker.word_after("before-second")
        with silenced(b):
            speaker.go_on("before-second")
            listener.says("second")
            with silenced(a):
                a.run(f"echo {b.address} > {DEBUGFS}/reset")
                newcomer_is_answered(a, b)
                has(only(table(b, "peers")), remote=a.address_on(1))
                unacknowledged = only(shown(a, "peers"), remote=b.address)
                assert unacknowledged["send_bytes"], unacknowledged
        speaker.go_on("before-third")
        listener.says("third")
        assert listener.lines() == ["bound", "first", "second", "third"]


# If each kept its place until it timed out, these would outlast any wait here.
MUTE = [IPv4Address("10.77.16.1") + i for i in range(512)]
ABSENT = [IPv4Address("10.77.20.1") + i for i in range(128)]
CALLER = """
rds = bound(sys.argv[1])
for peer in sys.argv[2:]:
    rds.sendto(b"", (peer, 0))
print("calling")
stay()
"""


@contextlib.contextmanager
def resolved(host, addresses, netdev="eth0"):
    """To a hardware address that neither guest has."""
    def change(verb):
        host.run(f"printf 'neighbour {verb} %s lladdr 52:54:00:00:09:09 dev "
                 f"{netdev}\\n' {' '.join(map(str, addresses))} | ip -batch -")

    change("replace")
    try:
        yield
    finally:
        change("delete")


def test_dead_addresses_do_not_hold_up_a_live_peer(a, b):
    with (resolved(a, MUTE), modules(a, b, "rdsx", "rdsx"),
          Program(a, CALLER, a.address, *ABSENT, *MUTE) as caller):
        caller.says("calling")
        wait_until(a.counters, lambda now: now["connects_delayed"])
        ping(a, b.address)
        assert count_up(a) == 1


# Together they have more in flight than a software device allows.
BULK_SENDER = WITH_TOS + f"""
local, doomed, live = sys.argv[1:]
sockets = [ping(with_tos(local, tos), doomed) for tos in range(4)]
healthy = ping(bound(local), live)
for rds in *sockets, healthy:
    rds.setsockopt(socket.SOL_SOCKET, 32, 4 << 20)  # SO_SNDBUFFORCE
pause("connected")
for rds in sockets * 3:
    rds.sendto(bytes(1 << 20), (doomed, {PORT}))
healthy.sendto(b"delivered".ljust(1 << 20), (live, {PORT}))
stay()
"""


def test_bulk_data_for_a_dead_peer_does_not_hold_up_a_live_one(a, b):
    """On siw, whose connections TCP keeps for minutes."""
    live = b.address_on(1)
    doomed = IPv4Address(live) + 1
    with contextlib.ExitStack() as stack:
        b.run(f"ip address add {doomed}/32 dev eth1")
        stack.callback(b.run, f"ip address del {doomed}/32 dev eth1")
        stack.enter_context(modules(a, b, "rdsx", "rdsx"))
        for host in a, b:
            tune(host, heartbeat_ms=AN_HOUR)
        listener = stack.enter_context(Program(b, LISTENER, live))
        listener.says("bound")
        sender = stack.enter_context(
            Program(a, BULK_SENDER, a.address_on(1), doomed, live))
        sender.word_after("connected")
        with resolved(a, [doomed], "eth1"):
            sender.go_on("connected")
            listener.says("delivered".ljust(16))
            has(a.counters(), connections_lost=0)


# Two of these datagrams congest its port.
SLOW_READER = f"""
reader, writer = bound(sys.argv[1], {PORT}), bound("127.0.0.1")
reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
for _ in range(20):
    for _ in range(2):
        writer.sendto(bytes(3000), reader.getsockname())
    time.sleep(0.01)
    for _ in range(2):
        receive(reader)
for _ in range(2):
    writer.sendto(bytes(3000), reader.getsockname())
pause("congested")
while True:
    print(receive(reader)[:4].decode())
"""
LATECOMER = f"""
import errno
rds, peer = bound(sys.argv[1]), (sys.argv[2], {PORT})
try:
    while True:
        rds.sendto(b"soon", socket.MSG_DONTWAIT, peer)
        time.sleep(0.01)
except OSError as error:
    assert error.errno == errno.ENOBUFS, error
print("held")
rds.sendto(b"last", peer)
stay()
"""


def test_slow_reader_costs_idle_peers_nothing(a, b):
    with modules(a, b, "rdsx", "rdsx"):
        for host in a, b:
            tune(host, heartbeat_ms=AN_HOUR)
        with Program(a, HOLDER, a.address, b.address) as holder:
            holder.says("answered")
            with Program(b, SLOW_READER, b.address) as reader:
                reader.word_after("congested")
                # Each connection begins with one.
                has(b.counters(), congestion_maps_sent=MAX_PEERS)
                with Program(a, LATECOMER, a.address, b.address) as latecomer:
                    latecomer.says("held")
                    reader.go_on("congested")
                    reader.says("last")


ROUNDS, LOSSES_PER_ROUND = 10, 30
# Survivors of every age hold on to whatever the connections share.
LOSER = WITH_TOS + f"""
local, victim, survivor = sys.argv[1:]
rds, survivors = ping(bound(local), victim), []
for number in range({ROUNDS}):
    survivors.append(ping(with_tos(local, number), survivor))
    for _ in range({LOSSES_PER_ROUND}):
        with open("{DEBUGFS}/reset", "w") as reset:
            reset.write(victim)
        ping(rds, victim)
    print("round", number)
for each in survivors:
    ping(each, survivor)
"""


def test_receive_queue_is_still_shared_after_many_losses(a, b):
    with modules(a, b, "rdsx", "rdsx"):
        with Program(a, LOSER, a.address, b.address, b.alias) as loser:
            for number in range(ROUNDS):
                loser.says(f"round {number}")
            loser.succeeds()
        assert a.counters()["connections_lost"] >= ROUNDS * LOSSES_PER_ROUND
        ping(a, b.address, a.alias)
        has(only(table(a, "peers"), local=a.alias), recv="shared")
        has(only(table(b, "peers"), remote=a.alias), recv="shared")
