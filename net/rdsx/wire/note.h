/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_WIRE_NOTE_H
#define RDSX_WIRE_NOTE_H

#include <linux/types.h>

#define RDSX_NOTE_BYTES	24

enum rdsx_note_type {
	RDSX_NOTE_REPORT = 1,	/* what has become of the earlier connections' traffic */
	RDSX_NOTE_REFUSAL,	/* datagrams are being dropped, until a RESUME */
	RDSX_NOTE_RESUME,
	RDSX_NOTE_CHECK,	/* would this operation be allowed? */
	RDSX_NOTE_VERDICT,
	RDSX_NOTE_ACK_NOW,
};

/* Flags of a report. */
#define RDSX_REPORT_REFUSED	0x01	/* the last QP ended by refusing a request */
#define RDSX_REPORT_KEY_ALIVE	0x02	/* the key that the greeting has named */

/* Flags of a check: what the operation does. */
#define RDSX_CHECK_READS	0x01
#define RDSX_CHECK_WRITES	0x02

#define RDSX_VERDICT_ALLOWED	0x01

/* The payload of a note, in host order. What its type does not use is 0. */
struct rdsx_note {
	u8 type;	/* enum rdsx_note_type */
	u8 flags;
	u16 port;	/* refusal: the one that is full, or 0 if memory is short */
	u32 key;	/* check */
	union {
		u64 taken;	/* report: the last datagram that was accepted */
		u64 addr;	/* check */
	};
	union {
		u64 arrived;	/* report: the last that came, accepted or not */
		u64 len;	/* check */
	};
};

void rdsx_note_encode(void *out, const struct rdsx_note *note);
int rdsx_note_decode(struct rdsx_note *note, const void *in, unsigned int len);

#endif
