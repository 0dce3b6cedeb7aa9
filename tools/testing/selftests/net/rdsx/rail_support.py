# SPDX-License-Identifier: GPL-2.0-only
"""What the cases with rails share: rail_load.c, and waits for paths."""

import contextlib
import itertools
import json
import shlex
import time

import build
import rails
from cli import only, shown, text
from host import LabError, on_each, use_modules
from leaks import pinned_pages
from models import MIB
from support import DEBUGFS, WAIT_SECONDS

# Far more than a standby lane's probes come to in WAIT_SECONDS.
LOAD_BYTES = MIB
# 9p pins a page or two for what programs print.
STRAY_PINS = 8

ports = itertools.count(27000)
# Those that are running, for diagnosis().
loads = []


def diagnosis(host):
    """The state of both hosts, while the fault is still there."""
    def of_host(host):
        return text(host, f"""
            rdsx rail list; rdsx peers; cat {DEBUGFS}/queues; rdsx stats
            rdma link; rdma resource show qp; true""")

    def of_end(end):
        return f"{end.name}: " + "\n".join(end.job.output().splitlines()[-12:])

    hosts = sorted((host, host.partner), key=lambda each: each.name)
    parts = [f"--- host {each.name} ---\n{state}"
             for each, state in zip(hosts, on_each(hosts, of_host))]
    parts += [of_end(end) for load in loads for end in load.ends]
    return "".join(f"\n{part}" for part in parts)


def expect(host, holds, complaint):
    assert holds, f"{host.name}: {complaint}{diagnosis(host)}"


def awaits(host, what, probe, accept):
    """As wait_until(), but it ends when a load fails, and tells more."""
    end = time.monotonic() + WAIT_SECONDS
    while not accept(seen := probe()):
        for load in loads:
            load.check_alive()
        expect(host, time.monotonic() < end,
               f"waited in vain for {what}: still {seen!r}")
        time.sleep(0.03)
    return seen


def unload(a, b):
    """That ends their rails too. The next case gets devices that work."""
    use_modules((a, b), ("none", "none"))
    on_each((a, b), rails.revive)


@contextlib.contextmanager
def fresh(a, b):
    """Each case of a boot with rails ends so, and so finds a new module."""
    try:
        yield
    finally:
        unload(a, b)


@contextlib.contextmanager
def railed(a, b):
    with fresh(a, b):
        rails.add((a, b))
        yield


@contextlib.contextmanager
def another_address(host, link):
    address = host.address_on(link) + "0"
    host.run(f"ip address add {address}/24 dev eth{link}")
    try:
        yield address
    finally:
        host.run(f"ip address flush to {address}/32")


def association(host, remote=None, tos=0):
    return only(shown(host, f"peers {remote or host.partner.address}"),
                tos=tos)


def paths(host, remote=None, tos=0):
    """By link. Pairs of rails that no link joins are left out."""
    links = {}
    for link in rails.LINKS:
        peer = host.partner
        far = link if peer.has_rail_link else rails.FIRST
        links[host.address_on(link), peer.address_on(far)] = link
        links[host.address6_on(link), peer.address6_on(far)] = link
    return {links[pair]: path
            for path in association(host, remote, tos).get("paths", [])
            if (pair := (path["rail"], path["remote_rail"])) in links}


def path_becomes(host, link, *states, **which):
    """Returns its record."""
    return awaits(
        host, f"the path on eth{link} to be {' or '.join(states)}",
        lambda: paths(host, **which).get(link, {}),
        lambda path: path.get("state") in states)


def all_up(*hosts):
    """Each has a path on either link, and no other."""
    for host in hosts:
        for link in rails.LINKS:
            path_becomes(host, link, "up")
        awaits(host, "just two paths", lambda: association(host),
               lambda now: len(now.get("paths", [])) == 2)


def carry_load(host, links=rails.LINKS):
    """Wait until the NICs of all these links have sent much."""
    before = {link: rails.bytes_sent(host, link) for link in links}
    awaits(host, "load on each of these links",
           lambda: {link: rails.bytes_sent(host, link) - before[link]
                    for link in links},
           lambda sent: min(sent.values()) >= LOAD_BYTES)


def connections_on(host, link):
    return [line for line in host.run("rdma resource show cm_id").splitlines()
            if f"dst-addr {host.partner.address_on(link)}:" in line]


def pins_return(host, before):
    awaits(host, f"about {before} pinned pages", lambda: pinned_pages(host),
           lambda now: now <= before + STRAY_PINS)


class End:
    """One process of rail_load."""

    def __init__(self, host, role, local, peer, port, *arguments):
        self.host = host
        self.name = f"the {role} on {host.name}, port {port}"
        self.fifo = f"/run/tmp/rail-{role}-{port}"
        self.tags = itertools.count()
        self.job = host.start("exec " + shlex.join(map(str, (
            build.SELFTESTS / "rail_load", role, self.fifo, local, peer, port,
            *arguments))))

    def lines(self):
        """The last one may be half written."""
        return self.job.output().split("\n")[:-1]

    def check_alive(self):
        if self.host.gone:
            raise LabError(f"{self.host.name}: a guest has died")
        expect(self.host, self.job.status(0) is None, f"{self.name} has ended")

    def says(self, start):
        """Wait for a line that starts so, and return the rest of it."""
        def found():
            return [line.removeprefix(start) for line in self.lines()
                    if line.startswith(start)]
        return awaits(self.host, f"{self.name} to say {start!r}", found,
                      bool)[0]

    def ask(self, verb="report"):
        tag = next(self.tags)
        self.host.tell(f"write {self.fifo} {tag} {verb}")
        return json.loads(self.says(f"{tag} "))


class Load:
    """Datagrams, Writes, Reads and atomics on a region of the host's partner.

    It has made a round on each socket by the time that its context is entered.
    """

    def __init__(self, host, sockets=4, block_kib=64, tos=0, addresses=None):
        self.host = host
        self.port = next(ports)
        self.arguments = self.port, tos, sockets, block_kib
        self.addresses = addresses or (host.address, host.partner.address)
        self.ends = []

    def start(self, host, role, local, peer):
        end = End(host, role, local, peer, *self.arguments)
        self.ends.append(end)
        end.says("ready")
        return end

    def __enter__(self):
        here, there = self.addresses
        loads.append(self)
        try:
            self.target = self.start(self.host.partner, "target", there, here)
            self.initiator = self.start(self.host, "initiator", here, there)
            self.advances(1)
            self.events_at_start = [
                awaits(end.host, "the event UP", lambda: end.ask()["events"],
                       lambda events: events["up"]) for end in self.ends]
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        loads.remove(self)
        for end in reversed(self.ends):
            end.job.kill()

    def check_alive(self):
        for end in self.ends:
            end.check_alive()

    def sockets(self):
        """The rounds that each has made, and the step that it is at."""
        return self.initiator.ask()["sockets"]

    def advances(self, rounds=2):
        """Of two, one begins and ends from now on."""
        goals = [made + rounds for made, _ in self.sockets()]
        awaits(self.host, f"the sockets to reach the rounds {goals}",
               self.sockets, lambda now: all(
                   made >= goal for (made, _), goal in zip(now, goals)))

    def pause(self):
        self.initiator.ask("pause")
        awaits(self.host, "the sockets to pause", self.sockets,
               lambda now: all(step == "paused" for _, step in now))

    def resume(self):
        self.initiator.ask("resume")
        self.advances()

    def events(self):
        """Those since the start, as the target and the initiator count."""
        return [{kind: count - start[kind]
                 for kind, count in end.ask()["events"].items()}
                for end, start in zip(self.ends, self.events_at_start)]

    def settle(self):
        """Pause, and account for each atomic. Returns the last report."""
        self.pause()
        report = self.initiator.ask("total")
        least, total = report["added"], report["total"]
        expect(self.host, least <= total <= least + report["dropped_atomics"],
               f"the word does not match the additions: {report}")
        expect(self.host, report["total_at_target"] == total,
               f"the target's CPU sees another word: {report}")
        return report

    def settle_after_failovers(self):
        """A rail was always left, so only what cannot be repeated is lost."""
        report = self.settle()
        expect(self.host, not report["dropped_repeatables"],
               f"Reads or repeatable Writes were dropped: {report}")
        expect(self.host,
               self.host.model.has_atomics or not report["dropped_atomics"],
               f"atomics that the kernel does were dropped: {report}")
        expect(self.host, not self.target.ask()["ghosts"],
               "the message of a dropped operation has arrived")
        events = self.events()
        expect(self.host, not any(any(each.values()) for each in events),
               f"there were peer events: {events}")
        return report

    def settle_undisturbed(self):
        report = self.settle_after_failovers()
        expect(self.host,
               not (report["dropped_writes"] or report["dropped_atomics"]),
               f"operations were dropped: {report}")
