/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_WIRE_GREETING_H
#define RDSX_WIRE_GREETING_H

#include <linux/types.h>

#define RDSX_GREETING_BYTES	16
/* To an end with RDSX_FEATURE_RAILS, news follows. */
#define RDSX_NEWS_BYTES		64
/* Slot 0 is the association's own address, and is not sent. */
#define RDSX_NEWS_SLOTS		4
#define RDSX_NEWS_RAILS		(RDSX_NEWS_SLOTS - 1)

/* Who has broken the last connection by a bad cookie or range. */
enum rdsx_culprit {
	RDSX_CULPRIT_NONE,
	RDSX_CULPRIT_SENDER,
	RDSX_CULPRIT_RECIPIENT,
};

/* The payload of a greeting, in host order. A 0 means that nothing is known. */
struct rdsx_greeting {
	u64 age_ms;	/* of the sender's module, rounded up */
	u32 refused_key;	/* of the sender's operation that ended the last connection */
	u16 port;	/* the culprit's */
	u8 culprit;	/* enum rdsx_culprit */
	bool flows;	/* both ends have RDSX_FEATURE_FLOWS */
	bool indirect;	/* a cookie's own key may not work on this connection */
};

/**
 * struct rdsx_rail_news - what one end of an association says of its rails
 * @ticket: for the other end's joins
 * @edition: grows with each change of the rest, and wraps
 * @failed: the paths that it has given up: bit 4 * its slot + the recipient's
 * @set: a bit for each slot that has a rail
 * @up: and for each of those that is up
 * @rails: from slot 1 on. IPv4 is v4-mapped.
 */
struct rdsx_rail_news {
	u64 ticket;
	u32 edition;
	u16 failed;
	u8 set;
	u8 up;
	u8 rails[RDSX_NEWS_RAILS][16];
};

void rdsx_greeting_encode(void *out, const struct rdsx_greeting *greeting);
void rdsx_greeting_decode(struct rdsx_greeting *greeting, const void *in, unsigned int len);

/* These two take the whole payload of a greeting. */
void rdsx_news_encode(void *out, const struct rdsx_rail_news *news);
bool rdsx_news_decode(struct rdsx_rail_news *news, const void *in, unsigned int len);

#endif
