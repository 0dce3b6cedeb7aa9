# SPDX-License-Identifier: GPL-2.0-only
"""Runs the tests: on this host, then on each setup of guests. Prints KTAP."""

import argparse
import importlib
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import build
import kernel
import lab
import leaks
import release
import schedule
import suite
from guest import Guest
from host import TREE, LabError, Skip, on_each, run_main, use_modules
from local import make
from suite import Result, Setup

UNIT = TREE / "tools/testing/unit"
PYTHON_TESTS = {"bench": TREE / "tools/testing/bench",
                "chaos": TREE / "tools/testing/chaos",
                "cost": TREE / "tools/testing/cost",
                "install": TREE / "tools/testing/install",
                "package": TREE / "python/tests",
                "selftests": build.SELFTESTS,
                "vm": TREE / "tools/testing/vm"}

Step = Callable[[Guest, Guest], list[Result]]


class Report:
    def __init__(self) -> None:
        self.passed = self.skipped = 0
        self.failures: list[str] = []
        print("KTAP version 1")

    @property
    def count(self) -> int:
        return self.passed + self.skipped + len(self.failures)

    def add(self, group: str, results: list[Result]) -> None:
        for result in results:
            line = f"{self.count + 1} {group}/{result.name}"
            if result.failed:
                self.failures.append(f"{group}/{result.name}")
                for text in result.log.splitlines():
                    print(f"# {text}")
                print(f"not ok {line}")
            elif result.skipped is not None:
                self.skipped += 1
                print(f"ok {line} # SKIP {result.skipped}")
            else:
                self.passed += 1
                print(f"ok {line}" + (f" # {result.seconds:.1f} s"
                                      if result.seconds >= 1 else ""))

    def finish(self) -> None:
        print(f"1..{self.count}")
        for name in self.failures:
            print(f"# failed: {name}")
        print(f"# {self.skipped} skipped, and not counted below")
        print(f"{self.passed} passed, {len(self.failures)} failed")


def select(group: str, tests: list[str], wanted: str | None) -> list[str]:
    """Each name is a part of a line of output, between slashes."""
    return [test for test in tests if wanted is None or any(
        f"/{name}/" in f"/{group}/{test}/"
        for name in wanted.replace(",", " ").split())]


def run_unit_program(program: str, wanted: str | None) -> list[Result]:
    tests = select(f"host/{program}", suite.list_tests(UNIT / program), wanted)
    if not tests:
        return []
    done = subprocess.run(
        [UNIT / program, *(f"-t{test}" for test in tests)], text=True,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return suite.parse(done.stdout, done.returncode, tests)


def run_python_tests(name: str) -> Result:
    start = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-B", "-m", "unittest", "discover", "-s",
         PYTHON_TESTS[name]], text=True,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return Result(name, bool(done.returncode), log=done.stdout,
                  seconds=time.monotonic() - start)


def run_on_host(report: Report, wanted: str | None, quick: bool) -> None:
    for program in build.test_programs(kernel.prepare(), UNIT):
        report.add(f"host/{program}", run_unit_program(program, wanted))
    names = [name for name in select("host/python", list(PYTHON_TESTS), wanted)
             if not (quick and name == "install")]
    with ThreadPoolExecutor() as pool:
        report.add("host/python", list(pool.map(run_python_tests, names)))


def program_step(setup: Setup, program: str, tests: list[str]) -> Step:
    def step(a: Guest, b: Guest) -> list[Result]:
        use_modules((a, b), setup.modules)
        return suite.run_program(a, b, setup, program, tests)
    return step


def case_step(name: str, case: Callable[[Guest, Guest], None]) -> Step:
    def step(a: Guest, b: Guest) -> list[Result]:
        if name.startswith("rdma_") and kernel.prepare().name != "newest":
            return [Result(name, skipped="needs rxe inside a namespace, "
                                         "which KERNEL=newest has")]
        use_modules((a, b), ("rdsx", "rdsx"))
        start = time.monotonic()
        try:
            case(a, b)
        except Skip as reason:
            return [Result(name, skipped=str(reason))]
        except AssertionError:
            return [Result(name, True, log=traceback.format_exc())]
        return [Result(name, seconds=time.monotonic() - start)]
    return step


def cases_in(file: str) -> dict[str, Callable[[Guest, Guest], None]]:
    return {name.removeprefix("test_"): case for name, case
            in vars(importlib.import_module(file)).items()
            if name.startswith("test_")}


def steps_for(setup: Setup, file: str, tests: list[str]) -> list[Step]:
    if file.endswith("_cases"):
        return [case_step(test, cases_in(file)[test]) for test in tests]
    return [program_step(setup, file, tests)] if tests else []


def check_schedule(tests: dict[str, list[str]]) -> None:
    """A test that is renamed or new must not drop out unseen."""
    named = {name for names in schedule.EVERYTHING.values() for name in names}
    if missing := set(tests) - named:
        raise LabError(f"{', '.join(missing)} runs nowhere: see schedule.py")
    for name in named.union(schedule.SLOW, *schedule.QUICK.values()):
        file, _, test = name.partition("/")
        if file not in tests or test and test not in tests[file]:
            raise LabError(f"schedule.py names {name}, which does not exist")


def plan(setup: Setup, names: tuple[str, ...], tests: dict[str, list[str]],
         wanted: str | None, quick: bool) -> list[tuple[str, Step]]:
    steps: list[tuple[str, Step]] = []
    for file in dict.fromkeys(name.partition("/")[0] for name in names):
        group = f"{setup}/{file}"
        chosen = [test for test in select(group, tests[file], wanted)
                  if f"{file}/{test}" in names or file in names
                  and not (quick and f"{file}/{test}" in schedule.SLOW)]
        steps += [(group, step) for step in steps_for(setup, file, chosen)]
    return steps


def without_release(report: Report, steps: list[tuple[str, Step]]
                    ) -> list[tuple[str, Step]]:
    for group in dict.fromkeys(group for group, _ in steps):
        if "release" in group:
            report.add(group, [Result("all", skipped=release.TOO_OLD)])
    return [(group, step) for group, step in steps if "release" not in group]


def needs_reboot(setup: Setup, guests: tuple[Guest, Guest]) -> bool:
    """Whether the next test would run on a guest that mainline has spoilt."""
    for guest, module in zip(guests, setup.modules):
        if "mainline" not in setup.modules and guest.is_stuck_with_mainline:
            return True
        # Lockdep stops at its first report, even a known one.
        if module == "rdsx" and kernel.prepare().is_debug and "0" in guest.run(
                "grep debug_locks: /proc/lockdep_stats"):
            return True
    return False


def check_for_leaks(guests: tuple[Guest, Guest]) -> None:
    ours = [guest for guest in guests if guest.loaded != "mainline"]
    use_modules(ours, ["none"] * len(ours))
    on_each(ours, leaks.check)


def run_boot(report: Report, setup: Setup,
             steps: list[tuple[str, Step]]) -> None:
    """Takes steps off the list. After a hang or a warning, the rest stay."""
    old = release.module() if any("release" in group
                                  for group, _ in steps) else ""
    start = time.monotonic()
    with lab.boot(setup.device, cpus=2, force_mr=setup.force_mr,
                  rails=setup.rails, single_port=setup.single_port) as (a, b):
        print(f"# {setup}: booted in {time.monotonic() - start:.0f} s")
        a.release_file = b.release_file = str(old)
        while steps:
            group, step = steps.pop(0)
            trouble, last = "", True
            try:
                report.add(group, step(a, b))
                last = not steps or needs_reboot(setup, (a, b))
                if last:
                    check_for_leaks((a, b))
            except LabError as error:
                trouble = "\n".join(
                    [str(error), *on_each((a, b), lab.blocked_tasks)])
            if a.new_trouble() + b.new_trouble():
                trouble += "\nthe kernel has complained"
            if trouble:
                report.add(group, [Result("guests", True, log=(
                    trouble + lab.consoles((a, b))))])
            if trouble or last:
                print(f"# {setup}: took {time.monotonic() - start:.0f} s")
                return


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--test", type=lambda text: text.strip().lower(),
                        help="programs, tests, or names as they are printed")
    parser.add_argument("--all", action="store_true",
                        help="not the quick suite; so too with either other")
    lab.add_device_option(parser, None)
    options = parser.parse_args()
    quick = not (options.all or options.test or options.device)
    if late := suite.late_guest():
        print(f"# guest {late} is late after each meeting")

    sys.path.append(str(build.SELFTESTS))
    tests = {name: suite.list_tests(build.SELFTESTS / name) for name
             in build.test_programs(kernel.prepare(), build.SELFTESTS)}
    tests |= {path.stem: list(cases_in(path.stem))
              for path in sorted(build.SELFTESTS.glob("*_cases.py"))}
    check_schedule(tests)
    print(make(TREE / "tools/testing/rogue"), end="")
    report = Report()
    if not options.device:
        run_on_host(report, options.test, quick)
    for setup, names in (schedule.QUICK if quick
                         else schedule.EVERYTHING).items():
        if kernel.prepare().is_debug and "rdsx" not in setup.modules:
            continue
        if options.device in (None, setup.device):
            steps = plan(setup, names, tests, options.test, quick)
            if steps and setup.device == "iommu" and kernel.prepare().is_old:
                report.add(str(setup), [Result(
                    "guests", skipped="needs a KERNEL later than 6.1")])
                continue
            if not release.builds():
                steps = without_release(report, steps)
            while steps:
                run_boot(report, setup, steps)

    if not report.count:
        raise LabError(f"no test is called {options.test!r} there: give a "
                       f"test's name, or one of {', '.join(tests)}")
    report.finish()
    return bool(report.failures)


if __name__ == "__main__":
    run_main("test", main)
