/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PORT_CONGESTION_H
#define RDSX_PORT_CONGESTION_H

#include "port/port.h"
#include "wire/header.h"

struct rdsx_congestion_map {
	__le64 words[RDSX_CONGESTION_MAP_BYTES / sizeof(u64)];
};

/* The congested ports of one local address. */
struct rdsx_local_map {
	struct list_head node;
	unsigned int refs;	/* under the mutex of the list */
	struct net *net;
	struct rdsx_address addr;
	spinlock_t lock;	/* guards the next two; nests inside a port's lock */
	struct list_head watchers;
	unsigned int nr_congested;
	struct rdsx_congestion_map *map;
};

struct rdsx_map_watcher {
	struct list_head node;
	/* Called under the lock of the port that has changed. */
	void (*changed)(struct rdsx_map_watcher *watcher,
			const struct rdsx_port *port);
};

static inline bool rdsx_is_congested(const struct rdsx_congestion_map *map,
				     u16 number)
{
	return test_bit_le(number, map->words);
}

struct rdsx_local_map *rdsx_local_map_get(struct net *net,
					  const struct rdsx_address *addr);
void rdsx_local_map_put(struct rdsx_local_map *local);
void rdsx_local_map_watch(struct rdsx_local_map *local,
			  struct rdsx_map_watcher *watcher);
void rdsx_local_map_unwatch(struct rdsx_local_map *local,
			    struct rdsx_map_watcher *watcher);
void rdsx_congestion_set(struct rdsx_port *port, bool congested);

void rdsx_congestion_wake(struct net *net, u64 cleared);
void rdsx_congestion_switch(struct net *net, const struct rdsx_congestion_map *old,
			    const struct rdsx_congestion_map *map);
bool rdsx_congestion_update(struct net *net, struct rdsx_congestion_map *map, u32 at,
			    void *const *fragments, u32 len);
bool __rdsx_congestion_await(struct rdsx_port *port, const struct rdsx_congestion_map *map,
			     u16 number, bool refused);
void rdsx_congestion_monitor(struct rdsx_port *port, bool on);
void rdsx_congestion_consume(struct rdsx_port *port, u64 cleared);
void rdsx_congestion_forget(struct rdsx_port *port);

/*
 * Whether @number is congested in @map. If so, @port is woken at its end; and if
 * the send is to be @refused, the application is told too.
 */
static inline bool rdsx_congestion_await(struct rdsx_port *port,
					 const struct rdsx_congestion_map *map, u16 number,
					 bool refused)
{
	return unlikely(rdsx_is_congested(map, number)) &&
	       __rdsx_congestion_await(port, map, number, refused);
}

/* With the monitor off, the cleared ports that poll() hints at. */
static inline u64 rdsx_congestion_hints(const struct rdsx_port *port)
{
	return READ_ONCE(port->congestion_monitor) ? 0 : READ_ONCE(port->ports_cleared);
}

/* By the next send or receive. If poll() did it, epoll_ctl() would lose them. */
static inline void rdsx_congestion_take_hints(struct rdsx_port *port)
{
	u64 hints = rdsx_congestion_hints(port);

	if (unlikely(hints))
		rdsx_congestion_consume(port, hints);
}

#endif
