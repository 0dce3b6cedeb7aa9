/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include <netinet/in.h>
#include <stdbool.h>

#define MAX_TASKS 16
/* A stream, Reads, Writes and additions. */
#define MIXED_TASKS 4

enum workload { STREAM, PINGPONG, REQUESTS, READ, WRITE, ADD, MIXED, WATCH };
enum announce { BY_MESSAGE, BY_USE_ONCE, BY_IMMEDIATE, BY_SILENCE };
enum pages { SCATTERED, HUGE_PAGE };
enum release { INVALIDATING, LAZY };
enum sends { PROMPT, BATCHED };
enum calls { PLAIN, ZEROCOPY, URING };
enum probe { NO_PROBE, UNMAPS, LOCKS };
enum cpus { ANY_CPU, OWN_CPU };

/* Both ends parse the same words; options_usage explains the fields. */
struct options {
	unsigned int workload;
	unsigned int announce;
	unsigned int pages;
	unsigned int release;
	unsigned int sends;
	unsigned int calls;
	unsigned int probe;
	unsigned int cpus;
	unsigned int size;
	unsigned int rdma;
	unsigned int bulk;
	unsigned int depth;
	unsigned int tasks;
	unsigned int buffer;
	unsigned int busy_poll;
	unsigned int warmup_ms;
	unsigned int ms;
	unsigned int idle_sockets;
	unsigned int idle_peers;
	struct in_addr first_peer;
	/* Of a task of a mixed load: it times its pauses, and outlives broken connections. */
	bool rides_out;
};

extern const char options_usage[];

void options_parse(struct options *options, const char *words);
struct in_addr parse_address(const char *text);

#endif
