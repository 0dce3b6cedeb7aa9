// SPDX-License-Identifier: GPL-2.0-only
/* Regions of side a, and its operations on a region of side b. */

#include <stdlib.h>

#include "host.h"
#include "steps.h"
#include "traffic.h"

/* More segments than one part of an operation takes. */
#define SEGMENTS	260
#define SEGMENT_BYTES	16
/* Too much for one key, and for one stretch of a transfer. */
#define CHARTED		(3 * MIB)

/* Makes an operation's sendmsg() until it has the status of success. */
#define COMPLETE(call) \
	do { INSIST(call, ENOMEM); } while (must_redo())

/*
 * The faults strike before the operation's datagram is posted, so side b gets
 * that once however often the operation is begun.
 */
static bool must_redo(void)
{
	struct rds_rdma_notify notify = take(&channel, STATUS).notify;

	CHECK_EQ(notify.user_token, 0);
	if (notify.status == RDS_RDMA_SUCCESS)
		return false;
	if (fault.error == ENOMEM || (notify.status != RDS_RDMA_DROPPED &&
				      notify.status != RDS_RDMA_OTHER_ERROR))
		fail("the operation ended with status %d", notify.status);
	blame_fault("an operation");
	return true;
}

/* Side b gets a buffer of the same size, and the cookie. */
static struct region own_region(enum registration how)
{
	struct region region = new_region(channel, 0, LARGE);

	/* No memory, no mapping, or a refused registration. */
	if (pair.a)
		INSIST(try_register(&region, how, 0, &region.cookie),
		       ENOMEM, EBUSY, ENODEV);
	region.cookie = value_of(pair.a, region.cookie);
	return region;
}

static void expect_open(const struct region *region)
{
	if (pair.b) {
		CHECK(!try_transfer(region, 0, region->length, WRITE, 0));
		expect_status(&channel, 0, RDS_RDMA_SUCCESS);
	} else {
		take_note(&channel);
		verify(region->data, 0, region->length, ORIGINAL);
	}
	meet();
}

static void expect_closed(const struct region *region)
{
	if (pair.b) {
		CHECK(!try_transfer(region, 0, SMALL, SILENT_WRITE, 0));
		CHECK(take(&channel, STATUS).notify.status != RDS_RDMA_SUCCESS);
	}
	meet();
}

void step_register(void)
{
	struct region region;

	load();
	open_channel();
	arm();
	region = own_region(BY_GET_MR);
	disarm();
	expect_open(&region);
}

/* With the device's own QP already there: a registration, then a release. */
void step_release(void)
{
	struct region first, second;

	connect_channel();
	first = own_region(BY_REGISTER);
	arm();
	second = own_region(BY_REGISTER);
	if (pair.a)
		CHECK(!try_free(&first, 0));
	disarm();
	expect_open(&second);
	expect_closed(&first);
}

void step_map(void)
{
	struct region region;

	connect_channel();
	arm();
	region = own_region(BY_MAP);
	if (pair.b)
		CHECK_EQ(take_note(&channel).cookie, region.cookie);
	disarm();
	expect_open(&region);
}

static struct region their_region(__u64 flags)
{
	struct region region;

	connect_channel();
	region = new_region(channel, 0, LARGE);
	publish(&region, BY_REGISTER, flags);
	return region;
}

void step_write(void)
{
	struct region region = their_region(0);
	struct rds_iovec local[SEGMENTS];

	/* The gaps keep them from being joined. */
	for (size_t i = 0; i < SEGMENTS && pair.a; i++) {
		__u8 *data = region.data + 2 * i * SEGMENT_BYTES;

		fill(data, i * SEGMENT_BYTES, SEGMENT_BYTES, WRITTEN);
		local[i] = (struct rds_iovec){ (uintptr_t)data, SEGMENT_BYTES };
	}
	arm();
	if (pair.a) {
		COMPLETE(try_post(&channel,
				  operation(&region, 0, local, SEGMENTS, WRITE), 0));
	} else {
		take_note(&channel);
		verify(region.data, 0, SEGMENTS * SEGMENT_BYTES, WRITTEN);
	}
	disarm();
}

void step_read(void)
{
	struct region region = their_region(0);

	arm();
	if (pair.a) {
		COMPLETE(try_transfer(&region, 0, region.length, READ, 0));
		verify(region.data, 0, region.length, ORIGINAL);
	} else {
		take_note(&channel);
	}
	disarm();
}

static void add_one(const struct region *region)
{
	__u64 *word = (__u64 *)region->data;
	__u64 before = value_of(pair.b, *word);
	struct rds_atomic_args args = atomic_on(region, 0, word, 0);

	args.fadd.add = 1;
	if (pair.a) {
		COMPLETE(try_atomic(&channel, RDS_CMSG_ATOMIC_FADD, &args));
		CHECK_EQ(*word, before);
	} else {
		take_note(&channel);
	}
	meet();
	if (pair.b)
		CHECK_EQ(*word, before + 1);
}

void step_atomic(void)
{
	struct region region = their_region(0);

	arm();
	add_one(&region);
	disarm();
}

static void read_into(const struct region *local, const struct region *region)
{
	arm();
	if (pair.a) {
		COMPLETE(try_from_region(region, local->cookie, 0, LARGE, READ));
		verify(local->data, 0, LARGE, ORIGINAL);
		/* EBUSY: an operation that failed has not given it back. */
		CHECK(!try_free(local, 0));
	} else {
		take_note(&channel);
	}
	disarm();
}

void step_local_region(void)
{
	struct region region = their_region(0);
	struct region local = own_region(BY_REGISTER);

	read_into(&local, &region);
}

void step_immediate(void)
{
	struct region region = their_region(RDSX_REGION_EVENTS);

	arm();
	if (pair.a) {
		fill(region.data, 0, LARGE, WRITTEN);
		COMPLETE(try_transfer(&region, 0, LARGE, WRITE | IMMEDIATE, 0));
	} else {
		CHECK_EQ(take(&channel, REGION_EVENT).event.cookie, region.cookie);
		verify(region.data, 0, LARGE, WRITTEN);
	}
	disarm();
}

void step_large_region(void)
{
	struct region region;

	connect_channel();
	region = new_region(channel, 0, CHARTED);
	arm();
	if (pair.a)
		INSIST(try_register(&region, BY_REGISTER, RDSX_REGION_EVENT_RANGES, &region.cookie),
		       ENOMEM, EBUSY, ENODEV);
	disarm();
	region.cookie = value_of(pair.a, region.cookie);
	expect_open(&region);
}

void step_long_write(void)
{
	struct region region;

	connect_channel();
	region = new_region(channel, 0, CHARTED);
	publish(&region, BY_REGISTER, 0);
	arm();
	if (pair.a) {
		fill(region.data, 0, CHARTED, WRITTEN);
		COMPLETE(try_transfer(&region, 0, CHARTED, WRITE, 0));
	} else {
		take_note(&channel);
		verify(region.data, 0, CHARTED, WRITTEN);
	}
	disarm();
}

/* Side a's kernel does side b's atomic. If it cannot, the word stays as it is. */
void step_serve(void)
{
	struct rds_atomic_args args;
	struct region region;
	__u64 *word, before;
	int status;

	connect_channel();
	region = own_region(BY_REGISTER);
	word = (__u64 *)region.data;
	before = value_of(pair.a, *word);
	args = atomic_on(&region, 0, word, 0);
	args.m_fadd.add = 1;
	args.m_fadd.nocarry_mask = _BITULL(63);
	arm();
	if (pair.b) {
		do {
			CHECK(!try_atomic(&channel, RDS_CMSG_MASKED_ATOMIC_FADD, &args));
			status = take(&channel, STATUS).notify.status;
		} while (status == RDS_RDMA_OTHER_ERROR);
		CHECK_EQ(status, RDS_RDMA_SUCCESS);
		CHECK_EQ(*word, before);
	} else {
		take_note(&channel);
		CHECK_EQ(*word, before + 1);
	}
	disarm();
}

/* Side a's regions lose their home. rxe can warn if packets arrive meanwhile. */
static void renew_device(void)
{
	bool shields = pair.b && !is_iwarp(&channel);
	const char *command = getenv("RDSX_RENEW_DEVICE");
	static struct changes changes;

	if (!command)
		fail("set RDSX_RENEW_DEVICE to a command that deletes the device and adds it");
	record_changes_in(&changes);
	if (shields)
		cut_link();
	meet();
	if (pair.a)
		CHECK(!system(command));
	meet();
	if (shields)
		restore_link();
	meet();
	converse(pair.a, 1);
	settle(&channel);
}

/* Side b's lookup opens the region on the new device. If that fails, it asks again. */
void step_follow_lookup(void)
{
	struct counters start;
	struct region region;

	connect_channel();
	region = own_region(BY_REGISTER);
	renew_device();
	start_counting(&start);
	arm();
	expect_open(&region);
	disarm();
	CHECK_EQ(counted_since(&start, "regions_followed"), pair.a);
}

/* Side a's own Read has it opened there. */
void step_follow_local(void)
{
	struct region region = their_region(0);
	struct region local = own_region(BY_REGISTER);
	struct counters start;

	renew_device();
	start_counting(&start);
	read_into(&local, &region);
	CHECK_EQ(counted_since(&start, "regions_followed"), pair.a);
}
