# SPDX-License-Identifier: GPL-2.0-only
"""What an operator already has keeps working: qperf, and net.rds sysctls."""

import itertools
import re
import shlex

from module_cases import move_bytes
from support import (TUNABLES, WAIT_SECONDS, Program, modules, ping, running)

QPERF_ATTEMPTS = 3
QPERF_RESULTS = {"rds_bw": r"\bbw\s*=\s*([\d.]+) bytes/sec",
                 "rds_lat": r"\blatency\s*=\s*([\d.]+) ns"}
SYSCTLS = "/proc/sys/net/rds"
# By sysctl: its tunable, and mainline's default.
ALIASES = {
    "reconnect_min_delay_ms": ("reconnect_min_ms", 1),
    "reconnect_max_delay_ms": ("reconnect_max_ms", 1000),
    "max_unacked_packets": ("ack_messages", 8),
    "max_unacked_bytes": ("ack_bytes", 16777216),
    "ping_enable": ("answer_pings", 1),
    "ib/max_send_wr": ("send_depth", 256),
    "ib/max_recv_wr": ("recv_depth", 1024),
    "ib/max_unsignaled_wr": ("signal_interval", 16),
}

qperf_ports = itertools.count(19800)


def qperf(client, server, test):
    """
    qperf announces a TCP port before it listens on it. Only that refusal,
    which comes before any RDS socket exists, earns another attempt.
    """
    for _ in range(QPERF_ATTEMPTS):
        port = next(qperf_ports)
        with (running(server, f"qperf -lp {port}"),
              running(client, f"qperf {server.address} -lp {port} -ws 20 "
                              f"-to 20 -t 1 -uu -e 9 -vs {test}") as job):
            status, output = job.wait(WAIT_SECONDS)
        if "connect failed: Connection refused" not in output:
            break
    assert status == 0 and "errors" not in output, output
    result = re.search(QPERF_RESULTS[test], output)
    assert result and float(result[1]) > 0, output


def qperf_each_test(client, server):
    # qperf's one second must not go by while the connection is being made.
    ping(client, server.address)
    for test in QPERF_RESULTS:
        qperf(client, server, test)


def test_qperf(a, b):
    qperf_each_test(a, b)


def test_qperf_with_mainline(a, b):
    with modules(a, b, "rdsx", "mainline"):
        qperf_each_test(a, b)
        qperf_each_test(b, a)


class Alias:
    """A sysctl and its tunable."""

    def __init__(self, host, sysctl, descriptions):
        name, self.mainline_default = ALIASES[sysctl]
        self.host = host
        self.sysctl = f"{SYSCTLS}/{sysctl}"
        self.tunable = f"{TUNABLES}/{name}"
        found = re.search(rf"(?m)^{name}:.*\((\d+) to (\d+),", descriptions)
        assert found, f"modinfo gives no range for {name}"
        self.least, self.most = map(int, found.groups())

    def values(self, first="true"):
        """The sysctl's and the tunable's, after a command."""
        return tuple(map(int, self.host.run(
            f"{first} && cat {self.sysctl} {self.tunable}").split()))

    def check_write(self, path, value):
        seen = self.values(f"echo {value} > {path}")
        nearest = min(max(value, self.least), self.most)
        assert seen == (value, nearest), (path, value, seen)


def aliases(host):
    descriptions = host.run(f"modinfo -F parm {shlex.quote(host.module_file)}")
    return [Alias(host, sysctl, descriptions) for sysctl in ALIASES]


def test_sysctls_and_tunables_are_one(a, b):
    with modules(a, b, "rdsx", "none"):
        for alias in aliases(a):
            sysctl, tunable = alias.values()
            assert sysctl == tunable, (alias.sysctl, sysctl, tunable)
            alias.check_write(alias.sysctl, alias.least)
            alias.check_write(alias.tunable, alias.most)
            alias.check_write(alias.tunable, alias.least)
            alias.check_write(alias.sysctl, alias.most)


def test_sysctls_take_values_out_of_range(a, b):
    with modules(a, b, "rdsx", "none"):
        for alias in aliases(a):
            if alias.least > 0:
                alias.check_write(alias.sysctl, alias.least - 1)
            alias.check_write(alias.sysctl, alias.most + 1)
            alias.check_write(alias.tunable, alias.least)


def test_sysctls_take_mainline_defaults(a, b):
    with modules(a, b, "rdsx", "rdsx"):
        for alias in aliases(a):
            alias.check_write(alias.sysctl, alias.mainline_default)
        move_bytes(a, b, 25200)


def test_sysctls_refuse_junk(a, b):
    with modules(a, b, "rdsx", "none"):
        for alias in aliases(a):
            before = alias.values()
            # The shell's own echo does not say what went wrong.
            output = a.run("for junk in junk 12x; do LC_ALL=C env echo $junk "
                           f"> {alias.sysctl}; done; true")
            assert output.count("Invalid argument") == 2, (
                alias.sysctl, output)
            assert alias.values() == before, alias.sysctl


# Pongs keep their order: one for the first socket would precede the second's.
PING_UNTIL_ANSWERED = """
import fcntl, termios
first, second = bound(sys.argv[1]), bound(sys.argv[1])
first.sendto(b"ping", (sys.argv[2], 0))
while any(fcntl.ioctl(first, termios.TIOCOUTQ, bytes(4))):
    time.sleep(0.01)
print("acknowledged")
while not readable(second, 0.1):
    second.sendto(b"ping", (sys.argv[2], 0))
assert not readable(first, 0), "answered while ping_enable was 0"
"""


def test_ping_enable_stops_pongs(a, b):
    with modules(a, b, "rdsx", "rdsx"):
        b.run(f"echo 0 > {SYSCTLS}/ping_enable")
        with Program(a, PING_UNTIL_ANSWERED, a.address, b.address) as pinger:
            pinger.says("acknowledged")
            b.run(f"echo 1 > {SYSCTLS}/ping_enable")
            pinger.succeeds()


def test_sysctls_go_with_the_module(a, b):
    assert "rds" in a.run("ls /proc/sys/net").split()
    a.use("none")
    assert "rds" not in a.run("ls /proc/sys/net").split()
