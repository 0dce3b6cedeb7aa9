/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LINK_APPROACH_H
#define RDSX_LINK_APPROACH_H

#include "link/link.h"

void rdsx_conn_try_direct(struct rdsx_conn *conn);

/* For the link's work. */
void rdsx_conn_set_approach(struct rdsx_conn *conn);
bool rdsx_conn_may_be_direct(const struct rdsx_conn *conn);
void rdsx_conn_check_device(struct rdsx_conn *conn);

#endif
