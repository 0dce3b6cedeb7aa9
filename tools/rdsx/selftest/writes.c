// SPDX-License-Identifier: GPL-2.0-only
/* Each way to announce a Write; see Documentation/writes.rst. */
#include <unistd.h>

#include "../lib/pages.h"
#include "checks.h"

#define OFFSET		4001
#define LENGTH		50001
#define SEED		3
#define LIST_VECTORS	40

static struct transfer usual_write(void)
{
	return plain_transfer(true, OFFSET, LENGTH, SEED);
}

bool try_write_message(struct trial *trial)
{
	struct transfer write = usual_write();

	return borrow(trial, SMALL_REGION, 0) && write_and_compare(trial, &write, COMPARE_AROUND) &&
	       passed_by_adapter(trial, true, "the bytes are there when the message is");
}

/* More segments than one request of any device has. */
bool try_write_list(struct trial *trial)
{
	char *pages = need(rdsx_map_pages(LIST_VECTORS * getpagesize()));
	struct transfer write = { .writes = true, .offset = OFFSET, .seed = SEED };

	for (int i = 0; i < LIST_VECTORS; i++)
		add_vector(&write, pages + i * getpagesize() + 2 * i + 1, 1 + 61 * i);
	return borrow(trial, SMALL_REGION, 0) && write_and_compare(trial, &write, COMPARE_AROUND) &&
	       passed_by_adapter(trial, true, format("from %d buffers", LIST_VECTORS));
}

bool try_write_silent(struct trial *trial)
{
	struct transfer write = usual_write();

	return borrow(trial, SMALL_REGION, 0) && write_silently(trial, &write) &&
	       ask(trial, comparison(&write, COMPARE_SYNCED | COMPARE_AROUND)) &&
	       answer_matches(trial) &&
	       passed_by_adapter(trial, true, "the bytes are there after a sync");
}

/* Events keep no order against datagrams, so the question may come first. */
static bool raise_event(struct trial *trial, unsigned int region_flags)
{
	struct transfer write = usual_write();
	int64_t deadline;

	write.immediate = true;
	if (!borrow(trial, SMALL_REGION, region_flags) || !write_silently(trial, &write))
		return false;
	deadline = rdsx_now_ms() + trial->patience_ms / 4;
	while (ask(trial, comparison(&write, COMPARE_AROUND))) {
		if (trial->answer.results[EVENT_COUNT])
			return answer_matches(trial);
		if (rdsx_now_ms() > deadline)
			return failed(trial, "no_event", "an event at the target",
				      "the Write has succeeded, but raised none");
		usleep(20000);
	}
	return false;
}

bool try_write_event(struct trial *trial)
{
	const char *way = "a Write with Immediate raises the event";

	if (!raise_event(trial, RDSX_REGION_EVENTS))
		return false;
	if (trial->device.flags & RDSX_DEVICE_IWARP)
		way = "a Write and a Send raise the event, as always on iWARP";
	else if (counted(trial, "lookups_sent"))
		way = "the event is raised, after a lookup and so perhaps by a Send";
	return passed_by_adapter(trial, true, way);
}

bool try_write_range(struct trial *trial)
{
	const struct packet *event = &trial->answer;

	if (!raise_event(trial, RDSX_REGION_EVENT_RANGES))
		return false;
	if (event->offset != OFFSET || event->length != LENGTH)
		return failed(trial, "no_event",
			      format("an event for %d bytes at offset %d", LENGTH, OFFSET),
			      format("one for %ju at %ju", (uintmax_t)event->length,
				     (uintmax_t)event->offset));
	return passed_by_adapter(trial, true, "a Write and a Send raise an event with the range");
}

bool try_write_once(struct trial *trial)
{
	const uint64_t *results = trial->answer.results;
	struct transfer write = usual_write();
	uint64_t before;

	if (!borrow(trial, SMALL_REGION, RDSX_REGION_USE_ONCE) || !ask_to(trial, ASK_INSPECT))
		return false;
	before = results[REMOTE_KILLS];
	if (!write_and_compare(trial, &write, COMPARE_AROUND) || !ask_to(trial, ASK_INSPECT))
		return false;
	if (results[KEY_COUNT])
		return failed(trial, "key_alive", "the message to release the region",
			      "it is still registered");
	if (results[REMOTE_KILLS] != before)
		return passed_by_adapter(trial, true, "a Send with Invalidate releases the region");
	if (counted(trial, "lookups_sent"))
		return skipped(trial, "no Send with Invalidate follows the lookup of a cookie");
	return failed(trial, "no_invalidation", "the target's adapter to report an invalidation",
		      "it has delivered the message as a plain Send");
}
