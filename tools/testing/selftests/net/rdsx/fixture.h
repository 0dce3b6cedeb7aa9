/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * PAIR_TEST() defines a test that runs on two hosts at once. Start the same
 * program as root on both, with the same arguments and this environment:
 *
 *   RDSX_SIDE			a on one host, b on the other
 *   RDSX_LOCAL, RDSX_PEER	the two RDMA addresses
 *
 * and optionally:
 *
 *   RDSX_CONTROL		b's address for the TCP control channel
 *   RDSX_LOCAL2, RDSX_PEER2	addresses on a second RDMA device
 *   RDSX_ALIAS			another local IPv4 address on the first device
 *   RDSX_LOCAL6, RDSX_PEER6	IPv6 addresses on the first device
 *   RDSX_LOCAL_LL, RDSX_PEER_LL	and link-local ones
 *   RDSX_NETDEV		its interface, on which tests may use netem
 *   RDSX_SPARE_SUBNET=1		nobody has the other half of the peer's /16
 *   RDSX_FORCE_MR=1		ib_core was loaded with force_mr
 *   RDSX_SEED			for the delays of the races; 1 by default
 *   RDSX_LATE=1			this side pauses whenever the two have met
 *   RDSX_BOUNCE=1		the device works through bounce buffers
 *   RDSX_IOMMU=1		an IOMMU merges its segments
 *   RDSX_READ_SEGMENTS		that the device takes in one Read, if fewer than 8
 *   RDSX_STALL			the lab's switch that stalls an incoming Write
 *   RDSX_LOSE_ANSWER		and that which loses the answer to an atomic
 *
 * A test passes on either side only if it has passed on both.
 */
#ifndef RDSX_TEST_FIXTURE_H
#define RDSX_TEST_FIXTURE_H

#include "kselftest_harness.h"

#include "host.h"
#include "link.h"
#include "pair.h"

FIXTURE(rds) {
	struct changes changes;
	double start;
};

FIXTURE_SETUP(rds)
{
	self->start = seconds_now();
	record_changes_in(&self->changes);
}

/* In the parent, so that it runs however the test has ended. */
FIXTURE_TEARDOWN_PARENT(rds)
{
	undo_changes(&self->changes);
	dprintf(STDOUT_FILENO, "# took %.1f s\n", seconds_now() - self->start);
}

/* The harness's time-out would kill the teardown too, so it comes last. */
#define PAIR_TEST(name)							\
	static void name##_body(void);					\
	TEST_F_TIMEOUT(rds, name, TEST_SECONDS + 2 * WAIT_SECONDS)	\
	{								\
		pair_begin(#name, __LINE__, _metadata->results->reason); \
		name##_body();						\
		pair_end();						\
	}								\
	static void name##_body(void)

#endif
