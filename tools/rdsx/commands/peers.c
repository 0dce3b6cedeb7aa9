// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "../cli/command.h"
#include "../cli/output.h"
#include "../cli/path.h"
#include "../cli/table.h"
#include "../system/netlink.h"

static void print_connection(json_object *peer)
{
	char *extensions = join_items(get(peer, "extensions"), ", ");
	char *device = printable(get_text(peer, "device"));

	printf("  device: %s, frames of %s\n", device,
	       human_bytes(get_number(peer, "frame_bytes")).text);
	printf("  extensions: %s\n", *extensions ? extensions : "none");
	if (get(peer, "lanes"))
		printf("  lanes: %s\n", get_text(peer, "lanes"));
	free(extensions);
	free(device);
}

static void print_congestion(json_object *peer)
{
	json_object *ports = get(peer, "congested_ports");
	uintmax_t count = get_number(peer, "congested_count");
	char *list = join_items(ports, ", ");

	printf("  congested ports: %s", list);
	free(list);
	if (count > length_of(ports))
		printf(" and %ju more", count - length_of(ports));
	putchar('\n');
}

static void print_error(json_object *peer)
{
	char *error = error_of(peer);

	printf("  last error: %s, %s ago\n", error,
	       human_time(get_number(peer, "error_age_ms")).text);
	free(error);
}

static void print_paths(json_object *peer)
{
	json_object *paths = get(peer, "paths");
	const char *warning = rail_warning(peer);

	for (size_t i = 0; i < length_of(paths); i++) {
		char *path = describe_path(item_at(paths, i));

		printf("  path: %s\n", path);
		free(path);
	}
	if (warning)
		printf("  warning: %s\n", warning);
}

static void print_peer(json_object *peer)
{
	char *association = association_of(peer);

	puts(association);
	free(association);
	printf("  state: %s for %s\n", get_text(peer, "state"),
	       human_time(get_number(peer, "state_age_ms")).text);
	printf("  kind: %s\n", get_text(peer, "kind"));
	if (get(peer, "device"))
		print_connection(peer);
	if (get(peer, "rtt_us"))
		printf("  round trip: %.3f ms\n", get_real(peer, "rtt_us") / 1000);
	printf("  sockets: %s\n", get_text(peer, "sockets"));
	printf("  queued: %s\n", human_bytes(get_number(peer, "send_bytes")).text);
	if (get_number(peer, "lingering"))
		printf("  datagrams of closed sockets: %s, in %s\n", get_text(peer, "lingering"),
		       human_bytes(get_number(peer, "lingering_memory")).text);
	if (get_number(peer, "congested_count"))
		print_congestion(peer);
	printf("  reconnects: %s\n", get_text(peer, "reconnects"));
	if (get(peer, "error"))
		print_error(peer);
	print_paths(peer);
}

static void print_peers(json_object *peers)
{
	for (size_t i = 0; i < length_of(peers); i++) {
		if (i)
			putchar('\n');
		print_peer(item_at(peers, i));
	}
}

/* So that awk and sort find their columns. */
static struct word without_blanks(struct word word)
{
	char *to = word.text;

	for (const char *from = word.text; *from; from++)
		if (*from != ' ')
			*to++ = *from;
	*to = '\0';
	return word;
}

/* The one thing that an operator would want to know first, for free(). */
static char *trouble_of(json_object *peer)
{
	uintmax_t congested = get_number(peer, "congested_count");

	if (!text_is(peer, "state", "up") && get(peer, "error"))
		return error_of(peer);
	if (rail_warning(peer))
		return format("%s", rail_warning(peer));
	if (congested)
		return format("%ju congested port%s", congested, congested == 1 ? "" : "s");
	return format("-");
}

static void print_briefly(json_object *peers)
{
	static const char *const plain[] = {
		"remote", "local", "tos", "kind", "lanes", "sockets", "send_bytes", "reconnects",
		"state", NULL
	};
	struct table table;

	table_start(&table,
		    "PEER LOCAL TOS KIND LANES SOCKETS SEND-Q RECONNECTS STATE FOR RTT-US NOTE");
	for (size_t i = 0; i < length_of(peers); i++) {
		json_object *peer = item_at(peers, i);
		struct word age = human_time(get_number(peer, "state_age_ms"));
		char *trouble = trouble_of(peer);

		for (const char *const *key = plain; *key; key++)
			table_add(&table, get_text(peer, *key));
		table_add(&table, without_blanks(age).text);
		table_add(&table, get_text(peer, "rtt_us"));
		table_add(&table, trouble);
		free(trouble);
	}
	table_finish(&table);
}

static int by_address(const void *one, const void *other)
{
	json_object *a = *(json_object *const *)one, *b = *(json_object *const *)other;

	return strverscmp(get_text(a, "remote"), get_text(b, "remote")) ?:
	       strverscmp(get_text(a, "local"), get_text(b, "local")) ?:
	       strverscmp(get_text(a, "tos"), get_text(b, "tos"));
}

static void adopt_path(json_object *peer, json_object *path)
{
	static const char *const shared[] = {
		"local", "remote", "tos", "paths_up", "paths_down", "rails_left", NULL
	};

	/* Those of the later dump, so that they agree with the paths that are shown. */
	put_number(peer, "paths_up", get_number(path, "paths_up"));
	put_number(peer, "paths_down", get_number(path, "paths_down"));
	put_number(peer, "rails_left", get_number(path, "rails_left"));
	for (int i = 0; shared[i]; i++)
		json_object_object_del(path, shared[i]);
	json_object_array_add(child_array(peer, "paths"), json_object_get(path));
}

/* @peers is sorted. */
static void put_paths(json_object *peers)
{
	json_object *paths = dump_records(RDSX_CMD_GET_PATHS);

	for (size_t i = 0; i < length_of(paths); i++) {
		json_object *path = item_at(paths, i);
		json_object *peer = json_object_array_bsearch(path, peers, by_address);

		if (peer)
			adopt_path(peer, path);
	}
	json_object_put(paths);
}

static void run_peers(const struct options *options)
{
	struct word wanted = parse_filter(options->operand);
	json_object *all = dump_records(RDSX_CMD_GET_PEERS), *peers = new_array();
	bool any_paths = false;

	for (size_t i = 0; i < length_of(all); i++) {
		json_object *peer = item_at(all, i);

		child_array(peer, "congested_ports");
		if (get(peer, "paths_up")) {
			child_array(peer, "paths");
			any_paths = true;
		}
		if (!options->operand || text_is(peer, "remote", wanted.text))
			json_object_array_add(peers, json_object_get(peer));
	}
	json_object_put(all);
	json_object_array_sort(peers, by_address);
	/* A module of an earlier release would refuse the question. */
	if (any_paths)
		put_paths(peers);
	show(peers, options->brief ? print_briefly : print_peers);
}

const struct command peers_command = {
	.name = "peers",
	.summary = "show each peer's state, round trip, queue and last error",
	.synopsis = "[--brief] [PEER]",
	.help = "Shows the associations of this network namespace, or those with PEER. Where\n"
		"either host has rails, it shows the state and the traffic of each path too.\n\n"
		"  -b, --brief    a table with one line for each association\n",
	.letters = "b",
	.max_operands = 1,
	.run = run_peers,
};
