/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PORT_ORDER_H
#define RDSX_PORT_ORDER_H

#include "message/datagram.h"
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
	struct rdsx_poller *poller;
};

void rdsx_order_expect(struct rdsx_port *port, struct rdsx_due *due, unsigned int lane,
		       struct rdsx_notice *notice, u64 after);
void rdsx_order_withdraw(struct rdsx_port *port, struct rdsx_notice *notice);

/* Under the port's lock. */
struct rdsx_notice *__rdsx_order_holder(struct rdsx_port *port, const struct rdsx_origin *origin);
void rdsx_order_release(struct rdsx_port *port, struct rdsx_notice *notice);

/* The last status that an arrival has to wait for, or NULL. @origin may be NULL. */
static inline struct rdsx_notice *rdsx_order_holder(struct rdsx_port *port,
						    const struct rdsx_origin *origin)
{
	return origin && !RB_EMPTY_ROOT(&port->dues) ? __rdsx_order_holder(port, origin) : NULL;
}

/* After a change to its datagrams, and to the statuses that go before them. */
static inline void rdsx_order_publish(struct rdsx_port *port)
{
	struct rdsx_datagram *first;

	lockdep_assert_held(&port->lock);
	first = list_first_entry_or_null(&port->datagrams, struct rdsx_datagram, node);
	/* Pairs with rdsx_inbox_datagram(). */
	smp_store_release(&port->next_datagram,
			  first && (!first->region || first->left_to_reader) ? first : NULL);
}

#endif
