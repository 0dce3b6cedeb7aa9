// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "../cli/command.h"
#include "../cli/output.h"
#include "../cli/path.h"
#include "../system/netlink.h"

struct monitor {
	struct word peer;	/* empty for all */
	uint64_t count;
	uint64_t shown;
};

static void print_path(json_object *event)
{
	const char *warning = rail_warning(event);
	char *path = describe_path(event);

	printf(": %s", path);
	if (warning)
		printf("; warning: %s", warning);
	free(path);
}

static void print_event(json_object *event)
{
	char *association = association_of(event), *error = error_of(event);

	printf("%s %s", get_text(event, "time"), get_text(event, "event"));
	if (get(event, "remote"))
		printf(" %s", association);
	if (text_is(event, "event", "path"))
		print_path(event);
	else if (get(event, "error"))
		printf(": %s", error);
	putchar('\n');
	free(association);
	free(error);
}

static bool take_event(json_object *event, void *context)
{
	struct monitor *monitor = context;

	if (!event) {
		event = new_object();
		put_text(event, "event", "overrun");
	} else if (*monitor->peer.text && !text_is(event, "remote", monitor->peer.text)) {
		json_object_put(event);
		return true;
	}
	put_time(event);
	show(event, print_event);
	return ++monitor->shown != monitor->count;
}

static void run_monitor(const struct options *options)
{
	struct monitor monitor = {
		.peer = parse_filter(options->operand),
		.count = options->count,
	};

	follow_events(take_event, &monitor);
}

const struct command monitor_command = {
	.name = "monitor",
	.summary = "show peer events as they happen",
	.synopsis = "[--count N] [PEER]",
	.help = "Prints a line when a peer, or PEER, is up, down, restarted or unreached, and\n"
		"when a path to it, which is a pair of rails, changes its state.\n"
		"'overrun' means that events came too fast, and some are lost.\n\n"
		"  -c, --count    stop after N events\n",
	.letters = "c",
	.max_operands = 1,
	.run = run_monitor,
};
