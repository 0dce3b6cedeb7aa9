/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_LOCATE_H
#define RDSX_VERBS_LOCATE_H

#include "base/address.h"
#include "verbs/client.h"

/* An address keeps its device while this stays. Read it before the lookup. */
extern atomic_t rdsx_address_epoch;

struct rdsx_link_traffic {
	u64 received;	/* packets */
	u64 sent;
	bool queueing;	/* some wait to be sent */
};

int rdsx_locate_init(void);
void rdsx_locate_exit(void);
struct rdsx_device *rdsx_device_for_address(struct net *net,
					    const struct rdsx_address *addr);
struct rdsx_device *rdsx_await_device(struct net *net, const struct rdsx_address *addr);
void rdsx_addresses_changed(void);
int rdsx_check_link(struct net *net, const struct rdsx_address *addr);
struct rdsx_link_traffic rdsx_link_traffic(struct net *net, const struct rdsx_address *addr);

#endif
