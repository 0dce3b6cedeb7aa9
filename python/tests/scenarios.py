# SPDX-License-Identifier: GPL-2.0-only
"""Checks of the installed package, on the module and on its mock alike.

    scenarios.py HOST LINK_LOCAL [NAME...]

Starting Python is slow in a guest, so they are one program, and both ends of
each are on HOST. A request for DEAD stays in flight until it is cancelled.
"""

import asyncio
import contextlib
import errno
import gc
import mmap
import os
import signal
import sys
import threading
import time
import weakref

import rdsx
from rdsx import _channel
from rdsx._native import lib

HOST, LINK_LOCAL, *CHOSEN = sys.argv[1:]
DEAD = ("10.77.128.9", 4000)
PAGE = 4096
PATTERN = bytes(range(251)) * 200
# Long enough for a loop that spins to show; no result waits for it.
IDLE_SECONDS = 0.2


@contextlib.contextmanager
def raises(kind, words=""):
    try:
        yield
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__}")


def is_held(buffer):
    try:
        buffer.append(0)
    except BufferError:
        return True
    buffer.pop()
    return False


def is_registered(fd, cookie):
    return lib.rdsx_sync(fd, cookie, 0, 1, lib.RDSX_SYNC_FOR_CPU) == 0


@contextlib.contextmanager
def pair(kind=rdsx.Socket, **options):
    """A client, a server, and the server's region, which has PATTERN."""
    with kind(HOST, **options) as client, kind(HOST) as server:
        yield client, server, server.register(bytearray(PATTERN), events=True)


def leave_read(sock, buffer):
    with raises(TimeoutError, "cannot read from 10.77.128.9:4000 within 0 s"):
        sock.read(DEAD, 1, buffer, timeout=0)


async def attempts_while_idle(sock):
    channel, attempts = sock._channel, []
    pump = channel.pump
    channel.pump = lambda *arguments: attempts.append(pump(*arguments))
    await asyncio.sleep(IDLE_SECONDS)
    del channel.pump
    return len(attempts)


def check_addresses():
    for host, bound in ((f" {HOST}\n", HOST), (f"::FFFF:{HOST}", HOST),
                        ("[::1]", "::1"), (LINK_LOCAL, LINK_LOCAL)):
        with rdsx.Socket(host) as sock:
            assert sock.address.host == bound and sock.address.port > 1
    with rdsx.Socket(LINK_LOCAL) as sock:
        assert sock.resolve(("FE80::9", 7)) == (
            "fe80::9%" + LINK_LOCAL.partition("%")[2], 7)
    with rdsx.Socket("::1") as sock:
        sock.send(b"six", sock.address)
        assert sock.receive() == (b"six", sock.address, 0, 0)
        assert str(sock.address) == f"[::1]:{sock.address.port}"
    with rdsx.Socket("127.0.0.1") as sock:
        assert sock.resolve(("LocalHost", 7)) == ("127.0.0.1", 7)


def check_bad_input():
    for host in "", "4000", "10.1", "10.0.0.1:4000", "10.0.0.1\0", "a..b":
        with raises(ValueError, "is no host"):
            rdsx.Socket(host)
    for arguments, kind, words in (
            ((HOST, 65536), ValueError, "0 to 65535"),
            ((HOST, 1), OSError, "any port but 1"),
            (("0.0.0.0",), OSError, "the address of one host"),
            (("fe80::9",), OSError, "name the interface"),
            ((DEAD[0],), OSError, "the address of an RDMA device")):
        with raises(kind, words):
            rdsx.Socket(*arguments)
    with raises(ValueError, "tos is 256"):
        rdsx.Socket(HOST, tos=256)
    with pair() as (client, server, region):
        to, page = server.address, bytearray(PAGE)
        with raises(OSError, "choose another port"):
            rdsx.Socket(*to)
        with raises(OSError, "one family"):
            try:
                client.read(("::1", 7), region.cookie, page)
            finally:
                assert not is_held(page)
        for bad in f"{HOST}:7", (HOST, "7"), ("::1", 7, 0, 0):
            with raises(TypeError, "no host and port"):
                client.send(b"", bad)
        with raises(TypeError, "no host and port"):
            rdsx.Socket(to)
        with raises(OSError, "raise send_buffer"):
            client.send(bytes(2 << 20), to)
        for buffer, kind, words in ((b"fixed", TypeError, "read-only"),
                                    (memoryview(bytearray(4))[::2], TypeError,
                                     "gaps"),
                                    (bytearray(), ValueError, "empty"),
                                    ([page] * 1025, ValueError, "0 to 1024")):
            with raises(kind, words):
                client.read(to, region.cookie, buffer)
        with raises(ValueError, "offset is -1"):
            client.read(to, region.cookie, page, offset=-1)
        with raises(ValueError, "the length is 2"):
            region.part(len(region) - 1, 2)
        with raises(OSError, "read_only excludes"):
            client.register(page, read_only=True, write_only=True)
        assert not is_held(page)
    with raises(OSError, "the socket is closed"):
        client.receive()


def check_datagrams():
    with rdsx.Socket(HOST, timestamps=True) as server, rdsx.Socket(
            HOST, send_buffer=2 * len(PATTERN), linger=0) as client:
        with raises(TimeoutError):
            server.receive(timeout=0.01)
        region, before = client.register(PAGE), time.time_ns()
        client.send(b"", server.address)
        client.send([b"two ", b"", bytearray(b"pieces")], server.address,
                    region=region, confirm=True)
        client.send(PATTERN, server.address, zero_copy=True)
        got = [server.receive() for _ in range(3)]
        assert [each[:3] for each in got] == [
            (b"", client.address, 0),
            (b"two pieces", client.address, region.cookie),
            (PATTERN, client.address, 0)]
        assert all(each.time_ns >= before for each in got)
        device = client.device()
        assert device.name and device.max_transfer_bytes == 1 << 30


def check_regions():
    with rdsx.Socket(HOST) as sock, sock.register(PAGE) as region:
        assert bytes(region) == bytes(PAGE) and len(region) == PAGE
        region[:5] = b"hello"
        region.part(1, 4).part(1, 2)[1] = ord("L")
        assert region[:5] == b"helLo" and region[-1] == 0
        assert b"".join([region.part(0, 5)]) == b"helLo"
        region.part(0, 5).sync_for_device()


def check_reads_and_writes():
    with pair() as (client, server, region):
        to, cookie = server.address, region.cookie
        head, tail = bytearray(3), bytearray(PAGE)
        client.read(to, cookie, [head, bytearray(), tail], offset=7)
        assert head + tail == PATTERN[7:][:3 + PAGE]
        client.write(to, cookie, [b"ab", b"cd"], offset=9, message=b"",
                     confirm=True, repeatable=True)
        assert server.receive().data == b"" and region[9:13] == b"abcd"
        with client.register(PAGE) as local:
            client.read(to, cookie, local.part(100, 4), offset=9)
            assert local[99:105] == b"\0abcd\0"
            client.write(to, cookie, local, offset=PAGE)
            region.sync_for_cpu()
            assert region[PAGE:2 * PAGE] == local.memory
        with raises(TimeoutError):
            server.receive(timeout=0)  # those two were silent
        with server.register(PAGE, use_once=True) as once:
            client.write(to, once.cookie, b"once", message=b"done")
            assert server.receive().data == b"done" and once[:4] == b"once"
            assert not is_registered(server.fileno(), once.cookie)
        assert not once._registration.hold


def check_atomics():
    with pair() as (client, server, _), server.register(PAGE) as words:
        at = server.address, words.cookie
        assert client.fetch_add(*at, 0x1ff, offset=8) == 0
        assert client.fetch_add(*at, -0x100, offset=8) == 0x1ff
        assert client.fetch_add(*at, 0x102, offset=8, nocarry_mask=0x80) == 255
        assert client.compare_swap(*at, 7, 9, offset=8) == 0x101
        assert client.compare_swap(*at, 0x101, 0xabcd, offset=8) == 0x101
        assert client.compare_swap(*at, 0xcd, 0x1234, offset=8,
                                   compare_mask=0xff,
                                   swap_mask=0xff00) == 0xabcd
        assert client.fetch_add(*at, 0, offset=8, message=b"m") == 0x12cd
        assert server.receive().data == b"m"
        assert client.fetch_add(*at, 0) == 0


def check_batches_and_failures():
    with pair() as (client, server, region):
        # The peer's kernel checks for a large region, so nothing breaks.
        large, to = server.register(3 << 20), server.address
        page, batch = bytearray(PAGE), rdsx.Batch()
        with raises(rdsx.RemoteError, "check the cookie"):
            client.read(to, large.cookie, page, offset=len(large))
        assert not is_held(page)
        sums = [batch.fetch_add(to, large.cookie, 2) for _ in range(40)]
        read = batch.read(to, region.cookie, page)
        refused = batch.send(bytes(2 << 20), to)
        behind = batch.send(b"never", to)
        with raises(RuntimeError, "has not ended"):
            read.result()
        with raises(OSError, "raise send_buffer"):
            client.submit(batch)
        assert [each.result() for each in sums] == list(range(0, 80, 2))
        assert read.result() is None and page == PATTERN[:PAGE]
        with raises(OSError, os.strerror(errno.EMSGSIZE)):
            refused.result()
        with raises(rdsx.Cancelled):
            behind.result()
        with raises(RuntimeError, "has been submitted"):
            client.submit(batch)
        client.submit(rdsx.Batch())


def check_events():
    with pair() as (client, server, region):
        client.connect_peer(HOST)
        assert client.next_event() == (HOST, "up")
        for offset in range(0, 4000, 100):
            client.write(server.address, region.cookie, b"new", offset=offset,
                         immediate=True)
            with raises(TimeoutError):
                server.receive(timeout=0)  # collects the event
        unseen = set(range(0, 4000, 100))
        assert len(server._channel.inbox.changed.get(region.cookie, ())) <= 32
        while unseen:
            changed, offset, length = server.next_event()
            assert changed is region
            unseen -= set(range(offset, offset + length))
        assert region[3900:3903] == b"new"


def check_snapshots():
    with rdsx.Socket(HOST) as sock:
        reader = rdsx.SnapshotReader(sock, 16)
        assert reader.read() is None
        with rdsx.SnapshotWriter(HOST, sock.address, reader.cookie, 16,
                                 after=1 << 63) as writer:
            for number in range(20):
                writer.publish(b"value %d" % number)
            with raises(OSError, "keep values to 16 bytes"):
                writer.publish(bytes(17))
        assert reader.read() == (b"value 19", (1 << 63) + 20)
    with raises(ValueError, "closed"):
        reader.read()
    with raises(OSError, "closed"):
        writer.publish(b"")
    with raises(TimeoutError), rdsx.SnapshotWriter(HOST, DEAD, 1, 8) as writer:
        writer.publish(b"lost")
        writer.flush(timeout=0)


def check_threads_share_a_socket():
    with pair() as (client, server, _), server.register(PAGE) as words:
        olds, ends = [], []

        def add():
            for _ in range(10):
                olds.append(client.fetch_add(server.address, words.cookie, 1))

        def receive():
            ends.append(client.receive().data)
            with raises(OSError, "closed"):
                client.receive()
            ends.append("closed")

        receiver, *adders = threads = [
            threading.Thread(target=work, daemon=True)
            for work in (receive, add, add, add)]
        for thread in threads:
            thread.start()
        for thread in adders:
            thread.join()
        server.send(b"last", client.address)
        while not ends:
            time.sleep(0.01)
        client.close()
        receiver.join()
        assert sorted(olds) == list(range(30)) and ends == [b"last", "closed"]


async def check_tasks_share_a_socket():
    with pair(rdsx.AsyncSocket) as (client, server, region):
        pieces = [bytearray(100) for _ in range(50)]
        arrival = asyncio.ensure_future(client.receive())
        await asyncio.gather(*(
            client.read(server.address, region.cookie, piece, offset=100 * i)
            for i, piece in enumerate(pieces)))
        assert b"".join(pieces) == PATTERN[:5000]
        # A receive that is cancelled as its datagram comes loses nothing.
        await server.send(b"kept", client.address, zero_copy=True)
        arrival.cancel()
        await asyncio.wait([arrival])
        kept = (await client.receive() if arrival.cancelled()
                else arrival.result())
        assert kept.data == b"kept"
        event = asyncio.ensure_future(client.next_event())
        await asyncio.sleep(0)
        await client.aclose()
        with raises(OSError, "closed"):
            await event


async def check_unread_datagrams_stay_in_the_kernel():
    with pair(rdsx.AsyncSocket) as (client, server, region):
        for number in range(10):
            await server.send(bytes([number]), client.address, confirm=True)
        await client.read(server.address, region.cookie, bytearray(1))
        waiting = asyncio.ensure_future(client.read(DEAD, 1, bytearray(1)))
        assert await attempts_while_idle(client) < 5
        assert not client._channel.inbox.datagrams
        for number in range(10):
            assert (await client.receive()).data == bytes([number])
        await client.cancel(DEAD)
        with raises(rdsx.Cancelled):
            await waiting


async def fill(sock, to):
    """Return how many datagrams it took, and a send that has to wait."""
    for count in range(100):
        try:
            await sock.send(bytes([count]) * 1000, to, timeout=0)
        except TimeoutError:
            waiting = asyncio.ensure_future(sock.send(bytes([count]), to))
            assert await attempts_while_idle(sock) < 5 and not waiting.done()
            return count, waiting
    raise AssertionError("nothing holds the sender back")


async def check_congestion_holds_a_sender_back():
    with rdsx.AsyncSocket("127.0.0.1") as client, rdsx.AsyncSocket(
            "127.0.0.1", receive_buffer=PAGE) as server:
        count, waiting = await fill(client, server.address)
        await client.send(b"past it", client.address, timeout=0)
        for number in range(count + 1):
            assert (await server.receive()).data[0] == number
        await waiting


async def check_full_socket_holds_a_sender_back():
    with rdsx.AsyncSocket(HOST, send_buffer=2 * PAGE, linger=0) as sock:
        _, waiting = await fill(sock, DEAD)
        await sock.cancel(DEAD)
        await waiting


def check_hold_outlasts_a_time_out():
    with pair() as (client, server, region):
        page, pages = bytearray(PAGE), mmap.mmap(-1, PAGE)
        with memoryview(page) as view:
            leave_read(client, [view, pages])
        assert is_held(page)
        with raises(BufferError):
            pages.close()
        client.cancel(DEAD)
        assert not is_held(page)
        pages.close()

        with raises(TimeoutError):
            client.read(server.address, region.cookie, page, timeout=0)
        assert is_held(page)
        client.send(b"after the Read", server.address, confirm=True)
        assert not is_held(page) and page == PATTERN[:PAGE]


def check_hold_outlasts_all_references():
    with rdsx.Socket(HOST) as sock:
        buffers = [mmap.mmap(-1, 8 * PAGE) for _ in range(4)]
        read, written, sent, registered = map(weakref.ref, buffers)
        leave_read(sock, buffers.pop(0))
        with raises(TimeoutError):
            sock.write(DEAD, 1, buffers.pop(0), timeout=0)
        with raises(TimeoutError):
            sock.send(buffers.pop(0), DEAD, zero_copy=True, timeout=0)
        sock.register(buffers.pop(0))
        gc.collect()
        assert None not in (read(), written(), sent(), registered())
    gc.collect()
    assert {read(), written(), sent(), registered()} == {None}


async def check_hold_outlasts_its_task():
    with pair(rdsx.AsyncSocket) as (client, server, region):
        page = bytearray(PAGE)
        with raises(asyncio.TimeoutError):
            await asyncio.wait_for(client.read(DEAD, 1, page), 0.05)
        assert is_held(page)
        await client.cancel(DEAD)
        assert not is_held(page)

        # The loop collects this status, with no further call.
        with raises(TimeoutError):
            await client.read(server.address, region.cookie, page, timeout=0)
        while is_held(page):
            await asyncio.sleep(0.01)
        assert page == PATTERN[:PAGE]


def check_hold_outlasts_an_interrupt():
    with rdsx.Socket(HOST) as sock:
        page, main = bytearray(PAGE), threading.get_ident()

        def interrupt():
            while not sock._channel.listeners:
                time.sleep(0.01)
            # Python can miss a signal that comes just before it sleeps.
            with sock._channel.lock:
                signal.pthread_kill(main, signal.SIGINT)
                for ring in sock._channel.listeners:
                    ring()

        # A shell's background jobs ignore it.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with raises(KeyboardInterrupt):
            threading.Thread(target=interrupt, daemon=True).start()
            sock.read(DEAD, 1, page)
        assert is_held(page)
    assert not is_held(page)


def check_region_ends_after_its_operations():
    with rdsx.Socket(HOST) as sock:
        page = bytearray(PAGE)
        with sock.register(page) as region:
            leave_read(sock, region.part(8, 8))
        assert is_held(page) and is_registered(sock.fileno(), region.cookie)
        with raises(ValueError, "closed"):
            bytes(region)
        sock.cancel(DEAD)
        assert not is_held(page)
        assert not is_registered(sock.fileno(), region.cookie)


def check_views_outlive_their_region():
    with rdsx.Socket(HOST) as sock, sock.register(PAGE) as region:
        region.memory.release()
        views = region[:4], memoryview(region), region.part(0, 4).memory
        memory = weakref.ref(views[0].obj)
    del sock, region
    gc.collect()
    views[0][:] = b"mine"
    assert all(view[:4] == b"mine" for view in views)
    del views
    assert memory() is None


def ends_all_access(close):
    """With a second descriptor, close(2) itself would end nothing."""
    sock, page, lent = [rdsx.Socket(HOST)], bytearray(PAGE), bytearray(PAGE)
    copy, cookie = os.dup(sock[0].fileno()), sock[0].register(lent).cookie
    batch = rdsx.Batch()
    read = batch.read(DEAD, 1, page)
    with raises(TimeoutError):
        sock[0].submit(batch, timeout=0)
    assert is_held(page) and is_held(lent) and is_registered(copy, cookie)
    close(sock.pop())
    gc.collect()
    assert not is_registered(copy, cookie)
    with raises(rdsx.Cancelled):
        read.result()
    assert not is_held(page) and not is_held(lent)
    os.close(copy)


def check_close_ends_all_access():
    ends_all_access(rdsx.Socket.close)


def check_garbage_socket_ends_all_access():
    ends_all_access(lambda sock: setattr(sock, "cycle", sock))


def check_child_disturbs_nothing():
    with rdsx.Socket(HOST) as sock, sock.register(PAGE) as region:
        page = bytearray(PAGE)
        leave_read(sock, page)
        if not (child := os.fork()):
            with contextlib.suppress(BaseException):
                with raises(RuntimeError, "after fork"):
                    sock.receive(timeout=0)
                region.close()
                sock.close()
                os._exit(0)
            os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
        with raises(TimeoutError):
            sock.receive(timeout=0)  # would collect a status
        assert is_held(page) and is_registered(sock.fileno(), region.cookie)


def main():
    checks = {name.removeprefix("check_"): check
              for name, check in globals().items()
              if name.startswith("check_")}
    for name in CHOSEN or checks:
        print(name, flush=True)
        if coroutine := checks[name]():
            asyncio.run(coroutine)
        assert not _channel.channels, "a socket is open, or holds memory"
    print("all passed")


if __name__ == "__main__":
    main()
