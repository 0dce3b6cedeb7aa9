// SPDX-License-Identifier: GPL-2.0-only
/* Programs that do not wait in a call on the socket: io_uring and O_ASYNC. */
#include <fcntl.h>
#include <liburing.h>
#include <pthread.h>
#include <signal.h>

#include "fixture.h"
#include "region.h"
#include "spec.h"

#define BUFFERS		8
#define BUFFER_BYTES	512
#define NO_CMSG		0

struct result {
	int res;
	unsigned int flags;
};

/* It lasts as long as the process: its teardown would interrupt meet(). */
static struct io_uring ring;
static __u8 *buffers;
static struct msghdr layout = {
	.msg_namelen = sizeof(struct sockaddr_in),
	.msg_controllen = 256,
};

/* Deferred, or a request that becomes ready would interrupt meet() too. */
static void open_ring(void)
{
	errno = -io_uring_queue_init(BUFFERS, &ring,
				     IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);
	if (errno == EINVAL)
		errno = -io_uring_queue_init(BUFFERS, &ring, 0);
	if (errno)
		fail("no io_uring: see the sysctl kernel.io_uring_disabled");
}

/* Linux 6.1 is the first that defers, and 6.0 the first with multishot recvmsg. */
static void open_ring_for_multishot(void)
{
	open_ring();
	skip_unless(ring.flags & IORING_SETUP_DEFER_TASKRUN,
		    "the io_uring of Linux 6.1, with multishot recvmsg");
}

static void *meet_in_thread(void *unused)
{
	meet();
	return unused;
}

/* A ring that cannot defer interrupts only the thread that has submitted. */
static void meet_beside_request(void)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, meet_in_thread, NULL));
	CHECK(!pthread_join(thread, NULL));
}

static struct result next_result(void)
{
	struct __kernel_timespec limit = { WAIT_SECONDS, 0 };
	struct io_uring_cqe *entry;
	struct result result;

	CHECK_EQ(io_uring_wait_cqe_timeout(&ring, &entry, &limit), 0);
	result = (struct result){ entry->res, entry->flags };
	io_uring_cqe_seen(&ring, entry);
	return result;
}

static void start_multishot(const struct link *link)
{
	struct io_uring_sqe *request;

	buffers = new_pages(BUFFERS * BUFFER_BYTES);
	memset(buffers, 0xff, BUFFERS * BUFFER_BYTES);
	io_uring_prep_provide_buffers(io_uring_get_sqe(&ring), buffers, BUFFER_BYTES, BUFFERS,
				      0, 0);
	CHECK_EQ(io_uring_submit(&ring), 1);
	CHECK_GE(next_result().res, 0);

	request = io_uring_get_sqe(&ring);
	io_uring_prep_recvmsg_multishot(request, link->fd, &layout, 0);
	request->flags |= IOSQE_BUFFER_SELECT;
	request->buf_group = 0;
	CHECK_EQ(io_uring_submit(&ring), 1);
}

static struct io_uring_recvmsg_out *next_shot(bool goes_on)
{
	struct result result = next_result();
	__u8 *buffer = buffers + (result.flags >> IORING_CQE_BUFFER_SHIFT) * BUFFER_BYTES;

	CHECK_GE(result.res, 1);
	CHECK_EQ(!!(result.flags & IORING_CQE_F_MORE), goes_on);
	CHECK(io_uring_recvmsg_validate(buffer, result.res, &layout));
	return (void *)buffer;
}

/* Only a datagram has an address, and no control message. */
static void expect_zero_byte(unsigned int flags, int cmsg_type)
{
	struct io_uring_recvmsg_out *shot = next_shot(true);
	struct cmsghdr *cmsg = io_uring_recvmsg_cmsg_firsthdr(shot, &layout);

	CHECK_EQ(cmsg ? cmsg->cmsg_type : NO_CMSG, cmsg_type);
	CHECK_EQ(shot->namelen, cmsg ? 0 : sizeof(struct sockaddr_in));
	CHECK_EQ(shot->flags, flags);
	CHECK_EQ(shot->payloadlen, 1);
	CHECK_EQ(*(__u8 *)io_uring_recvmsg_payload(shot, &layout), 0);
}

static void send_for_a_status(const struct link *link)
{
	struct rdsx_send_args args = { .flags = RDSX_SEND_NOTIFY_ME };
	struct message message;

	note_init(&message, link);
	message_add(&message, RDSX_CMSG_SEND_STATUS, &args, sizeof(args));
	CHECK_EQ(sendmsg(link->fd, &message.header, 0), NOTE_SIZE);
}

PAIR_TEST(option_marks_an_empty_datagram)
{
	struct link link = { .fd = rds_socket() };
	struct received got;

	need_rdsx_pair();
	CHECK_EQ(get_option(link.fd, SOL_RDS, RDSX_SO_IO_URING), 0);
	CHECK_ERRNO(setsockopt(link.fd, SOL_RDS, RDSX_SO_IO_URING, "\1", 1), EINVAL);
	set_option(&link, SOL_RDS, RDSX_SO_IO_URING, 1);
	CHECK(!try_bind(link.fd, name_of("127.0.0.1", 0)));
	link.peer = own_name(link.fd).v4;

	for (int on = 1; on >= 0; on--) {
		CHECK_EQ(get_option(link.fd, SOL_RDS, RDSX_SO_IO_URING), on);
		send_datagram(&link, 0, 0);
		CHECK_EQ(receive(link.fd, &got, MSG_PEEK), on);
		CHECK_EQ(receive(link.fd, &got, 0), on);
		CHECK_EQ(got.header.msg_flags, on ? RDSX_MSG_EMPTY : 0);
		expect_nothing(&link);
		set_option(&link, SOL_RDS, RDSX_SO_IO_URING, 0);
	}
}

PAIR_TEST(datagram_that_is_cut_to_nothing_is_not_marked_empty)
{
	struct msghdr header = {};
	struct link link;

	need_rdsx_pair();
	link = memory_link("127.0.0.1");
	link.peer = link.self;
	set_option(&link, SOL_RDS, RDSX_SO_IO_URING, 1);
	send_datagram(&link, 100, 0);
	CHECK_EQ(recvmsg(link.fd, &header, 0), 0);
	CHECK_EQ(header.msg_flags, MSG_TRUNC);
}

PAIR_TEST(multishot_ends_without_the_option)
{
	struct link link = connected_link();

	open_ring_for_multishot();
	if (pair.a) {
		send_datagram(&link, 10, 0);
		send_datagram(&link, 0, 0);
		return;
	}
	start_multishot(&link);
	CHECK_EQ(next_shot(true)->payloadlen, 10);
	CHECK_EQ(next_shot(false)->payloadlen, 0);
}

static void expect_own_notifications(const struct link *link)
{
	struct rdsx_peer_args peer = { .flags = RDSX_PEER_EVENTS };

	send_for_a_status(link);
	expect_zero_byte(RDSX_MSG_EMPTY, RDS_CMSG_RDMA_STATUS);

	set_option(link, SOL_SOCKET, SO_ZEROCOPY, 1);
	CHECK_EQ(try_datagram(link, NOTE_SIZE, 0, MSG_ZEROCOPY), NOTE_SIZE);
	expect_zero_byte(RDSX_MSG_EMPTY, RDS_CMSG_ZCOPY_COMPLETION);

	memcpy(&peer.addr, &link->peer, sizeof(link->peer));
	CHECK(!setsockopt(link->fd, SOL_RDS, RDSX_SO_PEER, &peer, sizeof(peer)));
	expect_zero_byte(RDSX_MSG_EMPTY, RDSX_CMSG_PEER_EVENT);
}

PAIR_TEST(multishot_goes_on_with_the_option)
{
	struct region region = rdsx_offer(PAGE, RDSX_REGION_EVENTS);
	const struct link *link = &region.link;

	open_ring_for_multishot();
	if (pair.a) {
		meet();
		CHECK(!try_transfer(&region, 0, 1, WRITE | IMMEDIATE, 0));
		meet();
		send_datagram(link, 0, 0);
		/* That pattern begins with a zero byte. */
		send_datagram(link, 1, 0);
		return;
	}
	set_option(link, SOL_RDS, RDSX_SO_IO_URING, 1);
	start_multishot(link);
	expect_own_notifications(link);
	meet();
	expect_zero_byte(RDSX_MSG_EMPTY, RDSX_CMSG_REGION_EVENT);
	meet();
	expect_zero_byte(RDSX_MSG_EMPTY, NO_CMSG);
	expect_zero_byte(0, NO_CMSG);
}

static void submit_note(const struct link *link)
{
	static struct message message;

	note_init(&message, link);
	io_uring_prep_sendmsg(io_uring_get_sqe(&ring), link->fd, &message.header, 0);
	CHECK_EQ(io_uring_submit_and_get_events(&ring), 1);
}

PAIR_TEST(send_waits_for_a_congested_port_with_the_option)
{
	struct link link;

	need_rdsx_pair();
	link = congested_link();
	if (pair.b) {
		meet();
		/* What has filled the port comes first. */
		while (take(&link, DATAGRAM).length != NOTE_SIZE)
			continue;
		return;
	}
	open_ring();
	submit_note(&link);
	CHECK_EQ(next_result().res, -ENOBUFS);

	set_option(&link, SOL_RDS, RDSX_SO_IO_URING, 1);
	submit_note(&link);
	CHECK_EQ(io_uring_cq_ready(&ring), 0);
	meet_beside_request();
	CHECK_EQ(next_result().res, NOTE_SIZE);
}

/* The first attempt has read the payload when it meets the limit on regions. */
PAIR_TEST(send_that_is_tried_again_has_its_payload)
{
	struct region held = rdsx_offer(PAGE, 0);
	struct rds_get_mr_args args = { .vec = { (uintptr_t)new_pages(PAGE), PAGE } };
	static struct message message;

	if (pair.a) {
		CHECK_EQ(take(&held.link, DATAGRAM).length, NOTE_SIZE);
		return;
	}
	set_tunable("socket_regions", 1);
	open_ring();
	note_init(&message, &held.link);
	message_add(&message, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	io_uring_prep_sendmsg(io_uring_get_sqe(&ring), held.link.fd, &message.header, 0);
	CHECK_EQ(io_uring_submit_and_get_events(&ring), 1);
	CHECK_EQ(io_uring_cq_ready(&ring), 0);
	CHECK(!try_free(&held, 0));
	CHECK_EQ(next_result().res, NOTE_SIZE);
}

/* Or io_uring would spin. Nothing is read, so only the time brings it back. */
PAIR_TEST(congested_port_withholds_pollout_for_a_while)
{
	struct link link, senders[2];

	need_rdsx_pair();
	link = congested_link();
	if (pair.b)
		return;
	for (int monitor = 0; monitor <= 1; monitor++) {
		senders[monitor] = sibling_link(&link);
		set_option(&senders[monitor], SOL_RDS, RDS_CONG_MONITOR, monitor);
		set_option(&senders[monitor], SOL_RDS, RDSX_SO_IO_URING, 1);
		CHECK_ERRNO(try_datagram(&senders[monitor], 1, 0, MSG_DONTWAIT), EAGAIN);
		CHECK_EQ(poll_link(&senders[monitor], POLLOUT, 0), 0);
	}
	for (int monitor = 0; monitor <= 1; monitor++)
		CHECK_EQ(poll_link(&senders[monitor], POLLOUT, WAIT_SECONDS * 1000), POLLOUT);
}

static sigset_t sigio;

/* For this thread alone, which blocks the signal until it asks for it. */
static struct link signalling_link(void)
{
	struct f_owner_ex owner = { F_OWNER_TID, gettid() };
	struct link link;

	need_rdsx_pair();
	link = connected_link();
	settle(&link);
	sigemptyset(&sigio);
	sigaddset(&sigio, SIGIO);
	CHECK(!pthread_sigmask(SIG_BLOCK, &sigio, NULL));
	CHECK(!fcntl(link.fd, F_SETOWN_EX, &owner));
	CHECK(!fcntl(link.fd, F_SETFL, O_ASYNC));
	return link;
}

static bool is_signalled(int seconds)
{
	return sigtimedwait(&sigio, NULL, &(struct timespec){ seconds, 0 }) == SIGIO;
}

static void expect_signal_for(const struct link *link, int event)
{
	CHECK(is_signalled(WAIT_SECONDS));
	CHECK_EQ(poll_link(link, event, 0), event);
}

PAIR_TEST(sigio_tells_of_each_arrival)
{
	struct link link = signalling_link();

	for (int i = 0; i < 3; i++) {
		CHECK(!is_signalled(0));
		meet();
		if (pair.a) {
			send_datagram(&link, 100, i);
		} else {
			expect_signal_for(&link, POLLIN);
			expect_datagram(&link, 100, i);
		}
	}
	if (pair.b)
		return;
	send_for_a_status(&link);
	expect_signal_for(&link, POLLIN);
	take(&link, STATUS);
}

PAIR_TEST(sigio_tells_of_room)
{
	const size_t limit = 8 * KIB;
	struct link link = signalling_link();

	need_netem();
	if (pair.b)
		return;
	set_option(&link, SOL_SOCKET, SO_SNDBUF, limit);
	cut_link();
	send_datagram(&link, limit, 0);
	CHECK_ERRNO(try_datagram(&link, 1, 0, MSG_DONTWAIT), EAGAIN);
	CHECK(!is_signalled(0));
	restore_link();
	expect_signal_for(&link, POLLOUT);
}

TEST_HARNESS_MAIN
