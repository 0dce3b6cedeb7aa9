/* SPDX-License-Identifier: GPL-2.0-only */
/* One RC connection at a time, through rdma_cm. Knows nothing of RDS. */
#ifndef ROGUE_QP_H
#define ROGUE_QP_H

#include <rdma/rdma_cma.h>

#include "bytes.h"

#define RECV_DEPTH	64
#define RECV_BYTES	(HEADER_BYTES + 2 * FRAGMENT_BYTES)
/* More than the largest frame that rdsx can take. */
#define SEND_BYTES	(HEADER_BYTES + 68 * KIB)
#define MAX_BURST	250

struct device {
	struct ibv_pd *pd;
	bool iwarp;
	__u32 scratch_key;	/* of a page at the remote address 0 */
};

extern struct device device;

struct handles {
	struct rdma_event_channel *events;
	struct ibv_comp_channel *completions;
	struct rdma_cm_id *id;
	struct ibv_cq *cq;
};

/* A request that has been neither accepted nor rejected. */
struct incoming {
	struct rdma_cm_id *id;
	__u8 data[256];
	__u32 len;
};

struct qp {
	struct sockaddr_in local;
	struct sockaddr_in remote;
	/* @bytes is NULL for a Write with Immediate. */
	void (*received)(struct qp *qp, const __u8 *bytes, __u32 size);
	/* Of the receive queue; RECV_DEPTH and RECV_BYTES if 0 at the first connection. */
	int depth;
	__u32 buffer_bytes;

	struct handles open;
	struct handles closed;
	bool established;
	bool rejected;
	const char *ended;	/* why, or NULL */
	bool sending;
	bool deaf;		/* buffers are not posted again */
	int posted;		/* buffers that have not completed */
	__u32 reposted;
	__u8 data[256];		/* the other end's private data */
	__u32 data_len;

	struct ibv_mr *recv_mr;
	struct ibv_mr *send_mr;
	__u8 send[SEND_BYTES];
};

void device_open(struct sockaddr_in local);
struct rdma_cm_id *listen_at(struct sockaddr_in local);
bool incoming_take(struct incoming *incoming, struct rdma_cm_id *listening, int ms);
void incoming_reject(struct incoming *incoming, const void *data, __u8 len);
void qp_request(struct qp *qp, const __u8 *data, __u8 len, int buffers);
bool qp_answer(struct qp *qp, struct incoming *incoming, const __u8 *data, __u8 len);
void qp_connect(struct qp *qp, const __u8 *data, __u8 len, int buffers);
void qp_listen(struct qp *qp);
void qp_accept(struct qp *qp, const __u8 *data, __u8 len);
void qp_close(struct qp *qp);
void qp_shut_down(struct qp *qp);
void qp_post(struct qp *qp, struct ibv_send_wr wr, __u32 size, int times);
bool qp_poll(struct qp *qp, int64_t deadline);

#endif
