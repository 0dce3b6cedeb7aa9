// SPDX-License-Identifier: GPL-2.0-only

#include <linux/build_bug.h>
#include <linux/string.h>

#include "base/compat.h"
#include "wire/greeting.h"

#define FLAG_FLOWS	0x01
#define FLAG_INDIRECT	0x02

struct wire_greeting {
	__be64	age_ms;
	__be16	port;
	u8	culprit;
	u8	flags;
	__be32	refused_key;
};

struct wire_news {
	__be64	ticket;
	__be32	edition;
	__be16	failed;
	u8	set;
	u8	up;
	u8	rails[RDSX_NEWS_RAILS][16];
};

static_assert(sizeof(struct wire_greeting) == RDSX_GREETING_BYTES);
static_assert(sizeof(struct wire_news) == RDSX_NEWS_BYTES);

/* Writes RDSX_GREETING_BYTES. */
void rdsx_greeting_encode(void *out, const struct rdsx_greeting *greeting)
{
	struct wire_greeting wire = {
		.age_ms = cpu_to_be64(greeting->age_ms),
		.port = cpu_to_be16(greeting->port),
		.culprit = greeting->culprit,
		.flags = (greeting->flows ? FLAG_FLOWS : 0) |
			 (greeting->indirect ? FLAG_INDIRECT : 0),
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
		.indirect = wire.flags & FLAG_INDIRECT,
		.refused_key = be32_to_cpu(wire.refused_key),
	};
}

/* Writes the RDSX_NEWS_BYTES after the greeting at @out. */
void rdsx_news_encode(void *out, const struct rdsx_rail_news *news)
{
	struct wire_news wire = {
		.ticket = cpu_to_be64(news->ticket),
		.edition = cpu_to_be32(news->edition),
		.failed = cpu_to_be16(news->failed),
		.set = news->set,
		.up = news->up,
	};

	memcpy(wire.rails, news->rails, sizeof(wire.rails));
	memcpy(out + RDSX_GREETING_BYTES, &wire, sizeof(wire));
}

/* Returns whether the greeting has news. Slot 0 is always set, and only a set one is up. */
bool rdsx_news_decode(struct rdsx_rail_news *news, const void *in, unsigned int len)
{
	struct wire_news wire;
	u8 set;

	if (len < RDSX_GREETING_BYTES + sizeof(wire))
		return false;
	memcpy(&wire, in + RDSX_GREETING_BYTES, sizeof(wire));
	set = (wire.set | 1) & ((1 << RDSX_NEWS_SLOTS) - 1);
	*news = (struct rdsx_rail_news) {
		.ticket = be64_to_cpu(wire.ticket),
		.edition = be32_to_cpu(wire.edition),
		.failed = be16_to_cpu(wire.failed),
		.set = set,
		.up = wire.up & set,
	};
	memcpy(news->rails, wire.rails, sizeof(wire.rails));
	return true;
}
