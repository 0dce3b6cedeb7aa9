// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../librdsx.h"
#include "../system/process.h"
#include "look.h"

/* Its records in a dump of peers or paths. An address that talks to itself has two ends. */
json_object *look_at(const struct association *association, enum rdsx_command command)
{
	json_object *all = dump_if_known(command), *found = new_array();
	struct word remote = host_name(&association->remote);
	struct word local = host_name(&association->local);

	for (size_t i = 0; i < length_of(all); i++) {
		json_object *each = item_at(all, i);

		if (text_is(each, "local", local.text) && text_is(each, "remote", remote.text) &&
		    get_number(each, "tos") == association->tos)
			json_object_array_add(found, json_object_get(each));
	}
	json_object_put(all);
	return found;
}

/* The one region of the socket @fd, or NULL. */
json_object *look_at_region(int fd)
{
	json_object *all = dump_records(RDSX_CMD_GET_REGIONS), *found = NULL;
	struct stat socket = {};

	fstat(fd, &socket);
	for (size_t i = 0; i < length_of(all) && !found; i++)
		if (get_number(item_at(all, i), "inode") == socket.st_ino)
			found = json_object_get(item_at(all, i));
	json_object_put(all);
	return found;
}

uint64_t association_total(const struct association *association, const char *key)
{
	json_object *ends = look_at(association, RDSX_CMD_GET_PEERS);
	uint64_t total = 0;

	for (size_t i = 0; i < length_of(ends); i++)
		total += get_number(item_at(ends, i), key);
	json_object_put(ends);
	return total;
}

bool association_is_up(const struct association *association)
{
	return association_total(association, "lanes");
}

/* Returns its last error, for free(), or NULL if it has had none since then. */
char *association_error(const struct association *association, int64_t since_ms)
{
	json_object *ends = look_at(association, RDSX_CMD_GET_PEERS);
	char *error = NULL;

	for (size_t i = 0; i < length_of(ends) && !error; i++) {
		json_object *end = item_at(ends, i);

		if (get(end, "error") &&
		    (int64_t)get_number(end, "error_age_ms") <= rdsx_now_ms() - since_ms)
			error = error_of(end);
	}
	json_object_put(ends);
	return error;
}

/* A socket that has the TOS counts even before it sends. Ask before opening one. */
bool tos_is_taken(const struct association *association)
{
	json_object *ports = dump_records(RDSX_CMD_GET_PORTS);
	struct word local = host_name(&association->local);
	bool taken = association_total(association, "lingering");

	for (size_t i = 0; i < length_of(ports); i++)
		taken |= text_is(item_at(ports, i), "local", local.text) &&
			 get_number(item_at(ports, i), "tos") == association->tos;
	json_object_put(ports);
	return taken;
}

/* The end of any connection of an address raises an event on all its regions that take them. */
bool events_are_nearby(const union rdsx_address *local)
{
	json_object *regions = dump_records(RDSX_CMD_GET_REGIONS);
	struct word name = host_name(local);
	bool found = false;

	for (size_t i = 0; i < length_of(regions); i++) {
		json_object *flags = get(item_at(regions, i), "flags");

		if (!text_is(item_at(regions, i), "local", name.text))
			continue;
		for (size_t j = 0; j < length_of(flags); j++)
			found |= !strncmp(json_object_get_string(item_at(flags, j)), "event",
					  strlen("event"));
	}
	json_object_put(regions);
	return found;
}

/* Whether RLIMIT_MEMLOCK leaves room for a region of so many bytes, wherever it starts. */
bool may_pin(uint64_t bytes)
{
	json_object *self = new_process(getpid());
	bool may;

	put_memlock(self);
	may = get_flag(self, "exempt") || get_number(self, "limit_bytes") >=
	      get_number(self, "charged_bytes") + bytes + 2 * getpagesize();
	json_object_put(self);
	return may;
}
