// SPDX-License-Identifier: GPL-2.0-only
/* Sending plain datagrams. No send blocks: what is refused is tried again later. */
#include <err.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "worker.h"

/* The message is good until the next call. */
struct rdsx_message plain_compose(const struct worker *worker, struct header header,
				  __u32 length)
{
	static __u8 payload[MAX_BYTES];

	header.epoch = worker->host->epoch;
	random_fill(payload, length);
	if (length >= sizeof(header))
		memcpy(payload, &header, sizeof(header));
	return (struct rdsx_message){ &worker->partner, payload, length, MSG_DONTWAIT };
}

/* A full socket, a congested port and a missing device pass. Nothing else may happen. */
bool was_taken(int result, const char *what)
{
	static int last_refusal;

	if (result && result != -EAGAIN && result != -ENOBUFS && result != -ENODEV)
		errx(1, "%s: %s", what, strerror(-result));
	if (result && result != last_refusal)
		log_add(LOG_REFUSED, 0, -result, 0, 0);
	last_refusal = result;
	return !result;
}

bool plain_sent(const struct rdsx_message *message, int result, bool has_cookie)
{
	if (!was_taken(result, "sending a datagram"))
		return false;
	log_add(LOG_SENT, 0, message->length, checksum(message->data, message->length),
		has_cookie);
	return true;
}

bool plain_send(const struct worker *worker, struct header header, __u32 length)
{
	struct rdsx_message message = plain_compose(worker, header, length);

	return plain_sent(&message, rdsx_send(worker->plain_fd, &message), false);
}

/* It is no part of the stream, and may be refused. */
void plain_answer(const struct worker *worker, const struct sockaddr_in *to, __u32 id)
{
	struct header answer = { .type = ANSWER, .id = id };
	struct rdsx_message message = { to, &answer, sizeof(answer), MSG_DONTWAIT };

	was_taken(rdsx_send(worker->plain_fd, &message), "answering");
}

/* No socket can be bound while the address or its device is away. */
void plain_say_farewell(const struct worker *worker)
{
	struct sockaddr_in local = { .sin_family = AF_INET, .sin_addr = worker->host->local };
	static __u32 sockets;
	struct header farewell = { .type = FAREWELL, .id = sockets++ };
	int fd = rdsx_open(&local);

	if (fd < 0)
		return;
	for (int left = 1 + random_below(3); left; left--) {
		__u32 length = unique_length();
		struct rdsx_message message = plain_compose(worker, farewell, length);

		if (was_taken(rdsx_send(fd, &message), "saying farewell"))
			log_add(LOG_LEFT, farewell.id, length, checksum(message.data, length),
				worker->host->epoch);
	}
	if (close(fd))
		err(1, "close");
}
