/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_GREETING_H
#define RDSX_PEER_GREETING_H

#include "peer/conn.h"

void rdsx_greetings_init(void);
int rdsx_greeting_post(struct rdsx_conn *conn);
void rdsx_greeting_take(struct rdsx_conn *conn, const void *payload, u32 len, bool new_life);

#endif
