// SPDX-License-Identifier: GPL-2.0-only
#include "../cli/output.h"
#include "counters.h"
#include "netlink.h"

/* Returns an object that maps each name to its total, for json_object_put(). */
json_object *read_counters(void)
{
	json_object *records = dump_records(RDSX_CMD_GET_COUNTERS), *counters = new_object();

	for (size_t i = 0; i < length_of(records); i++)
		put_number(counters, get_text(item_at(records, i), "name"),
			   get_number(item_at(records, i), "value"));
	json_object_put(records);
	return counters;
}
