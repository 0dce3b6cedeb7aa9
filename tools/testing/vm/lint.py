# SPDX-License-Identifier: GPL-2.0-only
"""The linters on all code, and the type checkers on all but the tests."""

import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import build
import cycles
import kernel
import mutate
from host import TREE, LabError
from local import call, make

# Top to bottom. A file may include from its own layer and those below.
LAYERS = ("admin", "socket", "peer", "link", "lane", "port", "message",
          "memory", "verbs", "wire", "base")
CROSS: dict[str, list[str]] = {
    "x86": [], "arm64": ["ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-"]}


def files(*patterns: str) -> list[str]:
    names = call("git", "ls-files", "-z", "--cached", "--others",
                 "--exclude-standard", "--", *patterns, cwd=TREE)
    return [name for name in names.split("\0") if (TREE / name).is_file()]


def silent(output: str) -> None:
    if output.strip():
        raise LabError(output.rstrip())


def layers() -> None:
    upward = ""
    for name in files("net/rdsx/*/*.[ch]"):
        own = LAYERS.index(name.split("/")[2])
        for layer in re.findall(r'#include "(\w+)/',
                                (TREE / name).read_text()):
            if LAYERS.index(layer) < own:
                upward += f"{name} includes from {layer}/, above it\n"
    silent(upward)


def own_abi() -> None:
    silent("".join(f"{name} includes <linux/rds.h>, which differs on UEK\n"
                   for name in files("net/rdsx/*.[ch]", "include/trace/*.h")
                   if "#include <linux/rds.h>" in (TREE / name).read_text()))


def file_cycles() -> None:
    silent(cycles.report(TREE / "net/rdsx"))


def quirks() -> None:
    silent("".join(f"{name} reads a quirk, which only verbs/ may do\n"
                   for name in files("net/rdsx/*.[ch]", ":!net/rdsx/verbs")
                   # sysfs only has their names printed.
                   if re.search(r"(?<!rdsx_quirks_emit\(device)->quirks|"
                                r"rdsx_quirks_of", (TREE / name).read_text())))


def mutants() -> None:
    mutate.check_coverage()


def checkpatch() -> None:
    script = kernel.prepare().source / "scripts/checkpatch.pl"
    # The names of Python's C interface are not ours to choose.
    runs: list[tuple[list[str], list[str]]] = [
        (["*.[ch]", ":!python/*.c"], []),
        (["python/*.c"], ["--ignore=CAMELCASE"])]
    for patterns, leave in runs:
        silent(call("perl", script, "--no-tree", "--strict", "--quiet",
                    "--terse", "--show-types", "--no-summary", *leave,
                    "--file", *files(*patterns), cwd=TREE))


def module_types() -> None:
    linux = kernel.prepare()
    folder = build.output(linux) / "lint"
    shutil.rmtree(folder, ignore_errors=True)
    build.copy_module(folder)
    output = build.kbuild(linux, folder, "W=1", "C=2", "KCFLAGS=-Werror")
    # What sparse says of the kernel's own headers is not ours to mend.
    silent("\n".join(
        line for line in output.splitlines()
        if re.search(r"net/rdsx/\S+ (warning|error)|not up to date", line)))


def build_against(name: str, headers: Path, *arguments: str) -> set[str]:
    """Return the probes that have failed."""
    folder = TREE / "build" / f"lint-{name}"
    build.copy_module(folder)
    silent(make(headers, f"M={folder}", "W=1", "KCFLAGS=-Werror -g0",
                "CONFIG_DEBUG_INFO_BTF_MODULES=", *arguments))
    return set(re.findall(r"(\w+) 0\n",
                          (folder / "net/rdsx/probes.out").read_text()))


def other_kernels() -> None:
    if not kernel.is_debians():
        raise LabError("needs Debian 12's packages")
    for name in kernel.PACKAGED:
        if name != kernel.chosen():
            build_against(name, kernel.packaged(name).headers, "modules")
    for name, arguments in CROSS.items():
        headers = kernel.prepared("newest", name, *arguments)
        # A tree that is only prepared has no symbols to link against.
        failed = build_against(name, headers, *arguments, "net/rdsx/rdsx.o")
        # A probe with a mistake in it fails on every kernel.
        silent("".join(f"the probe {probe} fails on the newest kernel\n"
                       for probe in failed - {"RDSX_HAS_NO_SUCH_THING"}))


def sampler() -> None:
    """Nothing else in CI builds it."""
    folder = TREE / "build/lint-sampler"
    build.copy_source(TREE / "tools/testing/cost/kernel", folder)
    silent(build.kbuild(kernel.prepare(), folder, "W=1", "KCFLAGS=-Werror"))


def in_kernel_tree() -> None:
    if not kernel.is_debians():
        raise LabError("needs Debian 12's packages")
    folder = TREE / "build/lint-in-tree"
    source, options = folder / "linux", folder / "wanted.config"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    # Links are quick to make, and sed -i replaces those that it edits.
    call("cp", "-as", kernel.whole_source("newest"), source)
    make(TREE, "add-to-kernel", f"KDIR={source}")
    options.write_text(kernel.options_of("newest") + "CONFIG_RDSX=m\n")
    make(source, f"O={folder}/out", f"KCONFIG_ALLCONFIG={options}",
         "allnoconfig")
    make(folder / "out", "net/rdsx/rdsx.o")
    shutil.rmtree(folder)


def kernel_doc() -> None:
    script = kernel.prepare().headers / "scripts/kernel-doc"
    silent(call(script, "-none", *files("net/*.[ch]", "include/*.h",
                                        "tools/rdsx/*.[ch]"), cwd=TREE))


def tool_warnings() -> None:
    for folder in ("rdsx", "testing/bench", "testing/chaos", "testing/rogue",
                   "testing/cost"):
        silent(make(TREE / "tools" / folder, "--always-make"))
    for folder in ("unit", "selftests/net/rdsx"):
        silent(make(TREE / "tools/testing" / folder, "--always-make",
                    f"KSELFTEST_DIR={kernel.prepare().harness}"))


def fallible_calls() -> None:
    call(sys.executable, "-B", TREE / "tools/testing/faults/sites.py")


def shellcheck() -> None:
    call("shellcheck", ".ci/run", *files("*.sh", "*.bash"), cwd=TREE)


def luacheck() -> None:
    call("luacheck", "--no-color", ".", cwd=TREE / "tools/wireshark")


def flake8() -> None:
    call("flake8", *files("*.py"), cwd=TREE)


def mypy() -> None:
    source = [name for name in files("*.py")
              if "/selftests/" not in name and "/test_" not in name]
    call("mypy", "--strict", f"--cache-dir={TREE}/build/mypy", *source,
         cwd=TREE)


def manual() -> None:
    for name in files("*.rst"):
        call("rst2html", "--halt=warning", name, "/dev/null", cwd=TREE)
    make(TREE, "manual")


CHECKS: tuple[Callable[[], None], ...] = (
    layers, own_abi, file_cycles, quirks, mutants, checkpatch, module_types,
    other_kernels, in_kernel_tree, sampler, kernel_doc, tool_warnings,
    fallible_calls, shellcheck, luacheck, flake8, mypy, manual)


def main() -> int:
    failed = False
    for check in CHECKS:
        if sys.argv[1:] and check.__name__ not in sys.argv[1:]:
            continue
        try:
            check()
            print(f"lint: {check.__name__}: clean")
        except LabError as error:
            print(f"lint: {check.__name__}: {error}")
            failed = True
    return failed


if __name__ == "__main__":
    sys.exit(main())
