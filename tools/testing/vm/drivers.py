# SPDX-License-Identifier: GPL-2.0-only
"""The lab's rxe and siw: the kernel's, edited to call tools/testing/model/."""

import functools
from pathlib import Path

import build
import mends_5_10
from edit import Edit, after, before
from host import TREE
from kernel import Kernel, prepare

FIND = (r"ib_device_get_by_netdev\((\w+), RDMA_DRIVER_\w+\)",
        r"rdma_model_find(\1, THIS_MODULE)")
REGISTER = r"\bib_register_device\(", "rdma_model_register("
MASKS = "((struct rxe_atmeth *)(pkt->hdr + RXE_BTH_BYTES))->masks"
QP_ROOM = "struct rdma_model_qp_room model;"
RXE_IS_ADAPTER = "rdma_model_is_adapter(qp->ibqp.device)"

HOOKS = (
    Edit("rxe/rxe.h", *FIND),
    Edit("siw/siw_main.c", *FIND),
    Edit("rxe/rxe_verbs.c", *REGISTER),
    Edit("siw/siw_main.c", *REGISTER),
    Edit("rxe/rxe_param.h", r"(RXE_MAX_SRQ_SGE\s*= )\d+", r"\1RXE_MAX_SGE"),
    Edit("siw/siw_verbs.c", r"max_sge > SIW_MAX_SGE_PBL",
         "max_sge > pd->device->attrs.max_fast_reg_page_list_len"),
    Edit("rxe/rxe_req.c", r"= (rxe_do_local_ops\(qp, wqe\))",
         r"= (rdma_model_be_late(qp->ibqp.device), \1)"),
    Edit("siw/siw_qp_tx.c", r"rv = (siw_qp_sq_proc_local\(qp, wqe\))",
         r"rv = (rdma_model_be_late(qp->base_qp.device), \1)"),
    before("rxe/rxe_resp.c",
           r"err = rxe_(mr|mem)_copy\(qp->resp.mr, qp->resp.va",
           "rdma_model_stall_write();"),
    after("siw/siw_qp_rx.c",
          r"IB_ACCESS_REMOTE_WRITE, bytes\);", "rdma_model_stall_write();"),
    after("siw/siw_qp.c",
          r"void siw_qp_llp_data_ready\(.*\n{\n\tstruct siw_qp \*qp;",
          "if (rdma_model_defers_input(sk)) return;"),
    Edit("rxe/rxe_resp.c", r"IB_OPCODE_RC_ATOMIC_ACKNOWLEDGE",
         r"rdma_model_loses_answer() ? IB_OPCODE_RC_ACKNOWLEDGE : \g<0>"),
    Edit("rxe/rxe_recv.c", r"rxe_resp_queue_pkt\(pkt->qp, skb\);",
         r"(void)(rdma_model_hold_packet(&pkt->qp->ibqp, skb) || "
         r"(rxe_resp_queue_pkt(pkt->qp, skb), 0));"),
    before("rxe/rxe_qp.c", r"/\* reenable tasks \*/",
           "{ struct sk_buff *late = rdma_model_late_packet(&qp->ibqp); "
           "if (late) rxe_resp_queue_pkt(qp, late); }"),

    # In 5.10 the driver allocates and frees a QP, and so our state too.
    after("rxe/rxe_verbs.h", r"struct ib_qp\s+ibqp;", QP_ROOM, "5.10"),
    after("siw/siw.h", r"struct ib_qp base_qp;", QP_ROOM, "5.10"),
    after("rxe/rxe_verbs.c", r"mended_await_packets\(qp\);",
          "rdma_model_forget_qp(ibqp);", "5.10"),
    after("siw/siw_verbs.c", r"kfree\(qp->rx_stream.mpa_crc_hd\);",
          "rdma_model_forget_qp(base_qp);", "5.10"),

    # rxe lists each 4 KiB of a large page, and would need 4 MiB in one piece.
    Edit("rxe/rxe_mr.c", r"\bk(calloc|zalloc_objs|free)\((?=num_pages|"
         r"struct rxe_mr_page|mr->page_info)", r"kv\1(", "new"),

    # rxe reaches memory by DMA address. Inline segments stay CPU pointers.
    Edit("rxe/rxe_mr.c", r"ib_virt_dma_to_page\(", "rdma_model_disguise(",
         "new"),
    Edit("rxe/rxe_mr.c", r"kmap_local_page\(", "rdma_model_kmap(", "new"),
    Edit("rxe/rxe_mr.c", r"\(void \*\)\(uintptr_t\)iova",
         "rdma_model_dma_to_virt(iova)", "old"),
    Edit("rxe/rxe_verbs.c", r"buf->addr = addr;",
         "buf->addr = (uintptr_t)rdma_model_dma_to_virt(addr);", "old"),

    # Masked atomics.
    after("rxe/rxe_hdr.h", r"__be64\s+comp;",
          "struct rdma_model_masks masks;"),
    after("rxe/rxe_req.c", r"atmeth_set_rkey\(pkt, .*;",
          f"{MASKS} = rdma_model_masks_of(&qp->ibqp, ibwr->wr_id, "
          "opcode == IB_OPCODE_RC_COMPARE_SWAP);"),
    Edit("rxe/rxe_resp.c", r"rxe_mr_do_atomic_op\(",
         f"rdma_model_do_atomic((void *)rxe_mr_do_atomic_op, {MASKS}, ",
         "new"),
)

# Documentation/devices.rst describes these defects. rdsx cannot work around
# the first two. It does the others, but not under an adapter's driver id.
MENDS = (
    # A connection that closes before it is accepted would close the listener,
    # which is then freed twice.
    after("siw/siw_cm.c", r"case TCP_CLOSE_WAIT:",
          "if (cep->state == SIW_EPSTATE_LISTENING) break;"),
    # Frames that follow the accept at once would stay unread in the socket.
    before("siw/siw_cm.c", r'siw_dbg_cep\(cep, "\[QP %u\]: send mpa reply',
           "if (!wait_for_peer_rts) siw_qp_socket_assoc(cep, qp);"),

    # inline_plain_only
    Edit("siw/siw_qp.c", r"if \(wqe->sqe.opcode != SIW_OP_SEND &&",
         r"\g<0> !(wqe->sqe.opcode == SIW_OP_SEND_REMOTE_INV && "
         "rdma_model_is_adapter(qp->base_qp.device)) &&"),
    # waits_block_answers
    Edit("siw/siw.h", r"#endif\s*\Z", r'#include "../siw_fence.h"\n#endif\n'),
    Edit("siw/siw_qp.c", r"\bsq_get_next\(", "model_sq_get_next("),
    Edit("siw/siw_qp_rx.c", r"rv = siw_check_tx_fence\(qp\)",
         r"\g<0> ?: model_resume_sq(qp)"),
    # blocking_connect: it still blocks, but gives up within seconds.
    before("siw/siw_cm.c", r"rv = kernel_bindconnect\(",
           "if (rdma_model_is_adapter(id->device)) "
           "tcp_sock_set_syncnt(s->sk, 1);"),
    # lazy_invalidation. For 5.10 it is in rxe_5_10.h.
    Edit("rxe/rxe_mr.c",
         r"(?s)int rxe_invalidate_mr\(.*?mr->state = RXE_MR_STATE_FREE;",
         r"\g<0> rdma_model_await_accesses(qp->ibqp.device, "
         "&mr->elem.ref_cnt);", "6.1 new"),
    # acks_end_atomics: a plain ack of a Read or atomic means a lost answer.
    before("rxe/rxe_comp.c", r"diff = psn_compare\(pkt->psn, wqe->last_psn\);",
           f"if ({RXE_IS_ADAPTER} && wqe->mask & WR_ATOMIC_OR_READ_MASK && "
           "wqe->state == wqe_state_pending && "
           "pkt->opcode == IB_OPCODE_RC_ACKNOWLEDGE && "
           "(aeth_syn(pkt) & AETH_TYPE_MASK) == AETH_ACK) "
           "return psn_compare(pkt->psn, wqe->first_psn) < 0 ? "
           "COMPST_DONE : COMPST_ERROR_RETRY;"),
    # false_read_success
    before("rxe/rxe_comp.c", r"WARN_ON_ONCE\(wqe->status == IB_WC_SUCCESS\);",
           f"if ({RXE_IS_ADAPTER} && wqe->status == IB_WC_SUCCESS) "
           "wqe->status = IB_WC_BAD_RESP_ERR;"),
)


def is_5_10(kernel: Kernel) -> bool:
    return kernel.release.startswith("5.10.")


def edits_for(kernel: Kernel) -> tuple[Edit, ...]:
    names = ({"old", "5.10"} if is_5_10(kernel)
             else {"old", "6.1"} if kernel.is_old else {"new"})
    first = mends_5_10.RXE + mends_5_10.SIW if is_5_10(kernel) else ()
    return first + tuple(edit for edit in HOOKS + MENDS
                         if names & set(edit.kernels.split()))


def copy_driver(kernel: Kernel, driver: str, edits: tuple[Edit, ...],
                to: Path) -> None:
    for path in build.source_files(
            kernel.source / "drivers/infiniband/sw" / driver):
        text = path.read_text()
        for edit in edits:
            if edit.file == f"{driver}/{path.name}":
                text = edit.apply(text, kernel.release, "the lab's edits")
        build.update(to / path.name, text.encode())


def make_modules(kernel: Kernel, source: Path, *names: str) -> Path:
    flags = "-g0" + (" -DRDMA_MODEL_5_10" if is_5_10(kernel) else "")
    print(build.kbuild(kernel, source, "CONFIG_RDMA_RXE=m",
                       "CONFIG_RDMA_SIW=m", f"KCFLAGS={flags}"), end="")
    for name in names:
        build.stripped(source / name, source / "stripped" / Path(name).name)
    return source / "stripped"


@functools.cache
def folder(kernel: Kernel) -> Path:
    """Where rdma_model.ko, rdma_rxe.ko and siw.ko have been built."""
    to = build.output(kernel) / "drivers"
    build.copy_source(TREE / "tools/testing/model", to)
    for driver in "rxe", "siw":
        copy_driver(kernel, driver, edits_for(kernel), to / driver)
    return make_modules(kernel, to, "rdma_model.ko", "rxe/rdma_rxe.ko",
                        "siw/siw.ko")


@functools.cache
def mended_rxe(kernel: Kernel) -> Path:
    """Stands in for the rxe of 5.10 itself, and so has no hooks."""
    to = folder(kernel).parent / "mended_rxe"
    copy_driver(kernel, "rxe", mends_5_10.RXE, to)
    return make_modules(kernel, to, "rdma_rxe.ko") / "rdma_rxe.ko"


if __name__ == "__main__":
    build.module(prepare())
    folder(prepare())
    if is_5_10(prepare()):
        mended_rxe(prepare())
