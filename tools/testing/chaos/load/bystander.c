// SPDX-License-Identifier: GPL-2.0-only
/* Programs that misbehave beside the workers. What becomes of their traffic is not judged. */
#include <err.h>
#include <errno.h>
#include <stdalign.h>
#include <string.h>
#include <unistd.h>

#include "worker.h"

#define FLOOD_SOCKETS	100
#define FLOOD_BURST	4
#define REGION_BYTES	(8 * KIB)
#define MAX_IN_FLIGHT	4
#define MAX_WRITES	20
#define PAUSE_US	20000

/* No two Reads share a cache line. */
static alignas(4 * KIB) __u8 bytes[MAX_BYTES];

/* Tells the driver, once, that the misbehaviour has had its effect. */
static void provoked(void)
{
	static bool told;

	if (!told)
		log_add(LOG_PROVOKED, 0, 0, 0, 0);
	told = true;
}

static bool goes_on(const struct desk *desk)
{
	usleep(PAUSE_US);
	return !desk->closing;
}

static bool receive(int fd, struct rdsx_item *item)
{
	__u8 payload;
	int result = rdsx_receive(fd, &payload, sizeof(payload), item, 0);

	if (result && result != -ETIMEDOUT)
		errx(1, "receiving: %s", strerror(-result));
	return !result;
}

static void flood(const struct host *host, const struct desk *desk, const struct sockaddr_in *to)
{
	/* The backlog would use up the room in which the workers' datagrams linger. */
	struct linger discard = { .l_onoff = 1 };
	int fds[FLOOD_SOCKETS];

	for (int i = 0; i < FLOOD_SOCKETS; i++) {
		fds[i] = open_socket(host->local, 0);
		if (setsockopt(fds[i], SOL_SOCKET, SO_LINGER, &discard, sizeof(discard)))
			err(1, "SO_LINGER");
	}
	while (goes_on(desk)) {
		for (int i = 0; i < FLOOD_SOCKETS; i++) {
			int result = 0;

			for (int left = FLOOD_BURST; left && !result; left--) {
				struct rdsx_message message = {
					to, bytes, random_length(), MSG_DONTWAIT,
				};

				result = rdsx_send(fds[i], &message);
			}
			was_taken(result, "flooding");
			if (result == -ENOBUFS)
				provoked();
		}
	}
}

/* Frees its region once it has heard of some Writes. A trespasser's never land. */
static void lend(int fd, const struct desk *desk, const struct sockaddr_in *to)
{
	struct rdsx_message message = { to, bytes, 1, 0 };
	unsigned int left = 1 + random_below(MAX_WRITES);
	rds_rdma_cookie_t cookie;
	struct rdsx_item item;
	int result = rdsx_send_map(fd, &message, bytes, REGION_BYTES, RDS_RDMA_READWRITE, &cookie);

	while (!result && goes_on(desk))
		while (receive(fd, &item))
			if (left && !--left)
				result = rdsx_free(fd, cookie);
	if (result)
		errx(1, "lending a region: %s", strerror(-result));
}

/* Goes on whatever the statuses say. A trespasser reads and writes past the region's end. */
static void borrow(int fd, const struct desk *desk, const struct sockaddr_in *to)
{
	struct rdsx_message message = { to, bytes, 1, MSG_DONTWAIT };
	struct rdsx_operation operation = { .length = REGION_BYTES };
	bool trespasses = desk->role == TRESPASSER;
	unsigned int posted = 0, ended = 0;
	struct rdsx_item item;

	while (goes_on(desk)) {
		while (receive(fd, &item)) {
			if (item.kind == RDSX_ITEM_DATAGRAM)
				operation.cookie = item.cookie;
			if (item.kind != RDSX_ITEM_STATUSES)
				continue;
			ended += item.count;
			for (unsigned int i = 0; i < item.count; i++)
				if (item.statuses[i].status != RDS_RDMA_SUCCESS)
					provoked();
		}
		for (; operation.cookie && posted - ended < MAX_IN_FLIGHT; posted++) {
			operation.local = bytes + posted % MAX_IN_FLIGHT * REGION_BYTES;
			operation.offset = trespasses ? REGION_BYTES + random_below(KIB) : 0;
			operation.flags = RDS_RDMA_NOTIFY_ME;
			if (!trespasses || random_below(2))
				operation.flags |= RDS_RDMA_READWRITE;
			if (!was_taken(rdsx_post(fd, &message, &operation), "borrowing"))
				break;
		}
	}
}

noreturn void bystander_run(const struct host *host, const struct desk *desk)
{
	struct sockaddr_in partner = address_of(host->remote, port_of(desk));
	int fd = open_socket(host->local, port_of(desk));

	log_add(LOG_OPENED, 0, getpid(), 0, 0);
	while (!desk->started && goes_on(desk))
		;
	if (desk->role == FLOODER)
		flood(host, desk, &partner);
	else if (desk->role == LENDER)
		lend(fd, desk, &partner);
	else if (desk->role != SLEEPER)
		borrow(fd, desk, &partner);
	while (!desk->closing)
		usleep(PAUSE_US);
	log_add(LOG_CLOSING, 0, 0, 0, 0);
	_exit(0);
}
