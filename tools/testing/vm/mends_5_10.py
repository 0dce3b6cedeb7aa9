# SPDX-License-Identifier: GPL-2.0-only
"""Defects that the rxe and siw of 5.10 have, and those of 6.1 have not.

Documentation/devices.rst describes them. These edits do not need the model.
"""

from edit import Edit, after, before

RXE = (
    Edit("rxe/rxe.h", r"#endif /\* RXE_H \*/",
         r'#include "../rxe_5_10.h"\n\g<0>'),
    before("rxe/rxe_verbs.c", r"rxe_drop_ref\(qp\);\s+return 0;",
           "mended_await_packets(qp);"),

    # A refused request would get no answer, unless it has taken a receive.
    Edit("rxe/rxe_resp.c", r"(unlikely\(!wqe\)\)\s+return )RESPST_CLEANUP",
         r"\1pkt ? RESPST_ACKNOWLEDGE : RESPST_CLEANUP"),

    # A key counts from its registration on, not from the consumer's choice.
    Edit("rxe/rxe_verbs.h", r"struct ib_umem\s+\*umem;", r"\g<0> u32 key;"),
    Edit("rxe/rxe_verbs.h", r"return mr->ibmr.lkey;", "return mr->key;"),
    Edit("rxe/rxe_verbs.h", r"return mr->ibmr.rkey;",
         "return mr->ibmr.rkey ? mr->key : 0;"),
    after("rxe/rxe_mr.c", r"mem->ibmr.lkey\s+= lkey;", "mem->key = lkey;"),
    Edit("rxe/rxe_req.c",
         r"(?s)if \(wqe->wr.opcode == IB_WR_LOCAL_INV\) {.*?"
         r"else {\s+goto exit;\s+}",
         "ret = rxe_do_local_ops(qp, wqe); if (ret) goto err;"),
    Edit("rxe/rxe_resp.c",
         r"(?s)struct rxe_mem \*rmr;(.*?)rmr = rxe_pool_get_index.*?"
         r"rxe_drop_ref\(rmr\);", r"\1"),
    before("rxe/rxe_resp.c", r"/\* next expected psn, read handles",
           "if (pkt->mask & RXE_IETH_MASK && "
           "mended_invalidate(qp, ieth_rkey(pkt))) { "
           "qp->resp.goto_error = 1; "
           "qp->resp.status = IB_WC_REM_INV_REQ_ERR; "
           "return RESPST_COMPLETE; }"),

    # A Read would keep its MR, and go on after the release.
    Edit("rxe/rxe_resp.c", r"res->read.mr\s+= qp->resp.mr;",
         "res->read.mr = NULL; if (qp->resp.mr) rxe_drop_ref(qp->resp.mr);"),
    Edit("rxe/rxe_resp.c",
         r'(?s)err = rxe_mem_copy\(res->read.mr,.*?copying memory\\n"\);',
         "if (mended_read(qp, res, payload_addr(&ack_pkt), payload, &icrc)) "
         "{ kfree_skb(skb); return RESPST_ERR_RKEY_VIOLATION; }"),

    # Keep an atomic's result for a repeat, and not the packet that was sent.
    Edit("rxe/rxe_verbs.h", r"struct sk_buff\s+\*skb;(?=\s+} atomic)",
         "u64 result;"),
    Edit("rxe/rxe_qp.c", r"kfree_skb\(res->atomic.skb\);", ""),
    Edit("rxe/rxe_resp.c",
         r"(?s)(res = &qp->resp.resources\[qp->resp.res_head\];\s+"
         r"free_rd_atomic_resource\(qp, res\);\s+"
         r"rxe_advance_resp_resource\(qp\);)\s+memcpy\(SKB_TO_PKT.*?"
         r"res->cur_psn   = ack_pkt.psn;(.*?)rxe_drop_ref\(qp\);",
         r"if (!find_resource(qp, pkt->psn)) { \1 "
         "res->type = RXE_ATOMIC_MASK; "
         "res->atomic.result = qp->resp.atomic_orig; "
         r"res->first_psn = res->last_psn = res->cur_psn = pkt->psn; }\2"),
    before("rxe/rxe_resp.c", r"static int send_atomic_ack\(",
           "static struct resp_res *find_resource(struct rxe_qp *, u32);"),
    Edit("rxe/rxe_resp.c",
         r"(?s)if \(res\) {\s+skb_get\(res->atomic.skb\);.*?atomic.skb\);",
         "if (res && res->type == RXE_ATOMIC_MASK) { "
         "qp->resp.atomic_orig = res->atomic.result; "
         "rc = send_atomic_ack(qp, pkt, AETH_ACK_UNLIMITED);"),

    # After a packet that the network has refused, its bytes would be left out.
    before("rxe/rxe_req.c", r"skb = init_req_packet\(qp, wqe,",
           "rollback_wqe.dma = wqe->dma;"),
    after("rxe/rxe_req.c", r"qp->req.psn    = rollback_psn;",
          "wqe->dma = rollback_wqe->dma;"),

    # Within one host, a Send that finds no buffer would be repeated at once,
    # and for ever if that CPU is the one to post a buffer.
    Edit("rxe/rxe_req.c", r"unlikely\(qp->req.need_retry\)",
         r"\g<0> && !timer_pending(&qp->rnr_nak_timer)"),

    # The completer would run twice at once, leak a packet, or use a freed one.
    Edit("rxe/rxe_req.c", r"__rxe_do_task\(&qp->comp.task\)",
         "rxe_run_task(&qp->comp.task, 1)"),
    Edit("rxe/rxe_comp.c", r"WARN_ON_ONCE\(skb\);",
         "if (skb) { rxe_drop_ref(qp); kfree_skb(skb); }"),
    Edit("rxe/rxe_comp.c", r"SKB_TO_PKT\(skb\)->rxe",
         "to_rdev(qp->ibqp.device)"),

    # The next QP or MR would get the number of the one that has just gone.
    Edit("rxe/rxe_pool.c", r"pool->last = index;", "pool->last = index + 1;"),
    # The CM takes one for each message that awaits an answer.
    Edit("rxe/rxe_param.h", r"(RXE_MAX_AH\s*= )100", r"\g<1>32767"),
)

SIW = (
    before("siw/siw_verbs.c", r'#include "siw.h"',
           '#include "../sole_owner.h"'),
    before("siw/siw_verbs.c", r"kfree\(qp->tx_ctx.mpa_crc_hd\);",
           "{ unsigned long start = jiffies; "
           "while (is_still_shared(&qp->ref, start)); }"),
    # The lookup of a key relies on RCU.
    after("siw/siw.h", r"void \*mem_obj;\s+};", "struct rcu_head rcu;"),
    Edit("siw/siw_mem.c", r"kfree\(mem\);(?=\s+})", "kfree_rcu(mem, rcu);"),
    # A Read would need no right.
    Edit("siw/siw_qp_tx.c", r"siw_check_sgl_tx\(qp->pd, wqe, 0\)",
         "siw_check_sgl_tx(qp->pd, wqe, tx_type(wqe) == SIW_OP_READ_RESPONSE "
         "? IB_ACCESS_REMOTE_READ : 0)"),
    # A few bytes that cross a page would be split in the wrong place.
    Edit("siw/siw_qp_tx.c", r"part = bytes - \(PAGE_SIZE - off\)",
         "part = PAGE_SIZE - off"),
    # Headers that TCP delivers in pieces.
    Edit("siw/siw_qp_rx.c", r"hdrlen - MIN_DDP_HDR,",
         "hdrlen - srx->fpdu_part_rcvd,"),
    Edit("siw/siw_cm.c", r"rv != EAGAIN", "rv != -EAGAIN"),
    # An error in a connection's first header would follow a null pointer.
    Edit("siw/siw_qp_rx.c", r"qp->rx_fpdu->more_ddp_segs\) && run_completion",
         r"(qp->rx_fpdu && qp->rx_fpdu->more_ddp_segs)) && run_completion"),
)
