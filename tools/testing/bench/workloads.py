# SPDX-License-Identifier: GPL-2.0-only
"""Ways to load a testbed. Each gives one Sample or raises LabError."""

import itertools
import json
import math
import re
import shlex
import shutil
from dataclasses import dataclass, replace
from typing import Any, Callable, Protocol

import lockstat
from bed import DEBUGFS, MAX_BUFFER, Testbed
from host import Host, LabError
from results import KIB, MICROSECONDS, PER_OPERATION, Sample

PER_SECOND = "op/s"
MEGABYTES = "MB/s"
QPERF_ATTEMPTS = 3
HUGE_PAGE = 2 << 20
# Each run takes one for TCP, and the next ones for its tasks.
STRESS_PORTS = itertools.count(5000, 10)

# Each is a request, a doorbell and a completion on the device's own QP.
KEY_CHANGES = ("registrations", "local_invalidations")
# Which of rdsx's counters make up each cost.
COSTS = {
    "requests": ("send_requests", *KEY_CHANGES),
    "doorbells": ("send_doorbells", *KEY_CHANGES),
    "completions": ("send_completions", "recv_completions", *KEY_CHANGES),
    "registered": ("reads_registered", "writes_registered"),
    "wake-ups": ("wakeups",),
    "polled": ("completions_polled",),
    "uncopied": ("zerocopy_sends",),
}


class Workload(Protocol):
    @property
    def size(self) -> int:
        """Bytes in each datagram or transfer."""

    @property
    def unit(self) -> str:
        """Of the value that measure() gives."""

    def measure(self, bed: Testbed, seconds: float) -> Sample:
        """Runs for about that long, on modules already arranged."""


def rds_stress() -> str:
    """Its path, or "". Debian has no package of rds-tools."""
    return shutil.which("rds-stress") or ""


def _find(pattern: str, output: str) -> str:
    found = re.search(pattern, output, re.MULTILINE)
    if not found:
        raise LabError(f"expected /{pattern}/ in: {output.strip()}")
    return found[1]


def ends_of(output: str) -> list[dict[str, Any]]:
    """The client's and the server's part of rdsx-bench's line."""
    line = json.loads(_find(r'^(\{"client".*\})\s*$', output))
    return [line["client"], line["server"]]


def _costs(ends: list[dict[str, Any]],
           operations: list[float]) -> dict[str, float]:
    """Sums both ends, given the operations in the time that each counted."""
    def total(amounts: list[int]) -> float:
        return sum(a / count for a, count in zip(amounts, operations))

    costs = {name: total([end[name] for end in ends])
             for name in ("packets", "bulk writes", "unmaps")}
    if all(end["counters"] for end in ends):
        costs["interrupts"] = total([end["interrupts"] for end in ends])
        costs["client's interrupts"] = ends[0]["interrupts"] / operations[0]
        for cost, names in COSTS.items():
            # The last release may lack a counter.
            if not all(end["counters"].keys() >= set(names) for end in ends):
                continue
            amounts = [sum(end["counters"][name] for name in names)
                       for end in ends]
            costs[cost] = total(amounts)
            if cost == "completions":
                costs["at target"] = amounts[1] / operations[1]
            elif cost == "wake-ups":
                costs["client's wake-ups"] = amounts[0] / operations[0]
    return costs


def _value(workload: Workload, rate: float) -> float:
    if rate <= 0:
        raise LabError("no operation finished in the timed window")
    return {PER_SECOND: rate, MEGABYTES: rate * workload.size / 1e6,
            MICROSECONDS: 1e6 / rate}[workload.unit]


def _pace(ends: list[dict[str, Any]]) -> tuple[float, list[float]]:
    """The rate, and the operations in the time that each end counted."""
    rate = sum(end["operations"] / end["seconds"] for end in ends)
    return rate, [rate * end["seconds"] for end in ends]


def own_sample(workload: Workload, output: str) -> Sample:
    """From what rdsx-bench has printed of a load of its own."""
    ends = ends_of(output)
    rate, operations = _pace(ends)
    return Sample(_value(workload, rate), _costs(ends, operations))


def _socket_buffer(size: int) -> int:
    """0 keeps the default, which holds too few large datagrams to stream."""
    return min(32 * size, MAX_BUFFER) if size > 4096 else 0


@dataclass(frozen=True)
class Own:
    """A workload of rdsx-bench; `rdsx-bench --help` explains the options."""
    kind: str
    size: int
    unit: str
    options: str = ""
    idle_peers: int = 0
    # A cost that is 0 unless the load has taken the way it is meant to.
    proof: str = ""

    def run(self, bed: Testbed, seconds: float) -> str:
        words = (f"workload={self.kind} size={self.size} {self.options} "
                 f"ms={math.ceil(seconds * 1000)}")
        if self.kind == "stream":
            words += f" buffer={_socket_buffer(self.size)}"
        if self.idle_peers:
            words += (f" idle_peers={self.idle_peers}"
                      f" first_peer={bed.spare_addresses()}")
            bed.spoil()
        return bed.run(words, timeout=seconds + 90 + self.idle_peers)

    def measure(self, bed: Testbed, seconds: float) -> Sample:
        sample = own_sample(self, self.run(bed, seconds))
        if self.proof and not sample.costs.get(self.proof):
            raise LabError(f"the count '{self.proof}' has not grown")
        return sample


@dataclass(frozen=True)
class Cost:
    """One of the costs of a load, in place of its speed."""
    name: str
    load: Own
    unit: str = PER_OPERATION

    @property
    def size(self) -> int:
        return self.load.size

    def measure(self, bed: Testbed, seconds: float) -> Sample:
        costs = self.load.measure(bed, seconds).costs
        if self.name not in costs:
            raise LabError(f"the modules do not count {self.name}")
        return Sample(costs[self.name], costs)


def _lock_statistics(host: Host) -> str:
    text = host.run("cat /proc/lock_stat")
    if "lock debugging disabled" in text:
        raise LabError(f"{host.name}: lockdep has stopped at a report, and "
                       "its statistics with it")
    return text


def _our_locks(bed: Testbed) -> list[dict[str, lockstat.LockClass]]:
    """The contended ones of each host. It unloads the modules."""
    loaded = [_lock_statistics(host) for host in bed.hosts]
    bed.unload()
    return [lockstat.contended(text, _lock_statistics(host))
            for host, text in zip(bed.hosts, loaded)]


@dataclass(frozen=True)
class Contention:
    """Waits for the module's locks, on a host that sends from two CPUs."""
    size: int
    unit: str = PER_OPERATION

    def measure(self, bed: Testbed, seconds: float) -> Sample:
        load = Own("stream", self.size, PER_SECOND,
                   "tasks=2 cpus=own warmup_ms=2000 probe=locks")
        output = load.run(bed, seconds)
        sample = own_sample(load, output)
        sample.costs["lanes"] = 1 + bed.client.counters()["lanes_opened"]
        for side, locks, count in zip(("senders", "receivers"),
                                      _our_locks(bed),
                                      _pace(ends_of(output))[1]):
            waits = sum(lock.contentions for lock in locks.values()) / count
            sample.costs[side] = waits
            sample.findings |= {f"{side}: {what}": hits / count
                                for what, hits in lockstat.itemise(locks)}
        return replace(sample, value=sample.costs["senders"])


def _watched(workload: Workload, output: str, rate: float, operations: float,
             raw: bool) -> Sample:
    """For another program's run, where the costs include its set-up."""
    value = _value(workload, rate)
    costs = _costs(ends_of(output), [operations, operations])
    return Sample(value, {"packets": costs["packets"]} if raw else costs)


@dataclass(frozen=True)
class Qperf:
    """A test of qperf, which runs for whole seconds."""
    test: str
    size: int
    unit: str
    default_buffers: bool = False

    def _run(self, bed: Testbed, seconds: int) -> str:
        command = (f"qperf {bed.server.address} -t {seconds} -to 20 -uu -e 9 "
                   f"-vs -m {self.size}")
        if self.test.startswith("rc_"):
            # iWARP needs rdma_cm, which also picks the port's own MTU.
            command += " -cm1"
        elif _socket_buffer(self.size) and not self.default_buffers:
            command += f" -sb {_socket_buffer(self.size)}"
        attempt = 1
        while True:
            try:
                return bed.run("workload=watch", f"{command} {self.test}",
                               seconds + 60)
            except LabError as error:
                # qperf announces a port before it listens on it.
                if ("Connection refused" not in str(error)
                        or attempt == QPERF_ATTEMPTS):
                    raise
            attempt += 1

    def measure(self, bed: Testbed, seconds: float) -> Sample:
        whole = math.ceil(seconds)
        output = self._run(bed, whole)
        if self.unit == MICROSECONDS:
            rate = 1e9 / float(_find(r"latency\s*=\s*([\d.]+) ns", output))
        else:
            rate = float(_find(r"\bbw\s*=\s*([\d.]+) bytes/sec",
                               output)) / self.size
        return _watched(self, output, rate, rate * whole,
                        raw=self.test.startswith("rc_"))


@dataclass(frozen=True)
class RdsStress:
    """Requests of Oracle's rds-stress. Both hosts have it where we do."""
    tasks: int
    depth: int
    rdma: int = 0
    size: int = 256
    unit: str = PER_SECOND

    @property
    def options(self) -> str:
        return (f"-t {self.tasks} -d {self.depth}"
                + f" -D {self.rdma}" * bool(self.rdma))

    def imitation(self, release: str = "lazy") -> Own:
        """The same by rdsx-bench, with its buffers, pages and burn-in."""
        window = self.tasks * self.depth
        pages = "huge" if window * self.rdma >= HUGE_PAGE else "scattered"
        return Own("requests", self.size, self.unit,
                   f"tasks={self.tasks} depth={self.depth} rdma={self.rdma} "
                   f"release={release} sends=batched pages={pages} "
                   f"buffer={4 * window * self.size} warmup_ms=2000")

    def measure(self, bed: Testbed, seconds: float) -> Sample:
        port, program = next(STRESS_PORTS), shlex.quote(rds_stress())
        server = bed.server.start(
            f"exec {program} -r {bed.server.address} -p {port}")
        try:
            bed.server.run(f"until ss -ltn | grep -q ':{port} '; "
                           "do sleep 0.1; done", 20)
            output = bed.client.run(
                f"{program} -r {bed.client.address} -s {bed.server.address} "
                f"-p {port} -q {self.size} -a {self.size} {self.options} -z "
                f"-T {math.ceil(seconds)}", seconds + 60)
            server.wait(20)
        finally:
            server.kill()
        # After the tasks come the requests sent, and received, in a second.
        rates = _find(r"^\s*\d+\s+(\d+\s+\d+) .*\(average\)", output)
        return Sample(_value(self, sum(map(int, rates.split()))))


@dataclass(frozen=True)
class Perftest:
    """Raw streams for siw, on which qperf cannot make their QP."""
    program: str
    size: int
    unit: str = MEGABYTES

    def measure(self, bed: Testbed, seconds: float) -> Sample:
        whole = math.ceil(seconds)
        depth = 4 if self.size > 65536 else 64
        command = (f"{self.program} -R -F -s {self.size} -t {depth} -Q 1 "
                   f"-D {whole} -f 0")
        server = bed.server.start(
            f"exec {command} -d {bed.server.rdma_device}")
        try:
            bed.server.run("until rdma resource show cm_id | "
                           f"grep -q 'LISTEN.*{self.program}'; "
                           "do sleep 0.1; done", 20)
            output = bed.run(
                "workload=watch", f"{command} -d {bed.client.rdma_device} "
                f"{bed.server.address}", whole + 60)
            server.wait(20)
        finally:
            server.kill()
        # The columns: bytes, iterations, peak and average MiB/s.
        count, mibs = _find(rf"^\s*{self.size}\s+(\d+\s+\S+\s+[\d.]+)",
                            output).split()[::2]
        return _watched(self, output, float(mibs) * 2**20 / self.size,
                        int(count), raw=True)


def _kernel_kib(host: Host) -> int:
    """Memory that is neither free, nor cached files, nor a process's."""
    text = host.run("getconf PAGESIZE; cat /proc/meminfo /proc/zoneinfo")
    total, *others = (
        int(_find(rf"^{name}:\s*(\d+)", text)) for name in
        ("MemTotal", "MemFree", "Buffers", "Cached", "AnonPages"))
    # MemFree leaves out the free pages that each CPU keeps at hand.
    at_hand = sum(map(int, re.findall(r"^\s+count:\s*(\d+)", text, re.M)))
    return total - sum(others) - at_hand * int(text.split()[0]) // 1024


def growth_kib(bed: Testbed, action: Callable[[], object]) -> int:
    """Of the kernel's memory, on the host where it is larger."""
    before = [_kernel_kib(host) for host in bed.hosts]
    action()
    growth = max(_kernel_kib(host) - used
                 for host, used in zip(bed.hosts, before))
    if growth <= 0:
        raise LabError(f"memory in use changed by {growth} KiB; is "
                       "something else running?")
    return growth


@dataclass(frozen=True)
class Memory:
    """What each association after the first costs, on the dearer host."""
    peers: int
    size: int = 0
    unit: str = KIB

    def measure(self, bed: Testbed, seconds: float) -> Sample:
        bed.spare_addresses()
        load = Own("pingpong", 0, PER_SECOND, idle_peers=self.peers)
        growth = growth_kib(bed, lambda: load.measure(bed, seconds))
        if bed.setup and bed.setup.client == "rdsx":
            up = bed.client.run(f"cat {DEBUGFS}/peers").split().count("up")
            if up <= self.peers:
                raise LabError(f"{up} associations are up, not "
                               f"{self.peers + 1}")
        return Sample(growth / self.peers)
