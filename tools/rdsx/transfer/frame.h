/* SPDX-License-Identifier: GPL-2.0-only */
/* The datagrams that two rdsx tools exchange; see Documentation/tool.rst. */
#ifndef RDSX_TRANSFER_FRAME_H
#define RDSX_TRANSFER_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FRAME_HEADER	32
#define FRAME_TEXT	224
#define FRAME_MAX	(FRAME_HEADER + FRAME_TEXT)
#define FRAME_PADDED_MAX 65536

/* The capacity of the snapshots between publish and watch. */
#define VALUE_CAPACITY	4064

enum frame_type {
	FRAME_NONE,
	FRAME_HELLO,	/* index: the purpose; value: the file's size if known */
	FRAME_ACCEPT,	/* index: the newest sequence, or perf's most sockets; value: the cookie */
	FRAME_ALIVE,
	FRAME_OFFER,	/* index: a chunk; value: its length; carries a cookie */
	FRAME_MOVED,	/* index: a chunk; value: its length */
	FRAME_END,	/* value: all bytes, or the last sequence */
	FRAME_CONFIRM,
	FRAME_ABORT,	/* text: why */
	FRAME_BYE,
	FRAME_LOAD,	/* padded; only counted */
	FRAME_ECHO,	/* padded; comes back, with value: the session's loads so far */
	FRAME_BRANCH,	/* index: a further socket of perf; comes back, with value: its port */
};

enum purpose {
	PURPOSE_WRITE = 1,
	PURPOSE_READ,
	PURPOSE_SNAPSHOT,
	PURPOSE_PERF,
};

struct frame {
	enum frame_type type;
	uint64_t session;
	uint64_t index;
	uint64_t value;
	size_t padded_size;	/* of the whole datagram, for the types that are padded */
	char text[FRAME_TEXT];
};

size_t frame_encode(const struct frame *frame, char bytes[FRAME_PADDED_MAX]);
bool frame_decode(const char *bytes, size_t length, struct frame *frame);

#endif
