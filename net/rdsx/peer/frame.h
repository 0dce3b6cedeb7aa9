/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_FRAME_H
#define RDSX_PEER_FRAME_H

#include "message/message.h"
#include "peer/conn.h"

/*
 * Each of these adds requests to the chain, under the send lock. Errors: -EAGAIN
 * until a completion or a credit arrives, -ENOMEM for a while.
 */
int rdsx_frame_control_with(struct rdsx_conn *conn, struct rdsx_header header,
			    const void *payload, unsigned int len);
int rdsx_frame_message(struct rdsx_conn *conn, struct rdsx_message *message,
		       bool fence);
int rdsx_frame_packed(struct rdsx_conn *conn, struct list_head *queue);

static inline int rdsx_frame_control(struct rdsx_conn *conn, struct rdsx_header header)
{
	return rdsx_frame_control_with(conn, header, "", 0);
}

bool rdsx_frame_can_pack(const struct rdsx_message *message);

#endif
