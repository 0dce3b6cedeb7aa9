// SPDX-License-Identifier: GPL-2.0-only

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "fail.h"
#include "qp.h"

#define SEND_ID		UINT32_MAX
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

static __u8 *buffer(const struct qp *qp, size_t index)
{
	return qp->recv_mr->addr + index * qp->buffer_bytes;
}

static void post_buffer(struct qp *qp, int index)
{
	struct ibv_sge sge = { (uintptr_t)buffer(qp, index), qp->buffer_bytes, qp->recv_mr->lkey };
	struct ibv_recv_wr *bad, wr = { .wr_id = index, .sg_list = &sge, .num_sge = 1 };

	if (ibv_post_recv(qp->open.id->qp, &wr, &bad))
		end(qp, "the QP takes no buffer");
	else
		qp->posted++;
}

static void register_memory(struct qp *qp)
{
	size_t size;
	void *bytes;

	if (qp->recv_mr)
		return;
	qp->depth = qp->depth ?: RECV_DEPTH;
	qp->buffer_bytes = qp->buffer_bytes ?: RECV_BYTES;
	size = (size_t)qp->depth * qp->buffer_bytes;
	bytes = calloc(1, size);
	check(bytes, "no memory for %zu bytes of buffers", size);
	qp->send_mr = ibv_reg_mr(device.pd, qp->send, SEND_BYTES, IBV_ACCESS_LOCAL_WRITE);
	qp->recv_mr = ibv_reg_mr(device.pd, bytes, size, IBV_ACCESS_LOCAL_WRITE);
	check(qp->send_mr && qp->recv_mr, "ibv_reg_mr: %m");
}

/* Returns false if rdma_cm gives no QP, as for a request that has been withdrawn. */
static bool create_queues(struct qp *qp, int buffers)
{
	struct handles *open = &qp->open;
	struct ibv_qp_init_attr attr = {
		.cap = { MAX_BURST, qp->depth, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
	};

	check(open->id->verbs == device.pd->context, "the addresses are of two devices");
	open->completions = ibv_create_comp_channel(open->id->verbs);
	check(open->completions, "ibv_create_comp_channel: %m");
	open->cq = ibv_create_cq(open->id->verbs, 2 * (MAX_BURST + qp->depth), NULL,
				 open->completions, 0);
	check(open->cq, "ibv_create_cq: %m");
	attr.send_cq = open->cq;
	attr.recv_cq = open->cq;

	qp->established = false;
	qp->rejected = false;
	qp->ended = NULL;
	qp->sending = false;
	qp->deaf = false;
	qp->posted = 0;
	qp->reposted = 0;
	if (rdma_create_qp(open->id, device.pd, &attr))
		return false;
	for (int i = 0; i < buffers; i++)
		post_buffer(qp, i);
	return true;
}

/*
 * Returns the id of the event. Private data lives only as long as that, so it is
 * copied, unless @len shows that there is some already.
 */
static struct rdma_cm_id *take_event(struct rdma_event_channel *events,
				     enum rdma_cm_event_type *type, __u8 *data, __u32 *len)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	check(!rdma_get_cm_event(events, &event), "rdma_get_cm_event: %m");
	id = event->id;
	*type = event->event;
	if (!*len && event->param.conn.private_data) {
		*len = event->param.conn.private_data_len;
		memcpy(data, event->param.conn.private_data, *len);
	}
	rdma_ack_cm_event(event);
	return id;
}

static bool has_event(const struct rdma_event_channel *events, int ms)
{
	struct pollfd ready = { .fd = events->fd, .events = POLLIN };

	return poll(&ready, 1, ms) == 1;
}

static void await_event(struct qp *qp, enum rdma_cm_event_type wanted)
{
	enum rdma_cm_event_type type;

	check(has_event(qp->open.events, WAIT_MS), "no %s", rdma_event_str(wanted));
	take_event(qp->open.events, &type, qp->data, &qp->data_len);
	check(type == wanted, "%s in place of %s", rdma_event_str(type), rdma_event_str(wanted));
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

/* On return the request is under way. */
void qp_request(struct qp *qp, const __u8 *data, __u8 len, int buffers)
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
	await_event(qp, RDMA_CM_EVENT_ADDR_RESOLVED);
	check(!rdma_resolve_route(open->id, WAIT_MS), "rdma_resolve_route: %m");
	await_event(qp, RDMA_CM_EVENT_ROUTE_RESOLVED);

	register_memory(qp);
	check(create_queues(qp, buffers), "rdma_create_qp: %m");
	qp->data_len = 0;
	check(!rdma_connect(open->id, &param), "rdma_connect: %m");
}

/* On return it has been established, or rejected. */
void qp_connect(struct qp *qp, const __u8 *data, __u8 len, int buffers)
{
	qp_request(qp, data, len, buffers);
	await_outcome(qp);
}

struct rdma_cm_id *listen_at(struct sockaddr_in local)
{
	struct rdma_cm_id *id = bound_id(with_port(local, CM_PORT));

	check(!rdma_listen(id, 8), "rdma_listen: %m");
	return id;
}

/* Returns whether the next event within so long is a request. */
bool incoming_take(struct incoming *incoming, struct rdma_cm_id *listening, int ms)
{
	enum rdma_cm_event_type type;

	*incoming = (struct incoming) {};
	if (!has_event(listening->channel, ms))
		return false;
	incoming->id = take_event(listening->channel, &type, incoming->data, &incoming->len);
	return type == RDMA_CM_EVENT_CONNECT_REQUEST;
}

void incoming_reject(struct incoming *incoming, const void *data, __u8 len)
{
	/* It fails if the request has been withdrawn. */
	rdma_reject(incoming->id, data, len);
	rdma_destroy_id(incoming->id);
	incoming->id = NULL;
}

/* Accepts, and returns whether the reply is under way. The last QP must be closed. */
bool qp_answer(struct qp *qp, struct incoming *incoming, const __u8 *data, __u8 len)
{
	struct rdma_conn_param param = parameters(data, len);
	struct handles *open = &qp->open;

	open->id = incoming->id;
	incoming->id = NULL;
	qp->data_len = incoming->len;
	memcpy(qp->data, incoming->data, incoming->len);
	open->events = rdma_create_event_channel();
	check(open->events && !rdma_migrate_id(open->id, open->events), "rdma_migrate_id: %m");
	register_memory(qp);
	return create_queues(qp, qp->depth) && !rdma_accept(open->id, &param);
}

/* From now on, requests wait for qp_accept(). */
void qp_listen(struct qp *qp)
{
	listener = listener ?: listen_at(qp->local);
}

void qp_accept(struct qp *qp, const __u8 *data, __u8 len)
{
	struct incoming incoming;

	/* An earlier test may have left a request that rdsx has since withdrawn. */
	do {
		qp_close(qp);
		check(incoming_take(&incoming, listener, WAIT_MS), "no request has come");
	} while (!qp_answer(qp, &incoming, data, len));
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
	qp->posted -= wc->wr_id != SEND_ID;
	if (wc->status != IBV_WC_SUCCESS) {
		end(qp, ibv_wc_status_str(wc->status));
	} else if (wc->wr_id == SEND_ID) {
		qp->sending = false;
	} else {
		qp->received(qp, wc->opcode == IBV_WC_RECV ? buffer(qp, wc->wr_id) : NULL,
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
		take_event(open->events, &type, qp->data, &qp->data_len);
		qp->established |= type == RDMA_CM_EVENT_ESTABLISHED;
		qp->rejected |= type == RDMA_CM_EVENT_REJECTED;
		if (type != RDMA_CM_EVENT_ESTABLISHED)
			end(qp, rdma_event_str(type));
	}
	return true;
}

/*
 * Closes as a kernel does. Every frame that the device has taken is handled first,
 * since the other end may know of it, and a request of ours is withdrawn at once.
 */
void qp_shut_down(struct qp *qp)
{
	int64_t deadline = rdsx_now_ms() + WAIT_MS;

	if (!qp->open.id)
		return;
	if (qp->established) {
		end(qp, "closed here");
		rdma_disconnect(qp->open.id);
		while (qp->posted)
			check(qp_poll(qp, deadline), "%d buffers are not flushed", qp->posted);
	}
	qp_close(qp);
	if (!qp->established) {
		destroy(&qp->closed);
		qp->closed = (struct handles) {};
	}
}

/*
 * Posts @wr, with the first @size bytes of the send buffer, @times at once. On
 * return that has completed, or the connection has ended.
 */
void qp_post(struct qp *qp, struct ibv_send_wr wr, __u32 size, int times)
{
	struct ibv_sge sge = { (uintptr_t)qp->send, size, qp->send_mr->lkey };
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
