// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <sys/syscall.h>

#include "traffic.h"

/* Small pools are quick to fill. Their buffers still have two pages each. */
#define PARAMETERS "shared_recv_depth=64 recv_depth=64 frame_kib=8"

const char *variant_file;
struct link channel;

/* Each datagram has its own pattern, so a lost, doubled or late one shows. */
static unsigned int nr_sent, nr_received;

void load(void)
{
	int fd;

	if (pair.b)
		return;
	fd = open(variant_file, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		fail("cannot open %s", variant_file);
	INSIST(syscall(SYS_finit_module, fd, PARAMETERS, 0), ENOMEM);
	close(fd);
}

void unload(void)
{
	if (pair.a && syscall(SYS_delete_module, "rdsx", O_NONBLOCK))
		fail("cannot remove rdsx");
}

struct link bound_to(struct in_addr local)
{
	struct link link = { .self = { .sin_family = AF_INET, .sin_addr = local } };
	struct sockaddr *name = (struct sockaddr *)&link.self;
	socklen_t size = sizeof(link.self);

	INSIST(link.fd = socket(AF_RDS, SOCK_SEQPACKET, 0), ENOMEM);
	set_timeouts(link.fd, WAIT_SECONDS * 1000);
	/* The second is for a device that the module could not take. */
	INSIST(bind(link.fd, name, size), ENOMEM, EADDRNOTAVAIL);
	CHECK(!getsockname(link.fd, name, &size));
	return link;
}

void join_channel(struct link link)
{
	socklen_t size = sizeof(link.device);

	CHECK(!getsockopt(link.fd, SOL_RDS, RDSX_SO_DEVICE, &link.device, &size));
	exchange(&link.self, &link.peer, sizeof(link.self));
	channel = link;
}

/* Sends nothing, so there is no association yet on side a. */
void open_channel(void)
{
	join_channel(bound_to(pair.local));
}

void send_next(size_t length)
{
	INSIST(try_datagram(&channel, length, nr_sent, 0), ENOMEM);
	nr_sent++;
}

void expect_next(size_t length)
{
	expect_datagram(&channel, length, nr_received++);
}

/* The side that is not @first only answers, and so starts no connection. */
void converse(bool first, int rounds)
{
	while (rounds--) {
		if (first)
			send_next(SMALL);
		expect_next(SMALL);
		if (!first)
			send_next(SMALL);
	}
}

/* Afterwards all is quiet, so that a step's own calls are the first hits. */
void connect_channel(void)
{
	load();
	open_channel();
	converse(pair.a, 1);
	settle(&channel);
}
