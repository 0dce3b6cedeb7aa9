// SPDX-License-Identifier: GPL-2.0-only
/*
 * Datagrams from the socket of the operations to two ports. Their receivers have
 * the kernel note when each came, which shows the order across both ports.
 */
#include <err.h>
#include <errno.h>
#include <string.h>
#include <sys/time.h>

#include "worker.h"

#define TWIN_BURST	3

int twin_open(struct in_addr host, unsigned int port)
{
	int fd = open_socket(host, port), on = 1;

	if (setsockopt(fd, SOL_SOCKET, SO_TIMESTAMP, &on, sizeof(on)))
		err(1, "asking for time stamps");
	return fd;
}

/*
 * Only what goes to a congested port may be overtaken. With one burst for each
 * operation, too little is under way to congest these.
 */
void twins_send(const struct worker *worker)
{
	for (int left = TWIN_BURST; left; left--) {
		struct header filler = { .type = FILLER };
		struct rdsx_message message = plain_compose(worker, filler, unique_length());
		unsigned int twin = random_below(TWINS);
		struct sockaddr_in to = worker->partner;

		to.sin_port = htons(ntohs(to.sin_port) + FIRST_TWIN + twin);
		message.to = &to;
		if (was_taken(rdsx_send(worker->operations_fd, &message), "sending to a twin"))
			log_add(LOG_TWIN_SENT, twin, message.length,
				checksum(message.data, message.length), worker->host->epoch);
	}
}

void twin_receive(const struct worker *worker, unsigned int twin)
{
	static __u8 payload[MAX_BYTES];
	struct iovec vector = { payload, sizeof(payload) };
	struct timeval came;
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(came))];
	} control;

	for (;;) {
		struct msghdr header = {
			.msg_iov = &vector,
			.msg_iovlen = 1,
			.msg_control = &control,
			.msg_controllen = sizeof(control),
		};
		ssize_t length = recvmsg(worker->twin_fds[twin], &header, MSG_DONTWAIT);

		if (length < 0 && errno == EAGAIN)
			return;
		if (length < 0)
			err(1, "receiving at a twin");
		if (!CMSG_FIRSTHDR(&header) || control.header.cmsg_level != SOL_SOCKET)
			errx(1, "a datagram has no time stamp");
		memcpy(&came, control.bytes + CMSG_LEN(0), sizeof(came));
		log_add(LOG_TWIN_RECEIVED, twin, length, checksum(payload, length),
			came.tv_sec * 1000000ULL + came.tv_usec);
	}
}
