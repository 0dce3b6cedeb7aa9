// SPDX-License-Identifier: GPL-2.0-only
/*
 * The metrics of associations and their paths. Any user, and any host on the fabric, can
 * make associations. So only so many get series of their own, and sums cover them all.
 */
#include <stdbool.h>

#include "../cli/output.h"
#include "../system/netlink.h"
#include "exposition.h"
#include "metrics.h"

/**
 * struct listing - the associations or paths that get series of their own
 * @out: where those go
 * @stem: of their names
 * @keys: their labels
 * @states: all that one can be in, ending with NULL
 * @records: an array
 */
struct listing {
	FILE *out;
	const char *stem;
	const char *const *keys;
	const char *const *states;
	json_object *records;
};

/**
 * struct measure - a family that a listing may have
 * @ending: of its name
 * @type: COUNTER or GAUGE
 * @key: in a record. One that lacks it has no series.
 * @label: if that leads to an object, the label for its keys
 * @decimals: as in struct family
 * @help: for people
 */
struct measure {
	const char *ending;
	const char *type;
	const char *key;
	const char *label;
	int decimals;
	const char *help;
};

static const struct measure common_measures[] = {
	{ "_sent_bytes_total", COUNTER, "bytes_sent", NULL, 0,
	  "Payload of datagrams that the peer has acknowledged." },
	{ "_received_bytes_total", COUNTER, "bytes_received", NULL, 0,
	  "Payload of datagrams from the peer." },
	{ "_read_bytes_total", COUNTER, "bytes_read", NULL, 0,
	  "Bytes that this host has fetched by RDMA Reads." },
	{ "_written_bytes_total", COUNTER, "bytes_written", NULL, 0,
	  "Bytes that this host has stored by RDMA Writes." },
	{ "_operations_total", COUNTER, "operations", "status", 0,
	  "This host's Reads, Writes and atomics that have ended." },
	{ "_resets_total", COUNTER, "resets", "cause", 0, "Connections that were lost." },
	{ "_congested_seconds_total", COUNTER, "congested_ms", NULL, 3,
	  "Time during which some port of the peer was congested." },
	{ "_round_trip_seconds", GAUGE, "rtt_us", NULL, 6, "The smoothed round trip." },
	{ "_lanes", GAUGE, "lanes", NULL, 0, "Connections that are up." },
	{}
};

static const struct measure association_measures[] = {
	{ "_sockets", GAUGE, "sockets", NULL, 0, "Open sockets that use the association." },
	{ "_needed", GAUGE, "needed", NULL, 0,
	  "Whether something is queued for the peer, or a socket wants it kept connected." },
	{ "_queued_bytes", GAUGE, "send_bytes", NULL, 0, "Payload that is not yet acknowledged." },
	{}
};

static const char *const association_states[] = { "up", "connecting", "down", NULL };
static const char *const path_states[] = { "up", "resting", "idle", "down", NULL };

static struct labels labels_at(const struct listing *listing, size_t index, const char *name)
{
	return (struct labels){
		.record = item_at(listing->records, index), .keys = listing->keys, .name = name,
	};
}

static void write_measure(const struct listing *listing, const struct measure *measure)
{
	struct family family = begin_family(listing->out, listing->stem, measure->ending,
					    measure->type, measure->help);

	family.decimals = measure->decimals;
	for (size_t i = 0; i < length_of(listing->records); i++) {
		struct labels labels = labels_at(listing, i, measure->label);
		json_object *value = get(labels.record, measure->key);

		if (value && !measure->label)
			add_series(&family, labels, json_object_get_uint64(value));
		if (!value || !measure->label)
			continue;
		json_object_object_foreach(value, name, total) {
			labels.value = name;
			add_series(&family, labels, json_object_get_uint64(total));
		}
	}
}

static void write_measures(const struct listing *listing, const struct measure *measures)
{
	for (; measures->ending; measures++)
		write_measure(listing, measures);
}

static void write_listing(const struct listing *listing)
{
	struct family family = begin_family(listing->out, listing->stem, "_state", GAUGE,
					    "1 for the state that it is in, and 0 for the others.");

	for (size_t i = 0; i < length_of(listing->records); i++) {
		struct labels labels = labels_at(listing, i, "state");

		for (const char *const *state = listing->states; *state; state++) {
			labels.value = *state;
			add_series(&family, labels, text_is(labels.record, "state", *state));
		}
	}
	write_measures(listing, common_measures);
}

static void write_census(FILE *out, const char *name, json_object *records,
			 const char *const *states)
{
	struct family family = begin_family(out, name, "", GAUGE,
					    "How many there are, listed or not.");

	for (; *states; states++) {
		uint64_t count = 0;

		for (size_t i = 0; i < length_of(records); i++)
			count += text_is(item_at(records, i), "state", *states);
		add_series(&family, (struct labels){ .name = "state", .value = *states }, count);
	}
}

/* In the module's order, oldest first, so that a newcomer does not push a series out. */
static void list_while_room(json_object *listed, json_object *records, bool loopback, size_t *room)
{
	for (size_t i = 0; i < length_of(records) && *room; i++) {
		json_object *record = item_at(records, i);

		if (text_is(record, "kind", "loopback") == loopback) {
			json_object_array_add(listed, json_object_get(record));
			--*room;
		}
	}
}

void write_peer_metrics(FILE *out, size_t most_listed)
{
	static const char *const keys[] = { "local", "remote", "tos", NULL };
	static const char *const path_keys[] = {
		"local", "remote", "tos", "rail", "remote_rail", NULL
	};
	struct listing associations = { out, "association", keys, association_states, new_array() };
	struct listing paths = { out, "path", path_keys, path_states, new_array() };
	json_object *all_associations = dump_records(RDSX_CMD_GET_PEERS);
	json_object *all_paths = dump_if_known(RDSX_CMD_GET_PATHS);
	size_t room = most_listed;

	/* A flag that is not set is absent. */
	for (size_t i = 0; i < length_of(all_associations); i++)
		put_flag(item_at(all_associations, i), "needed",
			 get_flag(item_at(all_associations, i), "needed"));
	list_while_room(associations.records, all_associations, false, &room);
	list_while_room(paths.records, all_paths, false, &room);
	list_while_room(associations.records, all_associations, true, &room);

	write_census(out, "associations", all_associations, association_states);
	write_census(out, "paths", all_paths, path_states);
	write_gauge(out, "unlisted", "Associations and paths that are past the limit of --count.",
		    length_of(all_associations) + length_of(all_paths) - (most_listed - room));
	write_listing(&associations);
	write_measures(&associations, association_measures);
	write_listing(&paths);

	json_object_put(associations.records);
	json_object_put(paths.records);
	json_object_put(all_associations);
	json_object_put(all_paths);
}
