/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_RETIRE_H
#define RDSX_PEER_RETIRE_H

#include "message/message.h"
#include "peer/conn.h"
#include "peer/use.h"

#define RDSX_ANY_PORT	(-1)

/* Under the send lock. */
void rdsx_enqueue(struct rdsx_peer *peer, struct rdsx_message *message,
		  bool at_head);
void rdsx_retire_posted(struct rdsx_conn *conn, struct rdsx_message *message);
void rdsx_retire_message(struct rdsx_peer *peer, struct rdsx_message *message,
			 s32 status);
void rdsx_retire_finished(struct rdsx_conn *conn);
void rdsx_retire_cancel_one(struct rdsx_peer *peer, struct rdsx_message *message);
bool rdsx_retire_cancel(struct rdsx_use *use, int dport);

/* Takes the lock. */
bool rdsx_has_messages(struct rdsx_peer *peer);

/* Teardown, before and after the QP is destroyed. These take the lock. */
void rdsx_retire_requests(struct rdsx_conn *conn);
void rdsx_retire_connection(struct rdsx_conn *conn);

#endif
