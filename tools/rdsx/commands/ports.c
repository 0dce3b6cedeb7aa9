// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "../cli/command.h"
#include "../cli/output.h"
#include "../cli/table.h"
#include "../system/netlink.h"
#include "../system/process.h"

static const char *state_of(json_object *port)
{
	if (get_flag(port, "congested"))
		return get_flag(port, "held_up") ? "congested,held-up" : "congested";
	if (get_flag(port, "held_up"))
		return "held-up";
	return get(port, "local") ? "ok" : "unbound";
}

static void add_queue(struct table *table, json_object *port, const char *bytes, const char *limit)
{
	char *text = format("%s/%s", get_text(port, bytes), get_text(port, limit));

	table_add(table, text);
	free(text);
}

static void add_processes(struct table *table, json_object *processes)
{
	char *text = format("%s", length_of(processes) ? "" : "-");

	for (size_t i = 0; i < length_of(processes); i++) {
		json_object *process = item_at(processes, i);
		char *before = text;

		text = format("%s%s%s[%s]", before, i ? "," : "", get_text(process, "name"),
			      get_text(process, "pid"));
		free(before);
	}
	table_add(table, text);
	free(text);
}

static void print_ports(json_object *ports)
{
	struct table table;

	table_start(&table, "LOCAL REMOTE DEVICE STATE RECV-Q SEND-Q MESSAGES REGIONS UID PROCESS");
	for (size_t i = 0; i < length_of(ports); i++) {
		json_object *port = item_at(ports, i);

		table_add(&table, get_endpoint(port, "local").text);
		table_add(&table, get_endpoint(port, "remote").text);
		table_add(&table, get_text(port, "device"));
		table_add(&table, state_of(port));
		add_queue(&table, port, "recv_bytes", "recv_limit");
		add_queue(&table, port, "send_bytes", "send_limit");
		table_add(&table, get_text(port, "send_messages"));
		table_add(&table, get_text(port, "regions"));
		table_add(&table, get_text(port, "uid"));
		add_processes(&table, get(port, "processes"));
	}
	table_finish(&table);
}

static int by_address(const void *one, const void *other)
{
	json_object *a = *(json_object *const *)one, *b = *(json_object *const *)other;

	return strverscmp(get_text(a, "local"), get_text(b, "local")) ?:
	       strverscmp(get_text(a, "local_port"), get_text(b, "local_port"));
}

/* PORT, :PORT or LOCAL:PORT. What is left open is 0 or empty. */
static uint16_t parse_wanted(const char *text, struct word *host)
{
	const char *colon = text ? strrchr(text, ':') : NULL;
	union rdsx_address address;

	if (!text)
		return 0;
	if (!colon || colon == text)
		return parse_port(colon ? colon + 1 : text);
	address = parse_address(text, PORT_REQUIRED);
	*host = host_name(&address);
	return rdsx_address_port(&address);
}

static void run_ports(const struct options *options)
{
	struct word host = {};
	uint16_t number = parse_wanted(options->operand, &host);
	json_object *all = dump_records(RDSX_CMD_GET_PORTS), *ports = new_array();

	for (size_t i = 0; i < length_of(all); i++) {
		json_object *port = item_at(all, i);

		if ((number && get_number(port, "local_port") != number) ||
		    (*host.text && !text_is(port, "local", host.text)))
			continue;
		json_object_array_add(ports, json_object_get(port));
		/* Netlink leaves out a flag that is false. */
		put_flag(port, "congested", get_flag(port, "congested"));
		put_flag(port, "held_up", get_flag(port, "held_up"));
	}
	json_object_put(all);
	put_holders(ports);
	json_object_array_sort(ports, by_address);
	show(ports, print_ports);
}

const struct command ports_command = {
	.name = "ports",
	.summary = "show each socket's process, queues and congestion",
	.synopsis = "[[LOCAL:]PORT]",
	.help = "Shows the sockets of this network namespace, or those that are bound to PORT.\n"
		"RECV-Q and SEND-Q are bytes, against their limit. A 'congested' port is not\n"
		"read fast enough; a 'held-up' one sends to such a port. Only root sees other\n"
		"users' processes.\n\n",
	.letters = "",
	.max_operands = 1,
	.run = run_ports,
};
