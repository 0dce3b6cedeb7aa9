// SPDX-License-Identifier: GPL-2.0-only
/* A fixed number of operations between two addresses of one host, on either module. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "librdsx.h"

#define SOCKET_BUFFER	(2 << 20)
#define NOTE_BYTES	64
#define MAX_BYTES	65536
#define HUGE_PAGE	(2UL << 20)
/* A prime, so that one Read is far from the last, and all pages get theirs. */
#define STRIDE		7919

struct end {
	int fd;
	struct sockaddr_in self, peer;
};

static unsigned long size, count;
/* Each starts with the number of the operation that it belongs to. */
static unsigned long note[NOTE_BYTES / sizeof(long)];
static alignas(4096) unsigned long data[MAX_BYTES / sizeof(long)];

static void check(int result, const char *what)
{
	if (result < 0)
		errx(1, "%s: %s", what, strerror(-result));
}

static struct end open_end(const char *address)
{
	struct end end = { .self.sin_family = AF_INET };
	int bytes = SOCKET_BUFFER;

	if (inet_pton(AF_INET, address, &end.self.sin_addr) != 1)
		errx(2, "'%s' is no IPv4 address", address);
	end.fd = rdsx_open(&end.self);
	check(end.fd, "open a socket");
	if (setsockopt(end.fd, SOL_SOCKET, SO_SNDBUFFORCE, &bytes, sizeof(bytes)) ||
	    setsockopt(end.fd, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof(bytes)))
		err(1, "size a socket's buffers");
	return end;
}

static struct rdsx_message numbered(const struct end *end, unsigned long *payload,
				    size_t length, unsigned long number)
{
	*payload = number;
	return (struct rdsx_message){ &end->peer, payload, length, 0 };
}

static void put(const struct end *end, unsigned long *payload, size_t length,
		unsigned long number)
{
	struct rdsx_message message = numbered(end, payload, length, number);

	check(rdsx_send(end->fd, &message), "send");
}

/* One blocking call. Returns the cookie that came with the datagram, or 0. */
static rds_rdma_cookie_t get(const struct end *end, unsigned long *payload, size_t length,
			     unsigned long number)
{
	struct {
		struct cmsghdr header;
		rds_rdma_cookie_t cookie;
	} control = {};
	struct iovec vector = { payload, length };
	struct msghdr header = {
		.msg_iov = &vector, .msg_iovlen = 1,
		.msg_control = &control, .msg_controllen = sizeof(control),
	};

	if (recvmsg(end->fd, &header, 0) != (ssize_t)length || *payload != number)
		errx(1, "datagram %lu has not come", number);
	return control.cookie;
}

static void stream(const struct end *end, bool client)
{
	for (unsigned long i = 1; i <= count; i++) {
		if (client)
			put(end, data, size, i);
		else
			get(end, data, size, i);
	}
}

static void round_trips(const struct end *end, bool client)
{
	for (unsigned long i = 1; i <= count; i++) {
		if (client)
			put(end, data, size, i);
		get(end, data, size, i);
		if (!client)
			put(end, data, size, i);
	}
}

static void answer_with_writes(const struct end *end)
{
	struct rdsx_operation write = {
		.local = data, .length = size, .flags = RDS_RDMA_READWRITE,
	};

	for (unsigned long i = 1; i <= count; i++) {
		struct rdsx_message reply;

		write.cookie = get(end, note, NOTE_BYTES, i) ?: write.cookie;
		reply = numbered(end, note, NOTE_BYTES, i);
		*data = i;
		check(rdsx_post(end->fd, &reply, &write), "post a Write");
	}
}

/* Without RDS_RDMA_USE_ONCE in @flags, only the first request brings a region. */
static void ask_for_writes(const struct end *end, unsigned int flags)
{
	for (unsigned long i = 1; i <= count; i++) {
		struct rdsx_message request = numbered(end, note, NOTE_BYTES, i);
		int result;

		if (i > 1 && !flags)
			result = rdsx_send(end->fd, &request);
		else	/* Mainline's pool of MRs can run dry. */
			while ((result = rdsx_send_map(end->fd, &request, data, size, flags,
						       NULL)) == -EAGAIN)
				usleep(100);
		check(result, "send a request");
		get(end, note, NOTE_BYTES, i);
		if (*data != i)
			errx(1, "Write %lu has not come", i);
	}
}

/* Reads of one page after another, all over a region of the server's socket. */
static void read_all_over(const struct end *client, const struct end *server, size_t length)
{
	struct rdsx_operation read = {
		.local = data, .length = size, .flags = RDS_RDMA_SILENT | RDS_RDMA_NOTIFY_ME,
	};
	struct rdsx_message nothing = { .to = &client->peer };
	unsigned long pages = length / size;
	char *region = aligned_alloc(HUGE_PAGE, length);
	struct rdsx_item item;

	if (!region)
		err(1, "allocate a region");
	for (unsigned long page = 0; page < pages; page++)
		memcpy(region + page * size, &page, sizeof(page));
	check(rdsx_register(server->fd, region, length, 0, &read.cookie), "register");
	for (unsigned long i = 0; i < count; i++) {
		read.offset = i * STRIDE % pages * size;
		check(rdsx_post(client->fd, &nothing, &read), "post a Read");
		check(rdsx_receive(client->fd, NULL, 0, &item, -1), "receive");
		if (item.count != 1 || item.statuses[0].status || *data != read.offset / size)
			errx(1, "Read %lu has not come", i);
	}
}

static void run(const char *work, const struct end *end, bool client)
{
	if (!strcmp(work, "stream"))
		stream(end, client);
	else if (!strcmp(work, "round_trip"))
		round_trips(end, client);
	else if (strcmp(work, "fresh_region") && strcmp(work, "kept_region"))
		errx(2, "there is no work called '%s'", work);
	else if (client)
		ask_for_writes(end, strcmp(work, "fresh_region") ? 0 : RDS_RDMA_USE_ONCE);
	else
		answer_with_writes(end);
}

int main(int argc, char **argv)
{
	struct end client, server;
	int status;
	pid_t pid;

	if (argc == 6) {
		size = strtoul(argv[2], NULL, 10);
		count = strtoul(argv[3], NULL, 10);
	}
	if (size < sizeof(*data) || size > MAX_BYTES || !count)
		errx(2, "usage: load WORK BYTES COUNT CLIENT SERVER");
	client = open_end(argv[4]);
	server = open_end(argv[5]);
	client.peer = server.self;
	server.peer = client.self;

	if (!strcmp(argv[1], "small_reads") || !strcmp(argv[1], "large_reads")) {
		read_all_over(&client, &server, *argv[1] == 's' ? 1UL << 20 : 1UL << 30);
		return 0;
	}

	/* Both keep both sockets, so none closes before the other side is done. */
	pid = fork();
	if (pid < 0)
		err(1, "fork");
	if (!pid && prctl(PR_SET_PDEATHSIG, SIGKILL))
		err(1, "prctl");
	run(argv[1], pid ? &client : &server, pid);
	return pid && (waitpid(pid, &status, 0) < 0 || status);
}
