# SPDX-License-Identifier: GPL-2.0-only
"""The manual's commands and programs, as its pages have them."""

import contextlib
import re
import shlex

import manual
import shell
from cli import shown
from support import WAIT_SECONDS, modules, running, wait_until

# Calls the functions of rdsx(7): "HERE" fetches, and "HERE THERE" lends.
MAN_PAGE_MAIN = """
int main(int argc, char **argv)
{
    union rdsx_address here, there;
    struct rdsx_arrival done;
    char text[8] = "";
    int fd;

    assert(!rdsx_address_parse(argv[1], 4000, &here));
    assert((fd = rdsx_socket(&here)) >= 0);
    if (argc == 2) {
        fputs("bound\\n", stderr);
        assert(fetch(fd, text, sizeof(text)) == RDS_RDMA_SUCCESS);
        puts(text);
    } else {
        assert(!rdsx_address_parse(argv[2], 4000, &there));
        assert(!lend(fd, &there.v4, strcpy(text, "on loan"), sizeof(text)));
        assert(!rdsx_collect(fd, NULL, 0, &done, -1));
        assert(done.kind == RDSX_ITEM_DATAGRAM && !done.length);
    }
    return 0;
}
"""
MAN_PAGE_HEADERS = """
#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <librdsx.h>
"""


def type_in(guest, command, jobs):
    """Python shows each line at once on a terminal, but a job has none."""
    job = guest.start(f"""{shell.prompt_setup(guest)}
        PYTHONUNBUFFERED=1 exec bash --norc -c {shlex.quote(command)}""")
    jobs.callback(job.kill)
    return job


def await_output(job, expected, ends=True):
    """Return the cookies in it."""
    wait_until(lambda: (job.status(0), job.output()), lambda seen: (
        seen[0] is not None or not ends and manual.match(expected, seen[1])))
    status, output = job.status(0), job.output()
    found = manual.match(expected, output)
    assert found and status == (0 if ends else None), (
        f"{job.guest.name}: {job.command}\nhas status {status}, and says:\n"
        f"{output}\nbut the manual has:\n{expected}")
    return found.groups()


def test_tutorial(a, b):
    guests, last, cookies = {"a": a, "b": b}, {}, set()
    # As in a new "make shell", there is no association yet.
    with modules(a, b, "rdsx", "rdsx"), contextlib.ExitStack() as jobs:
        for step in manual.tutorial_steps():
            if step.command:
                last[step.guest] = type_in(guests[step.guest], step.command,
                                           jobs)
            cookies.update(await_output(last[step.guest], step.output,
                                        step.ends))
    assert len(cookies) == 1, f"the page speaks of one cookie: {cookies}"


def test_readme_program(a, b):
    server, client = (
        program.replace("10.0.0.1", a.address).replace("10.0.0.2", b.address)
        for program in manual.readme_programs())
    printed = re.search(r"print\(.*\)  # (.*\n)", client)[1]
    with contextlib.ExitStack() as jobs:
        job = type_in(b, f"python3 -c {shlex.quote(server)}", jobs)
        wait_until(lambda: shown(b, "ports"), lambda ports: (
            job.status(0) is not None
            or any(port["local_port"] == 4000 for port in ports)))
        await_output(job, "", ends=False)
        await_output(type_in(a, f"python3 -c {shlex.quote(client)}", jobs),
                     printed)


def test_man_page_example(a, b):
    program = shlex.quote(str(manual.compiled(
        "lend", MAN_PAGE_HEADERS + manual.man_page_example() + MAN_PAGE_MAIN)))
    with running(a, f"{program} {a.address}") as initiator:
        await_output(initiator, "bound\n", ends=False)
        b.run(f"{program} {b.address} {a.address}", WAIT_SECONDS)
        await_output(initiator, "bound\non loan\n")


def test_program_of_the_guide(a, b):
    peek = shlex.quote(str(manual.compiled("peek", manual.guide_code()[0])))
    for here, there in ((a.address, b.address),
                        (a.address6_on(0), b.address6_on(0))):
        with running(b, f"{peek} {there}") as server:
            await_output(server, "peek: serving\n", ends=False)
            said = a.run(f"{peek} {here} {there}", WAIT_SECONDS)
            assert said == "hello from the server's memory\n", said
