/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_CLIENT_H
#define RDSX_VERBS_CLIENT_H

#include <linux/notifier.h>

#include "verbs/device.h"

/* Called when a device has come or is going, or may serve other addresses than before. */
extern struct atomic_notifier_head rdsx_device_watchers;

int rdsx_devices_init(void);
void rdsx_devices_exit(void);
void rdsx_devices_leave(struct net *net);

const char *rdsx_device_refusal(struct ib_device *ib);
struct rdsx_device *rdsx_device_of(struct ib_device *ib);

#endif
