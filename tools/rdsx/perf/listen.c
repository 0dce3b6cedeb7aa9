// SPDX-License-Identifier: GPL-2.0-only
/* The far end: echoes, counts, and lends a region. It outlives callers that die. */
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
	struct frame echo;	/* FRAME_NONE once it has been sent */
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
		listener->echo.type = FRAME_NONE;
		link_accept(link, hello, &(struct frame){ .value = listener->cookie });
	}
}

/* The caller does not ask twice, so an echo is kept while its port is congested. */
static void send_echo(struct listener *listener)
{
	if (listener->echo.type == FRAME_ECHO && link_send(&listener->link, &listener->echo))
		listener->echo.type = FRAME_NONE;
}

/* Returns true when a caller has finished. */
static bool serve(struct listener *listener)
{
	struct link_input input;

	send_echo(listener);
	while (link_receive(&listener->link, &input)) {
		switch (input.frame.type) {
		case FRAME_HELLO:
			greet(listener, &input);
			break;
		case FRAME_LOAD:
			listener->loads++;
			break;
		case FRAME_ECHO:
			listener->echo = input.frame;
			listener->echo.value = listener->loads;
			send_echo(listener);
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
	struct listener listener = {};

	link_open_listener(&listener.link, options);
	lend_region(&listener);
	while (!serve(&listener) || !options->once)
		link_wait(&listener.link, -1, -1);
}
