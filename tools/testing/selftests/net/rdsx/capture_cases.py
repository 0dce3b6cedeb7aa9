# SPDX-License-Identifier: GPL-2.0-only
"""What tshark and the dissector make of the modules' own traffic."""

import contextlib

import suite
from support import TUNABLES, Program, modules, wait_until
from test_dissector import decode, matches

SOURCE, TARGET, CONGESTED = 27000, 27001, 27002
SMALL = [bytes([size]) * size for size in range(1, 65)]
LARGE = bytes(range(250)) * 400
# Ports may belong to other protocols, and a guest's two CPUs reorder segments.
TCP = ("-o", "tcp.try_heuristic_first:TRUE",
       "-o", "tcp.reassemble_out_of_order:TRUE")

TARGET_SCRIPT = f"""
import ctypes, mmap
RDSX_SO_REGISTER, RDS_CMSG_RDMA_DEST = 0x7801, 2
USE_ONCE, EVENTS, EVENT_RANGES = 0x4, 0x8, 0x10
rds, congested = bound(sys.argv[1], {TARGET}), bound(sys.argv[1], {CONGESTED})
congested.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)

memory, cookies = mmap.mmap(-1, 4 * 4096), (ctypes.c_uint64 * 4)()
struct.pack_into("Q", memory, 8, 40)
start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
for index, flags in enumerate((0, USE_ONCE, EVENTS, EVENT_RANGES)):
    rds.setsockopt(SOL_RDS, RDSX_SO_REGISTER, struct.pack(
        "3QI20x", start + 4096 * index, 4096,
        ctypes.addressof(cookies) + 8 * index, flags))
print("cookies", ",".join(map(str, cookies)))

receive(rds)
rds.sendmsg([bytes(cookies)],
            [(SOL_RDS, RDS_CMSG_RDMA_DEST, struct.pack("Q", cookies[0]))],
            0, (sys.argv[2], {SOURCE}))
stay()
"""

SOURCE_SCRIPT = f"""
import array
RDMA_ARGS, MASKED_FADD, MASKED_CSWP, RDMA_OPTIONS = 1, 8, 9, 0x7801
WRITE, NOTIFY_ME, IMMEDIATE = 0x1, 0x20, 0x1
rds, peer = bound(sys.argv[1], {SOURCE}), (sys.argv[2], {TARGET})
local = array.array("Q", [0] * 8)
address = local.buffer_info()[0]

def operate(payload, *controls):
    rds.sendmsg([payload], [(SOL_RDS, *each) for each in controls], 0, peer)
    status = next_status(rds)
    assert status == "success", (payload, status)

def transfer(payload, cookie, offset, size, flags, *more):
    vector = array.array("Q", [address, size])
    operate(payload, (RDMA_ARGS, struct.pack(
        "7Q", cookie, offset, size, vector.buffer_info()[0], 1,
        flags | NOTIFY_ME, 0)), *more)

# With a mask it is a call on rxe too.
def atomic(payload, kind, *operands):
    operate(payload, (kind, struct.pack(
        "9Q", plain, address, 8, *operands, NOTIFY_ME, 0)))

pause("bound")
rds.sendto(b"hello", peer)
plain, once, eventful, ranged = struct.unpack("4Q", receive(rds))

transfer(b"written", once, 64, 5, WRITE)
transfer(b"read", plain, 128, 6, 0)
immediate = RDMA_OPTIONS, struct.pack("QI20x", 0, IMMEDIATE)
transfer(b"", eventful, 0, 7, WRITE, immediate)
transfer(b"", ranged, 256, 9, WRITE, immediate)
atomic(b"added", MASKED_FADD, 2, 1 << 31, 0, 0)
atomic(b"swapped", MASKED_CSWP, 42, 7, 0xff, 0xf)

for size in range(1, 65):
    rds.sendto(bytes([size]) * size, socket.MSG_MORE * (size < 64), peer)
rds.sendto(bytes(range(250)) * 400, (sys.argv[2], {CONGESTED}))
# More frames than iWARP's receiver leaves ungranted.
for _ in range(40):
    rds.sendto(b"", (sys.argv[2], 0))
    receive(rds)
print("finished")
stay()
"""


@contextlib.contextmanager
def captured(a, b):
    """From before the first handshake."""
    pcap = a.scratch / "dissected.pcap"
    with modules(a, b, "rdsx", "rdsx"), a.capture(0, pcap):
        yield pcap


class Sent:
    """The frames that one host has sent."""

    def __init__(self, frames, address):
        self.frames = [frame for frame in frames
                       if frame["ip.src"] == [address]]

    def all(self, kind, fields=None):
        """Of which there must be one at least."""
        of_kind = [frame for frame in self.frames
                   if kind in frame.get("type", [])]
        found = [frame for frame in of_kind if matches(frame, fields or {})]
        assert found, f"no {kind} with {fields} in {str(of_kind)[:4000]}"
        return found

    def first(self, kind, fields=None):
        return self.all(kind, fields)[0]

    def values(self, name):
        return [value for frame in self.frames
                for value in frame.get(name, [])]


def both_ways(pcap, a, b, where="rdsx"):
    frames = decode(pcap, *TCP, where=f"({where}) || rdsx.malformed || "
                                      "rdsx.bad_checksum")
    faulty = [frame for frame in frames
              if "malformed" in frame or "bad_checksum" in frame]
    assert not faulty, faulty[0]
    return Sent(frames, a), Sent(frames, b)


def check_connection(ours, theirs, a, b, is_iwarp):
    for sent, kind, sender, recipient in ((ours, "request", a, b),
                                          (theirs, "accept", b, a)):
        handshake = sent.first(kind, {
            "handshake.sender": sender, "handshake.recipient": recipient,
            "handshake.version": 0x0401, "handshake.features.flows": 1})
        assert (handshake["handshake.credits"] != [0]) == is_iwarp, handshake
        sent.first("greeting", {"greeting.flags.flows": 1, "news.set": 1})
        sent.first("note", {"note.type": 1, "report.taken": 0})
        sent.first("congestion map", {"len": 8192, "map.port": []})
    theirs.first("congestion map", {"map.port": [CONGESTED]})
    assert any(theirs.values("credits")) == is_iwarp

    for kind in ("ack", "probe"):
        assert any(frame["ack"][0] in other.values("seq")
                   for sent, other in ((ours, theirs), (theirs, ours))
                   for frame in sent.frames
                   if frame.get("type") == [kind] and frame["ack"] != [0]), (
            f"no {kind} acknowledges a datagram")


def check_datagrams(ours, theirs):
    ours.first("datagram", {"sport": SOURCE, "dport": TARGET, "len": 5,
                            "data": b"hello", "checksum.status": 1})
    ours.first("ping", {"sport": SOURCE})
    theirs.first("pong", {"dport": SOURCE})

    records = max(([data for data in frame["data"] if data in SMALL]
                   for frame in ours.all("packed")), key=len)
    run = SMALL[len(records[0]) - 1:][:len(records)]
    assert len(records) > 1 and records == run, records
    assert set(SMALL) <= set(ours.values("data"))

    ours.first("piece", {"dport": CONGESTED, "len": len(LARGE)})
    ours.first("fragment", {"dport": CONGESTED, "data": LARGE})
    ours.first("part", {"part.offset": 0})


def check_operations(ours, theirs, cookies, is_iwarp):
    plain, once, eventful, ranged = (cookie & 0xffffffff for cookie in cookies)
    offset, once_offset, _, ranged_offset = (cookie >> 32
                                             for cookie in cookies)
    theirs.first("datagram", {"extension": [3], "key": plain,
                              "cookie_offset": offset})
    ours.first("datagram", {
        "data": b"written", "extension": [2, 16], "key": once, "size": 5,
        "address": once_offset + 64, "invalidated_key": once})
    ours.first("datagram", {"data": b"read", "extension": [2, 17], "size": 6,
                            "key": plain, "address": offset + 128})
    ours.first("datagram", {"data": b"added", "extension": [18],
                            "key": plain, "address": offset + 8})
    ours.first("event" if is_iwarp else "immediate write", {"key": eventful})

    def answer_to(call, fields):
        call_id, = ours.first("call", call)["call.id"]
        return theirs.first("answer", {"call.id": call_id, "answer.status": 0,
                                       **fields})

    chart = answer_to(
        {"call.type": 1, "key": ranged, "cookie_offset": ranged_offset},
        {"chart.flags.ranges": 1, "window.size": [4096]})
    ours.first("event", {"key": ranged, "extension": [20], "size": 9,
                         "address": chart["chart.cookie_address"][0] + 256})
    answer_to({"call.type": 2, "key": plain, "call.addend": 2,
               "call.no_carry_mask": 1 << 31}, {"answer.old_value": 40})
    answer_to({"call.type": 3, "call.compare": 42, "call.store": 7,
               "call.compare_mask": 0xff, "call.store_mask": 0xf},
              {"answer.old_value": 42})


def check_each_kind(pcap, a, b, cookies, is_iwarp):
    ours, theirs = both_ways(pcap, a, b)
    check_connection(ours, theirs, a, b, is_iwarp)
    check_datagrams(ours, theirs)
    check_operations(ours, theirs, cookies, is_iwarp)


def test_each_kind_of_frame(a, b):
    def probes():
        return b.counters()["probes_received"]

    with (captured(a, b) as pcap,
          Program(b, TARGET_SCRIPT, b.address, a.address) as target,
          Program(a, SOURCE_SCRIPT, a.address, b.address) as source):
        cookies = list(map(int, target.word_after("cookies").split(",")))
        source.go_on("bound")
        source.says("finished")
        before = probes()
        a.run(f"echo 1000 > {TUNABLES}/heartbeat_ms")
        wait_until(probes, lambda count: count > before)
    check_each_kind(pcap, a.address, b.address, cookies, a.model.is_iwarp)


def capture_of_program(a, b, program, test):
    with captured(a, b) as pcap:
        for result in suite.run_program(a, b, suite.Setup(a.model.name),
                                        program, [test]):
            assert not result.failed and result.skipped is None, result.log
    return pcap


def check_refusal(pcap, a, b):
    ours, theirs = both_ways(pcap, a, b, "rdsx.note.type || rdsx.map.port")
    port, = theirs.first("note", {"note.type": 2})["refusal.port"]
    theirs.first("congestion map", {"map.port": [port]})
    ours.first("note", {"note.type": 3})


def test_refusal_and_resume(a, b):
    check_refusal(capture_of_program(a, b, "neighbours",
                                     "stopped_reader_at_its_cap"),
                  a.address, b.address)


def check_verdict(pcap, a, b):
    ours, theirs = both_ways(pcap, a, b)
    read = ours.first("datagram", {"extension": [2, 17]})
    ours.first("note", {"note.type": 4, "check.flags": 1, **{
        name: read[name] for name in ("key", "address", "size")}})
    theirs.first("note", {"note.type": 5, "verdict.flags.allowed": 1})


def test_check_and_verdict(a, b):
    check_verdict(capture_of_program(a, b, "breaks", "lost_read_is_repeated"),
                  a.address, b.address)
