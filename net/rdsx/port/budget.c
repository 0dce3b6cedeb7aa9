// SPDX-License-Identifier: GPL-2.0-only
/*
 * What a socket's sends may hold. A message is admitted while every meter is
 * below its limit, so the last one of each sending thread can overshoot.
 */

#include "port/budget.h"

/* The slow half of rdsx_budget_poll(). */
bool __rdsx_budget_poll(struct rdsx_port *port)
{
	set_bit(SOCK_NOSPACE, &port->sk.sk_socket->flags);
	smp_mb__after_atomic(); /* pairs with rdsx_budget_return() */
	return rdsx_budget_has_room(port);
}

/* What rdsx_budget_charge() adds for a message that has operations, a notice or a loan. */
void __rdsx_budget_charge(struct rdsx_port *port, const struct rdsx_message *message)
{
	unsigned int notices = !!message->notice;

	for (int i = 0; i < RDSX_MESSAGE_OPS; i++) {
		const struct rdsx_attachment *attachment = &message->attached[i];

		if (attachment->op)
			atomic_add(attachment->op->nr_pages, &port->send_pages);
		notices += !!attachment->notice;
	}
	if (message->lent_pages)
		atomic_add(message->lent_pages, &port->send_pages);
	if (notices)
		atomic_add(notices, &port->send_items);
}

/*
 * An ack has come for a socket that has nothing left to post. If the socket is full,
 * then its buffer, and not the link or the peer, has kept it from sending more.
 */
void rdsx_budget_note_drained(struct rdsx_port *port)
{
	if (atomic_long_read(&port->send_bytes) >= rdsx_port_send_limit(port))
		rdsx_port_grow_buffer(port, &port->sk.sk_sndbuf, SOCK_SNDBUF_LOCK);
}

/* The socket is still open, or its closing waits for the caller. */
void rdsx_budget_return(struct rdsx_port *port, u32 bytes, unsigned int items,
			unsigned int pages)
{
	unsigned long *flags = &port->sk.sk_socket->flags;

	if (bytes)
		atomic_long_sub(bytes, &port->send_bytes);
	if (pages)
		atomic_sub(pages, &port->send_pages);
	atomic_sub(items, &port->send_items);
	smp_mb__after_atomic(); /* pairs with rdsx_budget_poll() */

	if (test_bit(SOCK_NOSPACE, flags) && rdsx_budget_has_room(port)) {
		clear_bit(SOCK_NOSPACE, flags);
		rdsx_port_wake(port, EPOLLOUT | EPOLLWRNORM);
	}
}

/*
 * A send has failed for a reason that the meters do not show. A loop that waits
 * for POLLOUT would spin, so that is withheld; but for at most @most jiffies,
 * since it says nothing of other destinations.
 */
void rdsx_budget_stall(struct rdsx_port *port, unsigned long most)
{
	timer_reduce(&port->stall, jiffies + most);
}

void rdsx_budget_resume(struct rdsx_port *port)
{
	if (timer_delete(&port->stall))
		rdsx_port_wake(port, EPOLLOUT | EPOLLWRNORM);
}

static void budget_end_stall(struct timer_list *timer)
{
	rdsx_port_wake(container_of(timer, struct rdsx_port, stall),
		       EPOLLOUT | EPOLLWRNORM);
}

void rdsx_budget_init(struct rdsx_port *port)
{
	timer_setup(&port->stall, budget_end_stall, 0);
}
