// SPDX-License-Identifier: GPL-2.0-only
/*
 * A request on a connection's QP waits behind whatever that peer has not yet
 * taken. These requests have a QP to themselves, and the caller waits for each.
 */

#include <linux/sched/signal.h>
#include <linux/workqueue.h>

#include "base/stats.h"
#include "verbs/mr_pool.h"
#include "verbs/registrar.h"
#include "verbs/self_link.h"

/* On iWARP the ports that rdma_cm picks for the link may be in use by TCP. */
#define LINK_ATTEMPTS	4

struct awaited_wr {
	struct ib_cqe cqe;
	struct completion done;
	atomic_t pending;
	bool failed;
};

void rdsx_registrar_init(struct rdsx_registrar *registrar, struct ib_pd *pd)
{
	registrar->pd = pd;
	init_rwsem(&registrar->rwsem);
	sema_init(&registrar->slots, RDSX_SELF_LINK_DEPTH - RDSX_REGISTRAR_CHAIN);
	mutex_init(&registrar->chain_mutex);
}

void rdsx_registrar_exit(struct rdsx_registrar *registrar)
{
	if (registrar->link)
		rdsx_self_link_destroy(registrar->link);
}

/* Drops the link if it is in @net. The next registration makes another. */
void rdsx_registrar_leave(struct rdsx_registrar *registrar, struct net *net)
{
	/* Another namespace's attempt may hold the lock for seconds. */
	if (READ_ONCE(registrar->net) != net)
		return;
	down_write(&registrar->rwsem);
	if (registrar->net == net) {
		rdsx_registrar_exit(registrar);
		registrar->link = NULL;
	}
	up_write(&registrar->rwsem);
}

static bool link_usable(struct rdsx_registrar *registrar)
{
	lockdep_assert_held(&registrar->rwsem);
	return registrar->link && !READ_ONCE(registrar->broken);
}

bool rdsx_registrar_is_ready(struct rdsx_registrar *registrar)
{
	bool ready;

	down_read(&registrar->rwsem);
	ready = link_usable(registrar);
	up_read(&registrar->rwsem);
	return ready;
}

struct link_order {
	struct rdsx_registrar *registrar;
	struct net *net;
	const struct rdsx_address *addr;
	unsigned int failures;	/* the registrar's, when the caller came */
};

static int replace_link(struct rdsx_registrar *registrar, struct net *net,
			const struct rdsx_address *addr)
{
	int attempts = LINK_ATTEMPTS, err;
	struct rdsx_self_link *link;

	lockdep_assert_held_write(&registrar->rwsem);
	rdsx_registrar_exit(registrar);
	WRITE_ONCE(registrar->net, net);
	do {
		link = rdsx_self_link_create(registrar->pd, net, addr);
		err = PTR_ERR_OR_ZERO(link);
	} while (err == -EADDRINUSE && --attempts);
	registrar->link = err ? NULL : link;
	registrar->broken = false;
	if (err) {
		registrar->error = err;
		WRITE_ONCE(registrar->failures, registrar->failures + 1);
	}
	return err;
}

/* A failure can take seconds, so all who have waited for it share it. */
static long renew_link(void *context)
{
	const struct link_order *order = context;
	struct rdsx_registrar *registrar = order->registrar;
	int err;

	down_write(&registrar->rwsem);
	if (link_usable(registrar))
		err = 0;
	else if (registrar->failures != order->failures && registrar->net == order->net)
		err = registrar->error;
	else
		err = replace_link(registrar, order->net, order->addr);
	up_write(&registrar->rwsem);
	return err;
}

/*
 * Makes the link, unless there is one that works. A worker does it, since siw
 * fails on a signal to its caller, and may then discard that signal.
 */
int rdsx_registrar_connect(struct rdsx_registrar *registrar, struct net *net,
			   const struct rdsx_address *addr)
{
	struct link_order order = { registrar, net, addr, READ_ONCE(registrar->failures) };

	return work_on_cpu(raw_smp_processor_id(), renew_link, &order);
}

static void request_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct awaited_wr *request = container_of(wc->wr_cqe, struct awaited_wr, cqe);

	request->failed |= wc->status != IB_WC_SUCCESS;
	if (atomic_dec_and_test(&request->pending))
		complete(&request->done);
}

/*
 * Posts a chain for which there is room, and waits for it. Returns 0; -ENOLINK if the
 * driver has not seen it; or -EIO.
 */
static int registrar_execute(struct rdsx_registrar *registrar, struct ib_send_wr *first)
{
	struct awaited_wr request = {
		.cqe.done = request_done,
		.done = COMPLETION_INITIALIZER_ONSTACK(request.done),
	};
	const struct ib_send_wr *unposted = NULL;
	int count = 0, err = -ENOLINK;

	for (struct ib_send_wr *wr = first; wr; wr = wr->next, count++) {
		wr->wr_cqe = &request.cqe;
		wr->send_flags = IB_SEND_SIGNALED;
	}
	atomic_set(&request.pending, count);

	down_read(&registrar->rwsem);
	if (link_usable(registrar)) {
		err = ib_post_send(rdsx_self_link_qp(registrar->link), first, &unposted);
		/* Some drivers name no request when they refuse the QP's state. */
		for (count = 0, unposted = err ? unposted ?: first : NULL; unposted; count++)
			unposted = unposted->next;
		if (!count || !atomic_sub_and_test(count, &request.pending))
			wait_for_completion(&request.done);
		err = err || request.failed ? -EIO : 0;
		if (err)
			WRITE_ONCE(registrar->broken, true);
	}
	up_read(&registrar->rwsem);
	return err;
}

static int registrar_execute_one(struct rdsx_registrar *registrar, struct ib_send_wr *wr)
{
	int err;

	down(&registrar->slots);
	err = registrar_execute(registrar, wr);
	up(&registrar->slots);
	return err;
}

/**
 * rdsx_registrar_submit() - post one request, and wait for it
 * @registrar: of the device
 * @net: namespace of @addr
 * @addr: a local address of the device, in case the link has to be made
 * @wr: the request
 *
 * Return: 0; -EIO if it has failed, or been flushed; -ENOMEM or -ENODEV if it was not posted.
 */
int rdsx_registrar_submit(struct rdsx_registrar *registrar, struct net *net,
			  const struct rdsx_address *addr, struct ib_send_wr *wr)
{
	int err = registrar_execute_one(registrar, wr);

	if (err != -ENOLINK)
		return err;
	err = rdsx_registrar_connect(registrar, net, addr);
	if (err)
		return err == -ENOMEM ? err : -ENODEV;
	err = registrar_execute_one(registrar, wr);
	return err == -ENOLINK ? -ENODEV : err;
}

static struct ib_reg_wr registration_of(struct ib_mr *mr, int access)
{
	return (struct ib_reg_wr) {
		.wr.opcode = IB_WR_REG_MR, .mr = mr, .key = mr->rkey, .access = access,
	};
}

static struct ib_send_wr invalidation_of(u32 key)
{
	rdsx_count(local_invalidations);
	return (struct ib_send_wr) { .opcode = IB_WR_LOCAL_INV, .ex.invalidate_rkey = key };
}

/*
 * Makes the key of a mapped MR valid on every QP, with the rights @access. Returns as
 * rdsx_registrar_submit() does, but -EAGAIN for -EIO: the link may have been dead
 * already, and a second try gets a new one. Map the MR again for that, since cxgb4
 * spoils a page list as it posts it.
 */
int rdsx_registrar_register(struct rdsx_registrar *registrar, struct net *net,
			    const struct rdsx_address *addr, struct ib_mr *mr,
			    int access)
{
	struct ib_reg_wr reg = registration_of(mr, access);
	int err = rdsx_registrar_submit(registrar, net, addr, &reg.wr);

	return err == -EIO ? -EAGAIN : err;
}

/* If this fails, the key may still be valid: destroy the MR. */
int rdsx_registrar_invalidate(struct rdsx_registrar *registrar, u32 key)
{
	struct ib_send_wr wr = invalidation_of(key);

	return registrar_execute_one(registrar, &wr);
}

/* Registers the MRs from *@next on that fit one chain, or with no @access invalidates them. */
static int registrar_execute_chain(struct rdsx_registrar *registrar, struct list_head *mrs,
				   struct rdsx_mr **next, int access)
{
	struct ib_reg_wr *chain = registrar->chain;
	struct rdsx_mr *mr = *next;

	guard(mutex)(&registrar->chain_mutex);
	for (int i = 0; i < RDSX_REGISTRAR_CHAIN && !list_entry_is_head(mr, mrs, node); i++) {
		if (access)
			chain[i] = registration_of(mr->ib, access);
		else
			chain[i].wr = invalidation_of(mr->ib->rkey);
		if (i)
			chain[i - 1].wr.next = &chain[i].wr;
		mr = list_next_entry(mr, node);
	}
	*next = mr;
	return registrar_execute(registrar, &chain->wr);
}

/* Returns 0, -EINTR or -ENODEV. */
int rdsx_registrar_register_many(struct rdsx_registrar *registrar, struct net *net,
				 const struct rdsx_address *addr, struct list_head *mrs, int access)
{
	struct rdsx_mr *next = list_first_entry(mrs, struct rdsx_mr, node);

	while (!list_entry_is_head(next, mrs, node)) {
		if (fatal_signal_pending(current))
			return -EINTR;
		if ((!rdsx_registrar_is_ready(registrar) &&
		     rdsx_registrar_connect(registrar, net, addr)) ||
		    registrar_execute_chain(registrar, mrs, &next, access))
			return -ENODEV;
		cond_resched();
	}
	return 0;
}

int rdsx_registrar_invalidate_many(struct rdsx_registrar *registrar, struct list_head *mrs)
{
	struct rdsx_mr *next = list_first_entry(mrs, struct rdsx_mr, node);
	int err = 0;

	while (!err && !list_entry_is_head(next, mrs, node)) {
		err = registrar_execute_chain(registrar, mrs, &next, 0);
		cond_resched();
	}
	return err;
}
