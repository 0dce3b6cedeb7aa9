// SPDX-License-Identifier: GPL-2.0-only
/* For peers without rails, a cookie works only on the device that its region began on. */
#include <stdlib.h>
#include <string.h>

#include "../cli/report.h"
#include "../system/netlink.h"
#include "checks.h"
#include "finding.h"

/* Objects by their socket's inode. */
static json_object *index_ports(void)
{
	json_object *ports = dump_records(RDSX_CMD_GET_PORTS), *index = new_object();

	for (size_t i = 0; i < length_of(ports); i++)
		json_object_object_add(index, get_text(item_at(ports, i), "inode"),
				       item_at(ports, i));
	return index;
}

static bool has_older_peer(json_object *port, json_object *peers)
{
	for (size_t i = 0; i < length_of(peers); i++) {
		json_object *peer = item_at(peers, i);
		char *extensions = join_items(get(peer, "extensions"), " ");
		bool older = get(peer, "extensions") && !strstr(extensions, "rails");

		free(extensions);
		if (older && text_is(peer, "local", get_text(port, "local")))
			return true;
	}
	return false;
}

static bool is_left_behind(json_object *region, json_object *port, json_object *peers)
{
	return !(text_is(region, "device", get_text(port, "device")) &&
		 get_number(region, "keys")) && has_older_peer(port, peers);
}

/* Says nothing if all is well. */
void check_regions(void)
{
	json_object *regions = dump_records(RDSX_CMD_GET_REGIONS), *ports = index_ports();
	json_object *peers = dump_records(RDSX_CMD_GET_PEERS), *first = NULL;
	size_t count = 0;

	/* A socket's regions come together. */
	for (size_t i = 0; i < length_of(regions); i++) {
		json_object *region = item_at(regions, i), *next = item_at(regions, i + 1);
		json_object *port = get(ports, get_text(region, "inode"));

		if (port && is_left_behind(region, port, peers) && !count++)
			first = region;
		if (!count || get_number(next, "inode") == get_number(region, "inode"))
			continue;
		found("regions", "left_behind", .next = "rdsx regions --all",
		      .detail = format("%s (pid %s) has left %zu %s behind on %s; %s",
				       get_endpoint(first, "local").text, get_text(first, "pid"),
				       count, count == 1 ? "region" : "regions",
				       get_text(first, "device"),
				       "its program must register again for older peers"));
		count = 0;
	}
}
