# SPDX-License-Identifier: GPL-2.0-only
"""A model of Oracle's RDS on b; tools/testing/rogue/oracle_peer.c has the
cases."""

import re
import shlex

import release
from host import Skip
from support import DEBUGFS, running, wait_until

GROUP_SECONDS = 120
IDLE_SECONDS = 5 * 60 + GROUP_SECONDS
EXIT_SKIP = 4

# What each case must say of the last release.
FAULTS = {
    "heartbeats_b": r"a heartbeat has had no pong",
    "model_sends_a_page_more": r"has ended .*, with 1052672 bytes",
    "rdsx_sends_a_page_more": r"send \(1052672 bytes\): Message too long",
    "sum_and_cookie": r"at the socket, .* has the cookie",
    "old_sum_and_key": r"announced use-once region gives 0,",
    "model_offers_16384": r"the fragment size is 4096, not 16384",
    "model_accepts_16384": r"proposes version 3\.1 .* fragment size 0,",
    "crossing_rdsx_lower": r"both ends yield",
}


def command(host, program, *arguments):
    return shlex.join([f"{host.tree}/tools/testing/rogue/{program}",
                       *arguments])


def run_model(a, b, name, module="rdsx", seconds=GROUP_SECONDS):
    """Run a group or a case. Return the exit status and all that was said."""
    b.use("none")
    # The model numbers its datagrams from 1, as after a boot.
    a.use("none")
    a.use(module)
    # a's alias lies between b's two addresses.
    peer = command(b, "oracle_peer", a.alias, b.address, b.alias, name)
    try:
        with running(a, command(a, "oracle_app", a.alias)) as app:
            said = wait_until(app.output, lambda text: "\n" in text)
            assert said == "ready\n", said
            with running(b, peer) as model:
                status, output = model.wait(seconds)
            if status == EXIT_SKIP:
                raise Skip("Oracle's RDS has no iWARP")
            if status and module == "rdsx":
                output += (f"application: {app.output()}"
                           + a.run(f"cat {DEBUGFS}/peers"))
            return status, output
    finally:
        # No later test should meet what a remembers of the model.
        a.use("none")


def passes(a, b, name, seconds=GROUP_SECONDS):
    status, output = run_model(a, b, name, seconds=seconds)
    assert status == 0 and re.search(r"(?m)^1\.\.[1-9]", output), (
        f"exit {status}\n{output}")


def test_heartbeats(a, b):
    passes(a, b, "heartbeats")


def test_lengths(a, b):
    passes(a, b, "lengths")


def test_extensions(a, b):
    passes(a, b, "extensions")


def test_fragments(a, b):
    passes(a, b, "fragments")


def test_crossing(a, b):
    passes(a, b, "crossing")


def test_rdma(a, b):
    passes(a, b, "rdma")


def test_resets(a, b):
    passes(a, b, "resets")


def test_five_idle_minutes(a, b):
    passes(a, b, "idle", IDLE_SECONDS)


def test_last_release_has_each_fault(a, b):
    a.release_file = str(release.module())
    wrong = []
    for case, reason in FAULTS.items():
        status, output = run_model(a, b, case, "release")
        if status != 1 or not re.search(reason, output):
            wrong.append(f"{case} should fail with '{reason}', "
                         f"but exits {status}:\n{output}")
    assert not wrong, "\n".join(wrong)
