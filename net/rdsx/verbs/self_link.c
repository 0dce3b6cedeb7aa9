// SPDX-License-Identifier: GPL-2.0-only
/*
 * Only a connected QP takes requests, and on iWARP only the connection manager
 * can connect one. The same steps work on IB and RoCE, so all share them.
 */

#include <linux/random.h>

#include "base/address.h"
#include "verbs/self_link.h"

#define STEP_TIMEOUT_MS	5000

struct link_end {
	struct rdma_cm_id *id;
	struct ib_qp *qp;
};

struct rdsx_self_link {
	struct link_end active;
	struct link_end passive;
	struct ib_pd *pd;
	struct ib_cq *cq;
	u64 token;		/* tells our request from a stranger's */
	unsigned long events;	/* a bit per enum rdma_cm_event_type seen */
	wait_queue_head_t wait;
};

static const unsigned long good_events =
	BIT(RDMA_CM_EVENT_ADDR_RESOLVED) | BIT(RDMA_CM_EVENT_ROUTE_RESOLVED) |
	BIT(RDMA_CM_EVENT_CONNECT_REQUEST) | BIT(RDMA_CM_EVENT_ESTABLISHED);

static int link_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	const struct rdma_conn_param *param = &event->param.conn;
	struct rdsx_self_link *link = id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		if (link->passive.id ||
		    param->private_data_len < sizeof(link->token) ||
		    memcmp(param->private_data, &link->token,
			   sizeof(link->token)))
			return -ECONNREFUSED;
		link->passive.id = id;
	} else if (id != link->active.id &&
		   event->event == RDMA_CM_EVENT_ESTABLISHED) {
		return 0;
	}

	smp_mb__before_atomic(); /* passive.id before its event: await_event() */
	set_bit(event->event, &link->events);
	wake_up(&link->wait);
	return 0;
}

static int await_event(struct rdsx_self_link *link,
		       enum rdma_cm_event_type event)
{
	unsigned long ending = BIT(event) | ~good_events;

	if (!wait_event_timeout(link->wait, READ_ONCE(link->events) & ending,
				msecs_to_jiffies(STEP_TIMEOUT_MS)))
		return -ETIMEDOUT;
	return test_bit_acquire(event, &link->events) ? 0 : -ECONNREFUSED;
}

static int self_link_create_qp(struct rdsx_self_link *link, struct link_end *end)
{
	struct ib_qp_init_attr attr = {
		.send_cq = link->cq,
		.recv_cq = link->cq,
		.cap.max_send_wr = RDSX_SELF_LINK_DEPTH,
		.cap.max_recv_wr = 1,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	int err = rdma_create_qp(end->id, link->pd, &attr);

	end->qp = end->id->qp;
	return err;
}

static int self_link_resolve(struct rdsx_self_link *link, struct sockaddr *local,
			     struct rdma_cm_id *listener)
{
	struct rdma_cm_id *id = link->active.id;

	return rdma_bind_addr(listener, local) ?:
	       rdma_listen(listener, 1) ?:
	       rdma_resolve_addr(id, local,
				 (struct sockaddr *)&listener->route.addr.src_addr,
				 STEP_TIMEOUT_MS) ?:
	       await_event(link, RDMA_CM_EVENT_ADDR_RESOLVED) ?:
	       rdma_resolve_route(id, STEP_TIMEOUT_MS) ?:
	       await_event(link, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

static int self_link_handshake(struct rdsx_self_link *link)
{
	struct rdma_conn_param param = {
		.private_data = &link->token,
		.private_data_len = sizeof(link->token),
		/* Some iWARP adapters open a connection with an empty Read. */
		.responder_resources = 1,
		.initiator_depth = 1,
		.retry_count = RDSX_TRANSPORT_RETRIES,
	};
	int err;

	err = self_link_create_qp(link, &link->active) ?:
	      rdma_connect(link->active.id, &param) ?:
	      await_event(link, RDMA_CM_EVENT_CONNECT_REQUEST) ?:
	      self_link_create_qp(link, &link->passive);
	if (err)
		return err;

	rdma_lock_handler(link->passive.id);
	err = rdma_accept(link->passive.id, &param);
	rdma_unlock_handler(link->passive.id);
	return err ?: await_event(link, RDMA_CM_EVENT_ESTABLISHED);
}

static int link_connect(struct rdsx_self_link *link, struct net *net,
			const struct rdsx_address *addr)
{
	struct rdma_cm_id *id, *listener;
	struct sockaddr_storage local;
	int err;

	id = rdma_create_id(net, link_event, link, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	link->active.id = id;

	listener = rdma_create_id(net, link_event, link, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(listener))
		return PTR_ERR(listener);

	rdsx_addr_to_sockaddr(&local, addr, 0);
	err = self_link_resolve(link, (struct sockaddr *)&local, listener) ?:
	      self_link_handshake(link);
	rdma_destroy_id(listener);
	return err;
}

/* @addr is any local address that the device of @pd serves. */
struct rdsx_self_link *rdsx_self_link_create(struct ib_pd *pd, struct net *net,
					     const struct rdsx_address *addr)
{
	struct rdsx_self_link *link;
	struct ib_cq *cq;
	int err;

	link = kzalloc(sizeof(*link), GFP_KERNEL);
	if (!link)
		return ERR_PTR(-ENOMEM);
	cq = ib_alloc_cq_any(pd->device, NULL, 2 * (RDSX_SELF_LINK_DEPTH + 1),
			     IB_POLL_SOFTIRQ);
	if (IS_ERR(cq)) {
		kfree(link);
		return ERR_CAST(cq);
	}

	link->pd = pd;
	link->cq = cq;
	link->token = get_random_u64();
	init_waitqueue_head(&link->wait);
	err = link_connect(link, net, addr);
	if (err) {
		rdsx_self_link_destroy(link);
		return ERR_PTR(err);
	}
	return link;
}

struct ib_qp *rdsx_self_link_qp(const struct rdsx_self_link *link)
{
	return link->active.qp;
}

static void destroy_end(struct link_end *end)
{
	/* The id goes first: on iWARP it holds a reference to the QP. */
	if (end->id)
		rdma_destroy_id(end->id);
	if (end->qp)
		ib_destroy_qp(end->qp);
}

/* No request may be outstanding. */
void rdsx_self_link_destroy(struct rdsx_self_link *link)
{
	destroy_end(&link->passive);
	destroy_end(&link->active);
	ib_free_cq(link->cq);
	kfree(link);
}
