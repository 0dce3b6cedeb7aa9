# SPDX-License-Identifier: GPL-2.0-only
"""Streams datagrams and RDMA between two guests under a schedule of faults."""

import argparse
import contextlib
import itertools
import random
import shlex
import shutil
import time
from pathlib import Path

import faults
import lab
import leaks
import paths
import release
from checker import Verdict, read_logs
from guest import Guest, GuestJob
from host import TREE, LabError, run_main, use_modules
from local import make
from records import Journal
from traffic import FOLDER, Traffic

SEEDS = 1 << 32
SLOW_SECONDS = 6
STATE = """
    cat /sys/kernel/debug/rdsx/peers /sys/kernel/debug/rdsx/counters
    cat /sys/kernel/debug/rdsx/queues /sys/kernel/debug/rdsx/pools
    rdma resource show qp; ip address show; tc -s qdisc show"""
# Each pong takes one receive buffer; these are two rounds of the largest pool.
# The first CPU keeps to lane 0.
PINGS = """
import os, socket, sys
os.sched_setaffinity(0, [0])
rds = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
rds.bind((sys.argv[1], 0))
for _ in range(700):
    rds.sendto(b"", (sys.argv[2], 0))
    rds.recv(1)
"""


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(SEEDS))
    lab.add_device_option(parser, "rxe")
    parser.add_argument("--peer", choices=("rdsx", "release", "mainline"),
                        default="rdsx", type=lambda text: text.strip().lower())
    parser.add_argument("--rails", action="store_true",
                        help="use two links, and cut them too")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--minutes", type=float, help="deal faults so long")
    length.add_argument("--faults", type=int,
                        help="deal so many; by default one of each kind")
    options = parser.parse_args()

    if not 0 <= options.seed < SEEDS:
        raise LabError(f"the seed is out of range: give 0 to {SEEDS - 1}")
    if any(limit is not None and not limit > 0
           for limit in (options.minutes, options.faults)):
        raise LabError("nothing would run: give a length above 0")
    if options.rails and options.peer != "rdsx":
        raise LabError("an older peer uses no rails: leave out PEER or RAILS")
    if options.peer == "mainline" and options.device != "rxe":
        raise LabError("mainline refuses siw, and cannot be asked to sync a "
                       "region on bounce: use the device rxe")
    if options.peer == "release" and options.device not in ("rxe", "siw"):
        raise LabError("the last release lacks the mendings for syncs and "
                       "for single drivers: use the device rxe or siw")
    return options


def check_kernels(traffic: Traffic) -> None:
    for guest in traffic.guests:
        if trouble := guest.new_trouble():
            raise LabError(f"the kernel of {guest.name} has complained:\n"
                           f"{trouble}")


def has_whole_pool(guest: Guest) -> bool:
    """That of lane 0, whose row is the first of those for lanes that are up.

    Further lanes share it, or have one that their traffic need not go round.
    They can keep it in use after its last spare is gone.
    """
    rows = guest.run("cat /sys/kernel/debug/rdsx/pools").splitlines()
    if len(rows) < 2:
        return False
    pool = dict(zip(rows[0].split(), rows[1].split()))
    depth, losses, circulating, spares = (
        int(pool[name])
        for name in ("depth", "losses", "circulating", "spares"))
    print(f"# {guest.name}: {circulating} receive buffers circulate in a "
          f"pool of {depth}, after {losses} possible losses")
    return circulating >= depth - max(losses - spares, 0)


def deal_faults(traffic: Traffic, options: argparse.Namespace) -> int:
    """Return how many seconds it took."""
    journal = traffic.journal
    kinds = faults.kinds_for(options.device, journal.peer, journal.rails)
    count = None if options.minutes else options.faults or len(kinds)
    journal.faults.append("start")
    traffic.resume()
    start = time.monotonic()
    for fault, dice in itertools.islice(faults.deal(kinds, options.seed),
                                        count):
        elapsed = time.monotonic() - start
        if options.minutes and elapsed > 60 * options.minutes:
            break
        if fault in faults.RENEWALS:
            traffic.wait("the traffic to take each receive buffer",
                         lambda: all(map(has_whole_pool, traffic.rdsx_guests)),
                         lambda: time.sleep(0.5))
        print(f"# {elapsed:6.1f} s: fault {len(journal.faults)}, "
              f"{fault.__name__}")
        journal.faults.append(fault.__name__)
        fault(traffic, dice)
        ended = time.monotonic()
        traffic.resume()
        if time.monotonic() - ended > SLOW_SECONDS:
            for guest in traffic.rdsx_guests:
                peers = guest.run("cat /sys/kernel/debug/rdsx/peers")
                print(f"#   slow to resume: {peers.splitlines()[-1]}")
        check_kernels(traffic)
    return round(time.monotonic() - start)


def check_pool(guest: Guest) -> None:
    guest.run(shlex.join(["python3", "-S", "-c", PINGS, guest.address,
                          guest.partner.address]))
    if not has_whole_pool(guest):
        raise LabError(f"{guest.name} has lost receive buffers")


def finish(traffic: Traffic) -> None:
    if traffic.journal.rails:
        paths.await_both(traffic.guests)
    traffic.drain()
    for guest in traffic.rdsx_guests:
        check_pool(guest)
    traffic.close()
    # Mainline and the last release stay: their rmmod can hang.
    for guest in traffic.rdsx_guests:
        traffic.unload(guest)
    for guest in traffic.rdsx_guests:
        leaks.check(guest)
    check_kernels(traffic)


def save_state(guest: Guest, folder: Path) -> None:
    try:
        state = guest.run(STATE, timeout=20) + lab.blocked_tasks(guest)
        if guest.has_rail_link:
            with contextlib.suppress(LabError):
                state += f"{paths.describe(guest)}\n"
    except LabError as error:
        state = str(error)
    (folder / f"{guest.name}.state").write_text(state)


def save_logs(traffic: Traffic, folder: Path) -> None:
    traffic.read_logs()
    traffic.journal.save(folder)
    for guest, foreman in zip(traffic.guests, traffic.foremen):
        (folder / f"{guest.name}.log").write_bytes(traffic.logs[guest.name])
        shutil.copy(guest.console, folder)
        assert isinstance(foreman, GuestJob)
        for line in foreman.output().splitlines():
            print(f"{guest.name}: {line}")


def run(options: argparse.Namespace, folder: Path) -> str:
    """Fill the folder. Return why the run broke off, if it did."""
    journal = Journal(options.peer, options.rails)
    old = release.module() if options.peer == "release" else ""
    print(make(FOLDER), end="")
    with lab.boot(options.device, cpus=2, rails=options.rails) as guests:
        guests[1].release_file = str(old)
        use_modules(guests, ("rdsx", options.peer))
        traffic = Traffic(guests, journal, options.seed)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            seconds = deal_faults(traffic, options)
            finish(traffic)
            journal.seconds = seconds
        except LabError as error:
            for guest in guests:
                save_state(guest, folder)
            return (f"in or after fault {len(journal.faults) - 1} "
                    f"({journal.faults[-1]}): {error}")
        finally:
            save_logs(traffic, folder)
    return ""


def main() -> int:
    options = parse_options()
    print(f"# seed {options.seed}, device {options.device}, "
          f"peer {options.peer}" + ", two rails" * options.rails)
    kind = "rails" if options.rails else options.peer
    folder = TREE / "build/chaos" / f"{options.device}-{kind}-{options.seed}"
    broken_off = run(options, folder)
    verdict = Verdict(Journal.load(folder), read_logs(folder))
    if broken_off:
        verdict.violations.insert(0, ("broken off", broken_off))
    print(verdict)
    if verdict.violations:
        print(f"chaos: failed with seed {options.seed}; the logs and consoles "
              f"are in {folder}")
        return 1
    shutil.rmtree(folder)
    print("chaos: passed")
    return 0


if __name__ == "__main__":
    run_main("chaos", main)
