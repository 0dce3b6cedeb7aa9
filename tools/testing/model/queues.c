// SPDX-License-Identifier: GPL-2.0-only
/*
 * Queues of exactly the size that was asked for. A request keeps its slot until
 * a completion for it, or for a later one, has been polled. rxe and siw round
 * sizes up, and free a slot as soon as they are done with it.
 *
 * Our state follows the driver's structure, in the same allocation.
 */

#include <linux/netdevice.h>
#include <rdma/siw-abi.h>

#include "model.h"

#define MAX_SGES	32

struct model_slot {
	u64 wr_id;
	struct rdma_model_masks masks;
};

/* Of a receive queue, shared or not. */
struct model_room {
	u32 sges;
	atomic_t left;
};

struct model_qp {
	struct model_slot *slots;	/* NULL unless it is an RC QP */
	u32 slot_mask;
	struct ib_qp_cap cap;
	struct model_room receives;
	void (*event_handler)(struct ib_event *event, void *context);
	u32 retired;			/* written under its CQ's lock */
	spinlock_t lock;		/* guards the rest, and is held while posting */
	u32 posted;
	struct ib_sge sges[MAX_SGES];
};

/* Holds what the driver's CQ had, so that we can count it. */
struct model_cq {
	ib_comp_handler handler;	/* the consumer's, if we stand in for it */
	call_single_data_t interrupt;
	atomic_t under_way;		/* interrupts that have not ended */
	spinlock_t lock;		/* guards the rest */
	struct ib_wc *ring;
	u32 size, first, count;
	bool overrun;
};

static const struct ib_device_ops *driver_of(const struct ib_device *ib)
{
	return &model_of(ib)->driver;
}

static struct model_qp *qp_state(struct ib_qp *qp)
{
#ifdef RDMA_MODEL_5_10
	BUILD_BUG_ON(sizeof(struct model_qp) > sizeof(struct rdma_model_qp_room));
	return (void *)(qp + 1);
#else
	return (void *)qp + driver_of(qp->device)->size_ib_qp;
#endif
}

static struct model_cq *cq_state(struct ib_cq *cq)
{
	return (void *)cq + driver_of(cq->device)->size_ib_cq;
}

static struct model_room *srq_state(struct ib_srq *srq)
{
	return (void *)srq + driver_of(srq->device)->size_ib_srq;
}

/* The driver knows a send request by its serial number. A receive's id is a pointer. */
static u64 id_of(u32 serial)
{
	return (u64)serial << 1 | 1;
}

static struct model_slot *slot_of(struct model_qp *state, u64 id)
{
	return &state->slots[id >> 1 & state->slot_mask];
}

static struct ib_wc *entry(struct model_cq *state, u32 index)
{
	return &state->ring[(state->first + index) % state->size];
}

static void gather(struct ib_cq *cq)
{
	struct model_cq *state = cq_state(cq);
	struct ib_wc wc;

	lockdep_assert_held(&state->lock);
	while (driver_of(cq->device)->poll_cq(cq, 1, &wc) > 0) {
		if (state->count == state->size && !state->overrun) {
			model_complain("a CQ of %u entries has overrun", state->size);
			state->overrun = true;
		}
		if (!state->overrun)
			*entry(state, state->count++) = wc;
	}
}

static void free_receive(struct ib_qp *qp)
{
	atomic_inc(qp->srq ? &srq_state(qp->srq)->left : &qp_state(qp)->receives.left);
}

/* Makes @wc of @head. Returns false if @head has more completions to give. */
static bool retire(struct ib_wc *head, struct ib_wc *wc)
{
	struct model_qp *state = qp_state(head->qp);
	u32 serial = head->wr_id >> 1;
	bool whole = true;

	*wc = *head;
	if (!state->slots)
		return true;
	if (!(head->wr_id & 1)) {
		free_receive(head->qp);
		return true;
	}

	if (head->status && model_of(head->qp->device)->traits.blames_oldest &&
	    (s32)(serial - state->retired) > 0) {
		serial = state->retired;
		head->status = IB_WC_WR_FLUSH_ERR;
		whole = false;
	}
	wc->wr_id = slot_of(state, id_of(serial))->wr_id;
	/* siw does not always complete in order. */
	if ((s32)(serial - state->retired) >= 0)
		smp_store_release(&state->retired, serial + 1); /* see post_one() */
	return whole;
}

static int model_poll_cq(struct ib_cq *cq, int most, struct ib_wc *wc)
{
	struct model_cq *state = cq_state(cq);
	unsigned long flags;
	int polled;

	spin_lock_irqsave(&state->lock, flags);
	gather(cq);
	for (polled = 0; polled < most && state->count; polled++) {
		if (retire(entry(state, 0), &wc[polled])) {
			state->first = (state->first + 1) % state->size;
			state->count--;
		}
	}
	spin_unlock_irqrestore(&state->lock, flags);
	return polled;
}

static void take_interrupt(void *data)
{
	struct ib_cq *cq = data;

	cq_state(cq)->handler(cq, cq->cq_context);
	atomic_dec_return_release(&cq_state(cq)->under_way);
}

/* rxe would call the handler on whichever CPU it happens to run. */
static void raise_interrupt(struct ib_cq *cq, void *context)
{
	struct model_cq *state = cq_state(cq);

	atomic_inc(&state->under_way);
	if (smp_call_function_single_async(cq->comp_vector, &state->interrupt))
		atomic_dec(&state->under_way);
}

/* The core sets the handler after it has made the CQ, and before it arms it. */
static void steer_interrupts(struct ib_cq *cq)
{
	struct model_cq *state = cq_state(cq);

	if (state->handler || cq->uobject || cq->poll_ctx != IB_POLL_SOFTIRQ ||
	    !model_of(cq->device)->traits.steers_interrupts)
		return;
	state->interrupt.func = take_interrupt;
	state->interrupt.info = cq;
	state->handler = cq->comp_handler;
	cq->comp_handler = raise_interrupt;
}

static int model_req_notify_cq(struct ib_cq *cq, enum ib_cq_notify_flags flags)
{
	steer_interrupts(cq);
	return driver_of(cq->device)->req_notify_cq(cq, flags) ?:
	       flags & IB_CQ_REPORT_MISSED_EVENTS && READ_ONCE(cq_state(cq)->count);
}

/* As adapters do, drops the completions of a QP that is gone. */
static void purge(struct ib_cq *cq, struct ib_qp *qp)
{
	struct model_cq *state = cq_state(cq);
	unsigned long flags;
	u32 kept = 0;

	spin_lock_irqsave(&state->lock, flags);
	gather(cq);
	for (u32 i = 0; i < state->count; i++) {
		struct ib_wc *wc = entry(state, i);

		if (wc->qp != qp)
			*entry(state, kept++) = *wc;
		else if (!(wc->wr_id & 1))
			free_receive(qp);
	}
	state->count = kept;
	spin_unlock_irqrestore(&state->lock, flags);
}

/* The type of @user differs between kernels. */
static int model_create_cq(struct ib_cq *cq, const struct ib_cq_init_attr *attr, void *user)
{
	struct model_cq *state = cq_state(cq);
	struct ib_cq_init_attr larger = *attr;
	int err;

	spin_lock_init(&state->lock);
	state->size = attr->cqe;
	state->ring = kvcalloc(state->size, sizeof(*state->ring), GFP_KERNEL);
	if (!state->ring)
		return -ENOMEM;
	larger.cqe = min_t(u32, attr->cqe + 1, cq->device->attrs.max_cqe);
	err = driver_of(cq->device)->create_cq(cq, &larger, user);
	if (err)
		kvfree(state->ring);
	else
		cq->cqe = attr->cqe;
	return err;
}

static int model_destroy_cq(struct ib_cq *cq, struct ib_udata *udata)
{
	int err = driver_of(cq->device)->destroy_cq(cq, udata);

	atomic_cond_read_acquire(&cq_state(cq)->under_way, !VAL);
	if (!err)
		kvfree(cq_state(cq)->ring);
	return err;
}

static int model_create_srq(struct ib_srq *srq, struct ib_srq_init_attr *init,
			    struct ib_udata *udata)
{
	const struct model_traits *traits = &model_of(srq->device)->traits;
	struct ib_srq_init_attr rounded = *init;

	if (traits->refuses_shared)
		return -EOPNOTSUPP;
	if (init->attr.max_sge > traits->shared_sges)
		return -EINVAL;
	srq_state(srq)->sges = init->attr.max_sge;
	atomic_set(&srq_state(srq)->left, init->attr.max_wr);
	return driver_of(srq->device)->create_srq(srq, &rounded, udata);
}

static bool fits_device(const struct ib_device *ib, struct ib_qp_cap *cap)
{
	const struct model_traits *traits = &model_of(ib)->traits;

	if (cap->max_send_sge > traits->send_sges || cap->max_recv_sge > traits->recv_sges ||
	    cap->max_inline_data > traits->inline_bytes)
		return false;
	if (is_siw(ib))
		cap->max_inline_data = min_t(u32, cap->max_inline_data, SIW_MAX_INLINE);
	return true;
}

/* Twice as many, so that a completion out of order finds its own. */
static u32 slots_for(const struct ib_qp_cap *cap)
{
	return 2 * roundup_pow_of_two(cap->max_send_wr);
}

static void start_qp(struct model_qp *state, const struct ib_qp_cap *cap,
		     struct model_slot *slots)
{
	spin_lock_init(&state->lock);
	state->cap = *cap;
	state->receives.sges = cap->max_recv_sge;
	atomic_set(&state->receives.left, cap->max_recv_wr);
	state->slot_mask = slots_for(cap) - 1;
	state->slots = slots;
}

static void forget_qp(struct ib_qp *qp, struct ib_cq *send_cq, struct ib_cq *recv_cq)
{
	purge(send_cq, qp);
	purge(recv_cq, qp);
	kvfree(qp_state(qp)->slots);
}

#ifdef RDMA_MODEL_5_10
/* There is no last-WQE event to hide: this rxe raises none. */
static struct ib_qp *model_create_qp(struct ib_pd *pd, struct ib_qp_init_attr *init,
				     struct ib_udata *udata)
{
	struct ib_qp_init_attr rounded;
	struct model_slot *slots;
	struct ib_qp *qp;

	if (init->qp_type != IB_QPT_RC)
		return driver_of(pd->device)->create_qp(pd, init, udata);
	if (!fits_device(pd->device, &init->cap))
		return ERR_PTR(-EINVAL);
	slots = kvcalloc(slots_for(&init->cap), sizeof(*slots), GFP_KERNEL);
	if (!slots)
		return ERR_PTR(-ENOMEM);

	rounded = *init;
	qp = driver_of(pd->device)->create_qp(pd, &rounded, udata);
	if (IS_ERR(qp))
		kvfree(slots);
	else
		start_qp(qp_state(qp), &init->cap, slots);
	return qp;
}

/* The driver is done with @qp, and about to free it. */
void rdma_model_forget_qp(struct ib_qp *qp)
{
	if (rdma_model_is_adapter(qp->device))
		forget_qp(qp, qp->send_cq, qp->recv_cq);
}
EXPORT_SYMBOL_GPL(rdma_model_forget_qp);
#else
static void hide_last_wqe(struct ib_event *event, void *context)
{
	if (event->event != IB_EVENT_QP_LAST_WQE_REACHED)
		qp_state(event->element.qp)->event_handler(event, context);
}

static int model_create_qp(struct ib_qp *qp, struct ib_qp_init_attr *init,
			   struct ib_udata *udata)
{
	struct model_qp *state = qp_state(qp);
	struct ib_qp_init_attr rounded;
	struct model_slot *slots;
	int err;

	if (init->qp_type != IB_QPT_RC)
		return driver_of(qp->device)->create_qp(qp, init, udata);
	if (!fits_device(qp->device, &init->cap))
		return -EINVAL;
	slots = kvcalloc(slots_for(&init->cap), sizeof(*slots), GFP_KERNEL);
	if (!slots)
		return -ENOMEM;
	start_qp(state, &init->cap, slots);
	state->event_handler = qp->event_handler;
	if (model_of(qp->device)->traits.no_last_wqe && qp->event_handler)
		qp->event_handler = hide_last_wqe;

	rounded = *init;
	err = driver_of(qp->device)->create_qp(qp, &rounded, udata);
	if (err)
		kvfree(slots);
	return err;
}
#endif

static int model_destroy_qp(struct ib_qp *qp, struct ib_udata *udata)
{
	struct ib_qp_attr reset = { .qp_state = IB_QPS_RESET };
	struct ib_cq *send_cq = qp->send_cq, *recv_cq = qp->recv_cq;
	const struct ib_device_ops *driver = driver_of(qp->device);
	int err;

	/* rxe's receive path can touch a QP that is being destroyed. */
	if (rdma_protocol_roce(qp->device, 1)) {
		driver->modify_qp(qp, &reset, IB_QP_STATE, NULL);
		synchronize_net();
		/* A packet that was under way may have missed the first drain. */
		driver->modify_qp(qp, &reset, IB_QP_STATE, NULL);
	}
	err = driver->destroy_qp(qp, udata);
	if (!err && !__is_defined(RDMA_MODEL_5_10))
		forget_qp(qp, send_cq, recv_cq);
	return err;
}

union model_request {
	struct ib_send_wr wr;
	struct ib_rdma_wr rdma;
	struct ib_atomic_wr atomic;
	struct ib_reg_wr reg;
};

static bool is_read(const struct ib_send_wr *wr)
{
	return wr->opcode == IB_WR_RDMA_READ || wr->opcode == IB_WR_RDMA_READ_WITH_INV;
}

static const char *fault_of(struct ib_qp *qp, const struct ib_send_wr *wr)
{
	const struct model_traits *traits = &model_of(qp->device)->traits;
	const struct ib_qp_cap *cap = &qp_state(qp)->cap;
	u32 bytes = 0;

	if (wr->opcode < 32 && traits->refused_opcodes & BIT(wr->opcode))
		return "the driver does not take it";
	if (wr->num_sge > cap->max_send_sge || (is_read(wr) && wr->num_sge > traits->read_sges))
		return "too many segments";
	for (int i = 0; i < wr->num_sge; i++)
		bytes += wr->sg_list[i].length;
	if (wr->send_flags & IB_SEND_INLINE && bytes > cap->max_inline_data)
		return "too much inline data";
	return NULL;
}

static struct rdma_model_masks no_masks(bool swaps)
{
	return (struct rdma_model_masks) { swaps ? U64_MAX : 0, U64_MAX };
}

/* The driver is given a plain atomic, and asks for the masks when it sends it. */
static void copy_request(union model_request *copy, struct rdma_model_masks *masks,
			 const struct ib_send_wr *wr)
{
	switch (wr->opcode) {
	case IB_WR_MASKED_ATOMIC_CMP_AND_SWP:
	case IB_WR_MASKED_ATOMIC_FETCH_AND_ADD:
		copy->atomic = *atomic_wr(wr);
		copy->wr.opcode = wr->opcode == IB_WR_MASKED_ATOMIC_CMP_AND_SWP ?
				  IB_WR_ATOMIC_CMP_AND_SWP : IB_WR_ATOMIC_FETCH_AND_ADD;
		masks->compare_add = copy->atomic.compare_add_mask;
		masks->swap = copy->atomic.swap_mask;
		break;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		copy->atomic = *atomic_wr(wr);
		*masks = no_masks(wr->opcode == IB_WR_ATOMIC_CMP_AND_SWP);
		break;
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_READ_WITH_INV:
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		copy->rdma = *rdma_wr(wr);
		break;
	case IB_WR_REG_MR:
		copy->reg = *reg_wr(wr);
		model_note_registration(copy->reg.mr);
		break;
	default:
		copy->wr = *wr;
	}
	copy->wr.next = NULL;
}

struct rdma_model_masks rdma_model_masks_of(struct ib_qp *qp, u64 wr_id, bool swaps)
{
	return rdma_model_is_adapter(qp->device) ? slot_of(qp_state(qp), wr_id)->masks :
						   no_masks(swaps);
}
EXPORT_SYMBOL_GPL(rdma_model_masks_of);

/* By a key's index: it has outlived its invalidation. Only for ignores_invalidation. */
static u32 undead_keys[4096];

static u32 *undead_key_like(u32 key)
{
	return &undead_keys[(key >> 8) % ARRAY_SIZE(undead_keys)];
}

/* An empty Write stands in. rxe registers only an invalid MR, so the key dies just before. */
static void put_off_invalidation(struct ib_qp *qp, union model_request *copy)
{
	struct ib_send_wr late = { .opcode = IB_WR_LOCAL_INV, .wr_id = copy->wr.wr_id };
	const struct ib_send_wr *bad;

	if (copy->wr.opcode == IB_WR_LOCAL_INV) {
		*undead_key_like(copy->wr.ex.invalidate_rkey) = copy->wr.ex.invalidate_rkey;
		copy->wr.opcode = IB_WR_RDMA_WRITE;
		copy->rdma.remote_addr = 0;
		copy->rdma.rkey = 0;
	} else if (copy->wr.opcode == IB_WR_REG_MR) {
		late.ex.invalidate_rkey = xchg(undead_key_like(copy->reg.key), 0);
		if (late.ex.invalidate_rkey >> 8 == copy->reg.key >> 8)
			driver_of(qp->device)->post_send(qp, &late, &bad);
	}
}

static void add_faults(struct ib_qp *qp, union model_request *copy)
{
	const struct model_traits *traits = &model_of(qp->device)->traits;

	if (traits->ignores_invalidation)
		put_off_invalidation(qp, copy);
	if (traits->swaps_operands && (copy->wr.opcode == IB_WR_ATOMIC_CMP_AND_SWP ||
				       copy->wr.opcode == IB_WR_ATOMIC_FETCH_AND_ADD)) {
		swab64s(&copy->atomic.compare_add);
		swab64s(&copy->atomic.swap);
	}
}

static int post_one(struct ib_qp *qp, const struct ib_send_wr *wr)
{
	const struct model *model = model_of(qp->device);
	struct model_qp *state = qp_state(qp);
	struct model_slot *slot = slot_of(state, id_of(state->posted));
	const char *fault = fault_of(qp, wr);
	const struct ib_send_wr *bad;
	union model_request copy;
	int err;

	lockdep_assert_held(&state->lock);
	if (fault) {
		model_complain("a request with opcode %d: %s", wr->opcode, fault);
		return -EINVAL;
	}
	/* Pairs with retire(), which is then done with the slot. */
	if (state->posted - smp_load_acquire(&state->retired) >= state->cap.max_send_wr) {
		model_complain("a send queue of %u requests is full", state->cap.max_send_wr);
		return -ENOMEM;
	}
	/* No fault of the consumer's: nothing else would tell it. */
	if (wr->opcode == IB_WR_REG_MR && model->traits.refuses_atomic_right &&
	    reg_wr(wr)->access & IB_ACCESS_REMOTE_ATOMIC)
		return -EINVAL;

	slot->wr_id = wr->wr_id;
	copy_request(&copy, &slot->masks, wr);
	copy.wr.wr_id = id_of(state->posted);
	copy.wr.sg_list = state->sges;
	for (int i = 0; i < wr->num_sge; i++) {
		state->sges[i] = wr->sg_list[i];
		state->sges[i].addr = model_local_address(qp, &wr->sg_list[i]);
	}
	add_faults(qp, &copy);
	err = model->driver.post_send(qp, &copy.wr, &bad);
	state->posted += !err;
	return err;
}

static int model_post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
			   const struct ib_send_wr **bad)
{
	struct model_qp *state = qp_state(qp);
	unsigned long flags;
	int err = 0;

	if (!state->slots)
		return driver_of(qp->device)->post_send(qp, wr, bad);
	spin_lock_irqsave(&state->lock, flags);
	for (; wr && !err; wr = wr->next) {
		*bad = wr;
		err = post_one(qp, wr);
	}
	spin_unlock_irqrestore(&state->lock, flags);
	return err;
}

/* Takes room for the whole chain, or for none of it. */
static int take_room(struct model_room *room, const struct ib_recv_wr *chain)
{
	int count = 0;

	for (const struct ib_recv_wr *wr = chain; wr; wr = wr->next, count++) {
		if (wr->num_sge > room->sges) {
			model_complain("a receive has too many segments");
			return -EINVAL;
		}
	}
	if (atomic_sub_return(count, &room->left) >= 0)
		return 0;
	atomic_add(count, &room->left);
	model_complain("a receive queue is full");
	return -ENOMEM;
}

static int model_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr,
			   const struct ib_recv_wr **bad)
{
	*bad = wr;
	return (qp_state(qp)->slots ? take_room(&qp_state(qp)->receives, wr) : 0) ?:
	       driver_of(qp->device)->post_recv(qp, wr, bad);
}

static int model_post_srq_recv(struct ib_srq *srq, const struct ib_recv_wr *wr,
			       const struct ib_recv_wr **bad)
{
	*bad = wr;
	return take_room(srq_state(srq), wr) ?:
	       driver_of(srq->device)->post_srq_recv(srq, wr, bad);
}

void model_wrap_queues(struct ib_device *ib)
{
#ifndef RDMA_MODEL_5_10
	ib->ops.size_ib_qp += sizeof(struct model_qp);
#endif
	ib->ops.size_ib_cq += sizeof(struct model_cq);
	ib->ops.size_ib_srq += sizeof(struct model_room);
	ib->ops.create_cq = (void *)model_create_cq;
	ib->ops.destroy_cq = model_destroy_cq;
	ib->ops.poll_cq = model_poll_cq;
	ib->ops.req_notify_cq = model_req_notify_cq;
	ib->ops.create_srq = model_create_srq;
	ib->ops.post_srq_recv = model_post_srq_recv;
	ib->ops.create_qp = model_create_qp;
	ib->ops.destroy_qp = model_destroy_qp;
	ib->ops.post_send = model_post_send;
	ib->ops.post_recv = model_post_recv;
}
