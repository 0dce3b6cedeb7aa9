#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only
"""Compares rdsx, mainline RDS and raw verbs, in the lab or on two hosts.

Needs tools/testing/vm on PYTHONPATH, as `make bench` arranges. Exits with 1
if a measurement failed; a missed target is a result, not a failure.
"""

import argparse
import re
import sys
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from ipaddress import IPv4Address
from pathlib import Path
from typing import Iterator

import kernel
import release
import report
import results
from bed import SPARE_ADDRESSES, Testbed
from host import LabError, SshHost
from lab import boot, consoles
from rows import SECTIONS, Machine, Row, Section, against_release
from runner import Opener, Runner
from workloads import Contention, RdsStress, rds_stress

TREE = Path(__file__).resolve().parents[3]
LAB_SPARES = IPv4Address("10.77.1.1")
LAB_MTU = 4096


@contextmanager
def open_lab(release_file: str, machine: Machine) -> Iterator[Testbed]:
    with boot(device=machine.device, cpus=machine.cpus, netem=machine.netem,
              force_mr=machine.force_mr,
              rails=machine.rails) as (client, server), \
            Testbed(client, server, LAB_SPARES) as bed:
        client.release_file = server.release_file = release_file
        if machine.device == "rxe" and bed.rdma_mtu() != LAB_MTU:
            raise LabError(f"the targets are for an RDMA MTU of {LAB_MTU}, "
                           f"not {bed.rdma_mtu()}; raise eth0's to 4200")
        try:
            yield bed
        finally:
            if client.new_trouble() + server.new_trouble():
                print(consoles((client, server)), file=sys.stderr)


def open_hosts(args: argparse.Namespace, _: Machine) -> Testbed:
    client, server = (SshHost(*host) for host in args.hosts)
    return Testbed(client, server, args.spare_addresses)


def host_argument(text: str) -> tuple[str, str]:
    destination, _, address = text.rpartition("=")
    if not destination or not re.fullmatch(r"\d+(\.\d+){3}", address):
        raise argparse.ArgumentTypeError(
            f"'{text}' is not SSH=ADDRESS, as in root@one=10.0.0.1")
    return destination, address


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--section", action="append", choices=[s.name for s in SECTIONS],
        help="run only this section; may be repeated")
    add("--rows", metavar="PATTERN", default="",
        help="run only rows whose name matches this regular expression")
    add("--list", action="store_true", help="name the rows and run nothing")
    add("--rounds", type=int, metavar="N", help="default: 5")
    add("--seconds", type=float, metavar="S",
        help="of each measurement; qperf and perftest round it up")
    add("--json", type=Path, metavar="PATH", default=TREE / "build/bench.json")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--against-release", action="store_true",
          help="compare each row with the last release instead, in the lab")
    where("--hosts", nargs=2, type=host_argument, metavar="SSH=ADDRESS",
          help="two real hosts, with the built checkout at the same path")
    add("--spare-addresses", type=IPv4Address, metavar="FIRST",
        help=f"with --hosts: the first of {SPARE_ADDRESSES} unused addresses "
        "that the second host may take, for idle associations")
    args = parser.parse_args()
    for name in ("rounds", "seconds"):
        if vars(args)[name] is not None and not 0 < vars(args)[name] <= 3600:
            parser.error(f"--{name} must be above 0 and at most 3600")
    try:
        args.rows = re.compile(args.rows)
    except re.error as error:
        parser.error(f"--rows is no regular expression: {error}")
    return args


def needs_release(row: Row) -> bool:
    return any(who.setup and "release" in (who.setup.client, who.setup.server)
               for who in row.baselines)


def lacking(section: Section, row: Row, args: argparse.Namespace) -> str:
    """What the row needs and does not have, or ""."""
    if args.against_release and section.is_new:
        return "what the last release does not have"
    if args.hosts and needs_release(row):
        return "the last release, which only the lab builds"
    if args.hosts and replace(row.machine, cpus=1) != Machine():
        return "a special boot of the lab"
    if (args.hosts and not args.spare_addresses and section.name == "scale"
            and row.name in ("associations", "memory")):
        return "--spare-addresses"
    if isinstance(row.subject.workload, RdsStress) and not rds_stress():
        return "rds-stress, of Oracle's rds-tools 2.0.7, on the PATH"
    if isinstance(row.subject.workload, Contention) and (
            args.hosts or kernel.chosen() != "debug"):
        return "the lock statistics of the lab's KERNEL=debug"
    return ""


def select(section: Section, args: argparse.Namespace,
           skipped: list[str]) -> Section:
    rows = []
    for row in section.rows:
        name = f"{section.name}/{row.name}"
        if not args.rows.search(name):
            continue
        if need := lacking(section, row, args):
            skipped.append(f"SKIPPED {name}: it needs {need}")
            print(skipped[-1], file=sys.stderr)
        else:
            rows.append(against_release(row) if args.against_release else row)
    return replace(section, rows=rows, rounds=args.rounds or section.rounds,
                   seconds=args.seconds or section.seconds)


def run(sections: list[Section], args: argparse.Namespace,
        skipped: list[str]) -> int:
    old = any(map(needs_release, (row for section in sections
                                  for row in section.rows)))
    opener: Opener = partial(open_lab, str(release.module()) if old else "")
    if args.hosts:
        opener = partial(open_hosts, args)
    tables = []
    with closing(Runner(opener)) as runner:
        for section in sections:
            tables.append(runner.run(section))
            results.save(tables, args.json)
            print(report.as_text(tables[-1]), flush=True)
    verdicts = [row.verdict() for table in tables for row in table.outcomes]
    print(*skipped,
          f"{verdicts.count('met')} met, {verdicts.count('MISSED')} missed, "
          f"{verdicts.count('FAILED')} failed, {len(skipped)} skipped; "
          f"results are in {args.json}", sep="\n")
    return int("FAILED" in verdicts)


def main() -> int:
    args = parse_arguments()
    skipped: list[str] = []
    sections = [select(section, args, skipped) for section in SECTIONS
                if not args.section or section.name in args.section]
    sections = [section for section in sections if section.rows]
    if not sections:
        sys.exit("bench: every matching row was skipped" if skipped
                 else "bench: no row matches; --list names them")
    if args.list:
        for section in sections:
            for row in section.rows:
                print(f"{section.name}/{row.name}")
        return 0
    try:
        return run(sections, args, skipped)
    except (LabError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
