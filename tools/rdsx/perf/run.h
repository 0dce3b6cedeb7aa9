/* SPDX-License-Identifier: GPL-2.0-only */
/* The near end. It fails without FRAME_ABORT, which would end the listener. */
#ifndef RDSX_PERF_RUN_H
#define RDSX_PERF_RUN_H

#include "../cli/output.h"
#include "../transfer/link.h"
#include "perf.h"

/**
 * struct tally - what one socket has done in one mode
 * @count: round trips, datagrams or operations
 * @round_trips_us: one for each of @count, for free()
 * @increments: atomics that have changed the word
 * @fingerprint: of the values that those have found
 */
struct tally {
	uint64_t count;
	float *round_trips_us;
	uint64_t increments;
	uint64_t fingerprint;
};

/**
 * struct caller - a socket and its thread, which alone changes it during a mode
 * @run: what it is part of
 * @link: with the listener, or with a branch of that
 * @buffer: of PERF_REGION_BYTES, for operations
 * @tally: of the present mode
 */
struct caller {
	const struct run *run;
	struct link link;
	void *buffer;
	struct tally tally;
};

/**
 * struct run - all modes of one call
 * @callers: the first is linked with the listener itself
 * @sockets: how many there are
 * @cookie: the listener's region, which all share
 * @size: of each datagram or operation of the present mode
 * @end_ns: when that mode starts nothing more
 * @region_has_pattern: the Writes have run, so it is known what a Read must bring
 * @first_word: the region's first word, before the atomics
 */
struct run {
	struct caller *callers;
	unsigned int sockets;
	rds_rdma_cookie_t cookie;
	size_t size;
	int64_t end_ns;
	bool region_has_pattern;
	uint64_t first_word;
};

/* These wait for room, for no longer than the time-out. */
void caller_submit(struct caller *caller, const struct rdsx_request *request);
uint64_t caller_ask(struct caller *caller, struct frame question);

/* Each mode has a load for every thread, and may have steps before and after, untimed. */
void load_latency(struct caller *caller);
void sum_up_latency(struct run *run, json_object *result);
void load_rate(struct caller *caller);
void prepare_writes(struct run *run);
void load_writes(struct caller *caller);
void prepare_reads(struct run *run);
void load_reads(struct caller *caller);
void check_reads(struct run *run, json_object *result);
void prepare_atomics(struct run *run);
void load_adds(struct caller *caller);
void load_swaps(struct caller *caller);
void check_atomics(struct run *run, json_object *result);

#endif
