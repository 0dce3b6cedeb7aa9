/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_VERBS_CAPABILITIES_H
#define RDSX_VERBS_CAPABILITIES_H

#include "verbs/device.h"

const char *rdsx_device_lack(const struct ib_device *ib);
void rdsx_read_capabilities(struct rdsx_device *device);

#endif
