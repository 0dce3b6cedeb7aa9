# SPDX-License-Identifier: GPL-2.0-only
"""Move a file between two guests by RDMA, then show snapshots at work."""

import argparse
import hashlib
import shlex
import sys
from pathlib import Path

import kernel
from host import Host, Job, LabError
from lab import add_device_option, boot

PORT = 4000
SNAPSHOTS = 2000
PATIENCE_S = 120
SLOWEST_BYTES_PER_S = 1_000_000
COUNTERS = (
    "write_requests", "read_requests", "send_requests", "send_doorbells",
    "send_completions", "recv_completions", "registrations",
    "syncs_for_cpu", "syncs_for_device",
)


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


def show_transfer(a: Host, b: Host, file: Path, expected: str,
                  operation: str) -> None:
    print(f"\n{file.name} from {a.name} to {b.name} by RDMA {operation}")
    before_a, before_b = a.counters(), b.counters()
    arrived = move_file(a, b, file, operation)
    print(f"  SHA-256 of the file:     {expected}")
    print(f"  SHA-256 of what arrived: {arrived}")
    if arrived != expected:
        raise LabError(f"the sums differ after RDMA {operation}")
    print("  The sums match.\n")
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


def run_demo(file: Path, device: str) -> None:
    expected = sha256(file)
    with boot(device=device) as (a, b):
        a.use("rdsx")
        b.use("rdsx")
        for operation in ("Write", "Read"):
            show_transfer(a, b, file.resolve(), expected, operation)
        show_snapshots(a, b)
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
