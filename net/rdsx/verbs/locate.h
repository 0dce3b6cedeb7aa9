/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_LOCATE_H
#define RDSX_VERBS_LOCATE_H

#include "base/address.h"
#include "verbs/client.h"

/* An address keeps its device while this stays. Read it before the lookup. */
extern atomic_t rdsx_address_epoch;

int rdsx_locate_init(void);
void rdsx_locate_exit(void);
struct rdsx_device *rdsx_device_for_address(struct net *net,
					    const struct rdsx_address *addr);
struct rdsx_device *rdsx_await_device(struct net *net, const struct rdsx_address *addr);

#endif
