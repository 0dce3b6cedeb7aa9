/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Follows siw.h. siw takes a request that has to wait for Reads into its one
 * transmit context, and answers none of the peer's Reads meanwhile. In a model
 * of an adapter the request waits in the send queue.
 */

static inline struct siw_sqe *model_sq_get_next(struct siw_qp *qp)
{
	struct siw_sqe *sqe = sq_get_next(qp);

	if (!sqe || !qp->attrs.orq_size || !rdma_model_is_adapter(qp->base_qp.device))
		return sqe;
	if (sqe->opcode == SIW_OP_READ || sqe->opcode == SIW_OP_READ_LOCAL_INV)
		return orq_get_free(qp) ? sqe : NULL;
	return sqe->flags & SIW_WQE_READ_FENCE && !siw_orq_empty(qp) ? NULL : sqe;
}

/* A Read has ended. */
static inline int model_resume_sq(struct siw_qp *qp)
{
	unsigned long flags;
	int ready = 0;

	if (!rdma_model_is_adapter(qp->base_qp.device))
		return 0;
	spin_lock_irqsave(&qp->sq_lock, flags);
	if (tx_wqe(qp)->wr_status == SIW_WR_IDLE)
		ready = siw_activate_tx(qp);
	spin_unlock_irqrestore(&qp->sq_lock, flags);
	return ready > 0 ? siw_sq_start(qp) : ready;
}
