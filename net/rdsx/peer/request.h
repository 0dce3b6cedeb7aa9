/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_REQUEST_H
#define RDSX_PEER_REQUEST_H

#include <rdma/rdma_cm.h>

int rdsx_request_take(struct rdma_cm_id *id, const struct rdma_conn_param *param);

#endif
