# SPDX-License-Identifier: GPL-2.0-only
"""A peer on b that breaks the rules; tools/testing/rogue/ has the cases."""

import re
import shlex

from support import DEBUGFS, running, wait_until

# Enough for four failures, each of which waits in vain.
GROUP_SECONDS = 240


def command(program, a, b, *arguments):
    return shlex.join([f"{a.tree}/tools/testing/rogue/{program}",
                       a.address, b.address, b.alias, *arguments])


def run_group(a, b, group):
    b.use("none")
    try:
        with running(a, command("witness", a, b)) as witness:
            said = wait_until(witness.output, lambda text: "\n" in text)
            assert said == "ready\n", said
            with running(b, command("rogue", a, b, group)) as rogue:
                status, output = rogue.wait(GROUP_SECONDS)
            assert status == 0 and re.search(r"(?m)^1\.\.[1-9]", output), (
                f"exit {status}\n{output}witness: {witness.output()}"
                + a.run(f"cat {DEBUGFS}/peers"))
    finally:
        # No later test should meet what a remembers of the rogue.
        a.use("none")


def test_handshakes(a, b):
    run_group(a, b, "handshakes")


def test_frames(a, b):
    run_group(a, b, "frames")


def test_keys(a, b):
    run_group(a, b, "keys")


def test_limits(a, b):
    run_group(a, b, "limits")


def test_flows(a, b):
    run_group(a, b, "flows")


def test_calls(a, b):
    run_group(a, b, "calls")


def test_rails(a, b):
    run_group(a, b, "rails")
