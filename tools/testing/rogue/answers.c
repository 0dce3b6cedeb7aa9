// SPDX-License-Identifier: GPL-2.0-only
/* The rogue is the target of a Write to a charted cookie, and answers the lookup amiss. */

#include "trial.h"

/* No device has it: a Write that is not aimed by the chart ends the connection. */
#define KEY	(device.scratch_key ^ 0x80000000)

/* Returns the right answer to the first lookup on this QP. */
static struct outcome await_lookup(void)
{
	const struct call *lookup = &rogue.heard.lookup;

	AWAIT(&rogue, rogue.heard.nr_lookups);
	check(lookup->key == KEY && lookup->cookie_offset == CHARTED && !lookup->addr,
	      "rdsx looks up byte %llu of the key %#x at %#llx", lookup->addr, lookup->key,
	      lookup->cookie_offset);
	check(lookup->span == WRITE_BYTES, "the lookup has a span of %llu", lookup->span);
	return (struct outcome) {
		.slot = lookup->slot,
		.id = lookup->id,
		.flags = READS | WRITES,
		.end = WRITE_BYTES,
		.nr_windows = 1,
		.window_len = WRITE_BYTES,
		.window_key = device.scratch_key,
	};
}

/* On a new QP, since rdsx keeps a chart for as long as that lasts. */
static struct outcome cause_a_lookup(void)
{
	reconnect();
	ask(ASK_CALL, 0);
	ask(ASK_WRITE, (__u64)CHARTED << 32 | KEY);
	return await_lookup();
}

static void lets_the_write_through(struct outcome chart)
{
	conn_frame(&rogue, outcome_frame(chart));
	AWAIT(&rogue, rogue.heard.tally.count);
	ask(ASK_HANG_UP, 0);
}

/* The operation is none the worse for it. */
static void is_asked_again_after(struct frame answer)
{
	refused(answer);
	check(!rogue.heard.tally.count, "rdsx has sent the message of the Write");
	reconnect();
	lets_the_write_through(await_lookup());
}

static void right_answer(void)
{
	lets_the_write_through(cause_a_lookup());
}

static void answer_with_another_id(void)
{
	struct outcome chart = cause_a_lookup();

	chart.id++;
	is_asked_again_after(outcome_frame(chart));
}

static void answer_in_another_slot(void)
{
	struct outcome chart = cause_a_lookup();

	chart.slot ^= 1;
	is_asked_again_after(outcome_frame(chart));
}

static void answer_of_an_unknown_status(void)
{
	struct outcome chart = cause_a_lookup();

	chart.status = END_OF_STATUSES;
	is_asked_again_after(outcome_frame(chart));
}

static void chart_a_byte_short(void)
{
	struct frame frame = outcome_frame(cause_a_lookup());

	frame.size--;
	is_asked_again_after(frame);
}

static void chart_without_windows(void)
{
	struct outcome chart = cause_a_lookup();

	chart.nr_windows = 0;
	is_asked_again_after(outcome_frame(chart));
}

static void chart_without_the_byte(void)
{
	struct outcome chart = cause_a_lookup();

	chart.start++;
	chart.end++;
	is_asked_again_after(outcome_frame(chart));
}

static void chart_beyond_its_region(void)
{
	struct outcome chart = cause_a_lookup();

	chart.nr_windows = 2;
	is_asked_again_after(outcome_frame(chart));
}

static void chart_beyond_56_bits(void)
{
	struct outcome chart = cause_a_lookup();

	chart.end = 1ULL << 56;
	is_asked_again_after(outcome_frame(chart));
}

void answer_cases(void)
{
	RUN(right_answer);
	RUN(answer_with_another_id);
	RUN(answer_in_another_slot);
	RUN(answer_of_an_unknown_status);
	RUN(chart_a_byte_short);
	RUN(chart_without_windows);
	RUN(chart_without_the_byte);
	RUN(chart_beyond_its_region);
	RUN(chart_beyond_56_bits);
}
