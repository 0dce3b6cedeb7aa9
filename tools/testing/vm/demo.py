# SPDX-License-Identifier: GPL-2.0-only
"""Move a file between two guests by RDMA, show snapshots, and cut a link."""

import argparse
import hashlib
import itertools
import os
import shlex
import sys
import time
from pathlib import Path

import kernel
import paths
import rails
from guest import Guest, GuestJob
from host import Host, Job, LabError
from lab import add_device_option, boot
from models import DEVICES

PORT = 4000
SNAPSHOTS = 2000
PATIENCE_S = 120
SLOWEST_BYTES_PER_S = 1_000_000
COUNTERS = (
    "write_requests", "read_requests", "send_requests", "send_doorbells",
    "send_completions", "recv_completions", "registrations",
    "syncs_for_cpu", "syncs_for_device",
)
BLOCK = 128 << 10
BLOCKS = 192
# Writes a file out slowly. The transfer then has a middle on any machine, and
# no backlog that would hide a pause.
PACER = f"""
import sys, time
with open(sys.argv[1], "rb") as file:
    while block := file.read({BLOCK}):
        sys.stdout.buffer.write(block)
        sys.stdout.buffer.flush()
        time.sleep(0.025)
"""
# Prints the time at which each block arrives, and then the sum of them all.
METER = f"""
import hashlib, sys, time
digest = hashlib.sha256()
while block := sys.stdin.buffer.read({BLOCK}):
    print("block", time.monotonic(), flush=True)
    digest.update(block)
print("sum", digest.hexdigest())
"""


def rdsx(host: Host, *arguments: str) -> str:
    return shlex.join([f"{host.tree}/tools/rdsx/rdsx", *arguments])


def finish(host: Host, job: Job) -> list[str]:
    status, output = job.wait(PATIENCE_S)
    if status:
        raise LabError(f"on {host.name}: {' '.join(output.split())}")
    return output.splitlines()


def counted_since(host: Host, before: dict[str, int]) -> dict[str, int]:
    return {name: value - before[name]
            for name, value in host.counters().items()}


def sha256(file: Path) -> str:
    if file.exists() and not file.is_file():
        raise LabError(f"{file} is not a regular file; name one with FILE=")
    digest = hashlib.sha256()
    try:
        with file.open("rb") as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    except OSError as error:
        raise LabError(f"cannot read {file}: {error.strerror}; "
                       "name another file with FILE=") from error
    return digest.hexdigest()


def move_file(a: Host, b: Host, file: Path, operation: str) -> str:
    """Return the SHA-256 sum of what arrived, which is never stored."""
    address = f"{b.address}:{PORT}"
    receiver = b.start(rdsx(b, "recv", address) + " | sha256sum")
    report = a.run(
        rdsx(a, "send", f"--{operation.lower()}", address, str(file)),
        PATIENCE_S + file.stat().st_size / SLOWEST_BYTES_PER_S)
    print(f"  {a.name}: {report.strip()}")
    *report_lines, checksum = finish(b, receiver)
    print(f"  {b.name}: {' '.join(report_lines)}")
    return checksum.split()[0]


def compare_sums(expected: str, arrived: str, after: str) -> None:
    print(f"  SHA-256 of the file:     {expected}")
    print(f"  SHA-256 of what arrived: {arrived}")
    if arrived != expected:
        raise LabError(f"the sums differ after {after}")
    print("  The sums match.")


def show_transfer(a: Host, b: Host, file: Path, expected: str,
                  operation: str) -> None:
    print(f"\n{file.name} from {a.name} to {b.name} by RDMA {operation}")
    before_a, before_b = a.counters(), b.counters()
    compare_sums(expected, move_file(a, b, file, operation),
                 f"RDMA {operation}")
    print()
    on_a, on_b = counted_since(a, before_a), counted_since(b, before_b)
    print(f"  {'counter':<18}{a.name:>10}{b.name:>10}")
    for name in COUNTERS:
        print(f"  {name:<18}{on_a[name]:>10}{on_b[name]:>10}")


def publish(a: Host, b: Host, count: int) -> tuple[list[str], int, int]:
    """Return the watcher's lines, the Writes, and the watcher's receives."""
    address = f"{b.address}:{PORT}"
    before_a, before_b = a.counters(), b.counters()
    watcher = b.start(rdsx(b, "watch", "--once", address))
    a.run(rdsx(a, "publish", "--count", str(count), address), PATIENCE_S)
    lines = finish(b, watcher)
    if not lines or lines[-1].split()[-1] != str(count):
        raise LabError(f"the watcher ended with {lines[-1:]}, not {count}")
    return (lines, counted_since(a, before_a)["write_requests"],
            counted_since(b, before_b)["recv_completions"])


def show_snapshots(a: Host, b: Host) -> None:
    print(f"\nSnapshots: {a.name} counts to {SNAPSHOTS} by silent Writes, "
          f"and {b.name} looks now and then")
    _, one_write, baseline = publish(a, b, 1)
    lines, writes, completions = publish(a, b, SNAPSHOTS)
    if len(lines) > 6:
        lines[3:-2] = [f"... {len(lines) - 5} more ..."]
    for line in ["sequence number, value", *lines]:
        print(f"  {line}")
    print(f"\n  Receive completions on {b.name}: {baseline} for a run with "
          f"{one_write} Write, {completions} for a run with {writes}.")
    print("  Only the tools' greeting and farewell cause any.")


def metered(lines: list[str], what: str) -> list[str]:
    return [line.split()[-1] for line in lines if line.startswith(f"{what} ")]


def blocks_at(receiver: GuestJob) -> int:
    return len(metered(receiver.output().splitlines(), "block"))


def await_blocks(count: int, receiver: GuestJob, sender: GuestJob) -> int:
    """Return how many have arrived."""
    end = time.monotonic() + PATIENCE_S
    while (arrived := blocks_at(receiver)) < count:
        if (sender.status(0.02) is not None or sender.guest.gone
                or time.monotonic() > end):
            raise LabError(f"the transfer has stopped after {arrived} blocks: "
                           f"{sender.output().strip()}")
    return arrived


def longest_gap_ms(times: list[float]) -> int:
    return round(1000 * max(later - earlier
                            for earlier, later in itertools.pairwise(times)))


def cut_in_transfer(a: Guest, b: Guest, file: Path) -> tuple[list[str], int]:
    """Return the receiver's lines, and how many blocks preceded the cut."""
    address = f"{b.address}:{PORT}"
    receiver = b.start(f"{rdsx(b, 'recv', address)} | "
                       + shlex.join(["python3", "-S", "-c", METER]))
    sender = a.start(shlex.join(["python3", "-S", "-c", PACER,
                                 f"/run/share/{file.name}"])
                     + f" | {rdsx(a, 'send', address)}")
    await_blocks(BLOCKS // 4, receiver, sender)
    link = paths.busiest(a)
    before = blocks_at(receiver)
    with rails.carrier(a, link):
        # The last few may have left before the cut.
        if blocks_at(receiver) > BLOCKS * 7 // 8:
            raise LabError("the transfer was over before the cut; try again "
                           "when this machine is less busy")
        print(f"  eth{link} carries the data. Its cable is pulled after "
              f"{before * BLOCK / 1e6:.0f} MB, and stays out.")
        print(f"  {a.name}: {' '.join(finish(a, sender))}")
        lines = finish(b, receiver)
        print(f"  {paths.describe(a)}")
    return lines, before


def show_failover(a: Guest, b: Guest) -> None:
    print(f"\nRails: {BLOCKS * BLOCK / 1e6:.0f} MB from {a.name} to {b.name} "
          "by RDMA Write, at a steady pace, with two links")
    file = a.share / "random"
    file.write_bytes(os.urandom(BLOCKS * BLOCK))
    for guest in a, b:
        print(f"  {guest.name}# rdsx rail add {guest.address} "
              f"{guest.address_on(rails.SECOND)}")
    rails.add((a, b))
    a.run(rdsx(a, "ping", "--count", "1", b.address))
    paths.await_both((a, b))
    lines, before = cut_in_transfer(a, b, file)
    compare_sums(sha256(file), "".join(metered(lines, "sum")), "the cut")
    if not any(guest.counters()["lanes_failed_over"] for guest in (a, b)):
        raise LabError("no lane has failed over: the cut missed the transfer")
    times = list(map(float, metered(lines, "block")))
    print(f"  The longest pause between two blocks of {BLOCK >> 10} KiB: "
          f"{longest_gap_ms(times[:before])} ms before the cut, "
          f"{longest_gap_ms(times[before - 1:])} ms from then on.")


def run_demo(file: Path, device: str) -> None:
    expected = sha256(file)
    has_rails = not DEVICES[device].iommu
    with boot(device=device, rails=has_rails) as (a, b):
        a.use("rdsx")
        b.use("rdsx")
        for operation in ("Write", "Read"):
            show_transfer(a, b, file.resolve(), expected, operation)
        show_snapshots(a, b)
        if has_rails:
            show_failover(a, b)
        else:
            print(f"\nNo link is cut: the lab has only one {device} device.")
    print(f"\n{file.name} arrived intact by Write and by Read on {device}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--file", type=Path,
                        help="default: the guests' kernel image")
    add_device_option(parser, "rxe")
    arguments = parser.parse_args()
    try:
        run_demo(arguments.file or kernel.prepare().image, arguments.device)
    except LabError as error:
        sys.exit(f"demo: {error}")


if __name__ == "__main__":
    main()
