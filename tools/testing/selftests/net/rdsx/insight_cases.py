# SPDX-License-Identifier: GPL-2.0-only
"""Looking into the module and tuning it: sysfs, debugfs and tracepoints."""

import contextlib
import re

from support import (DEBUGFS, TRACING, TUNABLES, Program, facts, modules, ping,
                     run_script, table, tool, wait_until)
from test_abi import DEVICE_FILES, TUNABLE_RANGES


def test_devices_show_what_was_found(a, b):
    rxe, siw = facts(a, "rxe0"), facts(a, "siw0")
    assert set(rxe) == set(siw) == DEVICE_FILES, rxe
    for name, on_rxe, on_siw in (
            ("state", "usable", "usable"), ("protocol", "RoCE", "iWARP"),
            ("atomics", "plain", "none"), ("reads", "direct", "registered"),
            ("recv_queue", "shared", "own"), ("inline_bytes", "256", "80"),
            ("region_atomics", "adapter", "cpu"),
            ("max_region_pages", "512", "256"),
            ("max_region_bytes", str(1 << 44), str(1 << 44)),
            ("max_transfer_bytes", str(1 << 30), str(1 << 30))):
        assert (rxe[name], siw[name]) == (on_rxe, on_siw), (rxe, siw)
    assert "racy_destroy" in rxe["quirks"].split(), rxe
    assert "racy_destroy" not in siw["quirks"].split(), siw

    a.use("none")
    assert not a.run("find /sys/class/infiniband/*/ -maxdepth 1 -name rdsx")


def test_a_connection_gets_what_its_device_shows(a, b):
    with modules(a, b, "rdsx", "rdsx"):
        a.run(f"""cd {TUNABLES}; echo 0 > shared_recv; echo 40 > recv_depth
            echo 8 > frame_kib; echo 64 > inline_bytes
            echo 128 > send_depth""")
        shown = facts(a)
        ping(a, b.address)
        (queue,), (pool,) = table(a, "queues"), table(a, "pools")
        assert shown["recv_queue"] == table(a, "peers")[0]["recv"] == "own"
        assert shown["recv_depth"] == pool["depth"] == "40", (shown, pool)
        assert shown["frame_bytes"] == queue["frame"] == "8192", (shown, queue)
        assert shown["inline_bytes"] == queue["inline"] == "64", (shown, queue)
        assert shown["send_depth"] == queue["depth"] == "128", (shown, queue)


def test_every_tunable_has_its_documented_range(a, b):
    with modules(a, b, "rdsx", "rdsx"):
        run_script(a, f"""
import errno
ranges = {TUNABLE_RANGES!r}
os.chdir("{TUNABLES}")
assert set(os.listdir()) == set(ranges)

def write(name, text):
    try:
        with open(name, "wb", 0) as file:
            file.write(str(text).encode())
    except OSError as error:
        return error.errno

for name, (default, least, most) in ranges.items():
    for bad in least - 1, most + 1, 1 << 32, "many", "1 2", "\\n":
        assert write(name, bad) == errno.EINVAL, (name, bad)
        assert int(open(name).read()) == default, (name, bad)
    for good in least, most, default:
        assert write(name, f"{{good}}\\n") is None, (name, good)
        assert int(open(name).read()) == good, (name, good)
""")


STREAM = """
import threading
rds = bound(sys.argv[1], 7000)
SIZES = 8, 100, 1500, 9000, 70000

def datagram(number):
    return struct.pack("I", number) * (SIZES[number % 7 % 5] // 4)

def check():
    number = 0
    while data := rds.recv(1 << 17):
        assert data == datagram(number), f"datagram {number} is not next"
        number += 1
    print("received", number)

checker = threading.Thread(target=check)
checker.start()
print("bound")
while not os.path.exists("/run/tmp/begin"):
    time.sleep(0.1)
sent = 0
while os.path.exists("/run/tmp/begin"):
    rds.sendto(datagram(sent), (sys.argv[2], 7000))
    sent += 1
rds.sendto(b"", (sys.argv[2], 7000))
checker.join()
print("sent", sent)
print("ended")
stay()
"""

# Datagrams cross after every change, and each round has a new connection.
TURN_KNOBS = f"""
import random
def received():
    return int(dict(map(str.split, open("{DEBUGFS}/counters")))
               ["datagrams_received"])

def write(path, value):
    with open(path, "w") as file:
        file.write(str(value))

dice = random.Random(sys.argv[1])
for _ in range(3):
    for name, (default, least, most) in {TUNABLE_RANGES!r}.items():
        write("{TUNABLES}/" + name, dice.choice(
            (least, default, min(4 * default, most))))
        before = received()
        while received() == before:
            time.sleep(0.01)
    write("{DEBUGFS}/reset", "all")
"""


def test_tuning_under_load_loses_nothing(a, b):
    with (modules(a, b, "rdsx", "rdsx"),
          Program(a, STREAM, a.address, b.address) as one,
          Program(b, STREAM, b.address, a.address) as other):
        one.says("bound")
        other.says("bound")
        for host in a, b:
            host.run("touch /run/tmp/begin")
        try:
            with Program(b, TURN_KNOBS, "b") as turner:
                run_script(a, TURN_KNOBS, "a")
                turner.succeeds()
        finally:
            for host in a, b:
                host.run("rm /run/tmp/begin")
        one.says("ended")
        other.says("ended")
        ours, theirs = (dict(line.split() for line in program.lines()
                             if " " in line) for program in (one, other))
        assert ours["sent"] == theirs["received"], (ours, theirs)
        assert theirs["sent"] == ours["received"], (ours, theirs)


def test_keys_are_for_root_alone(a, b):
    run_script(a, f"""
import ctypes
memory, cookie = ctypes.create_string_buffer(5000), ctypes.c_uint64()
rds = bound(sys.argv[1], 7001)
RDS_GET_MR = 2
rds.setsockopt(SOL_RDS, RDS_GET_MR, struct.pack(
    "4Q", ctypes.addressof(memory), 5000, ctypes.addressof(cookie), 0))
key = f"{{cookie.value & 0xffffffff:#010x}}"

os.chdir("{DEBUGFS}")
region = dict(zip(*map(str.split, open("regions"))))
assert (region["key"], region["pid"], region["length"], region["state"]) == (
    key, str(os.getpid()), "5000", "valid"), region

# Even if the operator has opened debugfs to all.
os.chmod("regions", 0o444)
os.chmod("counters", 0o444)
os.setuid(65534)
assert open("counters").read()
try:
    assert not open("regions").read()
except PermissionError:
    pass
""", a.address)
    a.run(f"chmod 400 {DEBUGFS}/regions {DEBUGFS}/counters")


def events_of(host):
    """Each event's name and fields."""
    lines = re.findall(r": rdsx_(\w+): (.*)", host.run(f"cat {TRACING}/trace"))
    return [(name, dict(re.findall(r"(\w+)=(.*?)(?= \w+=|$)", fields)))
            for name, fields in lines]


@contextlib.contextmanager
def traced(a, b):
    """Yields, for each host, a function that returns its events so far.

    QEMU 7.2 can run stale code while another CPU patches it, and switching an
    event patches. So they go on in an idle module and off with its removal,
    and record-cmd, which would patch the scheduler, stays off.
    """
    with modules(a, b, "rdsx", "rdsx"):
        for host in (a, b):
            host.run(f"cd {TRACING} && echo 0 > options/record-cmd && "
                     "echo > trace && echo 1 > events/rdsx/enable")
        yield lambda: events_of(a), lambda: events_of(b)


def course(events, prefix, **wanted):
    """What happened, in order, to the things whose fields are as wanted."""
    return [fields.get("why") or fields.get("state") or fields.get("status")
            or name.removeprefix(prefix) for name, fields in events
            if name.startswith(prefix) and wanted.items() <= fields.items()]


def test_tracepoints_follow_a_datagram_and_a_connection(a, b):
    with traced(a, b) as (ours, theirs):
        with Program(b, """
rds = bound(sys.argv[1], 7002)
print("bound")
receive(rds)""", b.address) as reader:
            reader.says("bound")
            with Program(a, """
rds = bound(sys.argv[1], 7003)
rds.sendto(b"lost", (sys.argv[2], 7004))
rds.sendto(b"hello", (sys.argv[2], 7002))
stay()""", a.address, b.address):
                reader.succeeds()
                wait_until(ours, lambda events: "success" in course(
                    events, "datagram_", len="5"))
        a.run(f"echo all > {DEBUGFS}/reset")

        sent, came = ours(), theirs()
        hello = {"sport": "7003", "dport": "7002", "len": "5"}
        assert course(sent, "datagram_", remote=b.address, **hello) == [
            "queued", "posted", "success"], sent
        assert course(came, "datagram_", remote=a.address, **hello) == [
            "received", "read"], came
        assert course(came, "datagram_", dport="7004") == [
            "received", "no_port"], came
        assert len({fields["seq"] for name, fields in sent + came
                    if fields.get("len") == "5"
                    and name != "datagram_queued"}) == 1, (sent, came)
        assert course(sent, "conn_")[:6] == [
            "resolving_addr", "resolving_route", "queued", "requested", "up",
            "reset by the operator"], sent
        assert course(came, "conn_")[:2] == ["accepting", "up"], came


def test_tracepoints_follow_a_region_and_an_operation(a, b):
    with traced(a, b) as (ours, theirs):
        receiver = b.start(f"{tool(b)} recv {b.address}:7005 > /dev/null")
        a.run(f"head -c 12345 /dev/zero | {tool(a)} send --write "
              f"{b.address}:7005")
        assert receiver.wait(60)[0] == 0
        sent, came = ours(), theirs()
    assert course(sent, "op_", kind="write", len="12345") == [
        "posted", "success"], sent
    region = next(fields["region"] for name, fields in came
                  if name == "region_state")
    states = [state for state in course(came, "region_", region=region)
              if state != "invalid"]
    assert states[:5] == "pinned mapped valid unmapped free".split(), came
