// SPDX-License-Identifier: GPL-2.0-only
/* A receipt tells a program that the buffer of a MSG_ZEROCOPY send is its own again. */

#include "port/budget.h"
#include "port/receipt.h"

/* Takes over @receipt. It counts against the socket's budget until it is read. */
void rdsx_receipt_promise(struct rdsx_port *port, struct rdsx_receipt *receipt)
{
	atomic_inc(&port->send_items);
	receipt->port = port;
	spin_lock_bh(&port->lock);
	list_add_tail(&receipt->node, &port->promised_receipts);
	spin_unlock_bh(&port->lock);
}

/* A cancelled datagram can be on the wire for longer than its socket is open. */
void rdsx_receipt_give(struct rdsx_receipt *receipt)
{
	struct rdsx_port *port;
	bool open = false;

	guard(rcu)();
	port = smp_load_acquire(&receipt->port); /* pairs with rdsx_receipts_close() */
	if (port) {
		spin_lock_bh(&port->lock);
		open = receipt->port;
		if (open)
			list_move_tail(&receipt->node, &port->receipts);
		spin_unlock_bh(&port->lock);
	}
	if (open)
		rdsx_port_wake(port, EPOLLIN | EPOLLRDNORM);
	else
		kfree(receipt);
}

void rdsx_receipts_peek(struct rdsx_port *port, struct rds_zcopy_cookies *cookies,
			unsigned int most)
{
	struct rdsx_receipt *receipt;

	spin_lock_bh(&port->lock);
	list_for_each_entry(receipt, &port->receipts, node) {
		cookies->cookies[cookies->num++] = receipt->cookie;
		if (cookies->num == most)
			break;
	}
	spin_unlock_bh(&port->lock);
}

static void receipts_free_oldest(struct rdsx_port *port)
{
	struct rdsx_receipt *receipt = list_first_entry(&port->receipts, typeof(*receipt), node);

	lockdep_assert_held(&port->lock);
	list_del(&receipt->node);
	kfree(receipt);
}

void rdsx_receipts_consume(struct rdsx_port *port, unsigned int count)
{
	spin_lock_bh(&port->lock);
	for (unsigned int i = 0; i < count; i++)
		receipts_free_oldest(port);
	spin_unlock_bh(&port->lock);
	rdsx_budget_return(port, 0, count, 0);
}

void rdsx_receipts_close(struct rdsx_port *port)
{
	struct rdsx_receipt *receipt, *next;

	spin_lock_bh(&port->lock);
	list_for_each_entry_safe(receipt, next, &port->promised_receipts, node)
		smp_store_release(&receipt->port, NULL); /* it may be freed from here on */
	while (!list_empty(&port->receipts))
		receipts_free_oldest(port);
	spin_unlock_bh(&port->lock);
}
