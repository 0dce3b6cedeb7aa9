// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs beside the rdsx under test, and tells the rogue what applications see
 * there. It sends to the rogue's address only on request: otherwise rdsx would
 * reconnect to it, and the two ends' requests would cross.
 */

#include <err.h>
#include <errno.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common.h"

#define COUNTERS	"/sys/kernel/debug/rdsx/counters"
#define PARAMETERS	"/sys/module/rdsx/parameters/"
#define MAX_REGIONS	4

static struct sockaddr_in local, rogue;
static int queries, sink, caller = -1;

static struct region {
	alignas(REGION_BYTES) __u8 bytes[REGION_BYTES];
	rds_rdma_cookie_t cookie;
	int owner;
} regions[MAX_REGIONS];

static int open_port(__u16 port)
{
	struct sockaddr_in name = with_port(local, port);
	int fd = rdsx_open(&name);

	if (fd < 0)
		errx(1, "cannot bind port %u (%s): load rdsx, and give an address of its device",
		     port, strerror(-fd));
	return fd;
}

static void read_counters(__u64 *counters)
{
	FILE *file = fopen(COUNTERS, "r");
	int found = 0;
	char name[64];
	__u64 value;

	if (!file)
		err(1, "mount debugfs and run as root: " COUNTERS);
	while (fscanf(file, "%63s %llu", name, &value) == 2) {
		for (int i = 0; i < NR_COUNTERS; i++) {
			if (!strcmp(name, counter_names[i])) {
				counters[i] = value;
				found++;
			}
		}
	}
	fclose(file);
	if (found != NR_COUNTERS)
		errx(1, COUNTERS " lacks a name: bring counter_names[] up to date");
}

/* The datagram of a use-once region is readable only a little after its ack. */
static int drain(struct tally *tally, __u64 expected)
{
	static __u8 bytes[MIB];
	struct rdsx_item item;
	int error;

	while (!(error = rdsx_receive(sink, bytes, sizeof(bytes), &item,
				      tally->count < expected ? WAIT_MS / 3 : 0))) {
		if (item.length > sizeof(bytes))
			return -EMSGSIZE;
		if (item.kind == RDSX_ITEM_DATAGRAM)
			tally_add(tally, item.from.sin_addr, ntohs(item.from.sin_port),
				  bytes, item.length);
	}
	return error == -ETIMEDOUT ? 0 : error;
}

static int tune(const struct query *query, __u64 *old)
{
	char path[sizeof(PARAMETERS) + sizeof(query->name)];
	FILE *file;
	int found;

	if (memchr(query->name, '/', sizeof(query->name)))
		return -EINVAL;
	snprintf(path, sizeof(path), PARAMETERS "%.31s", query->name);
	file = fopen(path, "r+");
	if (!file)
		return -errno;
	found = fscanf(file, "%llu", old);
	rewind(file);
	fprintf(file, "%llu\n", query->value);
	if (fclose(file))
		return -errno;
	return found == 1 ? 0 : -EIO;
}

/* The oldest slot is used again, so those of a failed case do not run out. */
static int add_region(const struct query *query, __u64 *cookie)
{
	static unsigned int next;
	struct region *region = &regions[next++ % MAX_REGIONS];
	int error;

	memset(region, 0, sizeof(*region));
	region->owner = query->foreign ? queries : sink;
	error = rdsx_register(region->owner, region->bytes, REGION_BYTES,
			      query->value, &region->cookie);
	*cookie = region->cookie;
	return error;
}

static int free_region(rds_rdma_cookie_t cookie, __u64 *written)
{
	for (struct region *region = regions; region < regions + MAX_REGIONS; region++) {
		int error;

		if (region->cookie != cookie)
			continue;
		error = rdsx_free(region->owner, cookie);
		for (int i = 0; i < REGION_BYTES; i++)
			*written += !!region->bytes[i];
		return error;
	}
	return -ENOENT;
}

static void hang_up(void)
{
	if (caller >= 0)
		close(caller);
	caller = -1;
}

static int call(void)
{
	struct rdsx_peer_args args = {};

	hang_up();
	caller = open_port(ROGUE_PORT);
	memcpy(&args.addr, &rogue, sizeof(rogue));
	return setsockopt(caller, SOL_RDS, RDSX_SO_PEER, &args, sizeof(args)) ? -errno : 0;
}

static int write_to(rds_rdma_cookie_t cookie, bool immediate)
{
	struct rdsx_operation write = {
		.cookie = cookie,
		.local = (void *)pattern(0),
		.length = WRITE_BYTES,
		.flags = RDS_RDMA_READWRITE,
		.immediate = immediate,
	};
	struct rdsx_message message = { .to = &rogue };

	return rdsx_post(caller, &message, &write);
}

/* Makes rdsx send frames of each layout: packed, fragments, extensions, an event. */
static int send_samples(__u32 key, struct tally *tally)
{
	static const size_t sizes[] = { 0, 1, 101, 1024, 1025, 5001 };
	static __u8 mapped[REGION_BYTES];
	struct rdsx_message message = { .to = &rogue, .flags = MSG_MORE };
	int error = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes) && !error; i++) {
		message.data = pattern(i);
		message.length = sizes[i];
		tally_add(tally, local.sin_addr, ROGUE_PORT, message.data, message.length);
		error = rdsx_send(caller, &message);
	}

	message = (struct rdsx_message) { .to = &rogue };
	tally_add(tally, local.sin_addr, ROGUE_PORT, NULL, 0);
	error = error ?: rdsx_send_map(caller, &message, mapped, sizeof(mapped), 0, NULL);
	error = error ?: write_to(key, true);
	tally_add(tally, local.sin_addr, ROGUE_PORT, NULL, 0);
	return error ?: write_to(key, false);
}

static int serve(const struct query *query, struct answer *answer)
{
	answer->tally = query->tally;
	switch (query->request) {
	case ASK_COUNTERS:
		return 0;
	case ASK_DRAIN:
		return drain(&answer->tally, query->value);
	case ASK_TUNE:
		return tune(query, &answer->value);
	case ASK_REGISTER:
		return add_region(query, &answer->value);
	case ASK_FREE:
		return free_region(query->value, &answer->value);
	case ASK_CALL:
		return call();
	case ASK_SAMPLES:
		return send_samples(query->value, &answer->tally);
	case ASK_WRITE:
		return write_to(query->value, false);
	case ASK_HANG_UP:
		hang_up();
		return 0;
	}
	return -EOPNOTSUPP;
}

static void answer_next(struct in_addr innocent)
{
	struct answer answer = {};
	struct rdsx_item item;
	struct query query;
	struct rdsx_message message = { &item.from, &answer, sizeof(answer), 0 };
	int error = rdsx_receive(queries, &query, sizeof(query), &item, -1);

	if (error)
		errx(1, "cannot receive: %s", strerror(-error));
	if (item.from.sin_addr.s_addr != innocent.s_addr || item.length != sizeof(query))
		errx(1, "a datagram of %zu bytes is not the innocent's query", item.length);

	answer.error = serve(&query, &answer);
	read_counters(answer.counters);
	error = rdsx_send(queries, &message);
	if (error)
		errx(1, "cannot answer: %s", strerror(-error));
}

int main(int argc, char **argv)
{
	/* The kernel doubles it. */
	int rcvbuf = SINK_RCVBUF / 2;
	struct sockaddr_in innocent;

	if (argc != 4)
		errx(2, "give three addresses: witness TARGET ROGUE INNOCENT");
	local = parse_address(argv[1]);
	rogue = with_port(parse_address(argv[2]), ROGUE_PORT);
	innocent = parse_address(argv[3]);

	queries = open_port(QUERY_PORT);
	sink = open_port(SINK_PORT);
	if (setsockopt(sink, SOL_SOCKET, SO_RCVBUF, &rcvbuf, sizeof(rcvbuf)))
		err(1, "SO_RCVBUF");
	puts("ready");
	fflush(stdout);
	for (;;)
		answer_next(innocent.sin_addr);
}
