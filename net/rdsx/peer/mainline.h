/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_MAINLINE_H
#define RDSX_PEER_MAINLINE_H

#include "peer/conn.h"

/* Under the send lock. */
bool rdsx_mainline_is_unsettled(const struct rdsx_conn *conn);
void rdsx_mainline_settle(struct rdsx_conn *conn);

/* In the completion handler. */
bool rdsx_mainline_has_restarted(const struct rdsx_conn *conn,
				 const struct rdsx_header *header);

#endif
