/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LINK_HISTORY_H
#define RDSX_LINK_HISTORY_H

#include "link/link.h"

/* For the link's work. */
void rdsx_history_attempt(struct rdsx_link *link);
void rdsx_history_up(struct rdsx_conn *conn);
void rdsx_history_take_greeting(struct rdsx_conn *conn);
bool rdsx_history_end(struct rdsx_conn *conn);
void rdsx_history_explain(struct rdsx_conn *conn);

#endif
