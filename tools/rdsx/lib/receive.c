// SPDX-License-Identifier: GPL-2.0-only
/* Waiting for datagrams and notifications. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <time.h>

#include "../librdsx.h"

/* How many arrivals one system call brings. Each needs its room on the stack. */
#define RECEIVE_BATCH	16

struct envelope {
	size_t control[RDSX_CONTROL_BYTES / sizeof(size_t)];	/* aligned as a struct cmsghdr */
	union rdsx_address from;
};

static int64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t rdsx_now_ms(void)
{
	return now_us() / 1000;
}

static struct msghdr header_for(struct envelope *envelope, const struct iovec *vectors,
				size_t count)
{
	return (struct msghdr){
		.msg_name = &envelope->from,
		.msg_namelen = sizeof(envelope->from),
		.msg_iov = (struct iovec *)vectors,
		.msg_iovlen = count,
		.msg_control = envelope->control,
		.msg_controllen = sizeof(envelope->control),
	};
}

/* These three return how many of @headers they have filled. */

static int receive_once(int fd, struct mmsghdr *headers, unsigned int count, int flags)
{
	ssize_t result;

	if (count > 1)
		result = recvmmsg(fd, headers, count, flags | MSG_TRUNC | MSG_WAITFORONE, NULL);
	else
		result = recvmsg(fd, &headers->msg_hdr, flags | MSG_TRUNC);
	if (result < 0)
		return -errno;
	if (count > 1)
		return result;
	headers->msg_len = result;
	return 1;
}

/* @busy_us is SO_BUSY_POLL. @signals is the mask to sleep with, or NULL for the present one. */
static int wait_and_receive(int fd, struct mmsghdr *headers, unsigned int count, int flags,
			    int timeout_ms, int busy_us, const sigset_t *signals)
{
	struct pollfd readable = { .fd = fd, .events = POLLIN };
	int64_t start = now_us(), waited_us = 0;
	int got;

	/* A congestion map makes poll() report input that is not there. */
	do {
		int64_t left_us = timeout_ms * 1000LL - waited_us;
		struct timespec left = { left_us / 1000000, left_us % 1000000 * 1000 };

		if (timeout_ms > 0 && left_us <= 0)
			return -ETIMEDOUT;
		if (waited_us >= busy_us &&
		    ppoll(&readable, 1, timeout_ms < 0 ? NULL : &left, signals) < 0)
			return -errno;
		got = receive_once(fd, headers, count, flags | MSG_DONTWAIT);
		waited_us = now_us() - start;
	} while (got == -EAGAIN);
	return got;
}

static int receive_within(int fd, struct mmsghdr *headers, unsigned int count, int flags,
			  int timeout_ms)
{
	int got = receive_once(fd, headers, count, flags | (timeout_ms < 0 ? 0 : MSG_DONTWAIT));
	socklen_t size = sizeof(int);
	sigset_t all, signals;
	int busy_us = 0;

	if (got != -EAGAIN || !timeout_ms)
		return got == -EAGAIN ? -ETIMEDOUT : got;

	/* poll() does not poll the device, and a receive that may not block does so once. */
	getsockopt(fd, SOL_SOCKET, SO_BUSY_POLL, &busy_us, &size);
	if (!busy_us)
		return wait_and_receive(fd, headers, count, flags, timeout_ms, 0, NULL);
	/* A handler that ran while we spin would not end the sleep that follows. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &signals);
	got = wait_and_receive(fd, headers, count, flags, timeout_ms, busy_us, &signals);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	return got;
}

int rdsx_collect_vectors(int fd, const struct iovec *vectors, size_t count, int flags,
			 struct rdsx_arrival *arrival, int timeout_ms)
{
	struct envelope envelope;
	struct mmsghdr header;
	int got;

	if (flags & ~MSG_PEEK)
		return -EINVAL;
	header.msg_hdr = header_for(&envelope, vectors, count);
	got = receive_within(fd, &header, 1, flags, timeout_ms);
	return got < 0 ? got : rdsx_decode(&header.msg_hdr, header.msg_len, arrival);
}

int rdsx_collect(int fd, void *buffer, size_t size, struct rdsx_arrival *arrival, int timeout_ms)
{
	return rdsx_collect_vectors(fd, &(struct iovec){ buffer, size }, 1, 0, arrival, timeout_ms);
}

int rdsx_collect_batch(int fd, const struct iovec *buffers, struct rdsx_arrival *arrivals,
		       unsigned int count, int timeout_ms)
{
	struct envelope envelopes[RECEIVE_BATCH];
	struct mmsghdr headers[RECEIVE_BATCH];
	int got;

	if (!count)
		return 0;
	if (count > RECEIVE_BATCH)
		count = RECEIVE_BATCH;
	for (unsigned int i = 0; i < count; i++)
		headers[i].msg_hdr = header_for(&envelopes[i], &buffers[i], 1);
	got = receive_within(fd, headers, count, 0, timeout_ms);
	/* An envelope holds whatever comes, so this cannot fail. */
	for (int i = 0; i < got; i++)
		rdsx_decode(&headers[i].msg_hdr, headers[i].msg_len, &arrivals[i]);
	return got;
}
