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

struct qp {
	struct sockaddr_in local;
	struct sockaddr_in remote;
	/* @bytes is NULL for a Write with Immediate. */
	void (*received)(struct qp *qp, const __u8 *bytes, __u32 size);

	struct handles open;
	struct handles closed;
	bool established;
	bool rejected;
	const char *ended;	/* why, or NULL */
	bool sending;
	bool deaf;		/* buffers are not posted again */
	__u32 reposted;
	__u8 data[256];		/* the other end's private data */
	__u32 data_len;

	struct ibv_mr *mr;
	struct {
		__u8 send[SEND_BYTES];
		__u8 recv[RECV_DEPTH][RECV_BYTES];
	} memory;
};

void device_open(struct sockaddr_in local);
void qp_connect(struct qp *qp, const __u8 *data, __u8 len, int buffers);
void qp_listen(struct qp *qp);
void qp_accept(struct qp *qp, const __u8 *data, __u8 len);
void qp_close(struct qp *qp);
void qp_post(struct qp *qp, struct ibv_send_wr wr, __u32 size, int times);
bool qp_poll(struct qp *qp, int64_t deadline);

#endif
