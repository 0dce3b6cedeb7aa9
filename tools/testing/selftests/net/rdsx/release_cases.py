# SPDX-License-Identifier: GPL-2.0-only
"""The last release: beside this module, and its programs on this module."""

import shlex
from unittest import mock

import build
import example_cases
import probe_cases
import python_cases
import release
import tool_cases
import upgrade_cases
from cli import healthy, only, shown, text
from host import TREE
from local import call, make
from support import ping


def test_rolling_upgrade_beside_the_release(a, b):
    upgrade_cases.roll(a, b, "release", "release")


def test_rolling_upgrade_beside_rdsx(a, b):
    upgrade_cases.roll(a, b, "rdsx", "release")


def test_its_restart_fails_a_queued_operation(a, b):
    upgrade_cases.fail_operation_for_an_earlier_life(a, b, "release")


def test_longest_datagram_fails_alone(a, b):
    for how in "unposted", "posted":
        assert upgrade_cases.queue_long_datagram(a, b, how, "release") == (
            ["other", "EMSGSIZE"], 1)


def test_write_of_the_longest_datagram_is_withheld(a, b):
    upgrade_cases.withhold_write_of_an_overlong_datagram(a, b)


def with_its_programs(case, on="ab"):
    def run(a, b):
        hosts = [host for host in (a, b) if host.name in on]
        for host in hosts:
            host.tree = str(release.tree())
        try:
            case(a, b)
        finally:
            for host in hosts:
                del host.tree
    return run


def look_around(a, b):
    ping(a, b.address)
    healthy(a, b.address)
    assert only(shown(a, f"peers {b.address}"), local=a.address, tos=0)
    assert "datagrams_sent" in text(a, "rdsx stats")
    text(a, f"rdsx ports && rdsx regions && rdsx reset {b.address}")


test_its_tool_looks_and_acts = with_its_programs(look_around)
test_its_tool_sends = with_its_programs(tool_cases.test_odd_sizes, "a")
test_its_tool_receives = with_its_programs(tool_cases.test_odd_sizes, "b")
test_its_tool_publishes = with_its_programs(
    tool_cases.test_publish_counter, "a")
test_its_tool_watches = with_its_programs(tool_cases.test_publish_counter, "b")
test_its_tool_measures = with_its_programs(
    probe_cases.test_perf_reports_what_the_kernel_moved)
test_its_block_example = with_its_programs(
    example_cases.test_blocks_outlast_restarts)
test_its_listener_is_measured = with_its_programs(
    probe_cases.perf_against_an_earlier_listener, "b")
test_its_caller_measures = with_its_programs(
    probe_cases.test_perf_reports_what_the_kernel_moved, "a")


def its_script(library):
    """Those of the release need no package, and load librdsx themselves."""
    def script(host, path):
        return shlex.join(["env", f"LD_LIBRARY_PATH={library}/tools/rdsx",
                           "python3", "-S", f"{release.tree()}/{path}"])
    return mock.patch.object(python_cases, "script", script)


def test_its_datagram_example(a, b):
    with its_script(release.tree()):
        python_cases.test_datagrams_outlast_a_reload(a, b)


def test_its_snapshots_run_on_either_library(a, b):
    for library in release.tree(), TREE:
        with its_script(library):
            python_cases.test_snapshots_reach_the_watcher(a, b)


def test_its_binaries_run_on_this_library(a, b):
    old, folder = release.tree(), TREE / "build/release/dynamic"
    build.copy_source(old / "examples", folder)
    make(folder, f"RDSX_TREE={old}",
         f"RDSX_LIBS={old}/tools/rdsx/librdsx.so.1")
    start = ["env", f"LD_LIBRARY_PATH={TREE}/tools/rdsx"]
    assert f"=> {TREE}/tools/rdsx/librdsx.so.1" in call(
        *start, "ldd", folder / "block-client")

    def example(host, name):
        return shlex.join([*start, f"{folder}/{name}"])

    with mock.patch.object(example_cases, "example", example):
        example_cases.test_blocks_outlast_restarts(a, b)
        example_cases.test_request_of_a_dead_client(a, b)
