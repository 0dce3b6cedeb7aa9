// SPDX-License-Identifier: GPL-2.0-only
/*
 * Serves a file in blocks of 64 KiB, to anyone who asks; see block.h.
 *
 *	truncate -s 64M disk.img
 *	block-server 10.0.0.2 4000 disk.img
 *
 * A request that cannot be finished gets no reply, and its client asks again.
 */
#include <fcntl.h>
#include <unistd.h>

#include "block.h"

#define OPERATION_TIMEOUT_MS 10000

struct server {
	int requests;	/* the socket that clients know */
	int transfers;	/* another, so that waiting for a status reads no request */
	int file;
	__u64 blocks;
	__u8 data[BLOCK_BYTES];
};

/* A request, in this host's byte order. */
struct job {
	union rdsx_address client;
	rds_rdma_cookie_t cookie;
	__u64 id, block, checksum;
	__u32 length, verb;
};

static void complain(const struct job *job, const char *what, const char *why)
{
	warnx("%s: block %llu: %s: %s", name_of(&job->client), job->block, what, why);
}

/* Only one operation is in flight, so the next status is its own. */
static int await_status(struct server *server, const union rdsx_address *client)
{
	struct rdsx_arrival arrival;

	for (;;) {
		__s64 deadline = rdsx_now_ms() + OPERATION_TIMEOUT_MS;

		while (receive_by(server->transfers, NULL, 0, &arrival, deadline))
			if (arrival.kind == RDSX_ITEM_STATUSES)
				return arrival.statuses[0].status;
		/* An operation would wait for a dead host for ever. This ends it. */
		check(rdsx_cancel(server->transfers, client), "cancel an operation");
	}
}

/* Reads the client's buffer, or writes it with @reply behind. True on success. */
static bool transfer(struct server *server, const struct job *job,
		     const struct block_reply *reply)
{
	struct rdsx_request operation = {
		.kind = reply ? RDSX_WRITE : RDSX_READ,
		.flags = RDSX_NOTIFY | (reply ? 0 : RDSX_SILENT),
		.to = &job->client,
		.data = reply,
		.length = reply ? sizeof(*reply) : 0,
		.cookie = job->cookie,
		.local = server->data,
		.local_length = job->length,
	};
	/* A client that does not read must not stop the others. */
	int status, error = rdsx_submit(server->transfers, &operation, MSG_DONTWAIT);

	if (error) {
		complain(job, "cannot start RDMA", strerror(-error));
		return false;
	}
	/* Until then, server->data is the kernel's. */
	status = await_status(server, &job->client);
	if (status != RDS_RDMA_SUCCESS)
		complain(job, "RDMA failed", rdsx_status_name(status));
	return status == RDS_RDMA_SUCCESS;
}

static void answer(struct server *server, const struct job *job, enum block_result result)
{
	struct block_reply reply = { job->id, htole64(result) };
	struct rdsx_request datagram = {
		.to = &job->client, .data = &reply, .length = sizeof(reply),
	};
	int error = rdsx_submit(server->transfers, &datagram, MSG_DONTWAIT);

	if (error)
		complain(job, "cannot reply", strerror(-error));
}

/* Given what pread() or pwrite() returned. */
static bool file_failed(struct server *server, const struct job *job, ssize_t done)
{
	if (done == (ssize_t)job->length)
		return false;
	complain(job, "the file failed", done < 0 ? strerror(errno) : "cut short");
	answer(server, job, BLOCK_IO_ERROR);
	return true;
}

static void get(struct server *server, const struct job *job)
{
	ssize_t done = pread(server->file, server->data, job->length, job->block * BLOCK_BYTES);
	struct block_reply reply = { job->id, htole64(BLOCK_DONE) };

	/* The reply arrives only if all of the Write has, and syncs it. */
	if (!file_failed(server, job, done))
		transfer(server, job, &reply);
}

static void put(struct server *server, const struct job *job)
{
	ssize_t done;

	if (!transfer(server, job, NULL))
		return;
	/* The key of a client that has gone can come to mean other memory. */
	if (block_checksum(server->data, job->length) != job->checksum) {
		complain(job, "not stored", "wrong checksum");
		return;
	}
	done = pwrite(server->file, server->data, job->length, job->block * BLOCK_BYTES);
	if (!file_failed(server, job, done))
		answer(server, job, BLOCK_DONE);
}

/* Returns false if what came is not a request. */
static bool receive_job(struct server *server, struct job *job)
{
	struct block_request request;
	struct rdsx_arrival arrival;

	check(rdsx_collect(server->requests, &request, sizeof(request), &arrival, -1), "receive");
	if (arrival.length != sizeof(request) || !arrival.cookie)
		return false;
	*job = (struct job) {
		.client = arrival.from,
		.cookie = arrival.cookie,
		.id = request.id,
		.block = le64toh(request.block),
		.checksum = le64toh(request.checksum),
		.length = le32toh(request.length),
		.verb = le32toh(request.verb),
	};
	return job->length && job->length <= BLOCK_BYTES &&
	       (job->verb == BLOCK_GET || job->verb == BLOCK_PUT);
}

static void serve_one(struct server *server)
{
	struct job job;

	if (!receive_job(server, &job))
		warnx("ignored a datagram that is not a request");
	else if (job.block >= server->blocks)
		answer(server, &job, BLOCK_PAST_END);
	else if (job.verb == BLOCK_GET)
		get(server, &job);
	else
		put(server, &job);
}

static void open_file(struct server *server, const char *path)
{
	off_t size;

	/* A block that has been confirmed must outlive this host. */
	server->file = open(path, O_RDWR | O_DSYNC);
	size = server->file < 0 ? -1 : lseek(server->file, 0, SEEK_END);
	if (size < 0)
		err(EXIT_FAILURE, "cannot open FILE");
	if (!size || size % BLOCK_BYTES)
		errx(EXIT_FAILURE, "FILE must hold whole blocks; try 'truncate -s 64M FILE'");
	server->blocks = size / BLOCK_BYTES;
}

int main(int argc, char **argv)
{
	static struct server server;
	union rdsx_address local;

	if (argc != 4)
		errx(EXIT_USAGE, "usage: block-server LOCAL PORT FILE");
	local = parse_address("LOCAL", argv[1], parse_port(argv[2]));
	open_file(&server, argv[3]);
	server.requests = open_socket(local);
	rdsx_address_set_port(&local, 0);
	server.transfers = open_socket(local);

	warnx("serving %llu blocks", server.blocks);
	for (;;)
		serve_one(&server);
}
