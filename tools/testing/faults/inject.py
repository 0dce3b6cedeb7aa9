# SPDX-License-Identifier: GPL-2.0-only
"""Fails each allocation and verbs call of the module in turn. Prints KTAP."""

import argparse
import errno
import itertools
import re
import shlex
import time
from collections.abc import Collection
from pathlib import Path

import kernel
import lab
import leaks
import plan
import sites
import suite
import variant
from guest import Guest
from host import LabError, run_main, use_modules
from local import call, make
from run_tests import Report
from sites import Site
from suite import Result

SCENARIO = Path(__file__).resolve().parent / "scenario/scenario"
# Between them they reach every site.
DEVICES = ("bounce", "siw", "iommu")
# More than the scenario's own bound on a trial, which explains itself better.
TRIAL_TIMEOUT = 150
PASSED = re.compile(r"(?m)^passed \S+ hits(.*)$")


class Bench:
    """Guest a runs the variant, against an ordinary rdsx on guest b."""

    def __init__(self, a: Guest, b: Guest, device: str) -> None:
        self.a, self.b, self.device = a, b, device
        self.sites = sites.find()
        self.injector, self.variant = variant.modules(kernel.prepare(),
                                                      self.sites)
        print(make(SCENARIO.parent), end="")

    def set_up(self) -> None:
        use_modules((self.a, self.b), ("none", "none"))
        self.b.use("rdsx")
        self.a.run(f"insmod {shlex.quote(str(self.injector))}")

    def tear_down(self) -> None:
        self.a.run("rmmod rdsx_faults")

    def play(self, trials: list[str]) -> tuple[list[str], str]:
        """Return the hits of each trial that passed, and why one did not."""
        setup = suite.Setup(self.device)
        arguments = shlex.join([str(self.variant), *trials])
        # A trial that fails leaves the variant loaded.
        self.a.loaded = None
        renew = shlex.quote(f"set -e\nrdma link delete {self.a.rdma_device}\n"
                            + self.a.model.add_command(0))
        jobs = [guest.start(f"export RDSX_RENEW_DEVICE={renew}\n"
                            + suite.command(guest, guest.partner, setup,
                                            SCENARIO, []) + f" {arguments}")
                for guest in (self.a, self.b)]
        ends = [job.wait(TRIAL_TIMEOUT * len(trials)) for job in jobs]
        passed = PASSED.findall(ends[0][1])
        if not any(status for status, _ in ends):
            self.a.loaded = "none"
            return passed, ""
        del passed[len(PASSED.findall(ends[1][1])):]
        return passed, "".join(
            f"{name}: exit {status}\n{re.split(PASSED, output)[-1].strip()}\n"
            for name, (status, output) in zip("ab", ends))

    def check_kernels(self, after: str, scan: bool = False) -> None:
        """What fails here would spoil every later trial, so it is the end."""
        try:
            self.a.use("none")
            leaks.check(self.a, scan=scan)
        except LabError as error:
            raise LabError(f"after {after}: {error}")
        if trouble := self.a.new_trouble() + self.b.new_trouble():
            raise LabError(f"a kernel has complained in {after}:\n{trouble}")

    def learn(self) -> plan.Hits:
        steps = call(SCENARIO, "--steps").split()
        passed, log = self.play([f"{step},0,0,{errno.ENOMEM},{step}/unharmed"
                                 for step in steps])
        if log:
            raise LabError(f"step {steps[len(passed)]} fails unharmed:\n{log}")
        self.check_kernels("the unharmed scenario")
        # The earlier steps must not meet the rail that b has heard of.
        self.b.use("none")
        self.b.use("rdsx")
        return {step: {self.sites[int(number)]: int(count) for number, count
                       in re.findall(r"(\d+):(\d+)", line)}
                for step, line in zip(steps, passed)}

    def inject(self, left: list[plan.Injection], report: Report) -> None:
        while left:
            passed, log = self.play([
                f"{one.step},{one.site.number},{one.hit},{one.error},{one}"
                for one in left])
            results = [Result(str(one)) for one in left[:len(passed)]]
            if log:
                results.append(Result(str(left[len(passed)]), True, log=log))
            report.add(f"{self.device}/faults", results)
            self.check_kernels("one of " + " ".join(
                result.name for result in results))
            left = left[len(results):]

    def reach(self, hits: plan.Hits) -> Result:
        reached = {site for counts in hits.values() for site in counts}
        log = ""
        for site in self.sites:
            reason = plan.excuse(site, self.device)
            if site in reached and reason:
                log += f"{site} is reached: take it out of OUT_OF_REACH\n"
            elif site not in reached and not reason:
                log += f"{site} is not reached: give the scenario a step\n"
            elif all(plan.excuse(site, device) for device in DEVICES):
                print(f"# no device reaches {site}: {reason}")
        return Result("every_site_is_reached", bool(log), log=log)


def run(a: Guest, b: Guest, device: str, report: Report | None = None,
        done: Collection[Site] = (), only: str = "") -> set[Site]:
    """Return the sites that were failed; those in done are left out.

    A failure goes into report, or raises LabError if there is none. A hang, a
    leak or a kernel's complaint always raises it. Guest b keeps rdsx loaded.
    """
    results = report or Report()
    bench = Bench(a, b, device)
    bench.set_up()
    hits = bench.learn()
    results.add(f"{device}/faults", [bench.reach(hits)])
    chosen = [one for one in plan.injections(hits, device)
              if one.site not in done and only in str(one)]
    for step, batch in itertools.groupby(chosen, lambda one: one.step):
        start = time.monotonic()
        bench.inject(list(batch), results)
        print(f"# {step} took {time.monotonic() - start:.1f} s")
    bench.tear_down()
    bench.check_kernels(f"the faults on {device}", scan=True)
    if not report and results.failures:
        raise LabError(f"failed: {' '.join(results.failures)}")
    return {one.site for one in chosen}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    lab.add_device_option(parser, None, ("rxe", *DEVICES))
    parser.add_argument("--test", default="", type=str.strip,
                        help="only injections whose printed name contains it")
    options = parser.parse_args()

    sites.find()  # before a boot is spent on it
    report = Report()
    done: set[Site] = set()
    for device in [options.device] if options.device else DEVICES:
        with lab.boot(device, cpus=2) as (a, b):
            try:
                done |= run(a, b, device, report, done, options.test)
            except LabError as error:
                raise LabError(str(error) + lab.consoles((a, b)))
    if not done:
        raise LabError(f"no injection's name contains {options.test!r}: give "
                       "a step, a file or a call, such as verbs/queue.c")
    report.finish()
    return bool(report.failures)


if __name__ == "__main__":
    run_main("faults", main)
