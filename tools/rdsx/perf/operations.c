// SPDX-License-Identifier: GPL-2.0-only
/* The modes write, read, add and swap. All sockets work on the start of one region. */
#include <string.h>

#include "../cli/pattern.h"
#include "../cli/report.h"
#include "run.h"

#define IN_FLIGHT	8
/* Where DMA is not coherent, two old values must not share a cache line. */
#define SLOT_BYTES	256

static uint64_t *old_value_in(const struct caller *caller, uint64_t slot)
{
	return caller->buffer + slot * SLOT_BYTES;
}

/* The token is the slot, which an atomic's old value goes to. */
static void post(struct caller *caller, struct rdsx_request *operation, uint64_t slot)
{
	const struct run *run = caller->run;

	operation->to = &run->callers->link.peer;
	operation->flags = RDSX_NOTIFY | RDSX_SILENT;
	operation->cookie = run->cookie;
	operation->token = slot;
	if (!operation->local)
		operation->old_value = old_value_in(caller, slot);
	caller_submit(caller, operation);
}

/* Waits for statuses. Also tells the listener, which sees no operation, that we are alive. */
static void reap(struct link *link, struct link_input *input)
{
	const struct rdsx_arrival *arrival = &input->arrival;

	link->heard_ms = rdsx_now_ms();
	do
		link_idle(link, -1);
	while (!link_receive(link, input) || arrival->kind != RDSX_ITEM_STATUSES);
	for (unsigned int i = 0; i < arrival->count; i++)
		if (arrival->statuses[i].status != RDS_RDMA_SUCCESS)
			die("RDMA with %s failed: %s; check the listener and 'rdsx peers'",
			    link->peer_name, rdsx_status_name(arrival->statuses[i].status));
}

/* Summed up, these tell sets of numbers apart, whatever their order. */
static uint64_t fingerprint_of(uint64_t number)
{
	number = (number + 1) * 0x9e3779b97f4a7c15ULL;
	return number ^ number >> 32;
}

static void note_increment(struct caller *caller, uint64_t found)
{
	caller->tally.increments++;
	caller->tally.fingerprint += fingerprint_of(found - caller->run->first_word);
}

/* A swap tries to add 1 to the value that the last one has found or left. */
static void take_result(struct caller *caller, struct rdsx_request *operation, uint64_t slot)
{
	uint64_t found;

	caller->tally.count++;
	if (operation->local)
		return;
	found = *old_value_in(caller, slot);
	if (operation->kind == RDSX_FETCH_ADD) {
		note_increment(caller, found);
		return;
	}
	if (found == operation->compare)
		note_increment(caller, found++);
	operation->compare = found;
	operation->swap = found + 1;
}

static void keep_in_flight(struct caller *caller, struct rdsx_request operation, unsigned int depth)
{
	struct link_input input;

	for (unsigned int slot = 0; slot < depth; slot++)
		post(caller, &operation, slot);
	while (depth) {
		reap(&caller->link, &input);
		for (unsigned int i = 0; i < input.arrival.count; i++) {
			uint64_t slot = input.arrival.statuses[i].user_token;

			take_result(caller, &operation, slot);
			if (now_ns() < caller->run->end_ns)
				post(caller, &operation, slot);
			else
				depth--;
		}
	}
}

static void load_transfers(struct caller *caller, enum rdsx_request_kind kind)
{
	keep_in_flight(caller, (struct rdsx_request){
		.kind = kind, .local = caller->buffer, .local_length = caller->run->size,
	}, IN_FLIGHT);
}

/* Another for each run, so that what the last one left in the region does not pass. */
static uint64_t seed_of(const struct run *run)
{
	return run->callers->link.session;
}

void prepare_writes(struct run *run)
{
	for (unsigned int i = 0; i < run->sockets; i++)
		pattern_fill(run->callers[i].buffer, run->size, seed_of(run), 0);
	run->region_has_pattern = true;
}

void load_writes(struct caller *caller)
{
	load_transfers(caller, RDSX_WRITE);
}

void prepare_reads(struct run *run)
{
	for (unsigned int i = 0; i < run->sockets; i++)
		memset(run->callers[i].buffer, 0, run->size);
}

void load_reads(struct caller *caller)
{
	load_transfers(caller, RDSX_READ);
}

void check_reads(struct run *run, json_object *result)
{
	struct mismatch mismatch = {};

	if (!run->region_has_pattern)
		return;
	for (unsigned int i = 0; i < run->sockets; i++)
		pattern_compare(run->callers[i].buffer, run->size, seed_of(run), 0, &mismatch);
	if (mismatch.count)
		die("%ju bytes that were read are not those that were written; run 'rdsx selftest'",
		    (uintmax_t)mismatch.count);
	put_flag(result, "checked", true);
}

/* By an atomic, since a Read need not see what atomics have done. */
static uint64_t fetch_word(struct caller *caller)
{
	struct link_input input;

	post(caller, &(struct rdsx_request){ .kind = RDSX_FETCH_ADD }, 0);
	reap(&caller->link, &input);
	return *old_value_in(caller, 0);
}

void prepare_atomics(struct run *run)
{
	run->first_word = fetch_word(run->callers);
}

void load_adds(struct caller *caller)
{
	keep_in_flight(caller, (struct rdsx_request){ .kind = RDSX_FETCH_ADD, .add = 1 },
		       IN_FLIGHT);
}

/* One at a time, since each needs the result of the last. */
void load_swaps(struct caller *caller)
{
	uint64_t word = caller->run->first_word;

	keep_in_flight(caller, (struct rdsx_request){
		.kind = RDSX_COMPARE_SWAP, .compare = word, .swap = word + 1,
	}, 1);
}

/* The word has risen by one for each increment, and each value on the way was found once. */
void check_atomics(struct run *run, json_object *result)
{
	uint64_t risen = fetch_word(run->callers) - run->first_word;
	uint64_t increments = 0, fingerprint = 0;

	for (unsigned int i = 0; i < run->sockets; i++) {
		increments += run->callers[i].tally.increments;
		fingerprint += run->callers[i].tally.fingerprint;
	}
	if (risen != increments)
		die("%ju increments have raised the word by %ju; run 'rdsx selftest'",
		    (uintmax_t)increments, (uintmax_t)risen);
	for (uint64_t value = 0; value < increments; value++)
		fingerprint -= fingerprint_of(value);
	if (fingerprint || !increments)
		die("the atomics have returned wrong values; run 'rdsx selftest'");
	put_number(result, "increments", increments);
	put_flag(result, "checked", true);
}
