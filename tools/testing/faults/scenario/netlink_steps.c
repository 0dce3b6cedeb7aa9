// SPDX-License-Identifier: GPL-2.0-only
/* The netlink family. */

#include <libmnl/libmnl.h>
#include <linux/genetlink.h>
#include <linux/rdsx_netlink.h>
#include <unistd.h>

#include "steps.h"
#include "traffic.h"

static struct nlmsghdr *begin(void *buffer, int family, int command, int flags)
{
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct genlmsghdr *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));

	request->nlmsg_type = family;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	header->cmd = command;
	return request;
}

static int ask(struct nlmsghdr *request, mnl_cb_t take, int *result)
{
	struct mnl_socket *kernel = mnl_socket_open(NETLINK_GENERIC);
	char answer[8192];
	int more, error;

	*result = 0;
	CHECK_GE(mnl_socket_sendto(kernel, request, request->nlmsg_len), 0);
	do {
		ssize_t len = mnl_socket_recvfrom(kernel, answer, sizeof(answer));

		CHECK_GE(len, 0);
		more = mnl_cb_run(answer, len, 0, 0, take, result);
	} while (more == MNL_CB_OK);
	error = errno;
	mnl_socket_close(kernel);
	errno = error;
	return more;
}

static int take_family(const struct nlmsghdr *answer, void *family)
{
	struct nlattr *attribute;

	mnl_attr_for_each(attribute, answer, GENL_HDRLEN)
		if (mnl_attr_get_type(attribute) == CTRL_ATTR_FAMILY_ID)
			*(int *)family = mnl_attr_get_u16(attribute);
	return MNL_CB_OK;
}

static int count(const struct nlmsghdr *record, void *records)
{
	*(int *)records += record->nlmsg_type >= NLMSG_MIN_TYPE;
	return MNL_CB_OK;
}

static int find_family(void)
{
	char buffer[256];
	struct nlmsghdr *request = begin(buffer, GENL_ID_CTRL, CTRL_CMD_GETFAMILY, 0);
	int family;

	mnl_attr_put_strz(request, CTRL_ATTR_FAMILY_NAME, RDSX_GENL_NAME);
	CHECK_EQ(ask(request, take_family, &family), 0);
	return family;
}

/* The sockets fill more than one buffer. A dump has all of them, or fails. */
void step_dump(void)
{
	int spare[40], records;
	struct nlmsghdr *request = NULL;
	char buffer[256];

	load();
	open_channel();
	if (pair.a) {
		request = begin(buffer, find_family(), RDSX_CMD_GET_PORTS, NLM_F_DUMP);
		for (size_t i = 0; i < MNL_ARRAY_SIZE(spare); i++)
			spare[i] = rds_socket();
	}
	arm();
	if (pair.a) {
		INSIST(ask(request, count, &records), ENOMEM);
		CHECK_EQ(records, 1 + MNL_ARRAY_SIZE(spare));
		for (size_t i = 0; i < MNL_ARRAY_SIZE(spare); i++)
			close(spare[i]);
	}
	disarm();
}

static int records_of(int command)
{
	char buffer[256];
	int records;

	CHECK_EQ(ask(begin(buffer, find_family(), command, NLM_F_DUMP), count, &records), 0);
	return records;
}

static void add_rail(struct in_addr other)
{
	struct sockaddr_in name = { .sin_family = AF_INET, .sin_addr = pair.local };
	char buffer[256];
	struct nlmsghdr *request = begin(buffer, find_family(), RDSX_CMD_ADD_RAIL, 0);
	int records;

	mnl_attr_put(request, RDSX_A_LOCAL, sizeof(name), &name);
	name.sin_addr = other;
	mnl_attr_put(request, RDSX_A_RAIL, sizeof(name), &name);
	INSIST(ask(request, count, &records), ENOMEM);
	CHECK_EQ(records_of(RDSX_CMD_GET_RAILS), 2);
}

/* A second address of the same device will do. The association has to get both its paths. */
void step_rail(void)
{
	load();
	open_channel();
	arm();
	if (pair.a)
		add_rail(address_from("RDSX_ALIAS"));
	converse(pair.a, 1);
	for (int tries = 0; pair.a && records_of(RDSX_CMD_GET_PATHS) != 2; tries++) {
		if (tries == 100 * WAIT_SECONDS)
			fail("the association has no path on the rail");
		usleep(10000);
	}
	disarm();
}
