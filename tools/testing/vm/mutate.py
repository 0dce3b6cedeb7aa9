# SPDX-License-Identifier: GPL-2.0-only
"""Removes each sync and each invalidation in turn; a test has to notice."""

import dataclasses
import re
import shutil
import sys
from pathlib import Path

import build
import kernel
import lab
import suite
from guest import Guest
from host import TREE, LabError, use_modules

SETUP = suite.Setup("bounce")
# Every call like these has to be removed by some mutant.
WATCHED = re.compile(
    r"(?m)^\t\s*(?:.*[ (])?(ib_dma_sync_\w+|sync_bytes|sync_buffer|kill_key|"
    r"rdsx_region_(?:sync|lend|announce|invalidated)|rdsx_recv_open|"
    r"rdsx_registrar_invalidate)\(")


@dataclasses.dataclass(frozen=True)
class Mutant:
    what: str
    file: str
    old: str  # how the call starts
    program: str = "dma_sync"
    hidden: str = ""  # why this lab cannot expose it

    def span(self, text: str) -> tuple[int, int]:
        if text.count(self.old) != 1:
            raise LabError(f"{self.file} has {text.count(self.old)} of "
                           f"{self.old!r}: bring mutate.py up to date")
        start = text.index(self.old)
        end = start + len(self.old)
        while text.count("(", start, end) != text.count(")", start, end):
            end += 1
        return start, end

    def apply(self, text: str) -> str:
        start, end = self.span(text)
        return text[:start] + "0" + text[end:]


REGION, PORT, POOL = "memory/region.c", "port/regions.c", "verbs/recv_pool.c"
TO_RECEIVE = "swiotlb copies nothing towards a buffer that only receives"
MUTANTS = (
    Mutant("every region sync for the CPU", REGION,
           "ib_dma_sync_single_for_cpu("),
    Mutant("every region sync for the device", REGION,
           "ib_dma_sync_single_for_device("),
    Mutant("every sync on request", REGION,
           "sync_bytes(region, offset, len, for_cpu"),
    Mutant("sync at registration", REGION, "rdsx_region_sync(region, 0,"),
    Mutant("sync when a cookie is passed on", PORT,
           "rdsx_region_sync(region, 0, region->len, false"),
    Mutant("the sync call", PORT, "rdsx_region_sync(region, offset,"),
    Mutant("sync before an event", PORT,
           "rdsx_region_sync(region, 0, region->len, true"),
    Mutant("sync before a message", REGION,
           "sync_bytes(region, offset, len, true"),
    Mutant("a message's handover", "port/inbox.c", "rdsx_region_announce("),
    Mutant("sync at release, first part", REGION, "sync_bytes(region, 0,"),
    Mutant("sync at release, second part", REGION,
           "sync_bytes(region, region->cpu_end,"),
    Mutant("sync before a region is a local buffer", "memory/borrow.c",
           "rdsx_region_lend("),
    Mutant("the same, one call down", REGION,
           "sync_bytes(region, offset, len, false"),
    Mutant("sync after a Read into a region", "memory/borrow.c",
           "rdsx_region_announce("),
    Mutant("invalidation and deregistration", REGION, "kill_key(region)",
           "ownership"),
    Mutant("local invalidation", REGION, "rdsx_registrar_invalidate(",
           "ownership"),
    Mutant("remote invalidation", "peer/frame.c",
           "key_to_invalidate(conn, message", "silent"),
    Mutant("taking note of a remote invalidation", "peer/rx.c",
           "rdsx_region_invalidated(", "silent"),
    Mutant("the unmapping that syncs an atomic's result", "memory/atomic.c",
           "ib_dma_unmap_page(", "atomic"),
    Mutant("the unmapping that syncs a Read's bytes", "memory/transfer.c",
           "rdma_rw_ctx_destroy(", "rdma"),
    Mutant("sync of staged bytes", "verbs/send_queue.c",
           "ib_dma_sync_single_for_device(", "datagram"),
    Mutant("sync of a received frame", POOL, "ib_dma_sync_single_for_cpu(",
           "datagram"),
    Mutant("the same, one call up", POOL,
           "sync_buffer(pool->pd->device, buffer, len, true", "datagram"),
    Mutant("the same, two calls up", "verbs/queue.c", "rdsx_recv_open(",
           "datagram"),
    Mutant("sync of a buffer before it is posted again", POOL,
           "ib_dma_sync_single_for_device(", "datagram", hidden=TO_RECEIVE),
    Mutant("the same, one call up", POOL,
           "sync_buffer(pool->pd->device, buffer, len, false", "datagram",
           hidden=TO_RECEIVE),
)


def check_coverage() -> None:
    source = TREE / "net/rdsx"
    for path in source.rglob("*.c"):
        text, name = path.read_text(), str(path.relative_to(source))
        starts = {mutant.span(text)[0] for mutant in MUTANTS
                  if mutant.file == name}
        for call in WATCHED.finditer(text):
            if call.start(1) not in starts:
                line = text.count("\n", 0, call.start(1)) + 1
                raise LabError(f"{name}:{line}: no mutant removes {call[1]}")


def build_mutants(linux: kernel.Kernel) -> list[Path]:
    """All before the boot, since the guests cache the host's files."""
    folder = build.output(linux) / "mutants"
    modules = []
    for number, mutant in enumerate(MUTANTS):
        build.copy_module(folder)
        path = folder / "net/rdsx" / mutant.file
        path.write_text(mutant.apply(path.read_text()))
        build.kbuild(linux, folder, "KCFLAGS=-w")
        modules.append(folder / f"{number}.ko")
        shutil.copy(folder / "net/rdsx/rdsx.ko", modules[-1])
    return modules


def first_failure(a: Guest, b: Guest, module: Path, program: str) -> str:
    use_modules((a, b), ("none", "none"))
    a.module_file = b.module_file = str(module)
    use_modules((a, b), ("rdsx", "rdsx"))
    for test in suite.list_tests(build.SELFTESTS / program):
        results = suite.run_program(a, b, SETUP, program, [test])
        if any(result.failed for result in results):
            return f"{program}/{test}"
    return ""


def main() -> int:
    check_coverage()
    linux = kernel.prepare()
    build.test_programs(linux, build.SELFTESTS)
    modules = build_mutants(linux)
    wrong = 0
    with lab.boot(SETUP.device, cpus=2) as (a, b):
        whole = Path(a.module_file)
        for program in sorted({mutant.program for mutant in MUTANTS}):
            if failure := first_failure(a, b, whole, program):
                raise LabError(f"{failure} fails with nothing removed")

        for mutant, module in zip(MUTANTS, modules):
            failure = first_failure(a, b, module, mutant.program)
            wrong += bool(failure) == bool(mutant.hidden)
            verdict = (f"caught by {failure}" if failure
                       else f"cannot be seen here: {mutant.hidden}"
                       if mutant.hidden else "NOT CAUGHT")
            print(f"{mutant.file}: without {mutant.what}: {verdict}")
    print(f"{len(MUTANTS)} mutants, {wrong} not as expected")
    return bool(wrong)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except LabError as error:
        sys.exit(f"mutate: {error}")
