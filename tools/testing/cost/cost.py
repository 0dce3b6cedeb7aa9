# SPDX-License-Identifier: GPL-2.0-only
"""Counts the instructions that rdsx and mainline spend on an operation."""

import dataclasses
import shlex
from pathlib import Path

import build
import kernel
import lab
from guest import Guest
from host import LabError, on_each, run_main
from local import make
from samples import Symbols, Tally, tally

FOLDER = Path(__file__).resolve().parent
# One nanosecond of the guest is one instruction, whatever the host is doing.
# With erms, its kernel copies and clears a byte at a time.
PROCESSOR = ["-accel", "tcg", "-icount", "shift=0",
             "-cpu", "qemu64,-cx16,+erms"]
# Or each sample would run the pending softirqs, and cut batches short.
KERNEL_ARGUMENTS = "threadirqs"
MODULES = ("rdsx", "mainline")
GROUPS = {"rdsx": "own", "rds": "own", "rds_rdma": "own", "ib_core": "core",
          "rdma_rxe": "rxe", "crc32_generic": "rxe"}
# With fewer, chance alone could part two runs' ratios by a tenth.
LEAST_SAMPLES = 2000
TOP_FUNCTIONS = 8
# Over each streamed byte: in and out, and the little that headers add.
MOST_PASSES = 2.2


@dataclasses.dataclass(frozen=True)
class Work:
    title: str
    kind: str
    size: int
    count: int
    target: float  # rdsx's share of mainline's instructions, at most

    @property
    def is_bulk(self) -> bool:
        """Elsewhere small copies of headers and structures would dominate."""
        return self.kind == "stream" and self.size >= 4096

    def verdict(self, ratio: float, passes: float) -> str:
        if self.is_bulk and passes > MOST_PASSES:
            return "MISSED: passes"
        return "met" if ratio <= self.target else "MISSED"


WORKS = (
    Work("64 B stream", "stream", 64, 120000, 0.5),
    Work("8 KiB stream", "stream", 8192, 50000, 0.6),
    Work("64 KiB stream", "stream", 65536, 10000, 0.5),
    Work("64 B round trip", "round_trip", 64, 24000, 0.8),
    Work("8 KiB Write, fresh region", "fresh_region", 8192, 15000, 0.9),
    Work("8 KiB Write, kept region", "kept_region", 8192, 40000, 0.8),
)
# On rdsx alone. The second's target is a multiple of the first.
SMALL_READS = Work("8 KiB Read, 1 MiB region", "small_reads", 8192, 150000, 1)
LARGE_READS = Work("8 KiB Read, 1 GiB region", "large_reads", 8192, 150000,
                   1.1)
Tallies = dict[str, Tally]


def load(guest: Guest, work: Work, count: int) -> str:
    return shlex.join([str(FOLDER / "load"), work.kind, str(work.size),
                       str(count), guest.address, guest.alias])


def build_sampler() -> Path:
    linux = kernel.prepare()
    folder = build.output(linux) / "cost"
    build.copy_source(FOLDER / "kernel", folder)
    print(build.kbuild(linux, folder), end="")
    return build.stripped(folder / "rdsx_sampler.ko", folder / "sampler.ko")


def measure(guest: Guest, sampler: Path, symbols: Symbols,
            work: Work) -> Tallies:
    print(f"# {guest.loaded}: {work.title}\n", end="")
    period = guest.run(f"""set -e
        {load(guest, work, 100)}
        insmod {shlex.quote(str(sampler))}
        {load(guest, work, work.count)}
        cp /sys/kernel/debug/rdsx_samples /run/tmp/samples
        cat /sys/module/rdsx_sampler/parameters/period
        rmmod rdsx_sampler
        mv /run/tmp/samples /run/share""", timeout=900)
    if trouble := guest.new_trouble():
        raise LabError(f"the kernel has complained:\n{trouble}")
    tallies = tally((guest.share / "samples").read_bytes(), int(period),
                    symbols, GROUPS)
    if tallies["own"].instructions <= LEAST_SAMPLES * int(period):
        raise LabError(f"{work.title}: too few samples are {guest.loaded}'s: "
                       "raise its count in cost.py")
    return tallies


def print_table(results: dict[str, dict[Work, Tallies]]) -> None:
    print(f"\n{'':26}{'Own instructions':>24}{'Passes':>18}"
          f"{'RDMA core':>18}{'rxe':>20}\n{'Per operation':26}"
          f"{'mainline':>9}{'rdsx':>8}{'ratio':>7}"
          + f"{'mainline':>11}{'rdsx':>7}" * 2
          + f"{'mainline':>11}{'rdsx':>9}{'Target':>9}  Verdict")
    for work in WORKS:
        both = results["mainline"][work], results["rdsx"][work]
        own, core, rxe = ([each[group].instructions / work.count
                           for each in both]
                          for group in ("own", "core", "rxe"))
        passes = [each["own"].bytes_passed / work.count / work.size
                  for each in both]
        shown = [f"{each:.1f}" if work.is_bulk else "-" for each in passes]
        print(f"{work.title:26}{own[0]:9,.0f}{own[1]:8,.0f}"
              f"{own[1] / own[0]:7.2f}{shown[0]:>11}{shown[1]:>7}"
              f"{core[0]:11,.0f}{core[1]:7,.0f}{rxe[0]:11,.0f}{rxe[1]:9,.0f}"
              f"   <= {work.target}  "
              + work.verdict(own[1] / own[0], passes[1]))


def print_functions(results: dict[str, dict[Work, Tallies]]) -> None:
    for work in WORKS:
        print(f"\n{work.title}\n{'    rdsx':50}mainline")
        owns = [results[module][work]["own"] for module in MODULES]
        columns = [[*list(own.work().items())[:TOP_FUNCTIONS],
                    ("(copies and clearing, counted apart)", own.copying)]
                   for own in owns]
        for row in zip(*columns):
            print("".join(f"{instructions / work.count:8,.0f} {function:37.37}"
                          for function, instructions in row).rstrip())


def print_reads(results: dict[Work, Tallies]) -> None:
    small, large = (results[work]["own"].instructions / work.count
                    for work in (SMALL_READS, LARGE_READS))
    print(f"\n{SMALL_READS.title:26}{small:17,.0f}\n"
          f"{LARGE_READS.title:26}{large:17,.0f}{large / small:7.2f}"
          f"   <= {LARGE_READS.target}  "
          + LARGE_READS.verdict(large / small, 0))


def measure_all(guest: Guest, sampler: Path) -> dict[Work, Tallies]:
    guest.use(MODULES[guest.index])
    symbols = Symbols(guest.run("cat /proc/kallsyms", timeout=300))
    reads = (SMALL_READS, LARGE_READS) if guest.loaded == "rdsx" else ()
    return {work: measure(guest, sampler, symbols, work)
            for work in WORKS + reads}


def main() -> None:
    print(make(FOLDER), end="")
    sampler = build_sampler()
    # Each guest has one module, and talks to itself alone.
    with lab.boot(processor=PROCESSOR, netem=False,
                  arguments=KERNEL_ARGUMENTS) as guests:
        results = dict(zip(MODULES, on_each(
            guests, lambda guest: measure_all(guest, sampler))))
    print_functions(results)
    print_table(results)
    print_reads(results["rdsx"])


if __name__ == "__main__":
    run_main("cost", main)
