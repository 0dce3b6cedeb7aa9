/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A session between two rdsx tools: greeting, keep-alives and farewell. RDS
 * has none of these: it never says that a port is unbound or a peer is gone.
 * Whatever cannot go on ends the process.
 */
#ifndef RDSX_TRANSFER_LINK_H
#define RDSX_TRANSFER_LINK_H

#include <stdio.h>
#include <stdnoreturn.h>

#include "../cli/address.h"
#include "../cli/command.h"
#include "../librdsx.h"
#include "frame.h"

struct link {
	int fd;
	int signals;		/* a signalfd, or -1 */
	int timeout_ms;
	union rdsx_address local;
	union rdsx_address peer;
	char peer_name[sizeof(struct word)];
	uint64_t session;	/* 0 until there is a peer */
	int64_t heard_ms;
	int64_t spoke_ms;
	bool stalled;		/* a send has to be tried again soon */
	char bytes[FRAME_PADDED_MAX];
};

/* @frame is of the session, or a stranger's greeting, or else FRAME_NONE. */
struct link_input {
	struct rdsx_arrival arrival;
	struct frame frame;
};

/* Tell the user and the peer why this is the end. */
#define link_abort(link, ...) ({						\
	struct frame abort_frame = { .type = FRAME_ABORT };			\
										\
	snprintf(abort_frame.text, sizeof(abort_frame.text), __VA_ARGS__);	\
	link_abort_with(link, &abort_frame);					\
})

void link_open_caller(struct link *link, const struct options *options);
void link_open_listener(struct link *link, const struct options *options);
void link_open_branch(struct link *link, const struct link *trunk, uint16_t peer_port);
void link_catch_signals(struct link *link);

struct rdsx_request link_request(struct link *link, struct frame *frame);
bool link_sent(struct link *link, int err);
bool link_send(struct link *link, struct frame *frame);
bool link_receive(struct link *link, struct link_input *input);
void link_wait(struct link *link, int other_fd, int timeout_ms);
void link_idle(struct link *link, int other_fd);

struct frame link_await(struct link *link, enum frame_type type);
struct frame link_call(struct link *link, enum purpose purpose, uint64_t size);
void link_accept(struct link *link, const struct link_input *hello, struct frame *answer);
void link_refuse(struct link *link, const struct link_input *hello, const char *why);
void link_end(struct link *link, uint64_t value);
void link_confirm(struct link *link);
noreturn void link_abort_with(struct link *link, struct frame *frame);

#endif
