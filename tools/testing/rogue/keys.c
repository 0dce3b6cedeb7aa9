// SPDX-License-Identifier: GPL-2.0-only
/* Invalidations, announcements and events that name the wrong region. */

#include <errno.h>

#include "trial.h"

/* A Write to a dead key would end the innocent's connection. */
static void check_usable_and_free(__u64 cookie)
{
	conn_write(&innocent, cookie, NULL);
	check_free(cookie, 0, WRITE_BYTES);
}

static void check_dead(__u64 cookie)
{
	conn_write(&rogue, cookie, NULL);
	expect_end();
}

/* A datagram which says that an operation on @cookie came before it. */
static struct frame announcement(__u64 cookie)
{
	struct frame frame = conn_datagram(&rogue, 1);

	frame.extensions[0] = EXT_KEY;
	put_be(frame.extensions + 1, 4, cookie);
	return frame;
}

/* The device refuses it, and so the datagram is not delivered. */
static void cannot_invalidate(__u32 key)
{
	struct frame frame = conn_datagram(&rogue, 1);

	frame.invalidate = key;
	conn_frame(&rogue, frame);
	expect_end();
}

static void invalidates_a_freed_key(void)
{
	__u64 bystander = add_region(SINK, 0);

	cannot_invalidate(freed_region());
	check_usable_and_free(bystander);
}

/* siw does not compare the key byte, and would kill the key. */
static void invalidates_with_a_wrong_key_byte(void)
{
	__u64 cookie = add_region(SINK, 0);

	cannot_invalidate(cookie ^ 1);
	check_usable_and_free(cookie);
}

/*
 * Whoever holds a key can kill it. The region that the datagram names must be
 * released all the same, and the other stays its owner's to free.
 */
static void invalidates_another_key_than_it_names(void)
{
	__u64 named = add_region(SINK, RDSX_REGION_USE_ONCE);
	__u64 killed = add_region(ANOTHER_SOCKET, 0);
	struct frame frame = announcement(named);

	frame.invalidate = killed;
	expect_count(REMOTE_INVALIDATIONS, 1);
	deliver(frame);
	await_deliveries();

	check_dead(named);
	reconnect();
	check_dead(killed);
	check_free(named, -EINVAL, 0);
	check_free(killed, 0, 0);
	check_usable_and_free(add_region(SINK, 0));
}

static void invalidates_in_a_malformed_frame(void)
{
	__u64 cookie = add_region(SINK, RDSX_REGION_USE_ONCE);

	conn_frame(&rogue, (struct frame) { .cut = 1, .invalidate = cookie });
	expect_count(REMOTE_INVALIDATIONS, 1);
	expect_refusal();
	check_free(cookie, 0, 0);
	check_usable_and_free(add_region(SINK, 0));
}

/* Each connection has its own, so the innocent's Reads go on. */
static void invalidates_the_scratch_key(void)
{
	__u32 key = get_be(rogue.qp.data + AT_SCRATCH_KEY, 4);

	conn_frame(&rogue, (struct frame) { .invalidate = key });
	/* A Read of rdsx's own may have ended the connection already. */
	if (conn_lasts(&rogue, 0))
		conn_write(&rogue, key, NULL);
	expect_end();
}

static void announces_another_sockets_region(void)
{
	__u64 cookie = add_region(ANOTHER_SOCKET, RDSX_REGION_USE_ONCE);

	deliver(announcement(cookie));
	await_deliveries();
	check_usable_and_free(cookie);
}

static void announces_bytes_outside_the_region(void)
{
	static const __u32 ranges[][2] = {
		{ REGION_BYTES, 1 }, { 1, UINT32_MAX }, { UINT32_MAX, 2 },
	};
	__u64 cookie = add_region(SINK, 0);

	conn_write(&rogue, cookie, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		struct frame frame = announcement(cookie);

		frame.extensions[5] = EXT_WROTE;
		put_be(frame.extensions + 6, 4, ranges[i][0]);
		put_be(frame.extensions + 10, 4, ranges[i][1]);
		deliver(frame);
	}
	check_free(cookie, 0, WRITE_BYTES);
}

static void writes_past_the_region(void)
{
	__u64 cookie = add_region(SINK, 0);

	check_dead(cookie + ((__u64)(REGION_BYTES - 1) << 32));
	check_usable_and_free(cookie);
}

static void event_frame(__u64 unused, __u32 key)
{
	(void)unused;
	conn_frame(&rogue, (struct frame) { .kind = EVENT, .len = key });
}

static void immediate_write(__u64 cookie, __u32 key)
{
	conn_write(&rogue, cookie, &key);
}

static void false_events(void (*raise)(__u64 written, __u32 named))
{
	__u64 listening = add_region(SINK, RDSX_REGION_EVENTS);
	__u64 plain = add_region(SINK, 0);

	raise(plain, freed_region());
	raise(plain, 0);
	raise(plain, plain);
	deliver(conn_datagram(&rogue, 1));
	check(!counted(REGION_EVENTS), "a false key has raised an event");

	raise(listening, listening);
	deliver(conn_datagram(&rogue, 1));
	expect_count(REGION_EVENTS, 1);
	check_usable_and_free(listening);
	check_usable_and_free(plain);
}

static void event_frames_name_no_region(void)
{
	false_events(event_frame);
}

static void immediates_name_no_region(void)
{
	false_events(immediate_write);
}

static void immediate_write_to_a_freed_key(void)
{
	__u64 cookie = freed_region();

	immediate_write(cookie, cookie);
	expect_end();
}

void key_cases(void)
{
	RUN(invalidates_a_freed_key);
	RUN_ON(ROCE_ONLY, invalidates_with_a_wrong_key_byte);
	RUN(invalidates_another_key_than_it_names);
	RUN(invalidates_in_a_malformed_frame);
	RUN_ON(IWARP_ONLY, invalidates_the_scratch_key);
	RUN(announces_another_sockets_region);
	RUN(announces_bytes_outside_the_region);
	RUN(writes_past_the_region);
	RUN(event_frames_name_no_region);
	RUN_ON(ROCE_ONLY, immediates_name_no_region);
	RUN_ON(ROCE_ONLY, immediate_write_to_a_freed_key);
}
