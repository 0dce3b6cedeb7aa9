/* SPDX-License-Identifier: GPL-2.0-only */
/* Follows the rxe.h of Linux 5.10. mends_5_10.py adds the calls. */

#include "sole_owner.h"

/* By the whole key, and never the local DMA key. */
static inline int mended_invalidate(struct rxe_qp *qp, u32 key)
{
	struct rxe_mem *mr = rxe_pool_get_index(&to_rdev(qp->ibqp.device)->mr_pool, key >> 8);
	bool fits;

	if (!mr)
		return -EINVAL;
	fits = mr->key == key && mr->type == RXE_MEM_TYPE_MR && mr_pd(mr) == qp->pd;
	if (fits) {
		mr->state = RXE_MEM_STATE_FREE;
#ifdef RDMA_MODEL_HOOKS_H
		rdma_model_await_accesses(qp->ibqp.device, &mr->pelem.ref_cnt);
#endif
	}
	rxe_drop_ref(mr);
	return fits ? 0 : -EINVAL;
}

static inline void mended_register(struct rxe_send_wr *wr)
{
	struct rxe_mem *mr = to_rmr(wr->wr.reg.mr);

	mr->access = wr->wr.reg.access;
	mr->key = wr->wr.reg.key;
	mr->iova = mr->ibmr.iova;
	smp_store_release(&mr->state, RXE_MEM_STATE_VALID); /* lookup_mem() reads it last */
}

/* Named as in later kernels, so that the same hook fits. */
static inline int rxe_do_local_ops(struct rxe_qp *qp, struct rxe_send_wqe *wqe)
{
	/* A retry comes by again. */
	if (wqe->state == wqe_state_done)
		return 0;
	if (wqe->wr.opcode == IB_WR_REG_MR)
		mended_register(&wqe->wr);
	else if (mended_invalidate(qp, wqe->wr.ex.invalidate_rkey))
		return -EINVAL;
	wqe->status = IB_WC_SUCCESS;
	wqe->state = wqe_state_done;
	return 0;
}

/* One packet of the answer to a Read. The key may have died since the last. */
static inline int mended_read(struct rxe_qp *qp, struct resp_res *res, void *to, int bytes,
			      u32 *crc)
{
	struct rxe_mem *mr;
	int err;

	if (!bytes)
		return 0;
	mr = lookup_mem(qp->pd, IB_ACCESS_REMOTE_READ, res->read.rkey, lookup_remote);
	if (!mr)
		return -EINVAL;
	err = rxe_mem_copy(mr, res->read.va, to, bytes, from_mem_obj, crc);
	rxe_drop_ref(mr);
	return err;
}

static inline void mended_drop_packets(struct rxe_qp *qp, struct sk_buff_head *packets)
{
	struct sk_buff *skb;

	while ((skb = skb_dequeue(packets))) {
		rxe_drop_ref(qp);
		kfree_skb(skb);
	}
}

/* Each packet holds a reference, until it has been handled or has left the host. */
static inline void mended_await_packets(struct rxe_qp *qp)
{
	unsigned long start = jiffies;

	do {
		mended_drop_packets(qp, &qp->req_pkts);
		mended_drop_packets(qp, &qp->resp_pkts);
	} while (is_still_shared(&qp->pelem.ref_cnt, start));
}
