# SPDX-License-Identifier: GPL-2.0-only
"""What the tool shows of moved addresses, bad cookies and closed sockets."""

import contextlib

import release
from cli import diagnose, has, healthy, matches, only, shown, text
from support import (DEBUGFS, Program, modules, ping, run_script, silenced,
                     wait_until)

PORT = 25400
# Of the link that an address moves to.
OTHER_DEVICE = "moved0"

# Lends the same region to each client. Port 9 takes the hand-over.
OWNER = f"""
rds = bound(sys.argv[1], {PORT})
memory, cookie = register(rds)
print("bound")
for count in range(1, sys.maxsize):
    _, client = rds.recvfrom(9)
    memory[:5] = bytes(5)
    rds.sendmsg([b""], [(SOL_RDS, 2, struct.pack("Q", cookie))], 0,
                (client[0], 9))
    rds.sendto(b"%d" % cookie, client)
    assert rds.recv(9) == b"written" and memory[:5] == b"hello"
    print("written", count)
"""
# The arguments are two addresses and an offset.
WRITER = f"""
rds, peer = bound(sys.argv[1], {PORT + 1}), (sys.argv[2], {PORT})
rds.sendto(b"cookie?", peer)
local = write(rds, peer, int(receive(rds)), b"hello", int(sys.argv[3]))
print("status", next_status(rds))
"""
MOVING, CALLING = "10.79.0.2", "10.79.0.1"


@contextlib.contextmanager
def same_kind_on_both_links(*hosts):
    for host in hosts:
        host.run(f"""set -e
            rdma link delete {host.model.second.device_name(1)}
            rdma link add {OTHER_DEVICE} type {host.model.base} netdev eth1""")
    try:
        yield
    finally:
        for host in hosts:
            host.run(f"""
                ip address flush to 10.79.0.0/24
                rdma link delete {OTHER_DEVICE}
                {host.model.second.add_command(1)}""")


def put_on(link, a, b):
    for host, address in (a, CALLING), (b, MOVING):
        host.run(f"""set -e
            ip address flush to 10.79.0.0/24
            ip address add {address}/24 dev {link}""")


def write_once(a, owner, count):
    with Program(a, WRITER, CALLING, MOVING, 0) as writer:
        writer.succeeds()
        writer.says("status success")
    owner.says(f"written {count}")


def test_socket_and_cookie_follow_their_address(a, b):
    with same_kind_on_both_links(a, b), modules(a, b, "rdsx", "rdsx"):
        put_on("eth0", a, b)
        with Program(b, OWNER, MOVING) as owner:
            owner.says("bound")
            write_once(a, owner, 1)
            healthy(b)
            has(only(shown(b, "ports"), local_port=PORT), device=b.rdma_device)

            put_on("eth1", a, b)
            has(only(shown(b, "ports"), local_port=PORT), device=OTHER_DEVICE)
            write_once(a, owner, 2)
            assert b.counters()["regions_followed"] > 0
            healthy(b)


# Its region is there before any client is.
LENDER = f"""
rds = bound(sys.argv[1], {PORT})
memory, cookie = register(rds)
print("bound")
_, client = rds.recvfrom(9)
try:
    rds.sendmsg([b""], [(SOL_RDS, 2, struct.pack("Q", cookie))], 0, client)
except OSError as error:
    print("old cookie:", error.strerror)
rds.recv(9)
"""
ASKER = f"""
rds = bound(sys.argv[1])
rds.sendto(b"cookie?", (sys.argv[2], {PORT}))
rds.recv(9)
"""


def test_last_release_gets_no_cookie_of_a_region_left_behind(a, b):
    a.release_file = str(release.module())
    with same_kind_on_both_links(a, b), modules(a, b, "release", "rdsx"):
        put_on("eth0", a, b)
        with Program(b, LENDER, MOVING) as lender:
            lender.says("bound")
            put_on("eth1", a, b)
            with Program(a, ASKER, CALLING, MOVING):
                lender.says("old cookie: No such device")
                finding = diagnose(b, "rdsx doctor", "left_behind")
            matches(finding["detail"], f"{MOVING}:{PORT} .* 1 region behind "
                                       f"on {b.rdma_device};.*")


def association(host, remote):
    return only(shown(host, f"peers {remote}"))


def test_both_hosts_name_a_bad_cookie(a, b):
    """The culprit has gone by the time that anyone asks."""
    with (modules(a, b, "rdsx", "rdsx"),
          Program(b, OWNER, b.address) as owner):
        owner.says("bound")
        run_script(a, WRITER, a.address, b.address, 1 << 20)
        for host, cause in (a, "our_bad_cookie"), (b, "peer_bad_cookie"):
            # siw tells only the target, and not which operation it was.
            port = None if a.model.is_iwarp else PORT + 1
            wait_until(lambda: association(host, host.partner.address),
                       lambda now: now["state"] == "up"
                       and now.get("error_cause") == cause
                       and now.get("error_port") == port)
            which = f" \\({a.address} port {port}\\)" if port else ""
            matches(text(host, "rdsx peers"), "  last error: "
                    f".* used a bad cookie or range{which}, .* ago")
        has(a.counters(), bad_cookies_used=1, bad_cookies_refused=0)
        has(b.counters(), bad_cookies_used=0, bad_cookies_refused=1)

        text(a, f"rdsx reset {b.address}")
        has(association(a, b.address), error_cause="other", error_port=None)


def test_address_that_talks_to_itself_is_listed_once(a, b):
    ping(a, a.address)
    has(only(shown(a, f"peers {a.address}"), local=a.address, tos=0),
        state="up")


LEAVER = f"""
rds = bound(sys.argv[1])
for _ in range(3):
    rds.sendto(b"bye", (sys.argv[2], {PORT}))
"""


def test_datagrams_of_closed_sockets_show_and_hold_up_nothing(a, b):
    with modules(a, b, "rdsx", "rdsx"), silenced(a):
        run_script(a, LEAVER, a.address, b.address)
        has(association(a, b.address), sockets=0, lingering=3, send_bytes=9)
        matches(text(a, "rdsx peers"),
                "  datagrams of closed sockets: 3, in .*")
        a.run("echo 3600000 > /sys/module/rdsx/parameters/linger_ms")
        run_script(a, LEAVER, a.address, b.address)
        a.use("none")


HOARDER = f"""
for host in range(100, 200):
    rds = bound(sys.argv[1])
    rds.setsockopt(socket.SOL_SOCKET, 32, 1 << 22)  # SO_SNDBUFFORCE
    for _ in range(4):
        rds.sendto(bytes(1 << 20), (sys.argv[2] + str(host), {PORT}))
    rds.close()
    if "abandoned 0" not in open("{DEBUGFS}/counters").read():
        break
"""


def test_closed_sockets_get_a_sixteenth_of_the_memory(a, b):
    share = int(a.run("head -1 /proc/meminfo").split()[1]) * 1024 // 16
    with modules(a, b, "rdsx", "rdsx"):
        run_script(a, HOARDER, a.address, a.address.rstrip("0123456789"))
        held = sum(peer["lingering_memory"] for peer in shown(a, "peers"))
        assert share <= held < share + (2 << 20), (held, share)
