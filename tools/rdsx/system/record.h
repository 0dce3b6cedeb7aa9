/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SYSTEM_RECORD_H
#define RDSX_SYSTEM_RECORD_H

#include <linux/netlink.h>

#include "../cli/json.h"

struct json_object *parse_record(const struct nlmsghdr *message);

#endif
