// SPDX-License-Identifier: GPL-2.0-only
/*
 * Every path connects, and a region works over each. No rail is taken down, so the way to a
 * further path is a light load on several sockets, which the module then spreads.
 */
#include <unistd.h>

#include "../cli/path.h"
#include "../cli/report.h"
#include "checks.h"

#define SOCKETS		8
#define BLOCK		(32 << 10)
/* Keeps the load below 30 MB/s. */
#define PAUSE_US	20000
/* A path that has carried so much has had both Writes and Reads. */
#define ENOUGH_BYTES	(8 * BLOCK)
#define FIRST_SEED	6

static json_object *look_at_paths(const struct trial *trial)
{
	return look_at(&trial->association, RDSX_CMD_GET_PATHS);
}

static json_object *first_not_up(json_object *paths)
{
	for (size_t i = 0; i < length_of(paths); i++)
		if (!text_is(item_at(paths, i), "state", "up"))
			return item_at(paths, i);
	return NULL;
}

static bool paths_come_up(struct trial *trial, json_object **paths)
{
	int64_t deadline = rdsx_now_ms() + trial->patience_ms;
	json_object *laggard;

	while ((laggard = first_not_up(*paths))) {
		if (rdsx_now_ms() > deadline)
			return failed(trial, "path_down", "every path to be up",
				      describe_path(laggard));
		usleep(5 * PAUSE_US);
		json_object_put(*paths);
		*paths = look_at_paths(trial);
	}
	return true;
}

static uint64_t bytes_on(json_object *paths, json_object *path)
{
	for (size_t i = 0; i < length_of(paths); i++) {
		json_object *each = item_at(paths, i);

		if (text_is(each, "rail", get_text(path, "rail")) &&
		    text_is(each, "remote_rail", get_text(path, "remote_rail")))
			return get_number(each, "bytes");
	}
	return 0;
}

/* The first of @before that has carried too little since, or NULL. */
static json_object *first_unused(const struct trial *trial, json_object *before)
{
	json_object *now = look_at_paths(trial), *unused = NULL;

	for (size_t i = 0; i < length_of(before) && !unused; i++)
		if (bytes_on(now, item_at(before, i)) <
		    get_number(item_at(before, i), "bytes") + ENOUGH_BYTES)
			unused = item_at(before, i);
	json_object_put(now);
	return unused;
}

/* Each socket writes its own block, and reads it back. */
static bool make_round(struct trial *trial, const int *sockets, struct transfer *transfer)
{
	int own = trial->fd;
	bool sound = true;

	transfer->seed++;
	for (int i = 0; i < SOCKETS && sound; i++) {
		trial->fd = sockets[i];
		transfer->offset = i * BLOCK;
		transfer->writes = true;
		sound = write_and_compare(trial, transfer, 0);
		transfer->writes = false;
		sound = sound && read_and_compare(trial, transfer);
	}
	trial->fd = own;
	return sound;
}

static bool load_paths(struct trial *trial, const int *sockets, json_object *paths)
{
	struct transfer transfer = plain_transfer(true, 0, BLOCK, FIRST_SEED);
	int64_t deadline = rdsx_now_ms() + trial->patience_ms / 2;

	while (make_round(trial, sockets, &transfer)) {
		json_object *unused = first_unused(trial, paths);

		if (!unused)
			return passed(trial, format("%zu paths are up, and each has carried %s",
						    length_of(paths), "Writes and Reads"));
		if (rdsx_now_ms() > deadline)
			return skipped(trial, format("all are up, but no load went from %s to %s",
						     get_text(unused, "rail"),
						     get_text(unused, "remote_rail")));
		usleep(PAUSE_US);
	}
	return false;
}

static bool load_from_new_sockets(struct trial *trial, json_object *paths)
{
	int sockets[SOCKETS], count, fd = 0;

	for (count = 0; count < SOCKETS; count++) {
		fd = channel_open(trial->association.local, trial->association.tos);
		if (fd < 0)
			break;
		sockets[count] = fd;
	}
	if (fd < 0)
		failed(trial, "cannot_bind", "a socket", explain(fd));
	else
		load_paths(trial, sockets, paths);
	while (count)
		close(sockets[--count]);
	return false;
}

bool try_rails(struct trial *trial)
{
	json_object *paths;

	if (!trial->with_peer)
		return skipped(trial, "paths are tried only with a PEER");
	paths = look_at_paths(trial);
	if (!length_of(paths))
		return skipped(trial, "neither address has rails");
	return paths_come_up(trial, &paths) && borrow(trial, SOCKETS * BLOCK, 0) &&
	       load_from_new_sockets(trial, paths);
}
