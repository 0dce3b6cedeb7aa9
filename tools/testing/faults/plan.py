# SPDX-License-Identifier: GPL-2.0-only
"""Which hit of which site fails, in which step of the scenario."""

import dataclasses
import errno
from collections.abc import Iterator

from host import LabError
from sites import Site

# By step, in the scenario's order: how often it reaches each site.
Hits = dict[str, dict[Site, int]]


@dataclasses.dataclass(frozen=True)
class Injection:
    step: str
    site: Site
    hit: int
    error: int = errno.ENOMEM

    def __str__(self) -> str:
        return (f"{self.step}/{self.site}/hit{self.hit}/"
                + errno.errorcode[self.error])


@dataclasses.dataclass(frozen=True)
class Also:
    """A caller, a hit or an error that unwinds in a way of its own."""
    step: str
    file: str
    call: str
    hits: tuple[int, ...] = (1,)
    error: int = errno.ENOMEM
    devices: str = "rxe bounce siw"


POST = "verbs/send_queue.c", "ib_post_send"
CONTEXT = "memory/transfer.c", "rdma_rw_ctx_init"
ROCE = "rxe bounce iommu"

# An operation has to outlast ENOMEM. Only another error may end it.
ALSO = (
    Also("connect", "verbs/recv_pool.c", "ib_create_srq", devices=ROCE),
    Also("accept", "peer/lanes.c", "kzalloc"),
    Also("accept", "verbs/queue.c", "ib_alloc_cq"),
    Also("accept", "verbs/queue.c", "rdma_rw_ctx_init"),
    Also("accept", *POST),
    Also("reset", "verbs/queue.c", "ib_modify_qp", (3,), devices=ROCE),
    Also("reset", "verbs/recv_pool.c", "kzalloc_node", devices=ROCE),
    Also("reset", "verbs/recv_pool.c", "ib_post_srq_recv", devices=ROCE),
    Also("register", "verbs/registrar.c", "ib_post_send", error=errno.EINVAL),
    Also("release", "verbs/registrar.c", "ib_post_send", (1, 2)),
    Also("map", "port/regions.c", "xa_store"),
    Also("send", "verbs/buffer.c", "alloc_pages_node", (1, 2)),
    Also("send", "verbs/buffer.c", "ib_dma_map_single", (1, 2)),
    Also("send", *POST),
    Also("receive", "verbs/shelf.c", "kmalloc", (1, 2)),
    Also("receive", "verbs/buffer.c", "alloc_pages_node", (1, 2)),
    Also("receive", "verbs/buffer.c", "ib_dma_map_single", (2,)),
    Also("repost", "verbs/recv_pool.c", "ib_post_srq_recv", devices=ROCE),
    Also("repost", "verbs/recv_pool.c", "ib_post_recv", devices="siw"),
    Also("zerocopy", "memory/pin.c", "pin_user_pages_fast", (1, 2),
         devices=ROCE),
    Also("zerocopy", "verbs/buffer.c", "alloc_pages_node"),
    Also("bind", "verbs/shelf.c", "kzalloc"),
    Also("ping", "verbs/shelf.c", "kmalloc"),
    Also("write", "memory/pin.c", "pin_user_pages_fast", (1, 2)),
    Also("write", "socket/cmsg.c", "kzalloc"),
    Also("write", *CONTEXT, (1, 2), errno.EINVAL),
    Also("write", *POST, error=errno.EINVAL),
    Also("read", *CONTEXT),
    Also("read", *POST, error=errno.EINVAL),
    Also("atomic", *POST, error=errno.EINVAL, devices=ROCE),
    Also("local_region", "socket/cmsg.c", "kzalloc"),
    Also("local_region", *POST, error=errno.EINVAL),
    Also("immediate", *CONTEXT),
    Also("large_region", "memory/pin.c", "pin_user_pages_fast", (2,)),
    Also("large_region", "memory/keys.c", "ib_map_mr_sg", (3,)),
    Also("large_region", "verbs/mr_pool.c", "ib_alloc_mr", (3,)),
    Also("large_region", "verbs/registrar.c", "ib_post_send", (2,)),
    Also("long_write", "memory/pin.c", "pin_user_pages_fast", (1, 3)),
    Also("loopback", "verbs/shelf.c", "kmalloc", (1, 2, 3, 4)),
    Also("loopback", "port/account.c", "__sk_mem_schedule"),
    Also("loopback", "port/congestion.c", "kzalloc"),
    Also("follow_lookup", "memory/tract.c", "kvmalloc_array"),
    Also("follow_lookup", "memory/stand_in.c", "alloc_page", (2,),
         devices="bounce"),
    Also("follow_lookup", "memory/keys.c", "kvcalloc"),
    Also("follow_lookup", "memory/keys.c", "ib_map_mr_sg"),
    Also("follow_lookup", "verbs/mr_pool.c", "ib_alloc_mr"),
    Also("follow_lookup", "verbs/registrar.c", "ib_post_send",
         error=errno.EINVAL),
    Also("follow_local", "memory/opening.c", "kvzalloc"),
)

# Whether these have a second hit is a matter of timing.
FIRST_HIT_ONLY = (("memory/opening.c", "kmalloc"), ("lane/paths.c", "kzalloc"))

# Devices, file, call (empty for all), and why those devices do not get there.
OUT_OF_REACH = (
    (ROCE, "verbs/scratch.c", "ib_alloc_mr", "only iWARP registers it"),
    (ROCE, "verbs/scratch.c", "ib_map_mr_sg", "only iWARP registers it"),
    ("rxe siw iommu", "memory/stand_in.c", "", "only bounce needs syncs"),
    (ROCE, "verbs/device.c", "ib_query_port", "only iWARP is tried out"),
    (ROCE, "verbs/recv_pool.c", "ib_post_recv", "RoCE shares its queue"),
    (ROCE, "verbs/caller.c", "kthread_create", "only siw's connect blocks"),
    ("siw", "verbs/recv_pool.c", "ib_post_srq_recv", "iWARP shares no queue"),
    ("siw", "message/loan.c", "", "siw takes no loans"),
    ("siw", "memory/atomic.c", "", "siw has no atomics"),
    ("siw", "verbs/own_atomic.c", "", "siw has no atomics"),
    ("rxe siw iommu", "memory/page_map.c", "dma_map_page_attrs",
     "only bounce maps single pages by the DMA API"),
    ("bounce iommu", "memory/page_map.c", "ib_dma_map_page",
     "for devices that bypass the DMA API"),
    *(("rxe bounce siw", "memory/page_map.c", call, "only behind an IOMMU")
      for call in ("sg_alloc_table_from_pages_segment", "dma_map_sgtable")),
    (f"{ROCE} siw", "verbs/buffer.c", "kmalloc_node", "only for large pages"),
)


def excuse(site: Site, device: str) -> str | None:
    for devices, file, call, reason in OUT_OF_REACH:
        if (device in devices.split() and file == site.file
                and call in ("", site.call)):
            return reason
    return None


def first_hits(hits: Hits) -> Iterator[Injection]:
    """In the first step to reach a site; the second hit has work to undo."""
    seen: set[Site] = set()
    for step, counts in hits.items():
        for site, count in counts.items():
            if site not in seen:
                seen.add(site)
                once = (site.file, site.call) in FIRST_HIT_ONLY
                for hit in (1, 2)[:1 if once else count]:
                    yield Injection(step, site, hit)


def further_hits(hits: Hits, device: str) -> Iterator[Injection]:
    for also in ALSO:
        if device not in also.devices.split():
            continue
        reached = [site for site, count in hits[also.step].items()
                   if (site.file, site.call) == (also.file, also.call)
                   and count >= max(also.hits)]
        if not reached:
            raise LabError(
                f"on {device}, step {also.step} does not make {also.file} "
                f"call {also.call} {max(also.hits)} times: mend the step, or "
                "ALSO in plan.py")
        for site in reached:
            for hit in also.hits:
                yield Injection(also.step, site, hit, also.error)


def injections(hits: Hits, device: str) -> list[Injection]:
    wanted = dict.fromkeys([*first_hits(hits), *further_hits(hits, device)])
    return sorted(wanted, key=lambda one: list(hits).index(one.step))
