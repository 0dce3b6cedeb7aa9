/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_WIRE_GREETING_H
#define RDSX_WIRE_GREETING_H

#include <linux/types.h>

#define RDSX_GREETING_BYTES	16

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
};

void rdsx_greeting_encode(void *out, const struct rdsx_greeting *greeting);
void rdsx_greeting_decode(struct rdsx_greeting *greeting, const void *in, unsigned int len);

#endif
