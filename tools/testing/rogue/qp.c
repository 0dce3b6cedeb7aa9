// SPDX-License-Identifier: GPL-2.0-only

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>

#include "fail.h"
#include "qp.h"

#define SEND_ID		RECV_DEPTH
#define MAX_READS	32

struct device device;
static struct rdma_cm_id *listener;

static struct rdma_cm_id *bound_id(struct sockaddr_in local)
{
	struct rdma_event_channel *events = rdma_create_event_channel();
	struct rdma_cm_id *id;

	if (!events || rdma_create_id(events, &id, NULL, RDMA_PS_TCP))
		err(1, "load rdma_ucm and install ibverbs-providers: rdma_cm");
	if (rdma_bind_addr(id, (struct sockaddr *)&local) || !id->verbs)
		err(1, "give addresses of an RDMA device, and unload RDS here: bind");
	return id;
}

/* siw ignores the iova of user memory, so there the page must itself lie at 0. */
static __u32 register_scratch(void)
{
	void *page = mmap(NULL, REGION_BYTES, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | (device.iwarp ? MAP_FIXED : 0),
			  -1, 0);
	struct ibv_mr *mr;

	if (page == MAP_FAILED)
		err(1, "run as root: mapping the scratch page");
	mr = ibv_reg_mr_iova(device.pd, page, REGION_BYTES, 0,
			     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
			     IBV_ACCESS_REMOTE_READ);
	if (!mr)
		err(1, "run as root: registering the scratch page");
	return mr->rkey;
}

/* The id is kept, since it holds the device open. */
void device_open(struct sockaddr_in local)
{
	struct ibv_context *verbs = bound_id(local)->verbs;

	device.iwarp = verbs->device->transport_type == IBV_TRANSPORT_IWARP;
	device.pd = ibv_alloc_pd(verbs);
	if (!device.pd)
		err(1, "ibv_alloc_pd");
	device.scratch_key = register_scratch();
}

static void end(struct qp *qp, const char *why)
{
	qp->ended = qp->ended ?: why;
}

static void post_buffer(struct qp *qp, int index)
{
	struct ibv_sge sge = { (uintptr_t)qp->memory.recv[index], RECV_BYTES, qp->mr->lkey };
	struct ibv_recv_wr *bad, wr = { .wr_id = index, .sg_list = &sge, .num_sge = 1 };

	if (ibv_post_recv(qp->open.id->qp, &wr, &bad))
		end(qp, "the QP takes no buffer");
}

static void create_queues(struct qp *qp, int buffers)
{
	struct handles *open = &qp->open;
	struct ibv_qp_init_attr attr = {
		.cap = { MAX_BURST, RECV_DEPTH, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
	};

	check(open->id->verbs == device.pd->context, "the addresses are of two devices");
	qp->mr = qp->mr ?: ibv_reg_mr(device.pd, &qp->memory, sizeof(qp->memory),
				      IBV_ACCESS_LOCAL_WRITE);
	check(qp->mr, "ibv_reg_mr: %m");
	open->completions = ibv_create_comp_channel(open->id->verbs);
	check(open->completions, "ibv_create_comp_channel: %m");
	open->cq = ibv_create_cq(open->id->verbs, 2 * (MAX_BURST + RECV_DEPTH), NULL,
				 open->completions, 0);
	check(open->cq, "ibv_create_cq: %m");
	attr.send_cq = open->cq;
	attr.recv_cq = open->cq;
	check(!rdma_create_qp(open->id, device.pd, &attr), "rdma_create_qp: %m");

	qp->established = false;
	qp->rejected = false;
	qp->ended = NULL;
	qp->sending = false;
	qp->deaf = false;
	qp->reposted = 0;
	for (int i = 0; i < buffers; i++)
		post_buffer(qp, i);
}

/* Returns the id of the event. Private data lives only as long as that. */
static struct rdma_cm_id *take_event(struct qp *qp, struct rdma_event_channel *events,
				     enum rdma_cm_event_type *type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	check(!rdma_get_cm_event(events, &event), "rdma_get_cm_event: %m");
	id = event->id;
	*type = event->event;
	if (!qp->data_len && event->param.conn.private_data) {
		qp->data_len = event->param.conn.private_data_len;
		memcpy(qp->data, event->param.conn.private_data, qp->data_len);
	}
	rdma_ack_cm_event(event);
	return id;
}

static struct rdma_cm_id *await_event(struct qp *qp, struct rdma_event_channel *events,
				      enum rdma_cm_event_type wanted)
{
	struct pollfd ready = { .fd = events->fd, .events = POLLIN };
	enum rdma_cm_event_type type;
	struct rdma_cm_id *id;

	check(poll(&ready, 1, WAIT_MS) == 1, "no %s", rdma_event_str(wanted));
	id = take_event(qp, events, &type);
	check(type == wanted, "%s in place of %s", rdma_event_str(type), rdma_event_str(wanted));
	return id;
}

static struct rdma_conn_param parameters(const __u8 *data, __u8 len)
{
	return (struct rdma_conn_param) {
		.private_data = data,
		.private_data_len = len,
		.responder_resources = MAX_READS,
		.initiator_depth = MAX_READS,
		.retry_count = 6,
		.rnr_retry_count = 7,
	};
}

static void await_outcome(struct qp *qp)
{
	int64_t deadline = rdsx_now_ms() + WAIT_MS;

	while (!qp->established && !qp->rejected)
		check(qp_poll(qp, deadline), "neither established nor rejected: %s",
		      qp->ended ?: "no answer");
}

/* On return it has been established, or rejected. */
void qp_connect(struct qp *qp, const __u8 *data, __u8 len, int buffers)
{
	struct rdma_conn_param param = parameters(data, len);
	struct handles *open = &qp->open;

	qp_close(qp);
	open->events = rdma_create_event_channel();
	check(open->events && !rdma_create_id(open->events, &open->id, NULL, RDMA_PS_TCP),
	      "rdma_create_id: %m");
	check(!rdma_resolve_addr(open->id, (struct sockaddr *)&qp->local,
				 (struct sockaddr *)&qp->remote, WAIT_MS),
	      "rdma_resolve_addr: %m");
	await_event(qp, open->events, RDMA_CM_EVENT_ADDR_RESOLVED);
	check(!rdma_resolve_route(open->id, WAIT_MS), "rdma_resolve_route: %m");
	await_event(qp, open->events, RDMA_CM_EVENT_ROUTE_RESOLVED);

	create_queues(qp, buffers);
	qp->data_len = 0;
	check(!rdma_connect(open->id, &param), "rdma_connect: %m");
	await_outcome(qp);
}

/* From now on, requests wait for qp_accept(). */
void qp_listen(struct qp *qp)
{
	if (listener)
		return;
	listener = bound_id(with_port(qp->local, CM_PORT));
	check(!rdma_listen(listener, 8), "rdma_listen: %m");
}

void qp_accept(struct qp *qp, const __u8 *data, __u8 len)
{
	struct rdma_conn_param param = parameters(data, len);
	struct handles *open = &qp->open;

	qp_close(qp);
	qp->data_len = 0;
	open->id = await_event(qp, listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	open->events = rdma_create_event_channel();
	check(open->events && !rdma_migrate_id(open->id, open->events), "rdma_migrate_id: %m");
	create_queues(qp, RECV_DEPTH);
	check(!rdma_accept(open->id, &param), "rdma_accept: %m");
	await_outcome(qp);
}

static void destroy(struct handles *handles)
{
	if (handles->id && handles->id->qp)
		rdma_destroy_qp(handles->id);
	if (handles->cq)
		ibv_destroy_cq(handles->cq);
	if (handles->completions)
		ibv_destroy_comp_channel(handles->completions);
	if (handles->id)
		rdma_destroy_id(handles->id);
	if (handles->events)
		rdma_destroy_event_channel(handles->events);
}

/* rxe can touch a QP that is destroyed with packets under way, so that waits a turn. */
void qp_close(struct qp *qp)
{
	if (!qp->open.id)
		return;
	/* It fails if the other end has been quicker. */
	if (qp->open.id->qp)
		rdma_disconnect(qp->open.id);
	destroy(&qp->closed);
	qp->closed = qp->open;
	qp->open = (struct handles) {};
	end(qp, "closed here");
}

static void complete(struct qp *qp, const struct ibv_wc *wc)
{
	if (wc->status != IBV_WC_SUCCESS) {
		end(qp, ibv_wc_status_str(wc->status));
	} else if (wc->wr_id == SEND_ID) {
		qp->sending = false;
	} else {
		qp->received(qp, wc->opcode == IBV_WC_RECV ? qp->memory.recv[wc->wr_id] : NULL,
			     wc->byte_len);
		if (!qp->deaf && !qp->ended) {
			post_buffer(qp, wc->wr_id);
			qp->reposted++;
		}
	}
}

static bool take_completions(struct qp *qp)
{
	struct ibv_wc wc;
	bool any = false;

	for (; ibv_poll_cq(qp->open.cq, 1, &wc) == 1; any = true)
		complete(qp, &wc);
	return any;
}

/* Handles what happens next. Returns false if @deadline comes first. */
bool qp_poll(struct qp *qp, int64_t deadline)
{
	struct handles *open = &qp->open;
	struct pollfd ready[] = { { .fd = open->completions->fd, .events = POLLIN },
				  { .fd = open->events->fd, .events = POLLIN } };
	int64_t left = deadline - rdsx_now_ms();
	enum rdma_cm_event_type type;
	struct ibv_cq *cq;
	void *context;

	check(!ibv_req_notify_cq(open->cq, 0), "ibv_req_notify_cq failed");
	if (take_completions(qp))
		return true;
	if (left <= 0 || poll(ready, ARRAY_SIZE(ready), left) <= 0)
		return false;

	if (ready[0].revents && !ibv_get_cq_event(open->completions, &cq, &context))
		ibv_ack_cq_events(cq, 1);
	take_completions(qp);
	if (ready[1].revents) {
		take_event(qp, open->events, &type);
		qp->established |= type == RDMA_CM_EVENT_ESTABLISHED;
		qp->rejected |= type == RDMA_CM_EVENT_REJECTED;
		if (type != RDMA_CM_EVENT_ESTABLISHED)
			end(qp, rdma_event_str(type));
	}
	return true;
}

/*
 * Posts @wr, with the first @size bytes of the send buffer, @times at once. On
 * return that has completed, or the connection has ended.
 */
void qp_post(struct qp *qp, struct ibv_send_wr wr, __u32 size, int times)
{
	struct ibv_sge sge = { (uintptr_t)qp->memory.send, size, qp->mr->lkey };
	int64_t deadline = rdsx_now_ms() + WAIT_MS;
	struct ibv_send_wr *bad, chain[MAX_BURST];

	if (qp->ended)
		return;
	wr.wr_id = SEND_ID;
	wr.sg_list = &sge;
	wr.num_sge = 1;
	for (int i = 0; i < times; i++) {
		chain[i] = wr;
		chain[i].next = &chain[i + 1];
	}
	chain[times - 1].next = NULL;
	chain[times - 1].send_flags |= IBV_SEND_SIGNALED;

	qp->sending = true;
	if (ibv_post_send(qp->open.id->qp, chain, &bad))
		end(qp, "the QP takes no request");
	while (qp->sending && !qp->ended)
		check(qp_poll(qp, deadline), "a request of %u bytes does not complete", size);
}
