// SPDX-License-Identifier: GPL-2.0-only

#include <linux/build_bug.h>
#include <linux/string.h>

#include "base/compat.h"
#include "wire/greeting.h"

#define FLAG_FLOWS	0x01

struct wire_greeting {
	__be64	age_ms;
	__be16	port;
	u8	culprit;
	u8	flags;
	__be32	refused_key;
};

static_assert(sizeof(struct wire_greeting) == RDSX_GREETING_BYTES);

/* Writes RDSX_GREETING_BYTES. */
void rdsx_greeting_encode(void *out, const struct rdsx_greeting *greeting)
{
	struct wire_greeting wire = {
		.age_ms = cpu_to_be64(greeting->age_ms),
		.port = cpu_to_be16(greeting->port),
		.culprit = greeting->culprit,
		.flags = greeting->flows ? FLAG_FLOWS : 0,
		.refused_key = cpu_to_be32(greeting->refused_key),
	};

	memcpy(out, &wire, sizeof(wire));
}

/* A shorter payload says nothing, and the rest of a longer one is ignored. */
void rdsx_greeting_decode(struct rdsx_greeting *greeting, const void *in, unsigned int len)
{
	struct wire_greeting wire = {};

	if (len >= sizeof(wire))
		memcpy(&wire, in, sizeof(wire));
	*greeting = (struct rdsx_greeting) {
		.age_ms = be64_to_cpu(wire.age_ms),
		.port = be16_to_cpu(wire.port),
		.culprit = wire.culprit,
		.flows = wire.flags & FLAG_FLOWS,
		.refused_key = be32_to_cpu(wire.refused_key),
	};
}
