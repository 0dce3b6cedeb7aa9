// SPDX-License-Identifier: GPL-2.0-only
/*
 * The far end: echoes, counts, and lends a region. It outlives callers that die.
 *
 * A caller with several sockets asks for a branch for each further one: a listener with a
 * socket and a thread of its own, and no region. Branches stay for the next caller.
 */
#include <stdlib.h>

#include "../cli/report.h"
#include "../lib/pages.h"
#include "../transfer/link.h"
#include "perf.h"

/* A caller that has been silent for so long gives way to the next. */
#define GIVE_WAY_MS 3000

struct listener {
	struct link link;
	rds_rdma_cookie_t cookie;
	uint64_t loads;
	struct frame answer;	/* FRAME_NONE once it has been sent */
	struct listener **branches;	/* MAX_SOCKETS of them, or NULL in a branch */
};

static void lend_region(struct listener *listener)
{
	int err;

	if (is_loopback(&listener->link.local))
		return;
	err = rdsx_register(listener->link.fd, need(rdsx_map_pages(PERF_REGION_BYTES)),
			    PERF_REGION_BYTES, 0, &listener->cookie);
	if (err)
		die("cannot register a region: %s", explain(err));
}

static void greet(struct listener *listener, const struct link_input *hello)
{
	struct link *link = &listener->link;

	if (hello->frame.index != PURPOSE_PERF) {
		link_refuse(link, hello, "'rdsx perf --listen' is here; use 'rdsx perf'");
	} else if (!link->session || rdsx_now_ms() - link->heard_ms > GIVE_WAY_MS) {
		listener->loads = 0;
		listener->answer.type = FRAME_NONE;
		link_accept(link, hello,
			    &(struct frame){ .index = MAX_SOCKETS, .value = listener->cookie });
	}
}

/* The caller does not ask twice, so an answer is kept while its port is congested. */
static void send_answer(struct listener *listener)
{
	if (listener->answer.type != FRAME_NONE && link_send(&listener->link, &listener->answer))
		listener->answer.type = FRAME_NONE;
}

static void answer_with(struct listener *listener, const struct frame *question, uint64_t value)
{
	listener->answer = *question;
	listener->answer.value = value;
	send_answer(listener);
}

static bool serve(struct listener *listener);

static void *run_branch(void *context)
{
	struct listener *branch = context;

	for (;;)
		if (!serve(branch))
			link_wait(&branch->link, -1, -1);
	return NULL;
}

static void offer_branch(struct listener *trunk, const struct frame *question)
{
	struct listener **branch;

	if (!trunk->branches || question->index >= MAX_SOCKETS)
		return;
	branch = &trunk->branches[question->index];
	if (!*branch) {
		*branch = need(calloc(1, sizeof(**branch)));
		link_open_branch(&(*branch)->link, &trunk->link, 0);
		perf_start_thread(run_branch, *branch);
	}
	answer_with(trunk, question, rdsx_address_port(&(*branch)->link.local));
}

/* Returns true when a caller has finished. */
static bool serve(struct listener *listener)
{
	struct link_input input;

	send_answer(listener);
	while (link_receive(&listener->link, &input)) {
		switch (input.frame.type) {
		case FRAME_HELLO:
			greet(listener, &input);
			break;
		case FRAME_LOAD:
			listener->loads++;
			break;
		case FRAME_ECHO:
			answer_with(listener, &input.frame, listener->loads);
			break;
		case FRAME_BRANCH:
			offer_branch(listener, &input.frame);
			break;
		case FRAME_END:
			link_confirm(&listener->link);
			return true;
		default:
			break;
		}
	}
	return false;
}

void perf_listen(const struct options *options)
{
	struct listener *branches[MAX_SOCKETS] = {};
	struct listener listener = { .branches = branches };

	link_open_listener(&listener.link, options);
	lend_region(&listener);
	while (!serve(&listener) || !options->once)
		link_wait(&listener.link, -1, -1);
}
