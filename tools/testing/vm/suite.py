# SPDX-License-Identifier: GPL-2.0-only
"""Runs kselftests on a pair of guests, and reads their results."""

import dataclasses
import os
import re
import shlex
from pathlib import Path

import build
import drivers
import kernel
from guest import Guest
from host import LabError
from local import call
from models import Model

PROGRAM_TIMEOUT = 600
RESULT = re.compile(r"(ok|not ok) \d+ (?:\S+\.)?(\S+)(?: # SKIP ?(.*))?")


@dataclasses.dataclass
class Result:
    name: str
    failed: bool = False
    skipped: str | None = None  # the reason
    log: str = ""
    seconds: float = 0


@dataclasses.dataclass(frozen=True)
class Setup:
    """One way to boot the pair."""

    device: str
    force_mr: bool = False
    modules: tuple[str, str] = ("rdsx", "rdsx")
    rails: bool = False
    single_port: bool = False

    def may_skip(self, model: Model, reason: str) -> bool:
        """Any other skip means that a capability has gone missing."""
        return any(words in reason for words, expected in (
            ("needs iWARP", not model.is_iwarp),
            ("iWARP adds requests", model.is_iwarp),
            ("iWARP does not use", model.is_iwarp),
            ("an adapter that does atomics", not model.has_atomics),
            ("an atomic that the adapter lacks", model.has_masked_atomics),
            ("atomics by the CPU", model.has_atomics),
            ("or this module at both ends", len(set(self.modules)) > 1),
            ("userfaultfd", kernel.chosen() == "debug"),
            ("multishot recvmsg", drivers.is_5_10(kernel.prepare())),
            ("this release on side a", self.modules[0] != "rdsx"),
            ("an older initiator", self.modules[0] == "rdsx"),
            ("names the refused request",
             model.is_iwarp or model.blames_oldest),
            ("max_sgl_rd", not model.max_sgl_rd or self.force_mr),
            ("regions of 1 MiB", model.pages < 256),
            ("without bounce buffers", model.name == "bounce"),
            ("can stall a Write", not model.can_stall),
            ("lose an atomic's answer", not model.is_lab_rxe),
            ("MRs are recycled", not model.adapter or model.name == "awkward"),
            ("whose QPs take turns", model.adapter),
            ("no model on siw", model.is_iwarp and model.adapter),
            ("needs rdsx on", "mainline" in self.modules),
            ("a mainline peer", "mainline" not in self.modules),
            ("the same module on both", len(set(self.modules)) > 1),
        ) if expected)

    def __str__(self) -> str:
        if self.modules != ("rdsx", "rdsx"):
            return "-to-".join(self.modules) + (
                "" if self.device == "rxe" else f"+{self.device}")
        return (self.device + ("+force_mr" if self.force_mr else "")
                + ("+rails" if self.rails else "")
                + ("+single_port" if self.single_port else ""))


def parse(output: str, status: int, expected: list[str]) -> list[Result]:
    """One result for each expected test; a missing one is a failure."""
    found: dict[str, Result] = {}
    log, seconds = "", 0.0
    for line in output.splitlines():
        if match := RESULT.fullmatch(line):
            found[match[2]] = Result(match[2], match[1] != "ok", match[3], log)
            found[match[2]].seconds = seconds
            log = ""
        elif took := re.fullmatch(r"# took (\S+) s", line):
            seconds = float(took[1])
        else:
            log += line + "\n"
    results = [found.get(name, Result(name, True, log=f"no result\n{log}"))
               for name in expected]
    if status and not any(result.failed for result in results):
        results.append(Result("exit", True, log=f"status {status}\n{log}"))
    return results


def list_tests(program: Path) -> list[str]:
    # The harness ends a listing with the status that means "skipped".
    table = call("sh", "-c", '"$0" -l; true', program)
    return re.findall(r"(?m)^\w* +(\w+)$", table)


def late_guest() -> str:
    """The guest that pauses whenever the two sides of a test have met."""
    name = os.environ.get("LATE", "").strip().lower()
    if name not in ("", "a", "b"):
        raise LabError(f"LATE is {name!r}: set it to a guest, a or b")
    return name


def command(guest: Guest, peer: Guest, setup: Setup, program: Path,
            tests: list[str]) -> str:
    environment = {
        "SIDE": guest.name,
        "LOCAL": guest.address,
        "PEER": peer.address,
        "LOCAL2": guest.address_on(1),
        "PEER2": peer.address_on(1),
        "CONTROL": max(guest.address_on(1), peer.address_on(1)),
        "ALIAS": guest.alias,
        **{f"{whose}{suffix}": address
           for whose, host in (("LOCAL", guest), ("PEER", peer))
           for suffix, address in host.other_addresses.items()},
        "NETDEV": "eth0",
        "SPARE_SUBNET": "1",
        "FORCE_MR": "1" if setup.force_mr else "",
        "SEED": os.environ.get("SEED", ""),
        "LATE": "1" if guest.name == late_guest() else "",
        "BOUNCE": "1" if guest.model.name == "bounce" else "",
        "READ_SEGMENTS": str(guest.model.read_sges),
        "IOMMU": "1" if guest.model.iommu else "",
        "STALL": ("/sys/module/rdma_model/stall"
                  if guest.model.can_stall else ""),
        "LOSE_ANSWER": ("/sys/module/rdma_model/parameters/lose_answer"
                        if guest.model.is_lab_rxe else ""),
    }
    return shlex.join(
        ["env", *(f"RDSX_{name}={value}"
                  for name, value in environment.items() if value),
         str(program), *(f"-t{test}" for test in tests)])


def run_program(a: Guest, b: Guest, setup: Setup, program: str,
                tests: list[str]) -> list[Result]:
    path = build.SELFTESTS / program
    jobs = [b.start(command(b, a, setup, path, tests)),
            a.start(command(a, b, setup, path, tests))]
    merged: dict[str, Result] = {}
    for guest, job in zip((b, a), jobs):
        status, output = job.wait(PROGRAM_TIMEOUT)
        for result in parse(output, status, tests):
            both = merged.setdefault(result.name, Result(result.name))
            both.failed |= result.failed
            both.seconds = result.seconds
            if both.skipped is None:
                both.skipped = result.skipped
            if result.skipped and not setup.may_skip(guest.model,
                                                     result.skipped):
                both.failed = True
                result.log += f"must not be skipped here: {result.skipped}\n"
            both.log += re.sub(r"(?m)^(?=.)", f"{guest.name}: ", result.log)
    return list(merged.values())
