/* SPDX-License-Identifier: GPL-2.0-only */
/* What the module shows of the selftest's association, and of the programs around it. */
#ifndef RDSX_SELFTEST_LOOK_H
#define RDSX_SELFTEST_LOOK_H

#include "../cli/address.h"
#include "../cli/output.h"
#include "../system/counters.h"
#include "../system/netlink.h"

struct association {
	union rdsx_address local;
	union rdsx_address remote;
	uint8_t tos;
};

/* These return objects for json_object_put(). */
json_object *look_at(const struct association *association, enum rdsx_command command);
json_object *look_at_region(int fd);

uint64_t association_total(const struct association *association, const char *key);
bool association_is_up(const struct association *association);
char *association_error(const struct association *association, int64_t since_ms);
bool tos_is_taken(const struct association *association);
bool events_are_nearby(const union rdsx_address *local);
bool may_pin(uint64_t bytes);

#endif
