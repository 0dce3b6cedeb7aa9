/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LINK_CONN_H
#define RDSX_LINK_CONN_H

#include "link/link.h"

struct rdsx_conn *rdsx_conn_incoming(struct rdsx_link *link, struct rdma_cm_id *id,
				     const struct rdsx_route *route,
				     const struct rdsx_handshake *remote,
				     const struct rdma_conn_param *param);
void rdsx_conn_free(struct rdsx_conn *conn);

/* For the link's work. */
struct rdsx_conn *rdsx_conn_start(struct rdsx_link *link);
void rdsx_conn_request(struct rdsx_conn *conn);
void rdsx_conn_accept(struct rdsx_conn *conn);
void rdsx_request_put_off(struct rdma_cm_id *id, const struct rdsx_handshake *remote);
bool rdsx_conn_may_be_too_new(const struct rdsx_conn *conn);
bool rdsx_conn_advance(struct rdsx_conn *conn);
void rdsx_conn_quiesce(struct rdsx_conn *conn);
void rdsx_conn_destroy_qp(struct rdsx_conn *conn);

#endif
