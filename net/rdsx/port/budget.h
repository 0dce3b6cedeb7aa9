/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PORT_BUDGET_H
#define RDSX_PORT_BUDGET_H

#include "base/tunables.h"
#include "message/message.h"
#include "port/port.h"

/* For obstacles whose end wakes no poller: a handshake, or a limit on regions. */
#define RDSX_RETRY_STALL	(HZ / 50)

void rdsx_budget_init(struct rdsx_port *port);
bool __rdsx_budget_poll(struct rdsx_port *port);
void __rdsx_budget_charge(struct rdsx_port *port, const struct rdsx_message *message);
void rdsx_budget_note_drained(struct rdsx_port *port);
void rdsx_budget_return(struct rdsx_port *port, u32 bytes, unsigned int items,
			unsigned int pages);
void rdsx_budget_stall(struct rdsx_port *port, unsigned long most);
void rdsx_budget_resume(struct rdsx_port *port);

static inline bool rdsx_budget_has_room(struct rdsx_port *port)
{
	unsigned int pages = atomic_read(&port->send_pages);

	return atomic_long_read(&port->send_bytes) < rdsx_port_send_limit(port) &&
	       atomic_read(&port->send_items) < rdsx_tunable(socket_messages) &&
	       (!pages || pages < rdsx_tunable(socket_pinned_kib) / (PAGE_SIZE / SZ_1K));
}

/* As rdsx_budget_has_room(), but a "no" is followed by a wake-up. */
static inline bool rdsx_budget_poll(struct rdsx_port *port)
{
	return likely(rdsx_budget_has_room(port)) || __rdsx_budget_poll(port);
}

static inline void rdsx_budget_charge(struct rdsx_port *port, const struct rdsx_message *message)
{
	if (message->notice || rdsx_message_has_ops(message) || message->lent_pages)
		__rdsx_budget_charge(port, message);
	atomic_inc(&port->send_items);
	atomic_long_add(message->payload.len, &port->send_bytes);
}

#endif
