/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_SYSTEM_NETLINK_H
#define RDSX_SYSTEM_NETLINK_H

#include <linux/rdsx_netlink.h>
#include <stdbool.h>

#include "../cli/address.h"
#include "../cli/json.h"

bool rdsx_answers(void);
int route_interface(const union rdsx_address *from, const union rdsx_address *to);

/* These end the process if the module is not loaded. */
void require_rdsx(void);
json_object *dump_records(enum rdsx_command command);
json_object *dump_if_known(enum rdsx_command command);
int act_on_peer(enum rdsx_command command, const union rdsx_address *peer);
int act_on_rail(enum rdsx_command command, const union rdsx_address *address,
		const union rdsx_address *rail, char **why);
void follow_events(bool (*take)(json_object *event, void *context), void *context);

#endif
