// SPDX-License-Identifier: GPL-2.0-only
/* The modes latency and rate. */
#include <stdlib.h>
#include <string.h>

#include "../cli/report.h"
#include "run.h"

void caller_submit(struct caller *caller, const struct rdsx_request *request)
{
	int err = rdsx_submit(caller->link.fd, request, 0);

	if (err)
		die("cannot send to %s: %s", caller->link.peer_name, explain(err));
}

static void send_frame(struct caller *caller, struct frame *frame)
{
	struct rdsx_request request = link_request(&caller->link, frame);

	caller_submit(caller, &request);
	caller->link.spoke_ms = rdsx_now_ms();
}

/* Returns the value with which @question comes back. */
uint64_t caller_ask(struct caller *caller, struct frame question)
{
	send_frame(caller, &question);
	return link_await(&caller->link, question.type).value;
}

/* Returns how many loads the listener has had. */
static uint64_t echo(struct caller *caller)
{
	struct frame question = { .type = FRAME_ECHO, .padded_size = caller->run->size };

	return caller_ask(caller, question);
}

void load_latency(struct caller *caller)
{
	size_t count = 0, room = 0;
	float *us = NULL;

	do {
		int64_t sent_ns;

		if (count == room) {
			room = 2 * room + 1;
			us = need(reallocarray(us, room, sizeof(*us)));
		}
		sent_ns = now_ns();
		echo(caller);
		us[count++] = (now_ns() - sent_ns) / 1e3;
	} while (now_ns() < caller->run->end_ns);
	caller->tally = (struct tally){ .count = count, .round_trips_us = us };
}

static int ascending(const void *one, const void *other)
{
	const float *a = one, *b = other;

	return (*a > *b) - (*a < *b);
}

void sum_up_latency(struct run *run, json_object *result)
{
	size_t count = get_number(result, "count");
	float *us = need(calloc(count, sizeof(*us))), *to = us;

	for (unsigned int i = 0; i < run->sockets; i++) {
		const struct tally *tally = &run->callers[i].tally;

		to = mempcpy(to, tally->round_trips_us, tally->count * sizeof(*us));
		free(tally->round_trips_us);
	}
	qsort(us, count, sizeof(*us), ascending);
	put_real(result, "min_us", us[0]);
	put_real(result, "median_us", us[count / 2]);
	put_real(result, "p99_us", us[count * 99 / 100]);
	put_real(result, "max_us", us[count - 1]);
	free(us);
}

/* The time runs until the listener has read the last one. */
void load_rate(struct caller *caller)
{
	struct frame load = { .type = FRAME_LOAD, .padded_size = caller->run->size };
	uint64_t sent = 0, arrived;

	do {
		send_frame(caller, &load);
		sent++;
	} while (now_ns() < caller->run->end_ns);
	arrived = echo(caller);
	if (arrived != sent)
		die("%s has read %ju of %ju datagrams; see 'rdsx stats' there",
		    caller->link.peer_name, (uintmax_t)arrived, (uintmax_t)sent);
	caller->tally.count = sent;
}
