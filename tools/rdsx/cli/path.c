// SPDX-License-Identifier: GPL-2.0-only
/* Associations and their paths, in the same words for every command. */
#include <stdlib.h>

#include "output.h"
#include "path.h"

char *association_of(json_object *record)
{
	return format("peer %s from %s tos %s", get_text(record, "remote"),
		      get_text(record, "local"), get_text(record, "tos"));
}

char *describe_path(json_object *path)
{
	uintmax_t lanes = get_number(path, "lanes"), failures = get_number(path, "failures");
	char *error = error_of(path), *text;
	bool failed = get(path, "error");

	text = format("%s to %s %s for %s, %s carried, %ju lane%s, %ju failure%s%s%s",
		      get_text(path, "rail"), get_text(path, "remote_rail"),
		      get_text(path, "state"), human_time(get_number(path, "state_age_ms")).text,
		      human_bytes(get_number(path, "bytes")).text, lanes, lanes == 1 ? "" : "s",
		      failures, failures == 1 ? "" : "s", failed ? ": " : "", failed ? error : "");
	free(error);
	return text;
}

/* For an association or any of its paths. Returns NULL if there is nothing to warn of. */
const char *rail_warning(json_object *record)
{
	if (get_number(record, "rails_left") == 1 && get_number(record, "paths_down"))
		return "only one rail left";
	return NULL;
}
