// SPDX-License-Identifier: GPL-2.0-only
/* Runs the modes, each on all sockets at once, and shows their results. */
#include <stdlib.h>
#include <string.h>

#include "../cli/report.h"
#include "../lib/pages.h"
#include "run.h"

#define DEFAULT_DURATION_MS	2000

struct sizes {
	uintmax_t least;
	uintmax_t usual;
	uintmax_t most;
};

static const struct sizes datagram = { FRAME_HEADER, 64, FRAME_PADDED_MAX };
static const struct sizes transfer = { 1, PERF_USUAL_BYTES, PERF_REGION_BYTES };
static const struct sizes atomic = { 8, 8, 8 };

static const struct mode {
	const char *name;
	const struct sizes *sizes;
	void (*before)(struct run *run);
	void (*load)(struct caller *caller);
	void (*after)(struct run *run, json_object *result);
} modes[] = {
	{ "latency", &datagram, NULL, load_latency, sum_up_latency },
	{ "rate", &datagram, NULL, load_rate, NULL },
	{ "write", &transfer, prepare_writes, load_writes, NULL },
	{ "read", &transfer, prepare_reads, load_reads, check_reads },
	{ "add", &atomic, prepare_atomics, load_adds, check_atomics },
	{ "swap", &atomic, prepare_atomics, load_swaps, check_atomics },
	{}
};

/* Atomics run only by name, since they suit no --size and not every peer. */
static bool is_chosen(const struct mode *mode, const struct options *options)
{
	return options->mode ? !strcasecmp(options->mode, mode->name) : mode->sizes != &atomic;
}

void perf_check_options(const struct options *options)
{
	bool any = false;

	for (const struct mode *mode = modes; mode->name; mode++) {
		const struct sizes *sizes = mode->sizes;

		if (!is_chosen(mode, options))
			continue;
		any = true;
		if (!options->has_size ||
		    (options->size >= sizes->least && options->size <= sizes->most))
			continue;
		if (sizes == &atomic)
			die_usage("bad --size for %s; an atomic has 8 bytes, so leave it out",
				  mode->name);
		die_usage("bad --size for %s; give %ju to %ju bytes, or another --mode",
			  mode->name, sizes->least, sizes->most);
	}
	if (!any)
		die_usage("bad --mode '%s'; give latency, rate, write, read, add or swap",
			  options->mode);
}

struct job {
	void (*work)(struct caller *caller);
	struct caller *caller;
	pthread_t thread;
};

static void *do_job(void *context)
{
	const struct job *job = context;

	job->work(job->caller);
	return NULL;
}

/* For the callers from @first on. Returns when all have finished. */
static void in_parallel(struct run *run, unsigned int first, void (*work)(struct caller *caller))
{
	struct job jobs[MAX_SOCKETS];

	for (unsigned int i = first; i < run->sockets; i++) {
		jobs[i] = (struct job){ .work = work, .caller = &run->callers[i] };
		jobs[i].thread = perf_start_thread(do_job, &jobs[i]);
	}
	for (unsigned int i = first; i < run->sockets; i++)
		pthread_join(jobs[i].thread, NULL);
}

static void print_result(json_object *result)
{
	double rate = get_real(result, "per_second");

	printf("%-7s %6s bytes: ", get_text(result, "mode"), get_text(result, "size"));
	if (get(result, "median_us"))
		printf("round trip min/median/p99/max %.1f/%.1f/%.1f/%.1f us",
		       get_real(result, "min_us"), get_real(result, "median_us"),
		       get_real(result, "p99_us"), get_real(result, "max_us"));
	else if (get(result, "increments"))
		printf("%.0f/s, %s of %s changed the word, all results right", rate,
		       get_text(result, "increments"), get_text(result, "count"));
	else
		printf("%.0f/s, %.2f MB/s", rate, get_real(result, "bytes_per_second") / 1e6);
	if (get_number(result, "sockets") > 1)
		printf(", on %s sockets", get_text(result, "sockets"));
	putchar('\n');
}

static json_object *measure(struct run *run, const struct mode *mode, int duration_ms)
{
	json_object *result = new_object();
	int64_t started_ns = now_ns();
	uint64_t count = 0;
	double seconds;

	run->end_ns = started_ns + duration_ms * 1000000LL;
	in_parallel(run, 0, mode->load);
	seconds = (now_ns() - started_ns) / 1e9;
	for (unsigned int i = 0; i < run->sockets; i++)
		count += run->callers[i].tally.count;
	put_text(result, "mode", mode->name);
	put_number(result, "size", run->size);
	put_number(result, "sockets", run->sockets);
	put_number(result, "count", count);
	put_real(result, "seconds", seconds);
	put_real(result, "per_second", count / seconds);
	put_real(result, "bytes_per_second", count * run->size / seconds);
	return result;
}

static void run_mode(struct run *run, const struct mode *mode, const struct options *options)
{
	json_object *result;

	run->size = options->size ?: mode->sizes->usual;
	for (unsigned int i = 0; i < run->sockets; i++)
		run->callers[i].tally = (struct tally){};
	if (mode->before)
		mode->before(run);
	result = measure(run, mode, options->duration_ms ?: DEFAULT_DURATION_MS);
	if (mode->after)
		mode->after(run, result);
	show(result, print_result);
}

static void equip(struct run *run, struct caller *caller)
{
	caller->run = run;
	caller->buffer = need(rdsx_map_pages(PERF_REGION_BYTES));
	must_set_option(caller->link.fd, RDSX_OPTION_SEND_TIMEOUT_MS, caller->link.timeout_ms);
}

static void greet(struct caller *caller)
{
	link_call(&caller->link, PURPOSE_PERF, 0);
}

static void take_leave(struct caller *caller)
{
	link_end(&caller->link, 0);
}

static void call_listener(struct run *run, const struct options *options)
{
	struct caller *trunk = run->callers;
	struct frame welcome;

	link_open_caller(&trunk->link, options);
	equip(run, trunk);
	welcome = link_call(&trunk->link, PURPOSE_PERF, 0);
	run->cookie = welcome.value;
	if (options->size > PERF_USUAL_BYTES && !welcome.index) {
		take_leave(trunk);
		die("the listener at %s lends only 512 KiB; upgrade it, or lower --size",
		    trunk->link.peer_name);
	}
	if (run->sockets > 1 && run->sockets > welcome.index) {
		take_leave(trunk);
		die("the listener at %s serves one socket; upgrade it, or leave out --sockets",
		    trunk->link.peer_name);
	}
	for (unsigned int i = 1; i < run->sockets; i++) {
		struct frame question = { .type = FRAME_BRANCH, .index = i };

		link_open_branch(&run->callers[i].link, &trunk->link, caller_ask(trunk, question));
		equip(run, &run->callers[i]);
	}
	in_parallel(run, 1, greet);
}

void perf_measure(const struct options *options)
{
	struct run run = { .sockets = options->sockets ?: 1 };

	run.callers = need(calloc(run.sockets, sizeof(*run.callers)));
	call_listener(&run, options);
	/* Loopback has no RDMA. If that is asked for by name, the kernel says so. */
	for (const struct mode *mode = modes; mode->name; mode++)
		if (is_chosen(mode, options) && (options->mode || mode->sizes == &datagram ||
						 !is_loopback(&run.callers->link.peer)))
			run_mode(&run, mode, options);
	/* The first is the last, since a listener with --once ends with it. */
	in_parallel(&run, 1, take_leave);
	take_leave(run.callers);
	free(run.callers);
}
