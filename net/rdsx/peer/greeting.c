// SPDX-License-Identifier: GPL-2.0-only
/*
 * What two rdsx hosts tell each other first on a connection.
 *
 * No cookie is older than its module. So the module's age shows which queued
 * operations were meant for an earlier life. The incarnation alone would not:
 * a cookie of the new life can reach a program by other ways, and earlier.
 */

#include "peer/frame.h"
#include "peer/greeting.h"

static ktime_t loaded_at;

void rdsx_greetings_init(void)
{
	loaded_at = ktime_get_boottime();
}

/* Under the send lock. Returns as rdsx_frame_control() does. */
int rdsx_greeting_post(struct rdsx_conn *conn)
{
	struct rdsx_greeting greeting = conn->tx.report;
	u8 payload[RDSX_GREETING_BYTES];
	struct rdsx_header header = {
		.kind = RDSX_FRAME_HELLO,
		.seq = conn->peer->incarnation,
		.len = RDSX_HELLO_MAGIC,
	};

	greeting.age_ms = ktime_ms_delta(ktime_get_boottime(), loaded_at) + 1;
	rdsx_greeting_encode(payload, &greeting);
	return rdsx_frame_control_with(conn, header, payload, sizeof(payload));
}

/*
 * For the first frame, with a @len of 0 if it is no greeting. @new_life: the
 * incarnation is not that of the last connection, if there was one.
 */
void rdsx_greeting_take(struct rdsx_conn *conn, const void *payload, u32 len, bool new_life)
{
	struct rdsx_greeting *greeting = &conn->rx.greeting;
	struct rdsx_peer *peer = conn->peer;
	u64 now = ktime_get_boottime_ns(), age;

	rdsx_greeting_decode(greeting, payload, len);
	age = min(greeting->age_ms, div_u64(now, NSEC_PER_MSEC)) * NSEC_PER_MSEC;
	if (new_life && (greeting->age_ms || peer->rx_heard))
		atomic64_set(&peer->born_at, now - age);
}
