/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_WIRE_CALL_H
#define RDSX_WIRE_CALL_H

#include <linux/types.h>

/* Calls that one end of a lane may have unanswered. */
#define RDSX_CALL_SLOTS		64
#define RDSX_CALL_BYTES		56
/* An answer to a lookup goes on with a chart of at most so many windows. */
#define RDSX_ANSWER_BYTES	40
#define RDSX_CHART_WINDOWS	128
#define RDSX_WINDOW_BYTES	8

enum rdsx_call_type {
	RDSX_CALL_LOOKUP = 1,	/* which keys open this byte of that cookie's region? */
	RDSX_CALL_ADD,
	RDSX_CALL_SWAP,
	RDSX_CALL_SYNC,		/* these bytes were written, and no message says so */
};

enum rdsx_answer_status {
	RDSX_ANSWER_DONE,
	RDSX_ANSWER_REFUSED,	/* for its cookie, range or rights */
	RDSX_ANSWER_FAILED,	/* it has not run */
	RDSX_ANSWER_LOST,	/* it may have */
};

/* Flags of a chart: what its region allows, and wants. */
#define RDSX_CHART_READS	0x01
#define RDSX_CHART_WRITES	0x02
#define RDSX_CHART_RANGES	0x04	/* an event is to say what was written */
#define RDSX_CHART_ONCE		0x08	/* it serves only the operation that has asked */
#define RDSX_CHART_SYNCS	0x10	/* a Write ends with a sync call */

/* The chart of a cookie that is not marked as charted serves for so long after its lookup. */
#define RDSX_BRIEF_CHART_MS	1000

/**
 * struct rdsx_operands - of an atomic, named as in struct ib_atomic_wr
 * @swaps: it is a compare-and-swap, and otherwise a fetch-and-add
 * @compare_add: what to compare with, or to add
 * @compare_add_mask: the bits that are compared, or those out of which no carry goes
 * @swap: what to store
 * @swap_mask: the bits that are stored
 */
struct rdsx_operands {
	bool swaps;
	u64 compare_add;
	u64 compare_add_mask;
	u64 swap;
	u64 swap_mask;
};

/* The payload of a call, in host order. */
struct rdsx_call {
	u8 type;	/* enum rdsx_call_type */
	u8 slot;
	u32 key;
	u64 id;		/* the same only if the call is made again */
	u64 addr;	/* of the first byte. In a lookup it counts from the cookie's offset. */
	union {
		u32 cookie_offset;	/* lookup */
		u32 len;		/* sync */
	};
	u32 span;	/* lookup: so many bytes are about to be read or written */
	struct rdsx_operands operands;	/* atomic */
};

/* The payload of an answer, without its windows. */
struct rdsx_answer {
	u8 status;	/* enum rdsx_answer_status */
	u8 slot;
	u8 flags;	/* chart */
	u8 nr_windows;	/* chart */
	u64 id;
	u64 value;	/* an atomic's old one; or the address that the cookie stands for */
	u64 start;	/* chart: the address of the first window */
	u64 end;	/* chart: the address after the region */
};

struct rdsx_chart_entry {
	u32 len;
	u32 key;
};

void rdsx_call_encode(void *out, const struct rdsx_call *call);
int rdsx_call_decode(struct rdsx_call *call, const void *in, unsigned int len);
void rdsx_answer_encode(void *out, const struct rdsx_answer *answer);
int rdsx_answer_decode(struct rdsx_answer *answer, const void *in, unsigned int len);

/* @answer is the start of the payload. */
void rdsx_chart_entry_encode(void *answer, unsigned int index, struct rdsx_chart_entry entry);
struct rdsx_chart_entry rdsx_chart_entry_decode(const void *answer, unsigned int index);

u64 rdsx_operands_result(const struct rdsx_operands *operands, u64 old);

static inline bool rdsx_call_is_atomic(u8 type)
{
	return type == RDSX_CALL_ADD || type == RDSX_CALL_SWAP;
}

static inline bool rdsx_operands_are_masked(const struct rdsx_operands *operands)
{
	return operands->swaps ? ~(operands->compare_add_mask & operands->swap_mask) :
				 operands->compare_add_mask;
}

#endif
