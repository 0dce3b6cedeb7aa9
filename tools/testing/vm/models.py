# SPDX-License-Identifier: GPL-2.0-only
"""The lab's devices: rxe and siw as they are, and as models of adapters."""

import dataclasses
from dataclasses import replace

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
# enum rdma_driver_id
DRIVER_IDS = {"mlx5": 1, "mlx4": 2, "cxgb4": 4, "bnxt_re": 6, "ocrdma": 7,
              "irdma": 9, "vmw_pvrdma": 10, "qedr": 11, "hns": 12, "hfi1": 15,
              "erdma": 19, "ionic": 21}
# Bits of enum ib_wr_opcode.
PLAIN_ATOMICS = 1 << 5 | 1 << 6
LOCAL_INV = 1 << 7
MASKED_ATOMICS = 1 << 12 | 1 << 13
# Only a boot with rails has this link. Its device is of the same kind as 0's.
RAIL_LINK = 2


@dataclasses.dataclass(frozen=True)
class Model:
    """All fields but the first two are parameters of rdma_model.ko."""

    name: str  # of the driver, where it is a model of one
    base: str = "rxe"
    # Without this, only the next three fields count.
    adapter: bool = True
    iommu: bool = False  # it has to be behind a strict one
    max_segment: int = GIB
    max_sgl_rd: int = 0

    send_sges: int = 30
    recv_sges: int = 30
    shared_sges: int = 30  # 0: it has no shared receive queue
    read_sges: int = 30
    inline_bytes: int = 0
    pages: int = 512  # that it offers in an MR
    sound_pages: int = 0  # if not 0: a longer list is registered wrongly
    page_sizes: int = 0x7ffff000
    atomics: int = 1  # that it reports: 0 none, 1 plain, 2 masked too
    refused_opcodes: int = MASKED_ATOMICS

    refuses_atomic_right: bool = False
    refuses_shared: bool = False  # though it reports such queues
    refuses_ipv6: bool = False  # to listen there; siw only
    refuses_self: bool = False  # to connect to its own address; siw only
    refuses_high_sl: bool = False  # a priority above 7
    no_last_wqe: bool = False
    blames_oldest: bool = False  # for whichever request has failed
    lazy_invalidation: bool = False  # does not wait for an access
    lkey_ignores_iova: bool = False
    steers_interrupts: bool = False  # to the CPU of their vector

    # Faults of firmware, for rdsx selftest to find. On rxe only.
    swaps_operands: bool = False  # the bytes of an atomic's
    ignores_invalidation: bool = False  # a local one; not with max_sgl_rd
    tangled_entry: int = 0  # if not 0: changes places with the one before it

    @property
    def is_iwarp(self) -> bool:
        return self.base == "siw"

    @property
    def has_atomics(self) -> bool:
        return bool(not self.is_iwarp and self.atomics
                    and not self.refused_opcodes & PLAIN_ATOMICS)

    @property
    def has_masked_atomics(self) -> bool:
        return self.atomics == 2 and not self.refused_opcodes & MASKED_ATOMICS

    @property
    def is_lab_rxe(self) -> bool:
        """The kernel's own serves where no model is needed."""
        return not self.is_iwarp and self != RXE

    @property
    def can_stall(self) -> bool:
        """An adapter's model on siw would not wait for the Write."""
        return self.is_lab_rxe or self == SIW

    @property
    def second(self) -> "Model":
        """The device of link 1, which is of the other kind."""
        if self.is_iwarp:
            return RXE
        return replace(IWARP, name=self.name, refuses_ipv6=True) if (
            self.refuses_ipv6) else SIW

    def device_name(self, link: int) -> str:
        if self.adapter:
            return f"{self.name}_{link}"
        return f"{self.base}{int(link == RAIL_LINK)}"

    def add_command(self, link: int) -> str:
        values = {**dataclasses.asdict(self),
                  "driver_id": DRIVER_IDS.get(self.name, 0)}
        return "".join(
            f"echo {int(value)} > /sys/module/rdma_model/parameters/{name}\n"
            for name, value in values.items() if name not in ("name", "base")
        ) + (f"rdma link add {self.device_name(link)} type {self.base} "
             f"netdev eth{link}")


RXE = Model("rxe", adapter=False)
SIW = Model("siw", "siw", adapter=False)
# siw itself has no more segments than these, and grants 80 bytes inline.
IWARP = Model("iwarp", "siw", send_sges=6, recv_sges=6, shared_sges=0,
              read_sges=1, atomics=0,
              refused_opcodes=PLAIN_ATOMICS | MASKED_ATOMICS)
MLX5 = Model("mlx5", shared_sges=31, max_sgl_rd=3, inline_bytes=256,
             pages=65536, refused_opcodes=PLAIN_ATOMICS | MASKED_ATOMICS,
             steers_interrupts=True)
IRDMA = Model("irdma", send_sges=13, recv_sges=13, shared_sges=0, read_sges=13,
              inline_bytes=101, pages=262144, sound_pages=512,
              page_sizes=4 * KIB | 2 * MIB | GIB, atomics=0,
              refused_opcodes=PLAIN_ATOMICS | MASKED_ATOMICS,
              blames_oldest=True)

PROFILES = {
    "mlx5": MLX5,
    "mlx4": Model("mlx4", pages=511, atomics=2, refused_opcodes=0),
    "bnxt_re": Model("bnxt_re", send_sges=6, recv_sges=6, shared_sges=6,
                     read_sges=6, atomics=2),
    "irdma": IRDMA,
    "irdma_iwarp": replace(IRDMA, base="siw", send_sges=3, recv_sges=3,
                           read_sges=1, inline_bytes=48,
                           page_sizes=4 * KIB | 2 * MIB),
    "cxgb4": replace(IWARP, name="cxgb4", recv_sges=4, inline_bytes=280,
                     pages=128),
    # Of a driver that rdsx does not know.
    "awkward": Model("awkward", pages=65536, sound_pages=512, atomics=2,
                     refused_opcodes=LOCAL_INV | MASKED_ATOMICS,
                     refuses_shared=True, refuses_ipv6=True, no_last_wqe=True),
}
DEVICES = {
    "rxe": RXE,
    "siw": SIW,
    "bounce": Model("bounce", adapter=False, max_segment=64 * KIB,
                    max_sgl_rd=4),
    "iommu": Model("iommu", adapter=False, iommu=True),
    **PROFILES,
}
