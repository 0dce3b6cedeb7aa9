// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "../system/process.h"
#include "facts.h"

#define LINE_WIDTH	100

/* A list ends with a NULL key. Those without a file are found in other ways. */
struct fact {
	const char *key;
	const char *file;
	bool is_number;
};

static const struct fact of_host[] = {
	{ "tool", NULL, false },
	{ "module", "/sys/module/rdsx/version", false },
	{ "kernel", NULL, false },
	{ "machine", NULL, false },
	{ "page_bytes", NULL, true },
	{}
};

static const struct fact of_device[] = {
	{ "device", NULL, false },
	{ "driver", NULL, false },
	{ "driver_version", "device/driver/module/version", false },
	{ "firmware", "fw_ver", false },
	{ "model", "hca_type", false },
	{ "board", "board_id", false },
	{ "state", "rdsx/state", false },
	{ "protocol", "rdsx/protocol", false },
	{ "atomics", "rdsx/atomics", false },
	{ "region_atomics", "rdsx/region_atomics", false },
	{ "reads", "rdsx/reads", false },
	{ "max_region_pages", "rdsx/max_region_pages", true },
	{ "max_region_bytes", "rdsx/max_region_bytes", true },
	{ "max_transfer_bytes", "rdsx/max_transfer_bytes", true },
	{ "recv_queue", "rdsx/recv_queue", false },
	{ "recv_depth", "rdsx/recv_depth", true },
	{ "send_depth", "rdsx/send_depth", true },
	{ "frame_bytes", "rdsx/frame_bytes", true },
	{ "inline_bytes", "rdsx/inline_bytes", true },
	{ "quirks", "rdsx/quirks", false },
	{}
};

static void put_fact(json_object *object, const struct fact *fact, const char *text)
{
	if (fact->is_number)
		put_number(object, fact->key, strtoull(text, NULL, 10));
	else
		put_text(object, fact->key, text);
}

static char *read_in(const char *folder, const char *file)
{
	char *path = format("%s%s", folder, file), *text = read_file(path);

	free(path);
	return text;
}

static void put_files(json_object *object, const char *folder, const struct fact *facts)
{
	for (; facts->key; facts++) {
		char *text = facts->file ? read_in(folder, facts->file) : NULL;

		if (text)
			put_fact(object, facts, text);
		free(text);
	}
}

void put_host_facts(json_object *object)
{
	struct utsname system;

	put_text(object, "tool", RDSX_VERSION);
	if (!uname(&system)) {
		put_text(object, "kernel", system.release);
		put_text(object, "machine", system.machine);
	}
	put_number(object, "page_bytes", getpagesize());
	put_files(object, "", of_host);
}

/* A software device has no driver in sysfs, or that of its network interface. */
static void put_driver(json_object *object, const char *folder)
{
	char *link = format("%sdevice/driver", folder), *driver = realpath(link, NULL);
	char *description = read_in(folder, "node_desc");

	if (description && !strcmp(description, "rxe"))
		put_text(object, "driver", "rxe");
	else if (description && !strcmp(description, "Software iWARP stack"))
		put_text(object, "driver", "siw");
	else if (driver)
		put_text(object, "driver", basename(driver));
	free(description);
	free(driver);
	free(link);
}

void put_device_facts(json_object *object, const char *device)
{
	char *folder = format(DEVICES "%s/", device);

	put_text(object, "device", device);
	put_driver(object, folder);
	put_files(object, folder, of_device);
	free(folder);
}

static void copy_facts(json_object *to, json_object *from, const struct fact *facts)
{
	for (; facts->key; facts++)
		if (get(from, facts->key))
			put_fact(to, facts, get_text(from, facts->key));
}

/* Of what a peer has sent, only the keys that we know are kept. */
json_object *parse_facts(const char *text)
{
	json_object *sent = json_tokener_parse(text), *facts = new_object();

	if (json_object_is_type(sent, json_type_object)) {
		copy_facts(facts, sent, of_host);
		copy_facts(facts, sent, of_device);
	}
	json_object_put(sent);
	return facts;
}

static void print_facts(json_object *object, const struct fact *facts)
{
	int column = 0;

	for (; facts->key; facts++) {
		char *value;

		if (!get(object, facts->key))
			continue;
		value = printable(*get_text(object, facts->key) ? get_text(object, facts->key) :
								  "none");
		if (column && column + strlen(facts->key) + strlen(value) + 4 > LINE_WIDTH) {
			puts(",");
			column = 0;
		}
		column += printf("%s%s: %s", column ? ", " : "  ", facts->key, value);
		free(value);
	}
	if (column)
		putchar('\n');
}

void print_host_facts(json_object *object)
{
	print_facts(object, of_host);
}

void print_device_facts(json_object *object)
{
	print_facts(object, of_device);
}
