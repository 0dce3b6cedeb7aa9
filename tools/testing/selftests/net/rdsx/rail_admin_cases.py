# SPDX-License-Identifier: GPL-2.0-only
"""Setting rails and looking at them, with the tool and by netlink."""

import contextlib
import json
import re

import rails
from admin_cases import Monitor
from cli import (NOBODY, PATIENT, call, documents, fails, has, matches, only,
                 shown, start, text, with_tool)
from host import TREE
from namespace_cases import Namespace
from rail_support import (LOAD_BYTES, Load, all_up, another_address,
                          association, awaits, carry_load, expect, fresh,
                          path_becomes, paths, railed)
from rails import FIRST, LINKS, SECOND
from support import holds_soon, ping, run_script

ONE_LEFT = "only one rail left"
WITHOUT_DEVICE = "10.98.0.1"
EXTRAS = "10.79.0.21", "10.79.0.22"
IPV4 = "/proc/sys/net/ipv4/conf"


def listed(host, prefix=""):
    return [(rail["address"], rail["rail"], rail["state"])
            for rail in shown(host, "rail list", prefix)]


def both_listed(host, first="up", second="up"):
    return [(host.address, host.address_on(link), state)
            for link, state in zip(LINKS, (first, second))]


def list_becomes(host, **states):
    wanted = both_listed(host, **states)
    awaits(host, wanted, lambda: listed(host), lambda now: now == wanted)


def test_list_follows_links_and_devices(a, b):
    with fresh(a, b):
        assert listed(a) == []
        rails.add([a])
        list_becomes(a)
        for link in LINKS:
            address, device = a.address_on(link), a.model.device_name(link)
            has(only(shown(a, "rail list"), rail=address), device=device)
            matches(text(a, "rdsx rail list"),
                    f"{a.address} +{address} +up +{device}.*")
        for cut in rails.own_carrier, rails.removal:
            for link, which in (FIRST, "first"), (SECOND, "second"):
                with cut(a, link):
                    list_becomes(a, **{which: "down"})
                list_becomes(a)

        address = f"{a.address_on(SECOND)}/16 dev eth{SECOND}"
        a.run(f"ip address delete {address}")
        try:
            list_becomes(a, second="down")
        finally:
            a.run(f"ip address add {address}")
        list_becomes(a)

        rails.delete([a])
        assert listed(a) == []
        rails.add([a])
        a.use("none")
        a.use("rdsx")
        assert listed(a) == []


def reason(host, arguments):
    """The one line of a refusal, without the addresses."""
    status, output = call(host, f"rdsx rail {arguments}")
    assert status == 1 and re.fullmatch(r"rdsx: .+\n", output), (
        arguments, status, output)
    return output.rpartition(": ")[2]


def test_each_wrong_address_gets_its_reason(a, b):
    mine, second = a.address, a.address_on(SECOND)
    with railed(a, b):
        a.run(f"ip address add {WITHOUT_DEVICE}/32 dev lo")
        try:
            reasons = [reason(a, arguments) for arguments in (
                f"add {mine} {mine}",
                f"add {mine} {a.address6_on(SECOND)}",
                f"add {mine} 127.0.0.1",
                f"add {mine} {b.address_on(SECOND)}",
                f"add {mine} {WITHOUT_DEVICE}",
                f"add {mine} {second}",
                f"del {mine} {a.alias}")]
            link_local = f"{a.other_addresses['_LL']}%eth0"
            reason(a, f"add {a.address6_on(FIRST)} {link_local}")
            reason(a, f"add {b.address} {second}")
            reason(a, f"add 127.0.0.1 {second}")
            assert listed(a) == both_listed(a)

            for address in EXTRAS:
                a.run(f"ip address add {address}/16 dev eth{SECOND}")
            # A new address reaches its device's table a moment later.
            for address in EXTRAS:
                assert holds_soon(a, with_tool(
                    a, f"rdsx rail add {mine} {address}")), listed(a)
            reasons.append(reason(a, f"add {mine} {a.alias}"))
            assert len(listed(a)) == 4, listed(a)
            assert len(set(reasons)) == len(reasons), reasons
        finally:
            for address in WITHOUT_DEVICE, *EXTRAS:
                a.run(f"ip address flush to {address}/32")


# The arguments are an address, its rail to be, and an address of another host.
NETLINK = """
import errno
SOL_NETLINK, CAP_ACK, EXT_ACK, ACK = 270, 10, 11, 4
ADD, DELETE, PATH_EVENT, LOCAL, RAIL = 8, 9, 12, 2, 44

def attribute(kind, body):
    padding = bytes(-len(body) % 4)
    return struct.pack("HH", 4 + len(body), kind) + body + padding

def name(address):
    return struct.pack("H2x4s8x", socket.AF_INET, socket.inet_aton(address))

def ask(family, command, flags, body=b""):
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 16) as netlink:
        netlink.setsockopt(SOL_NETLINK, CAP_ACK, 1)
        netlink.setsockopt(SOL_NETLINK, EXT_ACK, 1)
        netlink.send(struct.pack("IHHIIBBH", 20 + len(body), family, 1 | flags,
                                 7, 0, command, 1, 0) + body)
        return netlink.recv(8192)

# The error, and whether a message for people comes with it.
def outcome(command, body):
    reply = ask(family, command, ACK, body)
    return -struct.unpack_from("i", reply, 16)[0], reply[38:40] == b"\\1\\0"

def pair(local, rail):
    return attribute(LOCAL, local) + attribute(RAIL, rail)

def expect(command, body, *wanted):
    seen = outcome(command, body)
    assert seen == wanted, (command, body, seen)

reply = ask(16, 3, 0, attribute(2, b"rdsx\\0"))
family, = struct.unpack_from("H", reply, reply.index(b"\\6\\0\\1\\0", 20) + 4)
local, rail, foreign = map(name, sys.argv[1:])
expect(DELETE, pair(local, rail), errno.ENOENT, True)
expect(ADD, pair(local, rail), 0, False)
expect(ADD, pair(local, rail), errno.EEXIST, True)
for wrong in local, foreign, name("127.0.0.1"):
    error, has_message = outcome(ADD, pair(local, wrong))
    assert error and has_message, (wrong, error, has_message)
for command in ADD, DELETE:
    for body in b"", attribute(LOCAL, local), attribute(RAIL, rail):
        assert outcome(command, body)[0] == errno.EINVAL, (command, body)
    for wrong in (bytes(2), name("0.0.0.0"),
                  struct.pack("H14x", socket.AF_INET6),
                  struct.pack("H26x", socket.AF_UNIX)):
        for body in pair(local, wrong), pair(wrong, rail):
            assert outcome(command, body)[0], (command, body)
assert outcome(PATH_EVENT, b"")[0] == errno.EOPNOTSUPP
expect(DELETE, pair(local, rail), 0, False)
expect(DELETE, pair(local, rail), errno.ENOENT, True)
"""


def test_netlink_errors(a, b):
    with fresh(a, b):
        run_script(a, NETLINK, a.address, a.address_on(SECOND),
                   b.address_on(SECOND))
        assert listed(a) == []


def test_changes_need_cap_net_admin(a, b):
    with railed(a, b):
        for prefix in NOBODY, "setpriv --bounding-set=-net_admin":
            for change in (f"add {a.address} {a.alias}",
                           f"del {a.address} {a.address_on(SECOND)}"):
                fails(a, f"{prefix} rdsx rail {change}", "CAP_NET_ADMIN")
        assert listed(a, NOBODY) == both_listed(a)


def test_rails_are_each_namespaces_own(a, b):
    pair = f"{a.address} {a.address_on(SECOND)}"
    with railed(a, b):
        with Namespace(a) as inside:
            assert listed(a, inside.enter) == []
            fails(a, f"{inside.enter} rdsx rail del {pair}", "")
            fails(a, f"{inside.enter} rdsx rail add {pair}", "")
            assert listed(a, inside.enter) == []
        inside.vanishes()
        assert listed(a) == both_listed(a)


def test_host_has_no_paths_to_itself(a, b):
    with railed(a, b):
        ping(a, a.address)
        has(association(a, a.address), state="up", paths=None, paths_up=None)


def doctors_problems(host):
    output = call(host, f"rdsx doctor {PATIENT} --json")[1]
    return {finding.get("problem")
            for finding in json.loads(output)["findings"]}


def test_peers_monitor_and_doctor_show_each_path(a, b):
    route = {link: f"{a.address_on(link)} to {b.address_on(link)}"
             for link in LINKS}
    with (railed(a, b), Monitor(a, "--json") as events,
          Monitor(a, "") as lines, Load(a) as load):
        all_up(a, b)
        carry_load(a)
        awaits(a, "bytes on each path", lambda: paths(a), lambda now: all(
            path["bytes"] >= LOAD_BYTES for path in now.values()))
        load.pause()
        peer = association(a)
        has(peer, paths_up=2, paths_down=0)
        assert "rails" in peer["extensions"], peer
        for link, path in paths(a).items():
            has(path, remote_rail=b.address_on(link), failures=0, error=None)
            assert path["lanes"] >= 1 and "state_age_ms" in path, path
        output = text(a, "rdsx peers")
        matches(output, *(f"  path: {route[link]} up .* carried.*"
                          for link in LINKS))
        assert ONE_LEFT not in output, output
        assert "one_rail_left" not in doctors_problems(a)

        second = dict(event="path", remote=b.address,
                      rail=a.address_on(SECOND))
        with rails.carrier(a, SECOND):
            path = path_becomes(a, SECOND, "down")
            assert path["failures"] >= 1 and path["error"], path
            has(association(a), state="up", paths_up=1, paths_down=1)
            matches(text(a, "rdsx peers"),
                    f"  path: {route[SECOND]} down .*", f".*{ONE_LEFT}")
            problems = doctors_problems(a)
            assert {"one_rail_left", "rail_down"} <= problems, problems
            has(events.sees(**second, state="down"), paths_up=1, paths_down=1,
                remote_rail=b.address_on(SECOND))
            awaits(a, "the monitor's warning", lines.output, lambda now:
                   re.search(f"{route[SECOND]} down .*{ONE_LEFT}", now))

        def states():
            return [event["state"] for event in documents(events.output())
                    if second.items() <= event.items()]

        awaits(a, "an event for the path's return", states,
               lambda now: now[-1] == "up")
        assert ONE_LEFT not in text(a, "rdsx peers")
        kinds = [event["event"] for event in documents(events.output())]
        expect(a, kinds.count("up") == 1 and "down" not in kinds,
               f"the peer's events are {kinds}")


def test_two_paths_over_one_rail_are_warned_of(a, b):
    with another_address(a, SECOND) as third, railed(a, b), Load(a):
        assert "shared_interface" not in doctors_problems(a)
        text(a, f"rdsx rail add {a.address} {third}")
        assert "shared_interface" in doctors_problems(a)
        awaits(a, "three paths", lambda: association(a),
               lambda now: now.get("paths_up") == 3)
        has(association(a), rails_left=2)
        with rails.carrier(b, FIRST):
            path_becomes(a, FIRST, "down")
            has(association(a), paths_up=2, paths_down=1, rails_left=1)
            assert ONE_LEFT in text(a, "rdsx peers")


def test_path_is_down_only_while_something_tries_it(a, b):
    """No socket on b uses the association."""
    with railed(a, b):
        ping(a, b.address)
        pinger = start(a, f"exec rdsx ping {b.address}")
        all_up(a, b)
        with rails.silence(a, SECOND):
            for host in a, b:
                path_becomes(host, SECOND, "down")
                assert ONE_LEFT in text(host, "rdsx peers")
            pinger.kill()
            for host in a, b:
                path_becomes(host, SECOND, "idle")
                assert ONE_LEFT not in text(host, "rdsx peers")


def commands_for_one_subnet(number):
    """The manual's, for the host whose addresses end in this digit."""
    page = (TREE / "Documentation/rails.rst").read_text()
    block = page.split("10.0.0.11 on ``eth1``::")[1].split("\nAny unused")[0]
    block = re.sub(r"(?<=10\.0\.0\.)(1?)1\b", rf"\g<1>{number}", block)
    return "set -e" + block.replace("eth1", f"eth{SECOND}")


@contextlib.contextmanager
def in_one_subnet(host, number):
    """With the kernel's own ARP settings, and not the lab's."""
    host.run(f"""set -e
        echo 0 > {IPV4}/all/arp_ignore
        ip address add 10.0.0.{number}/24 dev eth{FIRST}
        ip address add 10.0.0.1{number}/24 dev eth{SECOND}""")
    try:
        yield
    finally:
        host.run(f"""
            echo 1 > {IPV4}/all/arp_ignore
            ip address flush to 10.0.0.0/24
            for table in 1002 1003; do
                ip rule del table $table; ip route flush table $table
            done
            for setting in {IPV4}/eth*/arp_ignore {IPV4}/eth*/arp_announce; do
                echo 0 > $setting
            done""")


def test_manual_sets_up_two_ports_in_one_subnet(a, b):
    faults = {"no_source_route", "arp_ignore", "arp_announce"}
    ends = {FIRST: ("10.0.0.1", "10.0.0.2"),
            SECOND: ("10.0.0.11", "10.0.0.12")}

    def states():
        return {(path["rail"], path["remote_rail"]): path["state"] for path
                in association(a, ends[FIRST][1]).get("paths", [])}

    def becomes(link, state):
        awaits(a, f"{ends[link]} to be {state}", states,
               lambda now: now.get(ends[link]) == state)

    with in_one_subnet(a, 1), in_one_subnet(b, 2), fresh(a, b):
        for number, host in enumerate((a, b), 1):
            text(host, f"rdsx rail add 10.0.0.{number} 10.0.0.1{number}")
            assert faults <= (found := doctors_problems(host)), found
            host.run(commands_for_one_subnet(number))
            assert not faults & (found := doctors_problems(host)), found
        with Load(a, addresses=ends[FIRST]) as load:
            for link in LINKS:
                for each in LINKS:
                    becomes(each, "up")
                carry_load(a)
                with rails.carrier(b, link):
                    becomes(link, "down")
                    load.advances()
            load.settle_after_failovers()
