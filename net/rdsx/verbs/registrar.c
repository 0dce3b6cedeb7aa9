// SPDX-License-Identifier: GPL-2.0-only
/*
 * A request on a connection's QP waits behind whatever that peer has not yet
 * taken. These requests have a QP to themselves, and the caller waits for each.
 */

#include <linux/workqueue.h>

#include "base/stats.h"
#include "verbs/registrar.h"
#include "verbs/self_link.h"

/* On iWARP the ports that rdma_cm picks for the link may be in use by TCP. */
#define LINK_ATTEMPTS	4

struct request {
	struct ib_cqe cqe;
	struct completion done;
	enum ib_wc_status status;
};

void rdsx_registrar_init(struct rdsx_registrar *registrar, struct ib_pd *pd)
{
	registrar->pd = pd;
	init_rwsem(&registrar->rwsem);
	sema_init(&registrar->slots, RDSX_SELF_LINK_DEPTH);
	registrar->atomic_rights = pd->device->attrs.atomic_cap != IB_ATOMIC_NONE;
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
	struct request *request = container_of(wc->wr_cqe, struct request, cqe);

	request->status = wc->status;
	complete(&request->done);
}

/* Returns 0, -EINVAL if the driver refuses @wr, or -ENOLINK. */
static int registrar_execute(struct rdsx_registrar *registrar, struct ib_send_wr *wr)
{
	struct request request = {
		.cqe.done = request_done,
		.done = COMPLETION_INITIALIZER_ONSTACK(request.done),
	};
	int err = -ENOLINK;

	wr->wr_cqe = &request.cqe;
	wr->send_flags = IB_SEND_SIGNALED;

	down(&registrar->slots);
	down_read(&registrar->rwsem);
	if (link_usable(registrar)) {
		err = ib_post_send(rdsx_self_link_qp(registrar->link), wr, NULL);
		if (!err)
			wait_for_completion(&request.done);
		if (err ? err != -EINVAL : request.status != IB_WC_SUCCESS) {
			WRITE_ONCE(registrar->broken, true);
			err = -ENOLINK;
		}
	}
	up_read(&registrar->rwsem);
	up(&registrar->slots);
	return err;
}

static int execute_register(struct rdsx_registrar *registrar, struct ib_mr *mr,
			    int access)
{
	struct ib_reg_wr reg = {
		.wr.opcode = IB_WR_REG_MR,
		.mr = mr,
		.key = mr->rkey,
		.access = access,
	};
	int err;

	if (!READ_ONCE(registrar->atomic_rights))
		reg.access &= ~IB_ACCESS_REMOTE_ATOMIC;
	err = registrar_execute(registrar, &reg.wr);
	if (err != -EINVAL || !(reg.access & IB_ACCESS_REMOTE_ATOMIC))
		return err;

	/* Some mlx5 functions report atomics, yet cannot grant them this way. */
	reg.access &= ~IB_ACCESS_REMOTE_ATOMIC;
	err = registrar_execute(registrar, &reg.wr);
	if (!err)
		WRITE_ONCE(registrar->atomic_rights, false);
	return err;
}

/**
 * rdsx_registrar_register() - make the key of a mapped MR valid on every QP
 * @registrar: of the MR's device
 * @net: namespace of @addr
 * @addr: a local address of the device, in case the link has to be made
 * @mr: the MR
 * @access: IB_ACCESS_*; the atomic right is left out where it cannot be had
 *
 * Return: 0, -ENOMEM or -ENODEV. After an error the state of @mr is unknown.
 */
int rdsx_registrar_register(struct rdsx_registrar *registrar, struct net *net,
			    const struct rdsx_address *addr, struct ib_mr *mr,
			    int access)
{
	int err = execute_register(registrar, mr, access);

	if (err == -EINVAL)
		WRITE_ONCE(registrar->broken, true);
	if (err)
		err = rdsx_registrar_connect(registrar, net, addr) ?:
		      execute_register(registrar, mr, access);
	return err && err != -ENOMEM ? -ENODEV : err;
}

/* If this fails, the key may still be valid: destroy the MR. */
int rdsx_registrar_invalidate(struct rdsx_registrar *registrar, u32 key)
{
	struct ib_send_wr wr = {
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = key,
	};

	rdsx_count(local_invalidations);
	return registrar_execute(registrar, &wr);
}
