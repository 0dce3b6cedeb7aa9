# SPDX-License-Identifier: GPL-2.0-only
"""
Runs the kernel's own RDS selftests, unmodified, on rdsx.

Their wrapper, rds_run.sh, loads mainline's modules and skips if it cannot. So
test.py is started directly, with the arguments that the wrapper would give it.
"""

import re
import shlex
from pathlib import Path

import build
import kernel
import lab
from guest import Guest
from host import LabError, run_main
from local import call

# On top of the tests' own time limit, for their set-up and clean-up.
SLACK_SECONDS = 180


def find(pattern: str, text: str, what: str) -> int:
    found = re.search(pattern, text, re.MULTILINE)
    if not found:
        raise LabError(f"cannot find {what}")
    return int(found[1])


def compile_program(linux: kernel.Kernel, source: Path) -> Path:
    program = build.output(linux) / "upstream" / source.stem
    program.parent.mkdir(parents=True, exist_ok=True)
    call("gcc", "-O2", "-D_GNU_SOURCE", f"-I{linux.kselftest}", "-o", program,
         source)
    return program


def run(guest: Guest, seconds: int, *command: str | Path) -> str:
    """Print a test's TAP. Every test of its plan must pass; none may skip."""
    line = shlex.join(map(str, command))
    print(f"# {line}")
    status, output = guest.start(f"cd /run/tmp && exec {line}").wait(seconds)
    print(output, end="")
    if status:
        raise LabError(f"exit status {status}: {line}")
    planned = find(r"^1\.\.(\d+)$", output, f"the plan of {line}")
    passed = len(re.findall(r"(?m)^ok \d+ [^#\n]*$", output))
    if not planned or passed != planned:
        raise LabError(f"{passed} of {planned} passed: {line}")
    return output


def check_carrier(guest: Guest, datagrams: int) -> None:
    """rdsx has carried them all, and over RDMA connections."""
    if "rds" in guest.run("ls /sys/module").split():
        raise LabError("mainline's module has been loaded")
    counters = guest.counters()
    for name, least in (("datagrams_sent", datagrams),
                        ("datagrams_received", datagrams),
                        ("connections_made", 1), ("send_requests", 1),
                        ("recv_completions", 1)):
        print(f"# rdsx: {name} {counters[name]}")
        if counters[name] < least:
            raise LabError(f"rdsx has not carried the traffic: {name} is "
                           f"below {least}")


def run_tests(guest: Guest, folder: Path, programs: list[Path]) -> None:
    seconds = find(r"^timeout=(\d+)", (folder / "settings").read_text(),
                   "the tests' time limit")
    # test.py makes devices of its own, one of them with our device's name.
    guest.run("rdma link delete rxe0 && rdma link delete siw0")
    guest.run(f"{guest.modprobe} veth")
    guest.use("rdsx")

    for program in programs:
        run(guest, SLACK_SECONDS, program)
    output = run(guest, seconds + SLACK_SECONDS, "python3", "-u", "-B",
                 folder / "test.py", "--transport", "rdma", "-t", str(seconds))
    check_carrier(guest, find(r"^# done ([1-9]\d*)", output,
                              "how many datagrams test.py has sent"))
    guest.use("none")


def main() -> None:
    linux = kernel.prepare()
    folder = linux.kselftest / "net/rds"
    script = folder / "test.py"
    if not script.exists() or "--transport" not in script.read_text():
        raise LabError(f"the source of Linux {linux.release} has no RDS "
                       "selftests for RDMA: use KERNEL=newest")
    programs = [compile_program(linux, source)
                for source in sorted(folder.glob("*.c"))]

    with lab.boot("rxe", cpus=2) as guests:
        try:
            run_tests(guests[0], folder, programs)
            if guests[0].new_trouble():
                raise LabError("the kernel has complained")
        except LabError as error:
            raise LabError(f"{error}{lab.consoles(guests)}")
    print(f"The RDS selftests of Linux {linux.release} have passed on rdsx.")


if __name__ == "__main__":
    run_main("test-upstream", main)
