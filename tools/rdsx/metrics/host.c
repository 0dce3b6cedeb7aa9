// SPDX-License-Identifier: GPL-2.0-only
/* The metrics that belong to no peer: counters, sockets, pinned memory and rails. */
#include <stdlib.h>

#include "../cli/output.h"
#include "../system/netlink.h"
#include "exposition.h"
#include "metrics.h"

/* Each counter that has @key is a family, named @prefix and then as in "rdsx stats". */
static void write_counters(FILE *out, json_object *counters, const char *key, const char *prefix,
			   const char *scope)
{
	for (size_t i = 0; i < length_of(counters); i++) {
		json_object *counter = item_at(counters, i);
		struct family family;
		char *stem, *help;

		if (!get(counter, key))
			continue;
		stem = format("%s%s", prefix, get_text(counter, "name"));
		help = format("The counter %s, for %s.", get_text(counter, "name"), scope);
		family = begin_family(out, stem, "_total", COUNTER, help);
		add_series(&family, (struct labels){}, get_number(counter, key));
		free(help);
		free(stem);
	}
}

static uint64_t sum_of(json_object *records, const char *key)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < length_of(records); i++)
		sum += get_number(item_at(records, i), key);
	return sum;
}

/* Only sums, since any user can open sockets. */
static void write_sockets(FILE *out, json_object *ports)
{
	static const struct {
		const char *name, *key, *help;
	} sums[] = {
		{ "sockets_congested", "congested", "Sockets whose program reads too slowly." },
		{ "sockets_unread_bytes", "recv_bytes", "Payload that waits to be read." },
		{ "regions", "regions", "Registered regions." },
	};
	struct family family;

	write_gauge(out, "sockets", "Open sockets.", length_of(ports));
	for (size_t i = 0; i < sizeof(sums) / sizeof(*sums); i++)
		write_gauge(out, sums[i].name, sums[i].help, sum_of(ports, sums[i].key));
	family = begin_family(out, "pinned_bytes", "", GAUGE, "Programs' memory that is pinned.");
	add_series(&family, (struct labels){ .name = "use", .value = "regions" },
		   sum_of(ports, "region_bytes"));
	add_series(&family, (struct labels){ .name = "use", .value = "operations" },
		   sum_of(ports, "pinned_bytes"));
}

static void write_rails(FILE *out, json_object *rails)
{
	static const char *const keys[] = { "local", "rail", "device", NULL };
	struct family family = begin_family(out, "rail_up", "", GAUGE,
					    "Whether a rail has an RDMA device and a link.");

	for (size_t i = 0; i < length_of(rails); i++)
		add_series(&family, (struct labels){ .record = item_at(rails, i), .keys = keys },
			   text_is(item_at(rails, i), "state", "up"));
}

void write_host_metrics(FILE *out)
{
	json_object *counters = dump_records(RDSX_CMD_GET_COUNTERS);
	json_object *ports = dump_records(RDSX_CMD_GET_PORTS);
	json_object *rails = dump_if_known(RDSX_CMD_GET_RAILS);

	write_counters(out, counters, "value", "host_", "the whole host");
	write_counters(out, counters, "namespace_value", "", "this network namespace");
	write_sockets(out, ports);
	write_rails(out, rails);
	json_object_put(counters);
	json_object_put(ports);
	json_object_put(rails);
}
