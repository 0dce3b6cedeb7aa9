/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PORT_ORDER_H
#define RDSX_PORT_ORDER_H

#include "message/message.h"
#include "port/port.h"

/* Stands for both associations of an address that talks to itself. */
#define RDSX_OWN_ADDRESS	0

/**
 * struct rdsx_due - the statuses that one port awaits from one association
 * @node: in the port's tree, while there are any
 * @association: its id
 * @lane: the number of the lane that the operations are on
 * @notices: in the order in which they began
 *
 * Under the port's lock.
 */
struct rdsx_due {
	struct rb_node node;
	unsigned long association;
	unsigned int lane;
	struct list_head notices;
};

/* Where something has come from, and the last datagram of that lane that its sender had. */
struct rdsx_origin {
	unsigned long association;
	unsigned int lane;
	u64 acked;
};

void rdsx_order_expect(struct rdsx_port *port, struct rdsx_due *due, unsigned int lane,
		       struct rdsx_notice *notice, u64 after);
void rdsx_order_withdraw(struct rdsx_port *port, struct rdsx_notice *notice);

/* Under the port's lock. */
struct rdsx_notice *rdsx_order_holder(struct rdsx_port *port,
				      const struct rdsx_origin *origin);
void rdsx_order_release(struct rdsx_port *port, struct rdsx_notice *notice);

#endif
