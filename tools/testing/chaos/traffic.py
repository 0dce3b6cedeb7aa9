# SPDX-License-Identifier: GPL-2.0-only
"""The workers on both guests: orders to them, and waits for their records."""

import contextlib
import shlex
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import kernel
import rails
from guest import Guest
from host import LabError
from progress import RESUME_MS, Progress
from records import LAYOUT, STREAMS, Event, Journal, Record, Role, unpack

FOLDER = Path(__file__).resolve().parent
ORDERS = "/run/tmp/chaos.orders"
LOG = "chaos.log"
PAIRS = 3
# Between a worker's bursts. The pairs then ask for most of what the guests can
# move. With more, the time to resume would be that of their own backlog.
TICK_MS, DEBUG_TICK_MS = 40, 240
TUNABLES = "/sys/module/rdsx/parameters"
# Beyond the checker's bounds, so that it can tell slow from hung.
PATIENCE_SECONDS = 3 * RESUME_MS / 1000
POLL_SECONDS = 0.02
# With no datagram for so long, mainline is taken to be stuck on a region.
SILENCE_SECONDS = 1


class Traffic:
    def __init__(self, guests: Sequence[Guest], journal: Journal,
                 seed: int) -> None:
        self.guests = guests
        self.journal = journal
        # Those with this module. Only they lose keys, processes or devices.
        self.rdsx_guests = [guest for guest in guests
                            if journal.module_of(guest.name) == "rdsx"]
        # Those that can carry the traffic.
        self.links = rails.LINKS if journal.rails else (rails.FIRST,)
        self.progress = Progress(journal)
        self.logs = {guest.name: bytearray() for guest in guests}
        self.counts: Counter[tuple[str, int, int]] = Counter()
        self.newest: dict[tuple[str, int, int], Record] = {}
        self.last_heard = time.monotonic()
        self.generation = 0
        self.last_pair = 0
        # Those with both workers, and the workers that have lost theirs.
        self.pairs: list[int] = []
        self.widows: list[tuple[Guest, int]] = []

        for guest in self.rdsx_guests:
            self.load(guest)
        for guest in guests:
            (guest.share / LOG).touch()
            guest.run(f"mkfifo {ORDERS}")
        tick_ms = DEBUG_TICK_MS if kernel.prepare().is_debug else TICK_MS
        self.foremen = [guest.start("exec " + shlex.join([
            str(FOLDER / "rdsx-chaos"), guest.address, guest.partner.address,
            journal.module_of(guest.name), str(len(journal.lanes)), str(seed),
            f"/run/share/{LOG}", str(int(journal.rails)), str(tick_ms)])
            + f" <>{ORDERS}") for guest in guests]
        # A FIFO forgets what is written before its reader has come.
        for guest in guests:
            guest.run(f": >{ORDERS}")

    def order(self, guest: Guest, name: str, pair: int = 0,
              value: int = 0) -> None:
        """Without a job, which would take far longer than the order."""
        guest.tell(f"write {ORDERS} {name} {pair} {value}")

    def read_logs(self) -> list[tuple[str, Record]]:
        news = []
        for guest in self.guests:
            log = self.logs[guest.name]
            with (guest.share / LOG).open("rb") as file:
                file.seek(len(log))
                data = file.read()
            data = data[:len(data) - len(data) % LAYOUT.size]
            log += data
            news += [(guest.name, record) for record in unpack(data)]
        return news

    def follow(self) -> None:
        for host, record in self.read_logs():
            self.progress.add(host, record)
            self.counts[host, record.pair, record.event] += 1
            self.newest[host, record.pair, record.event] = record
            if record.event == Event.RECEIVED:
                self.last_heard = time.monotonic()
            if record.event == Event.EXITED and not any(
                    self.counts[host, record.pair, event]
                    for event in (Event.KILLED, Event.CLOSING)):
                raise LabError(f"worker {host}{record.pair} has failed")
        if any(guest.gone for guest in self.guests):
            raise LabError("a guest has died")

    def wait(self, what: str, condition: Callable[[], bool],
             meanwhile: Callable[[], None] = lambda: None) -> None:
        end = time.monotonic() + PATIENCE_SECONDS
        self.follow()
        while not condition():
            if time.monotonic() > end:
                raise LabError(f"waited {PATIENCE_SECONDS:g} s for {what}")
            meanwhile()
            time.sleep(POLL_SECONDS)
            self.follow()

    def command(self, orders: Iterable[tuple[Guest, int, str]], answer: Event,
                value: int = 0) -> None:
        """Give each worker its order, and wait for a new record from each."""
        self.follow()
        before = {}
        for guest, pair, name in orders:
            key = guest.name, pair, answer
            before[key] = self.counts[key]
            self.order(guest, name, pair, int(value))
        names = " ".join(f"{host}{pair}" for host, pair, _ in before)
        self.wait(f"{answer.name} from {names}", lambda: all(
            self.counts[key] > count for key, count in before.items()))

    def to_all(self, name: str,
               pairs: Iterable[int]) -> list[tuple[Guest, int, str]]:
        return [(guest, pair, name) for pair in pairs for guest in self.guests]

    def end_workers(self, guest: Guest, orders: dict[int, str],
                    value: int = 0) -> None:
        """Their partners go on until the traffic has resumed."""
        self.command([(guest, pair, name) for pair, name in orders.items()],
                     Event.EXITED, value)
        for pair in orders:
            self.pairs.remove(pair)
            self.widows.append((guest.partner, pair))

    def distrust(self, guest: Guest) -> None:
        """Have it use no key of its partner's until that renews them."""
        self.generation += 1
        self.order(guest, "distrust", value=self.generation)
        pairs = self.pairs + [pair for host, pair in self.widows
                              if host is guest]

        def confirmed(pair: int) -> bool:
            record = self.newest.get((guest.name, pair, Event.DISTRUSTED))
            return record is not None and record.id == self.generation

        self.wait(f"the operations of {guest.name} to end",
                  lambda: all(map(confirmed, pairs)))

    def renew(self, guest: Guest) -> None:
        """Have it free all its regions."""
        self.generation += 1
        self.order(guest, "renew", value=self.generation)

    def free_mainline(self) -> None:
        """While it has a region, it cannot replace a broken connection."""
        if self.journal.mainline:
            self.distrust(self.guests[0])
            self.renew(self.guests[1])
            self.last_heard = time.monotonic()

    def free_mainline_if_silent(self) -> None:
        """A connection can break some time after the fault that doomed it."""
        if time.monotonic() - self.last_heard > SILENCE_SECONDS:
            self.free_mainline()

    def resume(self) -> None:
        """A fault has ended. Return once every stream has advanced."""
        fault = len(self.journal.expected)
        new = range(self.last_pair + 1,
                    self.last_pair + 1 + PAIRS - len(self.pairs))
        self.last_pair += len(new)
        self.journal.expected.append([*self.pairs, *new])
        for guest in self.guests:
            self.order(guest, "mark", value=fault)
        self.free_mainline()

        # A datagram for a port that is not yet bound would be dropped.
        self.command(self.to_all("open", new), Event.OPENED)
        for guest, pair, name in self.to_all("start", new):
            self.order(guest, name, pair)
        self.pairs += new
        self.wait("every stream to advance, and for earlier datagrams",
                  lambda: self.progress.has_resumed(fault),
                  self.free_mainline_if_silent)
        self.command([(guest, pair, "close") for guest, pair in self.widows],
                     Event.EXITED)
        self.widows.clear()

    def advance(self) -> None:
        """The same in the middle of a fault, under a mark of its own."""
        faults = self.journal.faults
        faults.insert(-1, f"during {faults[-1]}")
        self.resume()

    def announce_unplugging(self, guest: Guest) -> None:
        self.order(guest, "unplugged", value=len(self.journal.expected))

    @contextlib.contextmanager
    def sparing_a_rail(self) -> Iterator[None]:
        for guest in self.guests:
            self.order(guest, "spared", value=1)
        yield
        for guest in self.guests:
            self.order(guest, "spared", value=0)

    @contextlib.contextmanager
    def bystanders(self, offender: Guest, role: Role,
                   partner_role: Role) -> Iterator[None]:
        """The body runs while the misbehaviour has its effect."""
        self.last_pair += 1
        pair, partner = self.last_pair, offender.partner
        self.command([(partner, pair, "open")], Event.OPENED, partner_role)
        self.command([(offender, pair, "open")], Event.OPENED, role)
        self.order(partner, "start", pair)
        self.command([(offender, pair, "start")], Event.PROVOKED)
        yield
        for guest in offender, partner:
            self.command([(guest, pair, "close")], Event.EXITED)

    def total(self, counter: str) -> int:
        return sum(guest.counters()[counter] for guest in self.rdsx_guests)

    def drain(self) -> None:
        """Stop the traffic, and wait for all that is under way."""
        def is_drained(guest: Guest, pair: int) -> bool:
            return bool(self.counts[guest.name, pair, Event.QUIET]) and all(
                self.counts[guest.name, pair, sent]
                <= self.counts[guest.partner.name, pair, received]
                for sent, received in STREAMS)

        self.journal.drained = list(self.pairs)
        for guest, pair, name in self.to_all("drain", self.pairs):
            self.order(guest, name, pair)
        self.wait("the last datagrams and statuses",
                  lambda: all(is_drained(guest, pair) for guest in self.guests
                              for pair in self.pairs),
                  self.free_mainline_if_silent)

    def close(self) -> None:
        self.command(self.to_all("close", self.pairs), Event.EXITED)
        self.pairs.clear()

    def load(self, guest: Guest) -> None:
        """So that the workers' modest rates call for further lanes."""
        guest.use("rdsx")
        guest.run(f"echo 1 > {TUNABLES}/lane_load")
        if self.journal.rails:
            rails.add([guest])

    def unload(self, guest: Guest) -> None:
        """The time includes that of starting a shell and rmmod."""
        counters = guest.counters()
        self.journal.lanes_opened += counters["lanes_opened"]
        self.journal.sockets_moved += counters["sockets_moved"]
        if self.journal.rails:
            self.journal.path_failures += counters["path_failures"]
            self.journal.lanes_failed_over += counters["lanes_failed_over"]
        start = time.monotonic()
        guest.use("none")
        self.journal.rmmod_ms.append(round(1000 * (time.monotonic() - start)))
