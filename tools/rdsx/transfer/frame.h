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

/* The capacity of the snapshots between publish and watch. */
#define VALUE_CAPACITY	4064

enum frame_type {
	FRAME_NONE,
	FRAME_HELLO,	/* index: the purpose; value: the file's size if known */
	FRAME_ACCEPT,	/* for snapshots, index: the newest sequence; value: the cookie */
	FRAME_ALIVE,
	FRAME_OFFER,	/* index: a chunk; value: its length; carries a cookie */
	FRAME_MOVED,	/* index: a chunk; value: its length */
	FRAME_END,	/* value: all bytes, or the last sequence */
	FRAME_CONFIRM,
	FRAME_ABORT,	/* text: why */
	FRAME_BYE,
};

enum purpose {
	PURPOSE_WRITE = 1,
	PURPOSE_READ,
	PURPOSE_SNAPSHOT,
};

struct frame {
	enum frame_type type;
	uint64_t session;
	uint64_t index;
	uint64_t value;
	char text[FRAME_TEXT];
};

size_t frame_encode(const struct frame *frame, char bytes[FRAME_MAX]);
bool frame_decode(const char *bytes, size_t length, struct frame *frame);

#endif
