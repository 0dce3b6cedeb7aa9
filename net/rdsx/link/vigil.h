/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LINK_VIGIL_H
#define RDSX_LINK_VIGIL_H

#include "link/link.h"

#define RDSX_VIGIL_PERIOD	(HZ / 5)

void rdsx_vigil_look_at_link(struct rdsx_link *link);

/* Under the lane's lock, for a connection that is up. */
unsigned long rdsx_vigil_check(struct rdsx_conn *conn);

bool rdsx_heard_on_other_path(const struct rdsx_conn *conn, unsigned long since);
bool rdsx_vigil_is_due(const struct rdsx_conn *conn);

#endif
