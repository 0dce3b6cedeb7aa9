// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "../cli/command.h"
#include "../cli/output.h"
#include "../cli/table.h"
#include "../system/netlink.h"
#include "../system/process.h"

static void add_bytes(struct table *table, json_object *object, const char *key)
{
	table_add(table, get(object, key) ? human_bytes(get_number(object, key)).text : "-");
}

static void add_limit(struct table *table, json_object *process)
{
	double limit = get_number(process, "limit_bytes");
	char share[32] = "-";

	if (get_flag(process, "exempt"))
		table_add(table, "none");
	else
		add_bytes(table, process, "limit_bytes");
	if (limit && !get_flag(process, "exempt"))
		snprintf(share, sizeof(share), "%.0f%%",
			 100 * get_real(process, "charged_bytes") / limit);
	table_add(table, share);
}

static void print_processes(json_object *processes)
{
	struct table table;

	table_start(&table, "PID REGIONS PINNED CHARGED LIMIT USE PROCESS");
	for (size_t i = 0; i < length_of(processes); i++) {
		json_object *process = item_at(processes, i);
		char *count = format("%zu", length_of(get(process, "regions")));

		table_add(&table, get_number(process, "pid") ? get_text(process, "pid") : "-");
		table_add(&table, count);
		add_bytes(&table, process, "pinned_bytes");
		add_bytes(&table, process, "charged_bytes");
		add_limit(&table, process);
		table_add(&table, get_text(process, "name"));
		free(count);
	}
	table_finish(&table);
}

static void add_region(struct table *table, json_object *process, json_object *region)
{
	char *flags = join_items(get(region, "flags"), ",");

	table_add(table, get_number(process, "pid") ? get_text(process, "pid") : "-");
	table_add(table, get_endpoint(region, "local").text);
	table_add(table, get_text(region, "device"));
	table_add(table, get_text(region, "length"));
	add_bytes(table, region, "pinned_bytes");
	add_bytes(table, region, "first_part_bytes");
	table_add(table, get_text(region, "keys"));
	table_add(table, get_text(region, "atomics"));
	table_add(table, *flags ? flags : "-");
	table_add(table, get_text(process, "name"));
	free(flags);
}

static void print_regions(json_object *processes)
{
	struct table table;

	table_start(&table, "PID LOCAL DEVICE LENGTH PINNED FIRST KEYS ATOMICS FLAGS PROCESS");
	for (size_t i = 0; i < length_of(processes); i++) {
		json_object *process = item_at(processes, i), *regions = get(process, "regions");

		for (size_t j = 0; j < length_of(regions); j++)
			add_region(&table, process, item_at(regions, j));
	}
	table_finish(&table);
}

static json_object *owner_of(json_object *region, json_object *processes)
{
	unsigned int pid = get_number(region, "pid");
	json_object *process;

	/* A socket's regions come together, so it is mostly the last. */
	for (size_t i = length_of(processes); i--;)
		if (get_number(item_at(processes, i), "pid") == pid)
			return item_at(processes, i);
	process = new_process(pid);
	put_memlock(process);
	json_object_array_add(processes, process);
	return process;
}

static int most_pinned_first(const void *one, const void *other)
{
	uint64_t a = get_number(*(json_object *const *)one, "pinned_bytes");
	uint64_t b = get_number(*(json_object *const *)other, "pinned_bytes");

	return (a < b) - (a > b);
}

static void run_regions(const struct options *options)
{
	json_object *regions = dump_records(RDSX_CMD_GET_REGIONS), *processes = new_array();

	for (size_t i = 0; i < length_of(regions); i++) {
		json_object *region = item_at(regions, i), *process = owner_of(region, processes);

		put_number(process, "pinned_bytes", get_number(process, "pinned_bytes") +
						    get_number(region, "pinned_bytes"));
		json_object_object_del(region, "pid");
		json_object_array_add(child_array(process, "regions"), json_object_get(region));
	}
	json_object_put(regions);
	json_object_array_sort(processes, most_pinned_first);
	show(processes, options->all ? print_regions : print_processes);
}

const struct command regions_command = {
	.name = "regions",
	.summary = "show which process has pinned how much, against its limit",
	.synopsis = "[--all]",
	.help = "PINNED is what a process's regions hold in this network namespace. CHARGED\n"
		"is all that counts against its 'ulimit -l', which is LIMIT.\n\n"
		"  -a, --all      list each region. Mainline and earlier releases reach only its\n"
		"                 FIRST bytes. It takes KEYS of its device, and its ATOMICS are\n"
		"                 done by the adapter or the cpu.\n",
	.letters = "a",
	.run = run_regions,
};
