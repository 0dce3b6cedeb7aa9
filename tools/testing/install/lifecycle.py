# SPDX-License-Identifier: GPL-2.0-only
"""Installs rdsx in two clean guests, uses it, and removes it again.

In the test deb, guest a takes the Debian packages, and guest b clones the last
commit and runs make install. In the test rpm, the packages come from a clone
on the host: guest a installs them with rpm, and guest b only unpacks them.
Each test has its own pair of guests, which both build the module.
"""

import argparse
import shlex
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import kernel
import lab
import python_package
from debian import Archive
from guest import Guest
from host import TREE, LabError
from local import call, make

STEPS = Path(__file__).with_name("steps.sh")
# Without the cache, an emulated guest compiles for a long time.
PATIENCE_S = 2 * 3600
PROGRESS_S = 60
PORT = 4000
CACHE = TREE / "build/ccache"
URL = f"file://{TREE}"
RPM_CLONE = TREE / "build/rpm-clone"
PYTHON_PACKAGE = TREE / "build/python-package"

Step = tuple[str | Path, ...]
# The steps of guests a and b, which run at the same time.
Plan = list[tuple[Step, Step]]


def run_step(guest: Guest, step: Step) -> None:
    what, start = f"{guest.name}: {step[0]}", time.monotonic()
    print(f"{what} ...")
    job = guest.start(shlex.join(["sh", str(STEPS), *map(str, step)]))
    while job.status(PROGRESS_S) is None and not guest.gone:
        spent = time.monotonic() - start
        if spent > PATIENCE_S:
            break
        last = job.output().rstrip().rpartition("\n")[2]
        print(f"{what}: after {spent:.0f} s: {last}")
    status, output = job.wait(0)
    if status:
        raise LabError(f"{what}: exit {status}:\n{output.rstrip()}")
    print(f"{what}: ok, {time.monotonic() - start:.0f} s")


def run_on_both(plan: dict[Guest, Step]) -> None:
    """Ends at the first failure. The other step ends with its guest."""
    pool = ThreadPoolExecutor()
    steps = [pool.submit(run_step, *entry) for entry in plan.items()]
    pool.shutdown(wait=False)
    for step in as_completed(steps):
        step.result()


def version_of(tree: Path) -> str:
    return (tree / "version.mk").read_text().split()[-1]


def fill_cache(linux: kernel.Kernel, version: str, test: str) -> None:
    print("Filling the compiler's cache")
    call("unshare", "--map-root-user", "--mount", "sh", STEPS, "fill_cache",
         CACHE, URL, linux.headers, version, test)


def install_python_package() -> None:
    """On the host, where compiling it is quick."""
    print("Installing the Python package from the last commit")
    shutil.rmtree(PYTHON_PACKAGE, ignore_errors=True)
    python_package.install(f"git+{TREE.as_uri()}", PYTHON_PACKAGE)


def transfers(a: Guest, b: Guest, file: Path) -> Plan:
    at_a, at_b = f"{a.address}:{PORT}", f"{b.address}:{PORT}"
    return [(("send", at_b, file), ("receive", at_b, file)),
            (("receive", at_a, file), ("send", at_a, file))]


def run_in_guests(linux: kernel.Kernel, install: Plan, remove: Plan) -> None:
    make_root: Step = ("make_root", linux.modules, CACHE)
    with lab.boot(cpus=2) as (a, b):
        try:
            for on_a, on_b in [(make_root, make_root), *install,
                               *transfers(a, b, linux.image), *remove]:
                run_on_both({guest: step for guest, step
                             in ((a, on_a), (b, on_b)) if step})
            if a.new_trouble() + b.new_trouble():
                raise LabError("the kernel has complained")
        except LabError as error:
            raise LabError(f"{lab.consoles((a, b))}\n{error}")


def try_deb(linux: kernel.Kernel, dkms: Path) -> None:
    print("Building the Debian packages")
    make(TREE, "deb")
    packages = sorted((TREE / "build/deb").glob("*.deb"))
    fill_cache(linux, version_of(TREE), "deb")
    install_python_package()
    run_in_guests(linux, install=[
        (("install_dkms", dkms), ("clone", URL)),
        (("install_packages", *packages), ("make_install",)),
        (("load", "/updates/dkms/"), ("load", "/updates/rdsx.ko")),
    ], remove=[
        (("find_files", "/usr"), ("find_files", "/usr/local")),
        (("load_dissector",), ("load_dissector",)),
        (("develop", "/usr", PYTHON_PACKAGE),
         ("develop", "/usr/local", PYTHON_PACKAGE)),
        (("purge_packages",), ("make_uninstall",)),
        (("nothing_is_left",), ("nothing_is_left",)),
    ])
    print("The Debian packages and make install were used and removed.")


def try_rpm(linux: kernel.Kernel, dkms: Path) -> None:
    print("Building the RPMs in a clone")
    shutil.rmtree(RPM_CLONE, ignore_errors=True)
    call("git", "clone", "--quiet", "--depth=1", URL, RPM_CLONE)
    make(RPM_CLONE, "rpm")
    version = version_of(RPM_CLONE)
    packages = sorted((RPM_CLONE / "build/rpm").glob("*.rpm"))
    fill_cache(linux, version, "rpm")
    run_in_guests(linux, install=[
        (("install_dkms", dkms), ("install_dkms", dkms)),
        (("install_rpms", version, *packages),
         ("unpack_rpms", version, *packages)),
        (("load", "/updates/dkms/"), ("load", "/updates/dkms/")),
    ], remove=[
        (("find_files", "/usr"), ("find_files", "/usr")),
        (("erase_rpms",), ()),
        (("nothing_is_left",), ()),
    ])
    print("The RPMs were used, both installed and unpacked, and erased.")


TESTS = {"deb": try_deb, "rpm": try_rpm}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--test", choices=TESTS)
    wanted = parser.parse_args().test
    if not kernel.is_debians():
        raise LabError("needs Debian 12's packages")
    linux = kernel.prepare()
    # Installed here, it would act on this host's kernels.
    dkms, = Archive(TREE / "build/dkms").download("dkms")
    for name in [wanted] if wanted else TESTS:
        TESTS[name](linux, dkms)


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"test-install: {error}")
