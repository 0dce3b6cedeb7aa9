// SPDX-License-Identifier: GPL-2.0-only
/*
 * A shared buffer pool: the server lends its memory as one region, and clients
 * read and write pages of 8 KiB in it, each under a lock of its own.
 *
 *	pool serve 10.0.0.2 4000 1024			# MiB
 *	pool 10.0.0.1 10.0.0.2 4000 put 7 < page	# zeros fill a short one
 *	pool 10.0.0.1 10.0.0.2 4000 get 7 > copy
 *	pool 10.0.0.1 10.0.0.2 4000 add 100
 *
 * The addresses may be IPv6 ones too. pool.py is the same program in Python.
 *
 * "add" increases the little-endian counter in the first 8 bytes of a page, and
 * prints it, so many times. It goes round four pages, from the first to the last.
 *
 * The region holds the pages, and then a lock word for each: 0, or the id of the
 * client that has taken it by compare-and-swap. The server only tells clients the
 * cookie and the geometry. Their operations are silent, and need no more of it.
 *
 * A broken connection can drop any operation, which then may or may not have run.
 * Each is safe to repeat, provided that it has ended before the next is posted.
 *
 * Left out: a client that dies or gives up while it holds a lock blocks that page
 * for good, and may leave it half written. Locks are not fair, anyone may ask for
 * the cookie, and the pages end with the server.
 */
#include <stdalign.h>
#include <stdio.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include "block.h"

#define PAGE_BYTES	8192
#define LOCK_BYTES	sizeof(__u64)
#define MAX_MIB		(sizeof(size_t) > 4 ? 1U << 24 : 2047)	/* pages fit 32 bits */
#define COUNTERS	4

#define TIMEOUT_S	60
#define ASK_AGAIN_MS	500
#define MAX_ATTEMPTS	20	/* a bad cookie can look like a broken connection */
#define MIN_PAUSE_US	100
#define MAX_PAUSE_US	20000

/* The reply to a request, which is just an id. Numbers are little-endian. */
struct offer {
	__u64 id;	/* as it came */
	__u64 cookie;
	__u64 pages;
	__u64 locks;	/* the offset of the first lock word */
};

struct client {
	int fd;
	union rdsx_address server;
	__u64 id;	/* random, and not 0 */
	rds_rdma_cookie_t cookie;
	__u64 pages, locks;
	/* The device writes these two, so each has cache lines of its own. */
	alignas(256) __u64 old;
	alignas(256) __u64 page[PAGE_BYTES / sizeof(__u64)];
};

/* Fresh memory is zero, so every lock is free. Registration syncs that. */
static rds_rdma_cookie_t lend(int fd, size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	rds_rdma_cookie_t cookie;
	int error;

	if (memory == MAP_FAILED)
		errx(EXIT_FAILURE, "cannot allocate %zu MiB; give a smaller MIB", bytes >> 20);
	error = rdsx_register(fd, memory, bytes, 0, &cookie);
	if (error == -EOPNOTSUPP)
		errx(EXIT_FAILURE, "loopback has no RDMA; give the address of an RDMA device");
	if (error == -ENOMEM || error == -EPERM)
		errx(EXIT_FAILURE, "cannot pin %zu MiB; raise 'ulimit -l' to %zu, or lower MIB",
		     bytes >> 20, bytes >> 10);
	if (error == -EMSGSIZE || error == -EBUSY)
		errx(EXIT_FAILURE, "the device cannot map %zu MiB; give a smaller MIB",
		     bytes >> 20);
	check(error, "register the pool");
	return cookie;
}

static void serve(const char *address, const char *port, const char *mib)
{
	union rdsx_address local = parse_address("ADDRESS", address, parse_port(port));
	size_t bytes = (size_t)parse_number("MIB", mib, 1, MAX_MIB) << 20;
	__u64 pages = bytes / (PAGE_BYTES + LOCK_BYTES);
	struct offer offer = { .pages = htole64(pages), .locks = htole64(pages * PAGE_BYTES) };
	struct rdsx_arrival arrival;
	struct rdsx_request reply = {
		.to = &arrival.from, .data = &offer, .length = sizeof(offer),
	};
	int fd = open_socket(local), error;

	/* As payload: a request's cookie field would sync the whole region for each client. */
	offer.cookie = htole64(lend(fd, bytes));

	warnx("serving %llu pages", pages);
	for (;;) {
		check(rdsx_collect(fd, &offer.id, sizeof(offer.id), &arrival, -1), "receive");
		if (arrival.length != sizeof(offer.id)) {
			warnx("ignored a datagram that is not a request");
			continue;
		}
		/* A client that does not read must not stop the others. */
		error = rdsx_submit(fd, &reply, MSG_DONTWAIT);
		if (error)
			warnx("cannot reply to %s: %s", name_of(&arrival.from), strerror(-error));
	}
}

static bool ask(struct client *client, struct offer *offer)
{
	struct rdsx_request request = {
		.to = &client->server, .data = &client->id, .length = sizeof(client->id),
	};
	__s64 deadline = rdsx_now_ms() + ASK_AGAIN_MS;
	int error = rdsx_submit(client->fd, &request, MSG_DONTWAIT);
	struct rdsx_arrival arrival;

	/* A congested server or a full socket is as good as a lost request. */
	if (error != -ENOBUFS && error != -EAGAIN)
		check(error, "send");
	while (receive_by(client->fd, offer, sizeof(*offer), &arrival, deadline))
		if (arrival.length == sizeof(*offer) && offer->id == client->id)
			return true;
	return false;
}

static void join(struct client *client)
{
	__s64 give_up = rdsx_now_ms() + TIMEOUT_S * 1000;
	struct offer offer;

	if (getentropy(&client->id, sizeof(client->id)))
		err(EXIT_FAILURE, "cannot draw an id");
	client->id |= 1;
	for (bool first = true; !ask(client, &offer); first = false) {
		if (rdsx_now_ms() >= give_up)
			errx(EXIT_FAILURE, "no reply in %d s; start 'pool serve'", TIMEOUT_S);
		if (first)
			warnx("no reply yet; asking again");
	}
	client->cookie = le64toh(offer.cookie);
	client->pages = le64toh(offer.pages);
	client->locks = le64toh(offer.locks);
}

/* Waits for the one operation in flight. Returns true if it has to be repeated. */
static bool dropped(struct client *client, int attempt)
{
	__s64 deadline = rdsx_now_ms() + TIMEOUT_S * 1000;
	struct rdsx_arrival arrival;
	int status;

	/* Replies to repeated requests may still come. */
	do {
		if (!receive_by(client->fd, NULL, 0, &arrival, deadline))
			errx(EXIT_FAILURE, "the server's host is silent; see 'rdsx peers'");
	} while (arrival.kind != RDSX_ITEM_STATUSES);

	status = arrival.statuses[0].status;
	if (status == RDS_RDMA_SUCCESS)
		return false;
	if (status == RDS_RDMA_REMOTE_ERROR)
		errx(EXIT_FAILURE, "the pool is gone; start 'pool serve' again");
	if (status != RDS_RDMA_DROPPED || attempt == MAX_ATTEMPTS)
		errx(EXIT_FAILURE, "RDMA failed: %s; see 'rdsx peers'", rdsx_status_name(status));
	return true;
}

/* Runs @operation on the pool, again if need be, until it has succeeded. */
static void perform(struct client *client, struct rdsx_request operation)
{
	int attempt = 0;

	operation.to = &client->server;
	/* Never add to the cookie of a large region: the offset says where. */
	operation.cookie = client->cookie;
	operation.flags |= RDSX_SILENT | RDSX_NOTIFY;
	do {
		int error = rdsx_submit(client->fd, &operation, 0);

		if (error == -EOPNOTSUPP)
			errx(EXIT_FAILURE, "no atomics; use rdsx and RDMA addresses at both ends");
		check(error, "start RDMA");
	} while (dropped(client, ++attempt));
}

/* Returns what the last attempt found in the lock word. */
static __u64 compare_and_swap(struct client *client, __u64 page, __u64 from, __u64 to)
{
	perform(client, (struct rdsx_request) {
		.kind = RDSX_COMPARE_SWAP,
		.offset = client->locks + page * LOCK_BYTES,
		.old_value = (void *)&client->old,
		.compare = from,
		.swap = to,
	});
	return client->old;
}

static void lock(struct client *client, __u64 page)
{
	__s64 give_up = rdsx_now_ms() + TIMEOUT_S * 1000;
	unsigned int pause_us = MIN_PAUSE_US;

	for (;;) {
		__u64 holder = compare_and_swap(client, page, 0, client->id);

		/* Our own id shows that a dropped attempt has run. */
		if (!holder || holder == client->id)
			return;
		if (rdsx_now_ms() >= give_up)
			errx(EXIT_FAILURE,
			     "page %llu stays locked; if its holder has died, restart the server",
			     page);
		usleep(pause_us);
		if (pause_us < MAX_PAUSE_US)
			pause_us *= 2;
	}
}

/* A second attempt finds 0 or another client's id, and changes nothing. */
static void unlock(struct client *client, __u64 page)
{
	compare_and_swap(client, page, client->id, 0);
}

/* The caller holds the lock, so twice does no harm. */
static void transfer(struct client *client, __u64 page, enum rdsx_request_kind kind)
{
	perform(client, (struct rdsx_request) {
		.kind = kind,
		.flags = kind == RDSX_WRITE ? RDSX_REPEATABLE : 0,
		.offset = page * PAGE_BYTES,
		.local = client->page,
		.local_length = PAGE_BYTES,
	});
}

/* The kernel checks only the region's end, and the lock words lie before that. */
static void check_page(const struct client *client, __u64 page)
{
	if (page >= client->pages)
		errx(EXIT_FAILURE, "page %llu is past the end; give a PAGE from 0 to %llu",
		     page, client->pages - 1);
}

/* Input and output can block or fail, so no lock is held for them. */
static void put(struct client *client, __u32 page)
{
	check_page(client, page);
	if (fread(client->page, 1, PAGE_BYTES, stdin) == PAGE_BYTES && getchar() != EOF)
		errx(EXIT_FAILURE, "the input exceeds a page; give at most %d bytes", PAGE_BYTES);
	if (ferror(stdin))
		err(EXIT_FAILURE, "cannot read standard input");
	lock(client, page);
	transfer(client, page, RDSX_WRITE);
	unlock(client, page);
}

static void get(struct client *client, __u32 page)
{
	check_page(client, page);
	lock(client, page);
	transfer(client, page, RDSX_READ);
	unlock(client, page);
	if (!fwrite(client->page, PAGE_BYTES, 1, stdout) || fflush(stdout))
		err(EXIT_FAILURE, "cannot write standard output");
}

static void add(struct client *client, __u32 count)
{
	for (__u32 i = 0; i < count; i++) {
		__u64 page = (client->pages - 1) * (i % COUNTERS) / (COUNTERS - 1);
		__u64 counter;

		lock(client, page);
		transfer(client, page, RDSX_READ);
		counter = le64toh(client->page[0]) + 1;
		client->page[0] = htole64(counter);
		transfer(client, page, RDSX_WRITE);
		unlock(client, page);
		if (printf("page %llu: %llu\n", page, counter) < 0 || fflush(stdout))
			err(EXIT_FAILURE, "cannot write standard output");
	}
}

int main(int argc, char **argv)
{
	void (*verb)(struct client *client, __u32 number);
	const char *name = argc == 6 ? argv[4] : "";
	static struct client client;
	__u32 number;

	if (argc == 5 && !strcasecmp(argv[1], "serve"))
		serve(argv[2], argv[3], argv[4]);	/* for ever */
	if (!strcasecmp(name, "put"))
		verb = put;
	else if (!strcasecmp(name, "get"))
		verb = get;
	else if (!strcasecmp(name, "add"))
		verb = add;
	else
		errx(EXIT_USAGE, "usage: pool serve ADDRESS PORT MIB, or pool LOCAL SERVER PORT %s",
		     "{put PAGE | get PAGE | add COUNT}");
	client.server = parse_address("SERVER", argv[2], parse_port(argv[3]));
	number = parse_number(verb == add ? "COUNT" : "PAGE", argv[5], 0, UINT32_MAX);
	client.fd = open_client(argv[1], &client.server);
	join(&client);
	verb(&client, number);
	return EXIT_SUCCESS;
}
