// SPDX-License-Identifier: GPL-2.0-only
/* Is there a rail to fail over to? Without rails, here or at a peer, it says nothing. */
#include <string.h>

#include "../cli/path.h"
#include "../system/netlink.h"
#include "checks.h"
#include "finding.h"

static struct word traffic_of(json_object *rail, json_object *paths)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < length_of(paths); i++) {
		json_object *path = item_at(paths, i);

		if (text_is(path, "local", get_text(rail, "local")) &&
		    text_is(path, "rail", get_text(rail, "rail")))
			bytes += get_number(path, "bytes");
	}
	return human_bytes(bytes);
}

static bool check_rail(json_object *rail, json_object *paths)
{
	const char *name = get_text(rail, "rail");
	const char *on = get(rail, "device") ? format(" on %s", get_text(rail, "device")) : "";
	char *detail = format("%s of %s is %s%s, %s carried", name, get_text(rail, "local"),
			      get_text(rail, "state"), on, traffic_of(rail, paths).text);

	if (text_is(rail, "state", "up"))
		return found("rail", .detail = detail);
	return found("rail", "rail_down", .warning = true, .detail = detail,
		     .next = format("rdsx doctor --from %s", name));
}

static const char *netdev_of_rail(json_object *rail)
{
	union rdsx_address address = parse_address(get_text(rail, "rail"), PORT_REFUSED);
	const struct ifaddrs *interface = interface_with(&address);

	return interface ? netdev_of(interface) : NULL;
}

/* Compares rail number @index with the earlier ones of its address. */
static void check_own_interface(json_object *rails, size_t index)
{
	json_object *rail = item_at(rails, index);
	const char *netdev = netdev_of_rail(rail), *name = get_text(rail, "rail");

	for (size_t i = 0; netdev && i < index; i++) {
		json_object *other = item_at(rails, i);

		if (!text_is(other, "local", get_text(rail, "local")) ||
		    strcmp(netdev_of_rail(other) ?: "", netdev))
			continue;
		found("rail", "shared_interface", .warning = true,
		      .detail = format("%s and %s are both on %s, and would fail together",
				       get_text(other, "rail"), name, netdev),
		      .cure = format("rdsx rail del %s %s", get_text(rail, "local"), name));
		return;
	}
}

static void check_peers_paths(void)
{
	json_object *peers = dump_records(RDSX_CMD_GET_PEERS);

	for (size_t i = 0; i < length_of(peers); i++) {
		json_object *peer = item_at(peers, i);
		const char *warning = rail_warning(peer);

		if (warning)
			found("paths", "one_rail_left", .warning = true,
			      .detail = format("%s has %s", association_of(peer), warning),
			      .next = format("rdsx peers %s",
					     shell_word(get_text(peer, "remote"))));
	}
}

void check_rails(void)
{
	json_object *rails = dump_if_known(RDSX_CMD_GET_RAILS), *routed = new_object();
	json_object *paths = dump_if_known(RDSX_CMD_GET_PATHS);

	for (size_t i = 0; i < length_of(rails); i++) {
		const char *name = get_text(item_at(rails, i), "rail");
		union rdsx_address rail;

		check_own_interface(rails, i);
		/* One that is down has lost its routes, and one may serve several addresses. */
		if (!check_rail(item_at(rails, i), paths) || get(routed, name))
			continue;
		put_flag(routed, name, true);
		rail = parse_address(name, PORT_REFUSED);
		check_routing(&rail);
	}
	if (length_of(paths))
		check_peers_paths();
}
