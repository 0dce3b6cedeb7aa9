/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PORT_INBOX_H
#define RDSX_PORT_INBOX_H

#include "message/datagram.h"
#include "port/order.h"

void rdsx_inbox_init(struct rdsx_port *port);
void rdsx_inbox_close(struct rdsx_port *port);

int rdsx_inbox_deliver(struct rdsx_port *port, struct rdsx_datagram *datagram,
		       const struct rdsx_access *access, const struct rdsx_origin *origin);
void rdsx_inbox_notify(struct rdsx_port *port, struct rdsx_notice *notice,
		       s32 status);
void rdsx_inbox_acknowledge(struct rdsx_port *port, struct rdsx_message *message, s32 status);

/* Whether recvmsg() has anything other than a datagram to give. Needs no lock. */
static inline bool rdsx_inbox_has_notifications(const struct rdsx_port *port)
{
	return !list_empty(&port->notices) || !list_empty(&port->changed) ||
	       !list_empty(&port->news) || !list_empty(&port->receipts) ||
	       (READ_ONCE(port->congestion_monitor) && READ_ONCE(port->ports_cleared));
}

static inline bool rdsx_inbox_readable(const struct rdsx_port *port)
{
	return READ_ONCE(port->next_datagram) || rdsx_inbox_has_notifications(port);
}

/* One reader at a time: it looks at the oldest entry, then consumes it. */
static inline struct rdsx_datagram *rdsx_inbox_datagram(struct rdsx_port *port)
{
	return smp_load_acquire(&port->next_datagram); /* pairs with rdsx_order_publish() */
}

void __rdsx_inbox_prepare(struct rdsx_port *port, struct rdsx_datagram *datagram);

/* Before the program gets @datagram. May sleep. */
static inline void rdsx_inbox_prepare(struct rdsx_port *port, struct rdsx_datagram *datagram)
{
	if (smp_load_acquire(&datagram->region)) /* pairs with rdsx_inbox_region_work() */
		__rdsx_inbox_prepare(port, datagram);
}

void rdsx_inbox_consume_datagram(struct rdsx_port *port, struct rdsx_datagram *datagram,
				 const struct rdsx_view *view);
struct rdsx_notice *rdsx_inbox_notice(struct rdsx_port *port);
void rdsx_inbox_consume_notice(struct rdsx_port *port,
			       struct rdsx_notice *notice);

#endif
