# SPDX-License-Identifier: GPL-2.0-only
"""Runs the rdsx tool on a host, and reads what it prints."""

import json
import re

from host import TREE
from support import WAIT_SECONDS, Program, tool

NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"
PATIENT = "--timeout 30"

KEEPER = """
rds = bound(sys.argv[1])
subscribe(rds, sys.argv[2])
print("keeping")
stay()
"""


def with_tool(host, script):
    """A copy is on the PATH, since other users may not reach the tree."""
    folder = "/run/tmp/bin" + ("" if host.tree == str(TREE) else "-release")
    return f"""
        [ -e {folder}/rdsx ] || install -D {tool(host)} {folder}/rdsx
        export PATH={folder}:$PATH
        {script}"""


def start(host, script):
    return host.start(with_tool(host, script))


def call(host, script):
    return start(host, script).wait(WAIT_SECONDS)


def text(host, script):
    return host.run(with_tool(host, script))


def documents(output):
    return [json.loads(line) for line in output.splitlines()]


def shown(host, arguments, prefix=""):
    document, = documents(text(host, f"{prefix} rdsx --json {arguments}"))
    return document


def fails(host, script, cause):
    status, output = call(host, script)
    assert status == 1 and re.fullmatch(f"rdsx: .*{cause}.*\n", output), (
        script, status, output)


def has(record, **expected):
    seen = {key: record.get(key) for key in expected}
    assert seen == expected, f"expected {expected} in {record}"


def only(records, **wanted):
    found = [record for record in records if wanted.items() <= record.items()]
    assert len(found) == 1, f"{len(found)} with {wanted} in {records}"
    return found[0]


def matches(output, *patterns):
    for pattern in patterns:
        assert re.search(f"^{pattern}$", output, re.M), (pattern, output)


def failure_in(output, problem):
    report = json.loads(output)
    has(report, healthy=False)
    finding = only(report["findings"], status="failed")
    has(finding, problem=problem)
    return finding


def diagnose(host, command, problem):
    status, output = call(host, f"{command} --json")
    assert status == 1, output
    return failure_in(output, problem)


def healthy(host, arguments=""):
    report = shown(host, f"doctor {PATIENT} {arguments}")
    has(report, healthy=True)
    return report["findings"]


def keeper(host, peer):
    """Wants a connection all the time."""
    return Program(host, KEEPER, host.address, peer.address)
