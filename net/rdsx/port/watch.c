// SPDX-License-Identifier: GPL-2.0-only
/*
 * Peer events that wait for recvmsg(). A newer one replaces an unread one of its
 * kind, so raising one needs no memory, and the last one tells the truth.
 */

#include "port/watch.h"

struct rdsx_watch *rdsx_watch_create(struct rdsx_port *port,
				     const struct rdsx_address *remote)
{
	struct rdsx_watch *watch = kzalloc(sizeof(*watch), GFP_KERNEL_ACCOUNT);

	if (!watch)
		return NULL;
	watch->port = port;
	watch->remote = *remote;
	for (int i = 0; i < ARRAY_SIZE(watch->news); i++) {
		INIT_LIST_HEAD(&watch->news[i].node);
		watch->news[i].watch = watch;
		watch->news[i].event = RDSX_PEER_UP + i;
	}
	return watch;
}

/* Its unread events go with it. */
void rdsx_watch_destroy(struct rdsx_watch *watch)
{
	spin_lock_bh(&watch->port->lock);
	for (int i = 0; i < ARRAY_SIZE(watch->news); i++)
		list_del(&watch->news[i].node);
	spin_unlock_bh(&watch->port->lock);
	kfree(watch);
}

/* Does not sleep. */
void rdsx_watch_raise(struct rdsx_watch *watch, u32 event)
{
	struct rdsx_port *port = watch->port;

	spin_lock_bh(&port->lock);
	list_move_tail(&watch->news[event - RDSX_PEER_UP].node, &port->news);
	spin_unlock_bh(&port->lock);
	rdsx_port_wake(port, EPOLLIN | EPOLLRDNORM);
}

/* Returns the oldest event, or NULL. */
struct rdsx_news *rdsx_news_take(struct rdsx_port *port)
{
	struct rdsx_news *news;

	if (list_empty(&port->news))
		return NULL;
	spin_lock_bh(&port->lock);
	news = list_first_entry(&port->news, struct rdsx_news, node);
	list_del_init(&news->node);
	spin_unlock_bh(&port->lock);
	return news;
}

/* Undoes rdsx_news_take(), unless a newer one of its kind has come since. */
void rdsx_news_put_back(struct rdsx_news *news)
{
	struct rdsx_port *port = news->watch->port;

	spin_lock_bh(&port->lock);
	if (list_empty(&news->node))
		list_add(&news->node, &port->news);
	spin_unlock_bh(&port->lock);
}
