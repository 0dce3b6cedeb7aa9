// SPDX-License-Identifier: GPL-2.0-only
/* What librdsx does before and after a system call. */
#include <errno.h>
#include <librdsx.h>

#include "kselftest_harness.h"

TEST(addresses_are_read_as_people_write_them)
{
	static const char *const forms[][2] = {
		{ "10.0.0.1", "10.0.0.1:4000" },
		{ " 10.0.0.1\r\n", "10.0.0.1:4000" },
		{ "::FFFF:10.0.0.1", "10.0.0.1:4000" },
		{ "FD00:0::1", "[fd00::1]:4000" },
		{ "[fd00::1]\n", "[fd00::1]:4000" },
		{ "fe80::1%lo", "[fe80::1%lo]:4000" },
	};
	char text[RDSX_ADDRESS_TEXT];
	union rdsx_address address;

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		ASSERT_EQ(0, rdsx_address_parse(forms[i][0], 4000, &address));
		EXPECT_STREQ(forms[i][1], rdsx_address_format(&address, text));
		EXPECT_EQ(forms[i][1][0] == '[' ? sizeof(address.v6) : sizeof(address.v4),
			  rdsx_address_size(&address));
	}
	rdsx_address_set_port(&address, 0);
	EXPECT_STREQ("fe80::1%lo", rdsx_address_format(&address, text));
	EXPECT_STREQ("?", rdsx_address_format(&(union rdsx_address){}, text));
}

TEST(what_is_no_address_changes_nothing)
{
	static const char *const forms[] = {
		"", " ", "[", "]", "[]", "4000", "10.1", "10.0.0.1:4000", "[fd00::1]:4000",
		"localhost", "fe80::1%no-such-link",
		"0000:0000:0000:0000:0000:0000:0000:0000:0000:0000:0000:0000:0000:0000:0000:0001",
	};
	union rdsx_address address = { .any.sa_family = AF_UNIX };

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		EXPECT_EQ(-EINVAL, rdsx_address_parse(forms[i], 1, &address));
	EXPECT_EQ(-EINVAL, rdsx_address_parse("10.0.0.1", 65536, &address));
	EXPECT_EQ(AF_UNIX, address.any.sa_family);
}

TEST(contradictory_requests_are_refused)
{
	static char buffer[8];
	static const struct rdsx_request requests[] = {
		{ .kind = RDSX_MASKED_COMPARE_SWAP + 1 },
		{ .flags = RDSX_SILENT },
		{ .local = buffer, .local_length = 8, .cookie = 1 },
		{ .length = 1, .data_count = 1 },
		{ .reserved[6] = 1 },
		{ .kind = RDSX_LEND, .cookie = 1 },
		{ .kind = RDSX_READ, .flags = RDSX_REPEATABLE },
		{ .kind = RDSX_READ, .flags = RDS_RDMA_READWRITE },
		{ .kind = RDSX_WRITE, .local = buffer, .local_cookie = 1 },
		{ .kind = RDSX_WRITE, .local = buffer, .local_count = 1 },
		{ .kind = RDSX_WRITE, .local = buffer, .local_offset = 1 },
		{ .kind = RDSX_FETCH_ADD, .flags = RDSX_IMMEDIATE },
		{ .kind = RDSX_COMPARE_SWAP, .swap_mask = 1 },
	};
	struct rdsx_request too_many = { .kind = RDSX_READ, .local_count = 1025 };
	struct rdsx_prepared prepared;

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		EXPECT_EQ(-EINVAL, rdsx_prepare(&requests[i], 0, &prepared))
			TH_LOG("request %zu", i);
	}
	EXPECT_EQ(-EMSGSIZE, rdsx_prepare(&too_many, 0, &prepared));
	EXPECT_EQ(0, rdsx_prepare(&(struct rdsx_request){}, 0, &prepared));
	EXPECT_EQ(0, prepared.header.msg_controllen);
}

/* Only mainline acts on RDS_RDMA_INVALIDATE, and pays for it. */
TEST(loan_has_just_the_flags_that_were_given)
{
	struct rdsx_request loan = { .kind = RDSX_LEND };
	struct rdsx_prepared prepared;
	struct rds_get_mr_args args;

	for (loan.flags = 0; loan.flags <= RDSX_USE_ONCE; loan.flags += RDSX_INVALIDATE) {
		ASSERT_EQ(0, rdsx_prepare(&loan, 0, &prepared));
		memcpy(&args, CMSG_DATA(CMSG_FIRSTHDR(&prepared.header)), sizeof(args));
		EXPECT_EQ(loan.flags, args.flags);
	}
}

TEST(control_bytes_cannot_overfill_an_arrival)
{
	size_t control[2 * RDSX_CONTROL_BYTES / sizeof(size_t)] = {};
	struct msghdr header = { .msg_control = control, .msg_controllen = sizeof(control) };
	struct rdsx_arrival arrival;

	for (struct cmsghdr *at = CMSG_FIRSTHDR(&header); at; at = CMSG_NXTHDR(&header, at)) {
		at->cmsg_len = CMSG_LEN(sizeof(struct rds_rdma_notify));
		at->cmsg_level = SOL_RDS;
		at->cmsg_type = RDS_CMSG_RDMA_STATUS;
	}
	EXPECT_EQ(-EINVAL, rdsx_decode(&header, 0, &arrival));
	header.msg_controllen = RDSX_CONTROL_BYTES;
	ASSERT_EQ(0, rdsx_decode(&header, 0, &arrival));
	EXPECT_EQ(RDSX_ITEM_BATCH, arrival.count);

	header.msg_flags = MSG_CTRUNC;
	EXPECT_EQ(-EMSGSIZE, rdsx_decode(&header, 0, &arrival));
	header.msg_flags = 0;
	CMSG_FIRSTHDR(&header)->cmsg_type = RDSX_CMSG_PEER_EVENT;
	EXPECT_EQ(-EMSGSIZE, rdsx_decode(&header, 0, &arrival));
}

TEST_HARNESS_MAIN
