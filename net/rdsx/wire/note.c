// SPDX-License-Identifier: GPL-2.0-only
/* What the two ends of a lane tell each other, apart from datagrams. */

#include <linux/build_bug.h>
#include <linux/errno.h>
#include <linux/string.h>

#include "base/compat.h"
#include "wire/note.h"

struct wire_note {
	u8	type;
	u8	flags;
	__be16	port;
	__be32	key;
	__be64	first;
	__be64	second;
};

static_assert(sizeof(struct wire_note) == RDSX_NOTE_BYTES);

/* Writes RDSX_NOTE_BYTES. */
void rdsx_note_encode(void *out, const struct rdsx_note *note)
{
	struct wire_note wire = {
		.type = note->type,
		.flags = note->flags,
		.port = cpu_to_be16(note->port),
		.key = cpu_to_be32(note->key),
		.first = cpu_to_be64(note->taken),
		.second = cpu_to_be64(note->arrived),
	};

	memcpy(out, &wire, sizeof(wire));
}

/* The rest of a longer payload is ignored. Returns 0 or -EBADMSG. */
int rdsx_note_decode(struct rdsx_note *note, const void *in, unsigned int len)
{
	struct wire_note wire;

	if (len < sizeof(wire))
		return -EBADMSG;
	memcpy(&wire, in, sizeof(wire));
	*note = (struct rdsx_note) {
		.type = wire.type,
		.flags = wire.flags,
		.port = be16_to_cpu(wire.port),
		.key = be32_to_cpu(wire.key),
		.taken = be64_to_cpu(wire.first),
		.arrived = be64_to_cpu(wire.second),
	};
	if (note->type < RDSX_NOTE_REPORT || note->type > RDSX_NOTE_ACK_NOW ||
	    (note->type == RDSX_NOTE_REPORT && note->taken > note->arrived))
		return -EBADMSG;
	return 0;
}
