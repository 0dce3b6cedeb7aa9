# SPDX-License-Identifier: GPL-2.0-only
"""The Wireshark dissector, on packets that are built here from wire.rst."""

import collections
import ipaddress
import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path
from struct import pack, unpack
from xml.etree import ElementTree

DISSECTOR = Path(__file__).resolve().parents[5] / "tools/wireshark/rdsx.lua"
A, B = "192.0.2.1", "192.0.2.2"
A6, B6 = "2001:db8::1", "2001:db8::2"
# No double holds it.
SEQ = 0xfedcba9876543211
KEY = 0x89abcdef
FAR = 0xabcdef01234567


def tshark(pcap, *arguments):
    """With none of the user's preferences or plugins."""
    with tempfile.TemporaryDirectory() as empty:
        done = subprocess.run(
            ["tshark", "-n", "-X", f"lua_script:{DISSECTOR}", "-r", pcap,
             *arguments], text=True, capture_output=True, timeout=120,
            env={**os.environ, "HOME": empty, "WIRESHARK_CONFIG_DIR": empty,
                 "WIRESHARK_PLUGIN_DIR": empty})
    assert not done.returncode and "Lua" not in done.stderr, done.stderr
    return done.stdout


def value_of(field):
    text = field.get("show", "")
    if field.get("name") == "rdsx.data":
        return bytes.fromhex(field.get("value"))
    try:
        return int({"True": "1", "False": "0"}.get(text, text), 0)
    except ValueError:
        return text


def decode(pcap, *options, where="rdsx"):
    """For each frame, its fields less "rdsx.", each a list of values."""
    frames = []
    for packet in ElementTree.fromstring(tshark(
            pcap, *options, "-T", "pdml", "-Y", f"({where}) || _ws.lua")):
        outer = {field.get("name"): field for field in packet.iter()}
        assert "_ws.lua.error" not in outer, outer["_ws.lua.error"].attrib
        for tree in packet.findall("proto[@name='rdsx']"):
            frame = collections.defaultdict(list)
            for field in (*tree.iter("field"), outer["frame.number"],
                          *packet.findall("*/field[@name='ip.src']")):
                frame[field.get("name").removeprefix("rdsx.")].append(
                    value_of(field))
            frames.append(dict(frame))
    return frames


def matches(frame, wanted):
    """A list is all values of a field, and anything else is one of them."""
    return all(frame.get(name, []) == value if isinstance(value, list)
               else value in frame.get(name, [])
               for name, value in wanted.items())


def header(kind=0, seq=0, ack=0, length=0, ports=(0, 0), flags=0, credits=0,
           extensions=b""):
    raw = pack("!QQIHHBBB5x16s", seq, ack, length, *ports, flags, credits,
               kind, extensions)
    checksum = 0xffff - sum(unpack("!24H", raw)) % 0xffff
    return raw[:30] + pack("!H", checksum) + raw[32:]


def datagram(data=b"", ports=(7, 8), **fields):
    return header(seq=SEQ, length=len(data), ports=ports, **fields) + data


def packed(*records):
    payload = b"".join(records)
    return header(1, seq=SEQ, length=len(payload)) + payload


def record(step, data, flags=0, extensions=b""):
    return pack("!IHHHBB", step, len(data), 7, 8 + step, flags,
                len(extensions)) + extensions + data


def greeting(payload=b""):
    return header(2, seq=SEQ, length=0x72647378) + payload


def note(kind, flags=0, port=0, key=0, first=0, second=0):
    return header(6) + pack("!BBHIQQ", kind, flags, port, key, first, second)


def call(kind, *operands, slot=5):
    return header(7) + pack("!BB2xIQQ4Q", kind, slot, KEY, SEQ + kind, FAR,
                            *(*operands, 0, 0, 0, 0)[:4])


def answer(kind, value=0, status=0, windows=0):
    return header(8) + pack(
        "!BBBB4x4Q", status, 5, 0x15 if windows else 0, windows, SEQ + kind,
        value, FAR, FAR + 9) + b"".join(
            pack("!II", 4096, KEY + index) for index in range(windows))


def congestion_map(*ports):
    return datagram(sum(1 << port for port in ports).to_bytes(8192, "little"),
                    ports=(0, 0), flags=1)


def binary(address):
    return ipaddress.ip_address(address).packed


def private_data(sender, recipient, version=0x0401, middle=(3, 16384, 0),
                 block=b"\xd5\x78\xbf\x08"):
    minors, fragment, reserved = middle
    return binary(sender) + binary(recipient) + pack(
        "!HHBBHIII", version, minors, 9, 2, fragment, reserved, KEY,
        120) + block


def ethernet(source, destination, protocol, payload):
    addresses = binary(source) + binary(destination)
    if ":" in source:
        ip = pack("!HIHBB", 0x86dd, 6 << 28, len(payload), protocol, 64)
    else:
        ip = pack("!HHHIBBH", 0x0800, 0x4500, 20 + len(payload), 0, 64,
                  protocol, 0)
    return bytes(12) + ip + addresses + payload


class Link:
    """A connection between ends 0, which requests it, and 1."""

    link_type = 1

    def __init__(self, ends=(A, B), port=18634, number=0):
        self.ends, self.port, self.number = ends, port, number
        self.packets = []
        self.sent = [0, 0]

    def connect(self, **fields):
        self.request(private_data(*self.ends, **fields))
        self.accept(private_data(*self.ends[::-1], **fields))
        return self

    def ip(self, end, protocol, payload):
        self.packets.append(ethernet(self.ends[end], self.ends[1 - end],
                                     protocol, payload))

    def parts(self, frame):
        """Each with its offset, and whether it is the last."""
        return [(frame[at:at + 1024], at, at + 1024 >= len(frame))
                for at in range(0, len(frame), 1024)]


class Roce(Link):
    def carry(self, end, packet):
        self.ip(end, 17, pack("!4H", 49152, 4791, 8 + len(packet), 0) + packet)

    def qp(self, end):
        return 0x100 + 2 * self.number + end

    def transport(self, end, opcode, payload, qp=None):
        padding = -len(payload) % 4
        self.sent[end] += not qp
        # The PSN wraps within the first frame of several packets.
        self.carry(end, pack("!BBHII", opcode, padding << 4, 0xffff,
                             qp or self.qp(1 - end),
                             (self.sent[end] - 3) % 2**24)
                   + payload + bytes(padding + 4))

    def manage(self, end, attribute, body):
        ids = pack("!II", self.qp(end), self.qp(1 - end))
        self.transport(end, 0x64, pack(
            "!IIBBBB12xH6x232s", 0x80010000, 1, 1, 7, 2, 3, attribute,
            ids + body), qp=1)

    def request(self, private):
        self.manage(0, 0x10, pack(
            "!Q16xI104xxB34x", 0x1060000 + self.port, self.qp(0) << 8,
            0x60 if ":" in self.ends[0] else 0x40) + private)

    def accept(self, private):
        self.manage(1, 0x13, pack("!4xI20x", self.qp(1) << 8) + private)

    def reject(self, private):
        self.manage(1, 0x12, pack("!2xH72x", 28) + private)

    def send(self, frame, end=0, invalidate=None):
        for part, offset, last in self.parts(frame):
            if last and invalidate:
                self.transport(end, 0x16 if offset else 0x17,
                               pack("!I", invalidate) + part)
            else:
                self.transport(end, ((0, 4), (1, 2))[offset > 0][last], part)


class RoceV1(Roce):
    def carry(self, end, packet):
        gids = (A6, B6)[end], (B6, A6)[end]
        self.packets.append(
            bytes(12) + pack("!HIHBB", 0x8915, 6 << 28, len(packet), 0x1b, 1)
            + b"".join(map(binary, gids)) + packet)


class InfiniBand(Roce):
    """In the records of Endace's format, as ibdump writes them."""

    link_type = 197

    def carry(self, end, packet):
        packet = pack("!4H", 2, 2 - end, 2 + len(packet) // 4,
                      1 + end) + packet + bytes(2)
        self.packets.append(pack("!8xBBH2xH", 21, 4, 16 + len(packet),
                                 len(packet)) + packet)


class Iwarp(Link):
    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self.position = [1, 1]

    def stream(self, end, data):
        ports = 50000 + self.number, self.port
        self.ip(end, 6, pack("!HHIIHH4x", ports[end], ports[1 - end],
                             self.position[end], self.position[1 - end],
                             0x5018, 0xffff) + data)
        self.position[end] += len(data)

    def request(self, private):
        self.stream(0, pack("!16sBBHI", b"MPA ID Req Frame", 0x10, 2,
                            4 + len(private), 0) + private)

    def accept(self, private, flags=0):
        self.stream(1, pack("!16sBBH", b"MPA ID Rep Frame", flags, 1,
                            len(private)) + private)

    def reject(self, private):
        self.accept(private, 0x20)

    def fpdus(self, frame, end=0, invalidate=None):
        self.sent[end] += 1
        return [pack("!HBB4I", 18 + len(part), 0x41 if last else 0x01,
                     0x44 if invalidate else 0x43, invalidate or 0, 0,
                     self.sent[end], offset) + part + bytes(-len(part) % 4 + 4)
                for part, offset, last in self.parts(frame)]

    def send(self, frame, end=0, invalidate=None):
        for fpdu in self.fpdus(frame, end, invalidate):
            self.stream(end, fpdu)


def extension(code, layout, *body):
    return pack("!B" + layout, code, *body)


def far(code):
    return extension(code, "I7sI", KEY, FAR.to_bytes(7, "big"), 99)


LONG = random.Random(1).randbytes(3 * 4096 + 5)
NEWS = (pack("!QHBBIQIHBB", 1234, 77, 2, 3, KEY, SEQ, 6, 0x12, 0x0b, 0x03)
        + binary("::ffff:192.0.2.9") + bytes(16) + binary(A6))
# Frames in the order in which they are sent, and what each must show.
SOUND = [
    (greeting(NEWS), {
        "type": ["greeting"], "greeting.incarnation": SEQ,
        "greeting.age": 1234, "greeting.port": 77, "greeting.culprit": 2,
        "greeting.flags.indirect": 1, "greeting.refused_key": KEY,
        "ticket": SEQ, "news.edition": 6, "news.given_up": 0x12,
        "news.rail": ["192.0.2.9"], "news.rail6": [A6]}),
    (congestion_map(0, 4001, 65535),
     {"type": ["congestion map"], "map.port": [0, 4001, 65535]}),
    (greeting(), {"type": ["greeting"], "greeting.age": []}),
    (datagram(b"hello", ack=SEQ - 2, flags=6, credits=200), {
        "type": ["datagram"], "seq": SEQ, "ack": SEQ - 2, "len": 5, "sport": 7,
        "dport": 8, "port": [7, 8], "flags.ack_required": 1, "flags.map": 0,
        "flags.retransmitted": 1, "credits": 200, "data": b"hello",
        "checksum.status": 1}),
    (datagram(b"ab") + b"dropped", {"data": b"ab"}),
    (datagram()[:30] + bytes(18), {"checksum.status": 2}),
    (header(ack=SEQ, credits=3), {"type": ["ack"], "ack": SEQ, "credits": 3}),
    (datagram(ports=(7, 0)), {"type": ["ping"], "sport": 7}),
    (datagram(ports=(0, 7)), {"type": ["pong"], "dport": 7}),
    (datagram(ports=(0, 1), flags=6), {"type": ["reminder"]}),
    (datagram(ports=(0, 0), flags=0x08), {"type": ["heartbeat ping"]}),
    (datagram(ports=(0, 0), flags=0x12, extensions=extension(7, "I", 1)),
     {"type": ["heartbeat pong"], "extension.capabilities": 1}),
    (datagram(extensions=extension(3, "II", KEY, 12)),
     {"extension": [3], "key": KEY, "cookie_offset": 12}),
    *((datagram(extensions=extension(2, "IBII", KEY, code, 64, 99)),
       {"extension": [2, code], "key": KEY, "address": 64, "size": 99})
      for code in (16, 17, 19)),
    (datagram(extensions=extension(18, "II", KEY, 64)),
     {"extension": [18], "key": KEY, "address": 64}),
    *((datagram(extensions=far(code)),
       {"extension": [code], "key": KEY, "address": FAR, "size": 99})
      for code in range(20, 24)),
    *((datagram(extensions=bytes([code, *[24] * size, 8])),
       {"extension": [code, 8]})
      for code, size in {1: 4, 4: 8, 5: 2, 6: 4, 9: 8, 10: 2, 15: 0}.items()),
    (datagram(extensions=bytes([11] * 8 + [3])), {"extension": [11] * 8}),
    (datagram(extensions=bytes([24, 11])), {"extension": []}),
    (header(5, length=len(LONG), ports=(7, 8)) + LONG[:8192],
     {"type": ["piece"], "fragment.size": 8192, "dport": 8}),
    (packed(record(0, b"one"), record(2, b"", 2, extension(2, "I", KEY)),
            record(3, LONG[:1024])),
     {"type": ["packed", *["datagram"] * 3], "packed.records": 3,
      "seq": [SEQ, SEQ + 2, SEQ + 3], "dport": [8, 10, 11], "key": [KEY],
      "flags": [0, 2, 0], "data": [b"one", LONG[:1024]]}),
    (datagram(LONG)[:48] + LONG[8192:],
     {"type": ["fragment", "datagram"], "data": LONG}),
    (datagram(LONG[:4100])[:48 + 4096], {"type": ["fragment"], "data": []}),
    (header(4, ack=SEQ), {"type": ["probe"], "ack": SEQ}),
    (datagram(LONG[:4100])[:48] + LONG[4096:4100], {"data": LONG[:4100]}),
    (header(3, length=KEY, extensions=far(20)),
     {"type": ["event"], "key": [KEY, KEY], "address": FAR, "size": 99}),
    (note(1, 2, first=SEQ, second=SEQ + 1), {
        "type": ["note"], "note.type": 1, "report.flags.key_alive": 1,
        "report.taken": SEQ, "report.arrived": SEQ + 1}),
    (note(2, port=4001), {"refusal.port": 4001, "refused": ""}),
    (note(3), {"note.type": 3}),
    (note(4, 2, key=KEY, first=FAR, second=99), {
        "check.flags.writes": 1, "check.flags.reads": 0, "key": KEY,
        "address": FAR, "size": 99}),
    (note(5, 1), {"verdict.flags.allowed": 1, "refused": []}),
    (note(5), {"verdict.flags.allowed": 0, "refused": ""}),
    (note(6), {"note.type": 6}),
    (call(1, 12, 99), {
        "type": ["call"], "call.type": 1, "call.slot": 5, "key": KEY,
        "call.id": SEQ + 1, "call.distance": FAR, "cookie_offset": 12,
        "call.span": 99}),
    (call(2, SEQ, 1 << 63),
     {"address": FAR, "call.addend": SEQ, "call.no_carry_mask": 1 << 63}),
    (call(3, 1, 2, 3, 4), {"call.compare": 1, "call.compare_mask": 2,
                           "call.store": 3, "call.store_mask": 4}),
    (call(4, 99), {"call.type": 4, "address": FAR, "size": 99}),
    (answer(1, FAR + 1, windows=128), {
        "type": ["answer"], "call.type": 1, "chart.flags.syncs": 1,
        "chart.cookie_address": FAR + 1, "chart.start": FAR,
        "chart.end": FAR + 9, "window.size": [4096] * 128,
        "window.key": [KEY + index for index in range(128)]}),
    (answer(2, SEQ), {"call.type": 2, "answer.old_value": SEQ}),
    (answer(3, status=3), {"answer.status": 3, "answer.old_value": []}),
    (answer(4), {"call.type": 4, "answer.old_value": []}),
]
MALFORMED = [
    header()[:47], header(9), header(2, length=1),
    header(length=1088 * 1024 + 1, ports=(7, 8)) + bytes(4096),
    header(length=5, ports=(7, 8)),
    datagram(bytes(8), ports=(0, 0), flags=1),
    header(5, length=9000) + bytes(100), header(5, length=4096) + bytes(4096),
    packed(record(0, b"a")) + record(1, b"b"), packed(record(0, b"abc")[:-1]),
    packed(bytes(11)), packed(record(0, b"", flags=1)),
    packed(record(0, b"", extensions=bytes(17))),
    note(1)[:-1], note(0), note(7), call(1)[:-1], call(5), call(1, slot=64),
    answer(1)[:-1], answer(1, status=4), answer(1, windows=2)[:-1],
    answer(1, windows=129),
]


def sound(link):
    for frame, _ in SOUND:
        link.send(frame)
    return link


def whole(frames):
    return [frame for frame in frames if frame.get("type") != ["part"]]


class Dissector(unittest.TestCase):
    def save(self, packets, link_type=1):
        """A packet may be a pair of its captured bytes and its length."""
        file = self.enterContext(tempfile.NamedTemporaryFile(suffix=".pcap"))
        file.write(pack("<IHH8xII", 0xa1b2c3d4, 2, 4, 65535, link_type))
        for second, packet in enumerate(packets):
            raw, length = (packet if isinstance(packet, tuple)
                           else (packet, len(packet)))
            file.write(pack("<4I", second, 0, len(raw), length) + raw)
        file.flush()
        return file.name

    def decode(self, links, *options):
        return decode(self.save(
            [packet for link in links for packet in link.packets],
            links[0].link_type), *options)

    def expect(self, frames, wanted):
        for frame, fields in zip(frames, wanted):
            self.assertTrue(matches(frame, fields), f"{fields} in {frame}")
        self.assertEqual(len(frames), len(wanted))

    def test_every_frame_on_every_transport(self):
        known = {"lane": 2, "tos": 9, "malformed": [], "incomplete": []}
        wanted = [{"type": ["request"]}, {"type": ["accept"]},
                  *({**fields, **known} for _, fields in SOUND)]
        for links in ([Roce(), Roce((A6, B6), 16385), RoceV1(number=1),
                       Iwarp(), Iwarp((A6, B6), 16385)], [InfiniBand()]):
            frames = self.decode([sound(link.connect()) for link in links])
            self.expect(whole(frames), wanted * len(links))

    def test_capture_begins_in_mid_connection(self):
        links = [sound(Roce()), sound(Iwarp())]
        for link in links:
            # The greeting, and the start of the map.
            del link.packets[:3]
        self.expect(whole(self.decode(links, "-2")), 2 * [
            {**fields, "lane": []} for _, fields in SOUND[2:]])

    def test_second_pass_only_adds_links_to_later_packets(self):
        links = [sound(Roce().connect()), sound(Iwarp().connect())]
        once, twice = self.decode(links), self.decode(links, "-2")
        by_number = {frame["frame.number"][0]: frame for frame in twice}
        for forward, back in (("call.answer_in", "answer.call_in"),
                              ("part.frame_in", "part.in"),
                              ("fragment.datagram_in", "fragment.in")):
            linked = [frame for frame in twice if forward in frame]
            self.assertTrue(linked, forward)
            for frame in linked:
                self.assertIn(frame["frame.number"][0],
                              by_number[frame.pop(forward)[0]][back])
        self.assertEqual(once, twice)

    def test_handshakes(self):
        links, wanted = [], []
        for transport in (Roce, Iwarp):
            ours, v6, join, mainline, oracle, bad = (
                transport(number=1), transport((A6, B6), 16385),
                *(transport(number=number) for number in range(2, 6)))
            links += [ours.connect(), v6.connect(), join, mainline, oracle,
                      bad]
            join.connect(version=0x7801, middle=unpack("!HHI",
                                                       pack("!Q", SEQ)))
            mainline.connect(version=0x0301, middle=(3, 0, 0), block=b"")
            mainline.send(datagram(kind=7, extensions=far(20)))
            oracle.request(private_data(A, B, block=bytes(4)))
            oracle.reject(b"\1\0\0\0")
            bad.request(private_data(A, B, block=b"\xd5\x78\xbf\0"))
            wanted += [
                {"type": ["request"], "handshake.sender": A, "tos": 9,
                 "handshake.recipient": B, "handshake.version": 0x0401,
                 "handshake.minors": 3, "lane": 2, "handshake.credits": 120,
                 "handshake.fragment_size": 16384, "ticket": [],
                 "handshake.scratch_key": KEY, "handshake.frame_size": 32768,
                 "handshake.features.rails": 1, "handshake.features.masked": 0,
                 "handshake.software": "rdsx"},
                {"type": ["accept"], "handshake.sender": B},
                {"handshake.sender6": A6, "handshake.features": 0xbf},
                {"handshake.sender6": B6, "handshake.features": 0xbf},
                *2 * [{"ticket": SEQ, "handshake.fragment_size": []}],
                *2 * [{"handshake.software": "mainline", "lane": []}],
                {"type": ["datagram"], "kind": [], "extension": []},
                {"handshake.software": "Oracle"},
                {"type": ["reject"], "reject.code": 0x01000000},
                {"malformed": ""}]
        mapped, short = Iwarp(port=50999).connect(), Iwarp(number=6)
        short.request(private_data(A, B)[:27])
        self.expect(self.decode([*links, mapped, short]), [
            *wanted, {"type": "request"}, {"type": "accept"},
            {"malformed": ""}])

    def test_keys_in_the_transports_headers(self):
        roce, iwarp = Roce().connect(), Iwarp().connect()
        roce.transport(0, 0x0b, pack("!16xI", KEY))
        roce.transport(0, 0x09, pack("!I", KEY + 1) + b"tail")
        for link in (roce, iwarp):
            link.send(datagram(b"a"), invalidate=KEY)
            link.send(datagram(LONG[:2000]), invalidate=KEY)
        invalidating = [{"invalidated_key": KEY, "data": b"a"},
                        {"invalidated_key": KEY, "data": LONG[:2000]}]
        self.expect(whole(self.decode([roce, iwarp])), [
            {}, {}, {"type": ["immediate write"], "key": KEY},
            {"type": ["immediate write"], "key": KEY + 1}, *invalidating,
            {}, {}, *invalidating])

    def test_columns_of_frames_that_share_tcp_segments(self):
        for link in (Iwarp().connect(), Iwarp()):
            stream = b"".join(
                link.fpdus(datagram(b"hello")) + link.fpdus(call(2))
                + link.fpdus(header(4, credits=3)))
            link.stream(0, stream[:-30])
            link.stream(0, stream[-30:])
            *_, first, second = tshark(self.save(link.packets)).splitlines()
            self.assertRegex(first, rf" RDSX \d+ Datagram 7 > 8 len=5 "
                             f"seq={SEQ}; Call add slot=5 key={KEY:#x}$")
            self.assertRegex(second, r" RDSX \d+ Probe credits=3$")

    def test_no_other_protocol_guesses_at_our_payloads(self):
        roce = sound(Roce().connect())
        # A Write of bytes that look like an EtherType and its packet.
        roce.transport(0, 0x0a, bytes(16) + b"\x08\x06" + bytes(30))
        seen = tshark(self.save(roce.packets + sound(Iwarp()).packets),
                      "-T", "fields", "-e", "frame.protocols")
        self.assertEqual(set(seen.replace(":", " ").split()), {
            "eth", "ethertype", "ip", "udp", "infiniband", "tcp",
            "iwarp_ddp_rdmap", "rdsx", "data"})

    def test_lost_and_repeated_packets(self):
        link = Roce().connect()
        link.send(header(5, length=4100, ports=(7, 8)) + LONG[:4096])
        link.send(datagram(LONG[:4100])[:48] + LONG[4096:4100])
        start, piece, last = (link.packets[:2], link.packets[2:7],
                              link.packets[7:])
        link.packets = [*start, *piece[:3], piece[4], *piece[3:], *piece,
                        *last, *last]
        self.expect(whole(self.decode([link])), [
            {}, {}, {"type": ["piece"], "repeated": []},
            {"type": ["piece"], "repeated": ""},
            {"data": LONG[:4100], "repeated": []},
            {"data": LONG[:4100], "repeated": ""}])

    def test_malformed_frames(self):
        links = [Roce().connect(), Iwarp().connect()]
        for link in links:
            for frame in MALFORMED:
                link.send(frame)
            link.send(b"\1" + datagram(b"a")[1:])
        self.expect(whole(self.decode(links)), 2 * [
            {}, {}, *[{"malformed": ""}] * len(MALFORMED),
            {"bad_checksum": "", "checksum.status": 0, "data": b"a"}])

    def test_short_snapshots_are_not_malformed(self):
        frames = whole(decode(self.save(
            (packet[:320 if number < 2 else 128], len(packet))
            for number, packet in enumerate(sound(Roce().connect()).packets))))
        self.expect(frames[2:], [{"malformed": []}] * len(SOUND))
        self.expect(frames[2:6], [
            {"greeting.age": 1234, "incomplete": ""},
            {"map.port": [0], "incomplete": ""}, {}, {"data": b"hello"}])

    def test_other_protocols_are_left_alone(self):
        noise = random.Random(2)
        # This one takes over the QPs of an RDS connection.
        successors = [Roce(port=4420), Iwarp(port=50999)]
        for link in successors:
            link.connect(block=bytes(4)).send(datagram(b"a"))
        successors[0].transport(0, 0x0b, bytes(20))
        successors[0].reject(b"")
        unknown = [Roce(number=1), Iwarp(number=1)]
        for link in unknown:
            for frame in (bytes(64), b"\xff" * 64, b"\1" + datagram()[1:],
                          *(noise.randbytes(64) for _ in range(50))):
                link.send(frame)
        # RDS over TCP has the same header, and this port.
        tcp = Iwarp(port=16385)
        tcp.stream(0, datagram(b"a"))
        self.expect(
            self.decode([Roce().connect(), *successors, *unknown, tcp]),
            [{"frame.number": 1}, {"frame.number": 2}])

    def test_no_bytes_raise_an_error(self):
        noise, packets = random.Random(3), []
        for number in range(30):
            link = (Roce, Iwarp)[number % 2](number=number)
            if number % 3:
                link.connect()
            for packet in sound(link).packets:
                raw, damage = bytearray(packet), noise.randrange(6)
                for _ in range(damage if damage < 4 else 0):
                    raw[noise.randrange(54, min(len(raw), 150))] = (
                        noise.choice((0, 1, 255, noise.randrange(256))))
                if damage == 4 and number % 4 < 2:
                    del raw[noise.randrange(34, min(len(raw), 330)):]
                packets.append((bytes(raw), len(packet)))
        seen = tshark(self.save(packets), "-T", "fields",
                      "-e", "_ws.expert.message", "-e", "rdsx.type")
        self.assertNotIn("Lua", seen)
        self.assertIn("answer", seen)


if __name__ == "__main__":
    unittest.main()
