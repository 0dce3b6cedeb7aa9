/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PORT_WATCH_H
#define RDSX_PORT_WATCH_H

#include <linux/rdsx.h>

#include "port/port.h"

struct rdsx_watch;

/* One kind of event of one watch. In the port's list while it is unread. */
struct rdsx_news {
	struct list_head node;
	struct rdsx_watch *watch;
	u32 event;
};

/**
 * struct rdsx_watch - a port's subscription to the events of one peer
 * @port: whose lock guards @news
 * @remote: the peer's address
 * @news: by event, from RDSX_PEER_UP on
 * @node: for the layer above
 * @told: likewise
 */
struct rdsx_watch {
	struct rdsx_port *port;
	struct rdsx_address remote;
	struct rdsx_news news[RDSX_PEER_RESTARTED];
	struct list_head node;
	bool told;
};

struct rdsx_watch *rdsx_watch_create(struct rdsx_port *port,
				     const struct rdsx_address *remote);
void rdsx_watch_raise(struct rdsx_watch *watch, u32 event);

/* For the port's one reader. */
void rdsx_watch_destroy(struct rdsx_watch *watch);
struct rdsx_news *rdsx_news_take(struct rdsx_port *port);
void rdsx_news_put_back(struct rdsx_news *news);

#endif
