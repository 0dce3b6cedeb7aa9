// SPDX-License-Identifier: GPL-2.0-only
/*
 * Copies standard input to a block-server, or its blocks to standard output;
 * see block.h. It outlasts a restart of the server's program, module or host.
 *
 *	block-client 10.0.0.1 10.0.0.2 4000 put 0 < data
 *	block-client 10.0.0.1 10.0.0.2 4000 get 0 16 > copy
 *
 * -t SECONDS gives up on a block after so long, instead of five minutes.
 */
#include <stdio.h>
#include <strings.h>
#include <sys/random.h>
#include <unistd.h>

#include "block.h"

#define FIRST_WAIT_MS 500

struct client {
	int fd;
	union rdsx_address server;
	__u32 timeout_s;
	__u64 id;
	rds_rdma_cookie_t cookie;
	__u8 data[BLOCK_BYTES];
};

static void send_request(struct client *client, struct block_request *request)
{
	struct rdsx_request datagram = {
		.to = &client->server,
		.data = request,
		.length = sizeof(*request),
		/* This also hands the buffer to the device. */
		.cookie = client->cookie,
	};
	int error;

	request->id = ++client->id;
	error = rdsx_submit(client->fd, &datagram, MSG_DONTWAIT);
	/* A congested server or a full socket is as good as a lost request. */
	if (error != -ENOBUFS && error != -EAGAIN)
		check(error, "send");
}

static bool await_reply(struct client *client, struct block_reply *reply, __s64 deadline)
{
	struct rdsx_arrival arrival;

	while (receive_by(client->fd, reply, sizeof(*reply), &arrival, deadline))
		if (arrival.length == sizeof(*reply) && reply->id == client->id)
			return true;
	return false;
}

/* Each wait is twice the last, so that a slow server catches up in the end. */
static __u64 ask(struct client *client, struct block_request *request)
{
	__s64 give_up = rdsx_now_ms() + client->timeout_s * 1000LL;
	struct block_reply reply;

	for (__s64 wait = FIRST_WAIT_MS; ; wait *= 2) {
		__s64 deadline = rdsx_now_ms() + wait;

		send_request(client, request);
		if (await_reply(client, &reply, deadline < give_up ? deadline : give_up))
			return le64toh(reply.result);
		if (deadline >= give_up)
			errx(EXIT_FAILURE, "no reply in %u s; start block-server, or raise -t",
			     client->timeout_s);
		warnx("no reply yet; asking again");
	}
}

static void move_block(struct client *client, enum block_verb verb, __u64 block, size_t length)
{
	struct block_request request = {
		.block = htole64(block),
		.checksum = verb == BLOCK_PUT ? htole64(block_checksum(client->data, length)) : 0,
		.length = htole32(length),
		.verb = htole32(verb),
	};
	__u64 result = ask(client, &request);

	if (result == BLOCK_PAST_END)
		errx(EXIT_FAILURE, "block %llu is past the end; serve a larger file", block);
	if (result != BLOCK_DONE)
		errx(EXIT_FAILURE, "block %llu failed; see the server's messages", block);
}

/* One registration serves all blocks, and outlives connections and servers. */
static void lend_buffer(struct client *client, unsigned int rights)
{
	int error = rdsx_register(client->fd, client->data, BLOCK_BYTES, rights, &client->cookie);

	if (error == -EOPNOTSUPP)
		errx(EXIT_FAILURE, "loopback has no RDMA; give the address of an RDMA device");
	if (error == -ENOMEM || error == -EPERM)
		errx(EXIT_FAILURE, "cannot pin the buffer; raise 'ulimit -l'");
	check(error, "register the buffer");
}

/* A short last block leaves the rest of the server's as it was. */
static void put(struct client *client, __u64 block)
{
	lend_buffer(client, RDSX_REGION_READ_ONLY);
	while (!feof(stdin)) {
		size_t length;

		check(rdsx_sync(client->fd, client->cookie, 0, BLOCK_BYTES, RDSX_SYNC_FOR_CPU),
		      "take the buffer back");
		length = fread(client->data, 1, BLOCK_BYTES, stdin);
		if (ferror(stdin))
			err(EXIT_FAILURE, "cannot read standard input");
		if (length)
			move_block(client, BLOCK_PUT, block++, length);
	}
}

static void get(struct client *client, __u64 block, __u32 count)
{
	lend_buffer(client, RDSX_REGION_WRITE_ONLY);
	while (count--) {
		/* The reply comes with the Write, and so gives the buffer back. */
		move_block(client, BLOCK_GET, block++, BLOCK_BYTES);
		if (!fwrite(client->data, BLOCK_BYTES, 1, stdout) || fflush(stdout))
			err(EXIT_FAILURE, "cannot write standard output");
	}
}

static void show_synopsis(void)
{
	errx(EXIT_USAGE,
	     "usage: block-client [-t SECONDS] LOCAL SERVER PORT {put FIRST | get FIRST COUNT}");
}

int main(int argc, char **argv)
{
	static struct client client;
	__u32 first, count;
	bool getting;
	int option;

	client.timeout_s = 300;
	while ((option = getopt(argc, argv, ":t:")) != -1) {
		if (option != 't')
			show_synopsis();
		client.timeout_s = parse_number("-t", optarg, 1, 86400);
	}
	argc -= optind;
	argv += optind;
	getting = argc == 6 && !strcasecmp(argv[3], "get");
	if (!getting && (argc != 5 || strcasecmp(argv[3], "put")))
		show_synopsis();
	client.server = parse_address("SERVER", argv[1], parse_port(argv[2]));
	first = parse_number("FIRST", argv[4], 0, UINT32_MAX);
	count = getting ? parse_number("COUNT", argv[5], 0, UINT32_MAX) : 0;

	/* Replies to an earlier client that had our port must not match. */
	if (getentropy(&client.id, sizeof(client.id)))
		err(EXIT_FAILURE, "cannot draw an id");
	client.fd = open_client(argv[0], &client.server);
	if (getting)
		get(&client, first, count);
	else
		put(&client, first);
	return EXIT_SUCCESS;
}
