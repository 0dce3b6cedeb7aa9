// SPDX-License-Identifier: GPL-2.0-only
/* What one end of a lane asks the other's kernel to do, and the answer. */

#include <linux/build_bug.h>
#include <linux/errno.h>
#include <linux/string.h>

#include "base/compat.h"
#include "wire/call.h"

struct wire_call {
	u8	type;
	u8	slot;
	u8	reserved[2];
	__be32	key;
	__be64	id;
	__be64	addr;
	__be64	operands[4];	/* or the cookie's offset and the span; or the length */
};

struct wire_answer {
	u8	status;
	u8	slot;
	u8	flags;
	u8	nr_windows;
	u8	reserved[4];
	__be64	id;
	__be64	value;
	__be64	start;
	__be64	end;
};

static_assert(sizeof(struct wire_call) == RDSX_CALL_BYTES);
static_assert(sizeof(struct wire_answer) == RDSX_ANSWER_BYTES);

/* Writes RDSX_CALL_BYTES. */
void rdsx_call_encode(void *out, const struct rdsx_call *call)
{
	const struct rdsx_operands *operands = &call->operands;
	struct wire_call wire = {
		.type = call->type,
		.slot = call->slot,
		.key = cpu_to_be32(call->key),
		.id = cpu_to_be64(call->id),
		.addr = cpu_to_be64(call->addr),
		.operands = {
			cpu_to_be64(rdsx_call_is_atomic(call->type) ? operands->compare_add :
								      call->len),
			cpu_to_be64(call->type == RDSX_CALL_LOOKUP ? call->span :
								     operands->compare_add_mask),
			cpu_to_be64(operands->swap),
			cpu_to_be64(operands->swap_mask),
		},
	};

	memcpy(out, &wire, sizeof(wire));
}

/* The rest of a longer payload is ignored. Returns 0 or -EBADMSG. */
int rdsx_call_decode(struct rdsx_call *call, const void *in, unsigned int len)
{
	struct wire_call wire;

	if (len < sizeof(wire))
		return -EBADMSG;
	memcpy(&wire, in, sizeof(wire));
	if (wire.type < RDSX_CALL_LOOKUP || wire.type > RDSX_CALL_SYNC ||
	    wire.slot >= RDSX_CALL_SLOTS)
		return -EBADMSG;

	*call = (struct rdsx_call) {
		.type = wire.type,
		.slot = wire.slot,
		.key = be32_to_cpu(wire.key),
		.id = be64_to_cpu(wire.id),
		.addr = be64_to_cpu(wire.addr),
	};
	if (wire.type == RDSX_CALL_LOOKUP)
		call->span = be64_to_cpu(wire.operands[1]);
	if (!rdsx_call_is_atomic(wire.type))
		call->len = be64_to_cpu(wire.operands[0]);
	else
		call->operands = (struct rdsx_operands) {
			.swaps = wire.type == RDSX_CALL_SWAP,
			.compare_add = be64_to_cpu(wire.operands[0]),
			.compare_add_mask = be64_to_cpu(wire.operands[1]),
			.swap = be64_to_cpu(wire.operands[2]),
			.swap_mask = be64_to_cpu(wire.operands[3]),
		};
	return 0;
}

/* Writes RDSX_ANSWER_BYTES. */
void rdsx_answer_encode(void *out, const struct rdsx_answer *answer)
{
	struct wire_answer wire = {
		.status = answer->status,
		.slot = answer->slot,
		.flags = answer->flags,
		.nr_windows = answer->nr_windows,
		.id = cpu_to_be64(answer->id),
		.value = cpu_to_be64(answer->value),
		.start = cpu_to_be64(answer->start),
		.end = cpu_to_be64(answer->end),
	};

	memcpy(out, &wire, sizeof(wire));
}

/* Returns 0 if the payload holds it and its windows, or -EBADMSG. */
int rdsx_answer_decode(struct rdsx_answer *answer, const void *in, unsigned int len)
{
	struct wire_answer wire;

	if (len < sizeof(wire))
		return -EBADMSG;
	memcpy(&wire, in, sizeof(wire));
	if (wire.status > RDSX_ANSWER_LOST || wire.slot >= RDSX_CALL_SLOTS ||
	    wire.nr_windows > RDSX_CHART_WINDOWS ||
	    len < sizeof(wire) + wire.nr_windows * RDSX_WINDOW_BYTES)
		return -EBADMSG;

	*answer = (struct rdsx_answer) {
		.status = wire.status,
		.slot = wire.slot,
		.flags = wire.flags,
		.nr_windows = wire.nr_windows,
		.id = be64_to_cpu(wire.id),
		.value = be64_to_cpu(wire.value),
		.start = be64_to_cpu(wire.start),
		.end = be64_to_cpu(wire.end),
	};
	return 0;
}

void rdsx_chart_entry_encode(void *answer, unsigned int index, struct rdsx_chart_entry entry)
{
	u8 *out = answer + RDSX_ANSWER_BYTES + index * RDSX_WINDOW_BYTES;

	put_unaligned_be32(entry.len, out);
	put_unaligned_be32(entry.key, out + 4);
}

struct rdsx_chart_entry rdsx_chart_entry_decode(const void *answer, unsigned int index)
{
	const u8 *in = answer + RDSX_ANSWER_BYTES + index * RDSX_WINDOW_BYTES;

	return (struct rdsx_chart_entry) { get_unaligned_be32(in), get_unaligned_be32(in + 4) };
}

/* What a word holds after an atomic, if it held @old. */
u64 rdsx_operands_result(const struct rdsx_operands *operands, u64 old)
{
	u64 mask = operands->compare_add_mask, other = operands->compare_add;

	/* The top bit of each field is added apart, where it can carry nothing. */
	if (!operands->swaps)
		return ((old & ~mask) + (other & ~mask)) ^ ((old ^ other) & mask);
	if ((old ^ other) & mask)
		return old;
	return (old & ~operands->swap_mask) | (operands->swap & operands->swap_mask);
}
