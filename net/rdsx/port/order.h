/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PORT_ORDER_H
#define RDSX_PORT_ORDER_H

#include "message/message.h"
#include "port/port.h"

/* Where something has come from, and the last datagram that its sender had by then. */
struct rdsx_origin {
	struct rdsx_due *due;	/* NULL: from the port's own address */
	u64 acked;
};

void rdsx_order_init(struct rdsx_due *due);
void rdsx_order_expect(struct rdsx_due *due, struct rdsx_port *port,
		       struct rdsx_notice *notice, u64 after);

/* Under the port's lock. */
struct rdsx_notice *rdsx_order_holder(struct rdsx_port *port,
				      const struct rdsx_origin *origin);
void rdsx_order_release(struct rdsx_port *port, struct rdsx_notice *notice);

#endif
