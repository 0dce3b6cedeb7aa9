# SPDX-License-Identifier: GPL-2.0-only
"""What is compared with what, and the targets."""

from dataclasses import dataclass, replace

import rails
from bed import Setup
from failover import Limited, Pause, removal
from results import MICROSECONDS
from strains import (Closing, Connecting, MemoryAfterLosses, Registering,
                     StoppedReader)
from workloads import (MEGABYTES, PER_SECOND, Contention, Cost, Memory, Own,
                       Perftest, Qperf, RdsStress, Workload)

K = 1024
M = 1024 * K
RDSX = Setup("rdsx", "rdsx")
RAILS = replace(RDSX, rails=True)
MAINLINE = Setup("mainline", "mainline")


@dataclass(frozen=True)
class Machine:
    """The arguments of the lab's boot."""
    device: str = "rxe"
    force_mr: bool = False
    netem: bool = False
    cpus: int = 1
    rails: bool = False

    @property
    def remarks(self) -> str:
        return (", force_mr" * self.force_mr
                + f", {self.cpus} CPUs" * (self.cpus > 1)
                + ", two links" * self.rails)


TWO_LINKS = Machine(netem=True, rails=True)


@dataclass(frozen=True)
class Contender:
    """Raw verbs have no setup. A target is for subject / this baseline."""
    label: str
    workload: Workload
    setup: Setup | None
    target: float | None = None


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    subject: Contender
    baselines: tuple[Contender, ...]
    any_target: bool = False
    limit: float | None = None
    machine: Machine = Machine()
    worst: bool = False


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    note: str
    rows: list[Row]
    rounds: int = 5
    seconds: float = 1
    # The last release lacks what it measures.
    is_new: bool = False


def rdsx(workload: Workload, label: str = "rdsx") -> Contender:
    return Contender(label, workload, RDSX)


def mainline(workload: Workload, target: float | None = None) -> Contender:
    return Contender("mainline", workload, MAINLINE, target)


def raw(test: str, like: Workload, target: float | None = None) -> Contender:
    return Contender("raw verbs", Qperf(test, like.size, like.unit), None,
                     target)


def tuned(workload: Workload, name: str, value: int,
          target: float | None = None) -> Contender:
    return Contender(f"{name}={value}", workload,
                     replace(RDSX, tunable=(name, value)), target)


def size_name(size: int) -> str:
    for unit, suffix in ((M, "MiB"), (K, "KiB")):
        if size >= unit:
            return f"{size // unit} {suffix}"
    return f"{size} B"


def transfer(kind: str, size: int, pages: str = "scattered") -> Own:
    depth = 4 if size > 64 * K else 16
    return Own(kind, size, MEGABYTES, f"depth={depth} pages={pages}")


SMALL = Qperf("rds_bw", 64, PER_SECOND)
LARGE = Qperf("rds_bw", 64 * K, MEGABYTES)
LATENCY = Qperf("rds_lat", 64, MICROSECONDS)
REQUESTS = Own("requests", 256, PER_SECOND, "tasks=4 depth=16")
REGIONS = Own("requests", 256, PER_SECOND, "tasks=4 depth=8 rdma=8192")
READS = transfer("read", M)
WRITES = transfer("write", M)
EMPTY = Own("pingpong", 0, MICROSECONDS)
STREAM = Own("stream", 64, PER_SECOND)
ROUND_TRIP = Own("pingpong", 64, MICROSECONDS)


def versus(name: str, title: str, workload: Workload,
           *baselines: Contender) -> Row:
    return Row(name, title, rdsx(workload), baselines)


def against_release(row: Row) -> Row:
    """Its only baseline has the last release wherever the subject has rdsx."""
    setup = row.subject.setup or RDSX
    client, server = ("release" if module == "rdsx" else module
                      for module in (setup.client, setup.server))
    old = Contender("release", row.subject.workload, Setup(client, server))
    return replace(row, baselines=(old,), limit=None)


COMMON = [
    versus("stream-64", "64 B stream", SMALL, mainline(SMALL, 5)),
    replace(versus("stream-64k", "64 KiB stream", LARGE, mainline(LARGE, 2.5),
                   raw("rc_bw", LARGE, 0.85)), any_target=True),
    versus("latency", "64 B ping-pong, one way", LATENCY,
           mainline(LATENCY, 1), raw("rc_lat", LATENCY, 1.15)),
    versus("requests", "256 B requests, 16 deep", REQUESTS,
           mainline(REQUESTS, 2)),
    versus("regions", "requests with 8 KiB RDMA", REGIONS,
           mainline(REGIONS, 1.5)),
    versus("read-1m", "1 MiB Reads", READS, mainline(READS, 1),
           raw("rc_rdma_read_bw", READS, 0.9)),
    versus("write-1m", "1 MiB Writes", WRITES, mainline(WRITES, 1),
           raw("rc_rdma_write_bw", WRITES, 0.9)),
]


def default_rows() -> list[Row]:
    loads: list[tuple[str, str, Workload, float]] = [
        ("stream-64", "qperf rds_bw, 64 B", SMALL, 5),
        ("stream-64k", "qperf rds_bw, 64 KiB",
         replace(LARGE, default_buffers=True), 1.5),
        ("latency", "qperf rds_lat, 64 B", LATENCY, 1)]
    for name, stress, target in (("requests", RdsStress(4, 16), 2.5),
                                 ("rdma-8k", RdsStress(4, 8, 8 * K), 1.3),
                                 ("rdma-1m", RdsStress(1, 4, M), 1)):
        ours = f"ours as {stress.options}"
        loads += [(name, f"rds-stress {stress.options}", stress, target),
                  (f"{name}-own", ours, stress.imitation(), target)]
        if stress.rdma:
            loads.append((f"{name}-invalidating", f"{ours}, invalidating",
                          stress.imitation("invalidating"), target))
    return [versus(name, title, load, mainline(load, target))
            for name, title, load, target in loads]


def mixed_rows() -> list[Row]:
    """Where both hosts do the same, one way round says it all."""
    rows = []
    for row in COMMON:
        workload = row.subject.workload
        setups = [Setup("rdsx", "mainline")]
        if workload not in (LATENCY, REQUESTS, REGIONS):
            setups.append(Setup("mainline", "rdsx"))
        rows += [Row(f"{row.name}-from-{setup.client}", row.title,
                     Contender(f"{setup.client} to {setup.server}", workload,
                               setup), (mainline(workload, 1),))
                 for setup in setups]
    return rows


def scale_rows() -> list[Row]:
    alone = Contender("alone", STREAM, RDSX, 0.9)
    sockets = replace(STREAM, options="idle_sockets=999")
    memory = Memory(32)
    return [
        Row("sockets", "64 B stream, 1,000 sockets", rdsx(sockets), (alone,)),
        Row("associations", "64 B stream, 256 associations",
            rdsx(replace(STREAM, idle_peers=255)), (alone,)),
        Row("memory", "memory per idle association", rdsx(memory),
            (mainline(memory),), limit=192),
    ]


def strained(name: str, title: str, workload: Workload, baseline: Contender,
             limit: float | None = None) -> Row:
    return Row(name, title, rdsx(workload), (baseline,), limit=limit,
               machine=Machine(netem=True))


def backlog_rows() -> list[Row]:
    alone = Contender("alone", ROUND_TRIP, RDSX, 1.2)
    return [
        strained("stopped-sockets", "round trip beside 200 held sockets",
                 StoppedReader(200), alone),
        strained("stopped-buffer", "round trip beside 64 MiB held",
                 StoppedReader(1, 64 * M), alone),
        strained("close", "closing 5,000 sockets", Closing(5000),
                 Contender("500 sockets", Closing(500), RDSX, 15), limit=1000),
    ]


def recovery_rows() -> list[Row]:
    return [
        strained("outage", "2,500 associations after an outage",
                 Connecting(10, 250, outage_seconds=10),
                 Contender("at first", Connecting(10, 250), RDSX, 3)),
        strained("losses", "memory per association after 260 losses",
                 MemoryAfterLosses(260),
                 Contender("before", MemoryAfterLosses(0), RDSX, 1.2)),
    ]


def failover_rows() -> list[Row]:
    pauses = [("carrier", "a carrier drops", Pause(rails.carrier, 500)),
              ("removal", "a device is removed", Pause(removal, 500)),
              ("silence", "a link goes silent", Pause(rails.silence, 2000)),
              ("none", "nothing fails", Pause(None))]
    return [Row(name, title, Contender("two rails", pause, RAILS), (),
                limit=pause.limit_ms or None, machine=TWO_LINKS, worst=True)
            for name, title, pause in pauses]


def rail_rows() -> list[Row]:
    """The sockets are spread within the warm-up."""
    load = Limited(Own("stream", 64 * K, MEGABYTES, "tasks=4 warmup_ms=2000"),
                   share=1 / 4)
    return [Row("rate", "four 64 KiB streams",
                Contender("two rails", load, RAILS),
                (Contender("one link", load, RDSX, 1.8),), machine=TWO_LINKS)]


def pool_rows() -> list[Row]:
    old = Contender("release, 512", Registering(512),
                    Setup("release", "release"), 1 / 20)
    return [Row(f"register-{device}", f"registering 1 GiB, {device}",
                rdsx(Registering(1), "rdsx, 1"), (old,),
                machine=Machine(device))
            for device in ("mlx5", "rxe")]


def announce_rows() -> list[Row]:
    rows = []
    for name, unit, depth in (("rate", PER_SECOND, 32),
                              ("latency", MICROSECONDS, 1)):
        ways = {way: Own("write", 64, unit, f"depth={depth} announce={way}")
                for way in ("message", "once", "immediate", "silent")}
        message = ways.pop("message")
        for way, workload in ways.items():
            target = 1.5 if (way, name) == ("silent", "rate") else None
            rows.append(Row(f"{way}-{name}", f"64 B Writes, {name}",
                            rdsx(workload, way),
                            (Contender("message", message, RDSX, target),)))
    return rows


def read_rows() -> list[Row]:
    shapes = [(4 * K, "scattered"), (64 * K, "scattered"), (M, "scattered"),
              (M, "huge")]
    rows = []
    for way, force_mr in (("direct", False), ("registered", True)):
        for size, pages in shapes:
            reads = transfer("read", size, pages)
            rows.append(Row(f"{way}-{size}-{pages}",
                            f"{size_name(size)} Reads, {pages}",
                            rdsx(reads, way), (raw("rc_rdma_read_bw", reads),),
                            machine=Machine(force_mr=force_mr)))
    return rows


def siw_rows() -> list[Row]:
    programs: dict[Workload, str] = {
        SMALL: "ib_send_bw", LARGE: "ib_send_bw", READS: "ib_read_bw",
        WRITES: "ib_write_bw"}
    rows = []
    for row in COMMON:
        workload = row.subject.workload
        baselines = tuple(replace(baseline, target=None)
                          for baseline in row.baselines if not baseline.setup)
        if workload in programs:
            stream = Perftest(programs[workload], workload.size, workload.unit)
            baselines = (Contender("raw verbs", stream, None),)
        if baselines:
            rows.append(replace(row, baselines=baselines,
                                machine=Machine("siw")))
    return rows


def lever_rows() -> list[Row]:
    loads = {
        "64 B stream": STREAM,
        "2 KiB stream": Own("stream", 2 * K, MEGABYTES),
        "64 KiB stream": Own("stream", 64 * K, MEGABYTES),
        "64 B round trip": ROUND_TRIP,
        "256 B requests": REQUESTS,
    }
    levers = [
        ("inlining", "inline_bytes", 0, ["64 B round trip"]),
        ("chaining", "chain_limit", 1, ["2 KiB stream", "64 KiB stream"]),
        ("selective signalling", "signal_interval", 1,
         ["64 B round trip", "2 KiB stream"]),
        ("packing", "packing", 0, ["64 B stream", "256 B requests"]),
        ("shared queue", "shared_recv", 0, ["64 B round trip", "64 B stream"]),
        ("large frames", "frame_kib", 4, ["64 KiB stream"]),
    ]
    return [versus(f"{name}-{loads[title].kind}-{loads[title].size}",
                   f"{lever}: {title}", loads[title],
                   tuned(loads[title], name, off))
            for lever, name, off, titles in levers for title in titles]


def zerocopy_rows() -> list[Row]:
    rows = []
    for name, size in (("zerocopy-64k", 64 * K), ("zerocopy-1m", M)):
        copying = Own("stream", size, MEGABYTES)
        uncopied = replace(copying, options="calls=zerocopy", proof="uncopied")
        rows.append(Row(name, f"{size_name(size)} stream",
                        rdsx(uncopied, "zero copy"),
                        (Contender("copying", copying, RDSX, 1),)))
    return rows


def polling_rows() -> list[Row]:
    """Two pollers would leave none of the lab's two cores to rxe and QEMU."""
    polling = replace(ROUND_TRIP, options="busy_poll=10000 warmup_ms=1500",
                      proof="polled")
    held = replace(RDSX, tunable=("busy_poll_hold_us", 10000))
    pairs: list[tuple[str, str, Workload, Workload, float]] = [
        ("polling", "64 B round trip", polling, ROUND_TRIP, 1),
        *((f"polling-{cost}", f"client's {cost}",
           Cost(f"client's {cost}", polling),
           Cost(f"client's {cost}", ROUND_TRIP), 0.1)
          for cost in ("wake-ups", "interrupts"))]
    return [Row(name + suffix, title, Contender(label, subject, setup),
                (Contender("sleeping", baseline, RDSX, target),),
                machine=Machine(cpus=2))
            for suffix, label, setup in (("", "busy polling", RDSX),
                                         ("-held", "held for 10 ms", held))
            for name, title, subject, baseline, target in pairs]


def fast_rows() -> list[Row]:
    uring = replace(STREAM, options="calls=uring depth=32")
    return [*zerocopy_rows(),
            Row("uring", "64 B stream", rdsx(uring, "io_uring"),
                (Contender("plain calls", STREAM, RDSX, 1),)),
            *polling_rows()]


def bulk_rows() -> list[Row]:
    beside = replace(ROUND_TRIP, options=f"bulk={M} depth=4 warmup_ms=500",
                     proof="bulk writes")
    return [versus("round-trip", "64 B round trip beside 1 MiB Writes", beside,
                   mainline(beside, 0.25),
                   Contender("alone", ROUND_TRIP, RDSX, 10))]


def iommu_rows() -> list[Row]:
    loads = [
        ("stream-64k", "64 KiB stream", Own("stream", 64 * K, MEGABYTES)),
        ("write-1m", "1 MiB Write, a use-once region",
         replace(WRITES, options=f"{WRITES.options} announce=once")),
        ("read-1m", "1 MiB Read, one kept region", READS)]
    rows = []
    for name, title, load in loads:
        flushes = Cost("unmaps",
                       replace(load, options=f"{load.options} probe=unmaps"))
        rows.append(Row(name, title, rdsx(flushes), (mainline(flushes, 1),),
                        machine=Machine("iommu")))
    return rows


def lock_rows() -> list[Row]:
    return [Row(f"stream-{size}", f"two {size_name(size)} streams",
                tuned(Contention(size), "lane_load", 1),
                (tuned(Contention(size), "max_lanes", 1, 0.1),), limit=0,
                machine=Machine("mlx5", cpus=2))
            for size in (64, 8 * K)]


def sweep_rows() -> list[Row]:
    streams = [Qperf("rds_bw", size, MEGABYTES)
               for size in (64, 512, 4 * K, 32 * K, 256 * K)]
    return [versus(str(stream.size), f"{size_name(stream.size)} stream",
                   stream, mainline(stream), raw("rc_bw", stream))
            for stream in streams]


SECTIONS = [
    Section("defaults", "Default settings",
            "qperf has the default socket buffers, and rds-stress those that "
            "it sets itself. Its requests and replies have 256 bytes, and "
            "those of both hosts count. It frees regions without "
            "RDS_RDMA_INVALIDATE, so mainline lets their keys live on.",
            default_rows(), seconds=3),
    Section("targets", "rdsx at both ends",
            "The 64 KiB stream needs only one of its two targets, and has "
            "socket buffers of 2 MiB on both modules. qperf keeps one raw "
            "Read on the wire, the modules four.",
            [*COMMON, versus("shared-queue", "empty ping-pong, round trip",
                             EMPTY, tuned(EMPTY, "shared_recv", 0, 1.05))]),
    Section("mixed", "Against a mainline peer",
            "The first host named is the sender or initiator.", mixed_rows()),
    Section("announce", "Four ways to announce a Write",
            "Latency runs from one Write to the next, each waiting for the "
            "status of the last; for use-once, for a fresh region.",
            announce_rows(), seconds=0.5),
    Section("levers", "What each mechanism is worth",
            "Each baseline has that one mechanism turned off.", lever_rows(),
            seconds=0.5),
    Section("fast", "Zero copy, io_uring and busy polling",
            "io_uring submits 32 sends at a time, and receives by a multishot "
            "recvmsg into provided buffers. The client polls, for up to "
            "10 ms, on guests with two CPUs. A held one has "
            "busy_poll_hold_us at its most. Interrupts are runs of the "
            "softirq IRQ_POLL.", fast_rows(), is_new=True),
    Section("bulk", "A small request beside a bulk transfer",
            "Another socket keeps four Writes in flight to the same peer. "
            "Their costs are included.", bulk_rows(), seconds=2),
    Section("sweep", "Rate against datagram size",
            "qperf's rds_bw, and its rc_bw for raw verbs. Above 4 KiB the "
            "socket buffers hold 32 datagrams, up to 4 MiB.", sweep_rows()),
    Section("scale", "Idle sockets and associations",
            "Memory includes the driver's share, on the host that pays more.",
            scale_rows()),
    Section("backlogs", "Datagrams that cannot leave",
            "Held sockets stream 1,100 bytes at a time to a port that nobody "
            "reads, starting with full send buffers; a reset fails the row. "
            "Each socket that is closed has 20 datagrams for a dead host.",
            backlog_rows()),
    Section("recovery", "After connections were lost",
            "The outage lasts 10 s, and the time runs until each association "
            "has answered a ping. The 260 losses are of one association, "
            "while others, made along the way, stay up. Each baseline has "
            "freshly loaded modules.", recovery_rows(), rounds=1),
    Section("failover", "The pause when a link fails",
            "Four sockets stream 16 KiB datagrams, Reads, Writes and atomics, "
            "with one region each. Each round cuts the busier link for the "
            "target's time plus its own, and goes on until that link is "
            "back. The pause is the longest that a socket has gone without a "
            "success, and the target is for the worst round. The last "
            "columns are medians: of each socket's pause in ms, and of the "
            "operations dropped in a round.", failover_rows(), rounds=20,
            is_new=True),
    Section("rails", "Two slow links against one",
            "Unlimited is the same load's rate on one link, in MB/s, before "
            "the first round. The limit of each link is a quarter of that, "
            "and counts headers too. The second link's share is of all bytes, "
            "with the warm-up. A path that is given up fails the row.",
            rail_rows(), seconds=2, is_new=True),
    Section("pool", "A buffer pool",
            "The memory is resident, in huge pages, and has been registered "
            "once before. Each contender is named with the number of its "
            "regions. The model of mlx5 completes each registration 0.3 ms "
            "late.", pool_rows(), is_new=True),
    Section("reads", "Reads with and without registration",
            "Registration is forced by ib_core's force_mr, in a boot of its "
            "own: compare the ratios. qperf keeps one raw Read on the wire; "
            "rdsx keeps several, and follows each by a message.", read_rows(),
            seconds=0.5),
    Section("iommu", "Flushes of a strict IOMMU",
            "Each hit of the tracepoint iommu:unmap is one flush. The NIC's "
            "own packets do not pass the IOMMU.", iommu_rows(), seconds=2),
    Section("siw", "iWARP",
            "Raw streams are perftest's, which polls for completions and "
            "counts a Write once TCP has it.", siw_rows()),
    Section("locks", "Contention for the module's locks",
            "Each sender and each receiver stays on its own CPU, and the "
            "model raises each interrupt on the CPU of its vector. The "
            "figure is the sending host's. The debug "
            "kernel is too slow for the default lane_load. One lane shows "
            "that contention would be seen. The lanes are counted in all, "
            "not per operation.", lock_rows(), rounds=3, seconds=3,
            is_new=True),
]
