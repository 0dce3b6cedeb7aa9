// SPDX-License-Identifier: GPL-2.0-only
/* The module, sockets and connections. */

#include <string.h>

#include "host.h"
#include "steps.h"
#include "traffic.h"

static bool has_device(void)
{
	struct sockaddr_in name = { .sin_family = AF_INET, .sin_addr = pair.local };
	int fd = rds_socket();
	int result = bind(fd, (struct sockaddr *)&name, sizeof(name));

	if (result)
		CHECK_ERRNO(result, EADDRNOTAVAIL);
	close(fd);
	return !result;
}

void step_load(void)
{
	arm();
	load();
	disarm();
	/* The RDMA core lets a client load that has failed to take a device. */
	if (pair.a && !has_device()) {
		CHECK(fault.hit);
		unload();
		load();
	}
	open_channel();
}

void step_bind(void)
{
	load();
	arm();
	open_channel();
	disarm();
}

static void first_contact(bool first)
{
	load();
	open_channel();
	arm();
	converse(first, 2);
	disarm();
}

void step_connect(void)
{
	first_contact(pair.a);
}

void step_accept(void)
{
	first_contact(pair.b);
}

void step_reset(void)
{
	connect_channel();
	arm();
	send_next(LARGE);
	if (pair.a)
		reset_connection();
	disarm();
	expect_next(LARGE);
}

static void expect_peer_up(void)
{
	struct rdsx_peer_event event;
	struct message message;
	struct cmsghdr *cmsg;

	message_init(&message, &channel, NULL, 0);
	message.header.msg_name = NULL;
	message.header.msg_control = message.control;
	message.header.msg_controllen = sizeof(message.control);
	CHECK_EQ(recvmsg(channel.fd, &message.header, 0), 0);
	CHECK_EQ(message.header.msg_controllen, CMSG_SPACE(sizeof(event)));
	cmsg = (struct cmsghdr *)message.control;
	CHECK_EQ(cmsg->cmsg_type, RDSX_CMSG_PEER_EVENT);
	memcpy(&event, CMSG_DATA(cmsg), sizeof(event));
	CHECK_EQ(event.event, RDSX_PEER_UP);
}

void step_subscribe(void)
{
	struct rdsx_peer_args args = { .flags = RDSX_PEER_EVENTS };

	connect_channel();
	memcpy(&args.addr, &channel.peer, sizeof(channel.peer));
	arm();
	if (pair.a) {
		INSIST(setsockopt(channel.fd, SOL_RDS, RDSX_SO_PEER, &args,
				  sizeof(args)), ENOMEM);
		expect_peer_up();
	}
	disarm();
}

static int try_list_sockets(struct rds_info_socket *only)
{
	socklen_t size = sizeof(*only);

	return getsockopt(channel.fd, SOL_RDS, RDS_INFO_SOCKETS, only, &size);
}

void step_info(void)
{
	struct rds_info_socket only = {};

	load();
	open_channel();
	arm();
	if (pair.a) {
		INSIST(try_list_sockets(&only), ENOMEM);
		CHECK_EQ(only.bound_port, channel.self.sin_port);
	}
	disarm();
}
