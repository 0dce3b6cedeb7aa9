// SPDX-License-Identifier: GPL-2.0-only
/* The near end. It fails without FRAME_ABORT, which would end the listener. */
#include <stdlib.h>
#include <string.h>

#include "../cli/output.h"
#include "../cli/report.h"
#include "../lib/pages.h"
#include "../transfer/link.h"
#include "perf.h"

#define DEFAULT_DURATION_MS	2000
#define DEFAULT_DATAGRAM_BYTES	64
#define OPERATIONS_IN_FLIGHT	8

struct run {
	struct link link;
	rds_rdma_cookie_t cookie;
	void *buffer;
	size_t size;
	int64_t started_ns;
	int64_t end_ns;
};

static void check(const struct run *run, int err)
{
	if (err)
		die("cannot send to %s: %s", run->link.peer_name, explain(err));
}

/* Blocks, for no longer than SO_SNDTIMEO. */
static void send_padded(struct run *run, enum frame_type type)
{
	struct frame frame = { .type = type, .padded_size = run->size };
	struct rdsx_request request = link_request(&run->link, &frame);

	check(run, rdsx_submit(run->link.fd, &request, 0));
	run->link.spoke_ms = rdsx_now_ms();
}

/* Returns how many loads the listener has had. */
static uint64_t echo(struct run *run)
{
	send_padded(run, FRAME_ECHO);
	return link_await(&run->link, FRAME_ECHO).value;
}

static void put_throughput(json_object *result, const struct run *run, uint64_t count)
{
	double seconds = (now_ns() - run->started_ns) / 1e9;

	put_number(result, "count", count);
	put_real(result, "seconds", seconds);
	put_real(result, "per_second", count / seconds);
	put_real(result, "bytes_per_second", count * run->size / seconds);
}

static int ascending(const void *one, const void *other)
{
	const float *a = one, *b = other;

	return (*a > *b) - (*a < *b);
}

static void measure_latency(struct run *run, json_object *result)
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
		echo(run);
		us[count++] = (now_ns() - sent_ns) / 1e3;
	} while (now_ns() < run->end_ns);
	put_throughput(result, run, count);
	qsort(us, count, sizeof(*us), ascending);
	put_real(result, "min_us", us[0]);
	put_real(result, "median_us", us[count / 2]);
	put_real(result, "p99_us", us[count * 99 / 100]);
	put_real(result, "max_us", us[count - 1]);
	free(us);
}

/* The time runs until the listener has read the last one. */
static void measure_rate(struct run *run, json_object *result)
{
	uint64_t sent = 0, arrived;

	do {
		send_padded(run, FRAME_LOAD);
		sent++;
	} while (now_ns() < run->end_ns);
	arrived = echo(run);
	if (arrived != sent)
		die("%s has read %ju of %ju datagrams; see 'rdsx stats' there",
		    run->link.peer_name, (uintmax_t)arrived, (uintmax_t)sent);
	put_throughput(result, run, sent);
}

/* Waits for operations to end, and returns how many have. */
static unsigned int reap(struct run *run)
{
	struct link_input input;

	/* Also tells the listener, which sees none of the operations, that we are alive. */
	run->link.heard_ms = rdsx_now_ms();
	do
		link_idle(&run->link, -1);
	while (!link_receive(&run->link, &input) || input.arrival.kind != RDSX_ITEM_STATUSES);
	for (unsigned int i = 0; i < input.arrival.count; i++)
		if (input.arrival.statuses[i].status != RDS_RDMA_SUCCESS)
			die("RDMA with %s failed: %s; check the listener and 'rdsx peers'",
			    run->link.peer_name, rdsx_status_name(input.arrival.statuses[i].status));
	return input.arrival.count;
}

static void measure_operations(struct run *run, json_object *result, enum rdsx_request_kind kind)
{
	struct rdsx_request operation = {
		.kind = kind,
		.cookie = run->cookie,
		.local = run->buffer,
		.local_length = run->size,
		.flags = RDSX_NOTIFY | RDSX_SILENT,
	};
	uint64_t posted = 0, ended = 0;

	do {
		check(run, rdsx_submit(run->link.fd, &operation, 0));
		if (++posted - ended == OPERATIONS_IN_FLIGHT)
			ended += reap(run);
	} while (now_ns() < run->end_ns);
	while (ended < posted)
		ended += reap(run);
	put_throughput(result, run, ended);
}

static void measure_write(struct run *run, json_object *result)
{
	measure_operations(run, result, RDSX_WRITE);
}

static void measure_read(struct run *run, json_object *result)
{
	measure_operations(run, result, RDSX_READ);
}

static const struct mode {
	const char *name;
	bool rdma;
	void (*measure)(struct run *run, json_object *result);
} modes[] = {
	{ "latency", false, measure_latency },
	{ "rate", false, measure_rate },
	{ "write", true, measure_write },
	{ "read", true, measure_read },
	{}
};

static bool is_chosen(const struct mode *mode, const struct options *options)
{
	return !options->mode || !strcasecmp(options->mode, mode->name);
}

void perf_check_options(const struct options *options)
{
	bool any = false;

	for (const struct mode *mode = modes; mode->name; mode++) {
		uintmax_t least = mode->rdma ? 1 : FRAME_HEADER;
		uintmax_t most = mode->rdma ? PERF_REGION_BYTES : FRAME_PADDED_MAX;

		if (!is_chosen(mode, options))
			continue;
		any = true;
		if (options->size && (options->size < least || options->size > most))
			die_usage("bad --size for %s; give %ju to %ju bytes, or another --mode",
				  mode->name, least, most);
	}
	if (!any)
		die_usage("bad --mode '%s'; give latency, rate, write or read", options->mode);
}

static void print_result(json_object *result)
{
	printf("%-7s %6s bytes: ", get_text(result, "mode"), get_text(result, "size"));
	if (get(result, "median_us"))
		printf("round trip min/median/p99/max %.1f/%.1f/%.1f/%.1f us\n",
		       get_real(result, "min_us"), get_real(result, "median_us"),
		       get_real(result, "p99_us"), get_real(result, "max_us"));
	else
		printf("%.0f/s, %.2f MB/s\n", get_real(result, "per_second"),
		       get_real(result, "bytes_per_second") / 1e6);
}

static void run_mode(struct run *run, const struct mode *mode, const struct options *options)
{
	json_object *result = new_object();

	run->size = options->size ?: mode->rdma ? PERF_REGION_BYTES : DEFAULT_DATAGRAM_BYTES;
	put_text(result, "mode", mode->name);
	put_number(result, "size", run->size);
	run->started_ns = now_ns();
	run->end_ns = run->started_ns + (options->duration_ms ?: DEFAULT_DURATION_MS) * 1000000LL;
	mode->measure(run, result);
	show(result, print_result);
}

void perf_measure(const struct options *options)
{
	struct run run = { .buffer = need(rdsx_map_pages(PERF_REGION_BYTES)) };

	link_open_caller(&run.link, options);
	must_set_option(run.link.fd, RDSX_OPTION_SEND_TIMEOUT_MS, run.link.timeout_ms);
	run.cookie = link_call(&run.link, PURPOSE_PERF, 0).value;
	/* Loopback has no RDMA. If that is asked for by name, the kernel says so. */
	for (const struct mode *mode = modes; mode->name; mode++)
		if (is_chosen(mode, options) &&
		    (options->mode || !mode->rdma || !is_loopback(&run.link.peer)))
			run_mode(&run, mode, options);
	link_end(&run.link, 0);
}
