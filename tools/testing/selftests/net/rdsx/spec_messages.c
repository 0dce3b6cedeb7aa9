// SPDX-License-Identifier: GPL-2.0-only
/* Conformance: sending, receiving, poll and congestion. Also built for 32 bits. */
#include <linux/sockios.h>
#include <linux/time_types.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <time.h>

#include "fixture.h"
#include "region.h"
#include "spec.h"

#define NS_PER_S	1000000000LL
#define FOREVER		(WAIT_SECONDS * 1000)
#define CLEARED		(POLLIN | POLLRDNORM | POLLWRBAND)

/* Mainline gives these two their 64-bit padding in a 32-bit program too. */
union status {
	struct rds_rdma_notify notify;
	__u8 bytes[16];
};

struct latency {
	__u8 count, stages[3];
	__aligned_u64 ns[3];
};

static long long now_ns(clockid_t clock)
{
	struct timespec time;

	CHECK(!clock_gettime(clock, &time));
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* From loopback, so that nothing could leave the host. */
PAIR_TEST(bad_destinations)
{
	static const char * const refused[] = {
		"0.0.0.0", "255.255.255.255", "224.0.0.1", "::", "ff02::1",
		"::ffff:0.0.0.0", "::ffff:224.0.0.1", "fe80::1",
	};
	int v4 = memory_link("127.0.0.1").fd, v6 = bound_socket(name_of("::1", 0));
	union name name = own_name(v6);
	int unbound = rds_socket();

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		CHECK_ERRNO(try_send_to(v4, name_of(refused[i], 9), 1), EINVAL);
		CHECK_ERRNO(try_send_to(unbound, name_of(refused[i], 9), 1), EINVAL);
	}
	CHECK_ERRNO(try_send_to(v4, own_name(v6), 1), EOPNOTSUPP);
	CHECK_ERRNO(try_send_to(v6, own_name(v4), 1), EOPNOTSUPP);
	CHECK_ERRNO(sendto(v6, "", 1, 0, &name.any, sizeof(name.v6) - 1), EINVAL);
	name.any.sa_family = AF_UNIX;
	CHECK_ERRNO(try_send_to(v4, name, 1), EINVAL);
	CHECK_ERRNO(sendto(v4, "", 1, MSG_DONTROUTE, &name.any, sizeof(name)), EOPNOTSUPP);

	CHECK_EQ(try_send_to(v4, mapped_name(own_name(v4).v4), 3), 3);
	expect_from(v4, own_name(v4), 3);
}

PAIR_TEST(default_send_limit)
{
	struct link link = memory_link("127.0.0.1");
	int limit = get_option(link.fd, SOL_SOCKET, SO_SNDBUF) / 2;
	int longest = differs(longest_datagram) ? MIB + PAGE : MIB;

	limit = limit < longest ? limit : longest;
	link.peer = link.self;
	CHECK_ERRNO(try_datagram(&link, limit + 1, 0, 0), EMSGSIZE);
	send_datagram(&link, limit, 0);
	expect_datagram(&link, limit, 0);
}

static void check_sent(ssize_t result, ssize_t wanted, bool works)
{
	if (works)
		CHECK_EQ(result, wanted);
	else
		CHECK_ERRNO(result, EOPNOTSUPP);
}

PAIR_TEST(ways_to_send)
{
	struct link link = open_link();
	__u8 data[10], back[20];
	struct iovec halves[] = { { data, 4 }, { data + 4, 6 } };
	struct msghdr header = { .msg_iov = halves, .msg_iovlen = 2 };
	struct mmsghdr batch[] = { { header, 0 }, { header, 0 } };

	fill(data, 0, sizeof(data), 1);
	CHECK(!try_connect(link.fd, (union name){ .v4 = link.peer }));
	check_sent(send(link.fd, data, 10, MSG_NOSIGNAL), 10, differs(send_flags));
	check_sent(send(link.fd, data, 10, MSG_EOR), 10, differs(send_flags));
	check_sent(send(link.fd, data, 10, MSG_MORE), 10, differs(send_flags));
	check_sent(write(link.fd, data, 10), 10, differs(send_calls));
	check_sent(writev(link.fd, halves, 2), 10, differs(send_calls));
	check_sent(sendmmsg(link.fd, batch, 2, 0), 2, differs(send_calls));
	CHECK_EQ(sendmmsg(link.fd, batch, 1, 0), 1);

	for (int i = pair.peer_rdsx ? 8 : 1; i; i--) {
		CHECK_EQ(read(link.fd, back, sizeof(back)), 10);
		verify(back, 0, 10, 1);
	}
	round_trip(&link);
}

PAIR_TEST(zero_copy_and_foreign_cmsgs)
{
	struct link link = open_link();
	struct message message;
	__u32 cookie = 1;

	CHECK_ERRNO(try_datagram(&link, 1, 0, MSG_ZEROCOPY), EINVAL);
	set_option(&link, SOL_SOCKET, SO_ZEROCOPY, 1);
	check_sent(try_datagram(&link, 1, 0, MSG_ZEROCOPY), 1, differs(zero_copy));
	if (differs(zero_copy))
		expect_completions(&link, 0, 1);
	if (pair.peer_rdsx)
		expect_datagram(&link, 1, 0);
	note_init(&message, &link);
	message_add(&message, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	CHECK_ERRNO(sendmsg(link.fd, &message.header, 0), EINVAL);

	CMSG_FIRSTHDR(&message.header)->cmsg_level = IPPROTO_IP;
	CHECK_EQ(sendmsg(link.fd, &message.header, 0), NOTE_SIZE);
	CMSG_FIRSTHDR(&message.header)->cmsg_len = CMSG_LEN(0) - 1;
	CHECK_ERRNO(sendmsg(link.fd, &message.header, 0), EINVAL);
	take_note(&link);
	round_trip(&link);
}

PAIR_TEST(receive_flags_and_poll_bits)
{
	struct link link = open_link(), unbound = { .fd = rds_socket() };
	struct received got;

	set_option(&unbound, SOL_RDS, RDS_CONG_MONITOR, 1);
	CHECK_EQ(poll_link(&unbound, CLEARED | POLLOUT | POLLWRNORM, 0), POLLOUT | POLLWRNORM);
	expect_nothing(&unbound);

	set_option(&link, SOL_RDS, RDS_CONG_MONITOR, 1);
	send_datagram(&link, 1000, 1);
	send_datagram(&link, 10, 2);
	CHECK_EQ(poll_link(&link, CLEARED, FOREVER), POLLIN | POLLRDNORM);
	CHECK_ERRNO(receive(link.fd, &got, MSG_ERRQUEUE), EAGAIN);
	check_sent(receive(link.fd, &got, MSG_OOB), 0, !differs(receive_oob));
	CHECK_EQ(receive(link.fd, &got, MSG_TRUNC), 1000);
	CHECK_EQ(got.header.msg_flags, MSG_TRUNC);
	verify(got.data, 0, sizeof(got.data), 1);
	CHECK_EQ(receive(link.fd, &got, MSG_WAITALL | MSG_DONTROUTE), 10);
	CHECK_EQ(got.header.msg_flags, 0);
	CHECK_EQ(count_cmsgs(&got), 0);
}

PAIR_TEST(ioctls)
{
	struct link link = open_link();
	int fd = bound_link(pair.local).fd, bytes[2] = { -1, -1 };
	__u8 tos = 0;

	send_datagram(&link, 300, 0);
	await_datagram(&link);
	if (differs(queue_ioctls)) {
		CHECK(!ioctl(link.fd, FIONREAD, bytes));
		CHECK(bytes[0] == 300 && bytes[1] == -1);
		CHECK(!ioctl(fd, FIONREAD, bytes) && !bytes[0]);
		CHECK(!ioctl(fd, SIOCOUTQ, &bytes[1]) && !bytes[1]);
	} else {
		CHECK_ERRNO(ioctl(link.fd, FIONREAD, bytes), ENOTTY);
		CHECK_ERRNO(ioctl(link.fd, SIOCOUTQ, bytes), ENOTTY);
	}

	if (sizeof(long) == 8 || differs(compat_tos)) {
		CHECK(!try_tos(fd, 9));
		CHECK(!ioctl(fd, SIOCRDSGETTOS, &tos) && tos == 9);
	} else {
		CHECK_ERRNO(try_tos(fd, 9), ENOTTY);
	}
}

static long long stamp_ns(struct received *got, int index, int type)
{
	bool micro = type == SO_TIMESTAMP_OLD || type == SO_TIMESTAMP_NEW;
	struct __kernel_old_timespec old;
	struct __kernel_timespec new;

	/* A timeval has the layout of the timespec of its age. */
	if (type == SO_TIMESTAMP_OLD || type == SO_TIMESTAMPNS_OLD) {
		copy_cmsg(got, index, SOL_SOCKET, type, &old, sizeof(old));
		new = (struct __kernel_timespec){ old.tv_sec, old.tv_nsec };
	} else {
		copy_cmsg(got, index, SOL_SOCKET, type, &new, sizeof(new));
	}
	return new.tv_sec * NS_PER_S + new.tv_nsec * (micro ? 1000 : 1);
}

static void check_stamp(int level, int option, int type)
{
	long long before = now_ns(CLOCK_REALTIME) / 1000 * 1000, queued;
	struct link link = open_link();
	struct received got;

	set_option(&link, level, option, 1);
	meet();
	send_datagram(&link, 10, 0);
	await_datagram(&link);
	queued = now_ns(CLOCK_REALTIME);
	CHECK_EQ(receive(link.fd, &got, 0), 10);
	CHECK_EQ(count_cmsgs(&got), 1);
	CHECK_GE(stamp_ns(&got, 0, type), before);
	CHECK_LE(stamp_ns(&got, 0, type), queued);
}

PAIR_TEST(timestamps)
{
	bool ns = differs(timestamp_ns);

	check_stamp(SOL_SOCKET, SO_TIMESTAMP_OLD, SO_TIMESTAMP_OLD);
	check_stamp(SOL_SOCKET, SO_TIMESTAMP_NEW, SO_TIMESTAMP_NEW);
	check_stamp(SOL_RDS, SO_TIMESTAMP_OLD, SO_TIMESTAMP_OLD);
	check_stamp(SOL_RDS, SO_TIMESTAMP_NEW, SO_TIMESTAMP_NEW);
	check_stamp(SOL_SOCKET, SO_TIMESTAMPNS_OLD, ns ? SO_TIMESTAMPNS_OLD : SO_TIMESTAMP_OLD);
	check_stamp(SOL_SOCKET, SO_TIMESTAMPNS_NEW, ns ? SO_TIMESTAMPNS_NEW : SO_TIMESTAMP_NEW);
}

PAIR_TEST(timestamp_must_be_on_throughout)
{
	struct link link = open_link();
	struct received got;

	/* Off when the first is queued, and off when the second is read. */
	for (int on = 1; on >= 0; on--) {
		meet();
		send_datagram(&link, 10, 0);
		await_datagram(&link);
		set_option(&link, SOL_SOCKET, SO_TIMESTAMP_OLD, on);
		CHECK_EQ(receive(link.fd, &got, 0), 10);
		CHECK_EQ(count_cmsgs(&got), 0);
	}
}

static ssize_t receive_with_control(int fd, struct received *got, void *control, size_t size)
{
	received_init(got);
	got->header.msg_control = control;
	got->header.msg_controllen = size;
	return recvmsg(fd, &got->header, 0);
}

PAIR_TEST(bad_control_buffers)
{
	struct link link = open_link();
	struct received got;

	set_option(&link, SOL_SOCKET, SO_TIMESTAMP_OLD, 1);
	meet();
	for (int length = 1; length <= 3; length++)
		send_datagram(&link, length, 0);
	CHECK_EQ(receive_with_control(link.fd, &got, NULL, 0), 1);
	CHECK_EQ(got.header.msg_flags, MSG_CTRUNC);
	CHECK_ERRNO(receive_with_control(link.fd, &got, forbidden_page(), 64), EFAULT);
	CHECK_EQ(receive(link.fd, &got, 0), differs(bad_control) ? 2 : 3);
}

PAIR_TEST(cookie_timestamp_and_latency)
{
	const struct rds_rx_trace_so stages = { 3, { 2, 0, 1 } };
	struct region region = new_region(connected_link(), 0, PAGE);
	rds_rdma_cookie_t cookie;
	struct rds_cmsg_rx_trace native;
	struct latency latency;
	struct received got;

	set_option(&region.link, SOL_SOCKET, SO_TIMESTAMP_OLD, 1);
	CHECK(!setsockopt(region.link.fd, SOL_RDS, SO_RDS_MSG_RXPATH_LATENCY, &stages,
			  sizeof(stages)));
	meet();
	CHECK(!try_map(&region, 0, &region.cookie, 0));
	await_datagram(&region.link);
	meet();
	CHECK_EQ(receive(region.link.fd, &got, 0), NOTE_SIZE);
	CHECK_EQ(count_cmsgs(&got), 3);
	copy_cmsg(&got, 0, SOL_RDS, RDS_CMSG_RDMA_DEST, &cookie, sizeof(cookie));
	CHECK(cookie == swap_value(region.cookie));
	CHECK_GE(stamp_ns(&got, 1, SO_TIMESTAMP_OLD), 1);
	if (differs(compat_layout)) {
		copy_cmsg(&got, 2, SOL_RDS, RDS_CMSG_RXPATH_LATENCY, &native, sizeof(native));
		memcpy(&latency, &native, sizeof(stages));
		memcpy(latency.ns, native.rx_trace, sizeof(latency.ns));
	} else {
		copy_cmsg(&got, 2, SOL_RDS, RDS_CMSG_RXPATH_LATENCY, &latency, sizeof(latency));
	}
	CHECK(!memcmp(&latency, &stages, sizeof(stages)));
	CHECK_GE(latency.ns[0], 1);
	/* Two processors' clocks may disagree a little. */
	for (int i = 0; i < 3; i++)
		CHECK_LE(llabs((long long)latency.ns[i]), WAIT_SECONDS * NS_PER_S);
	CHECK(!try_free(&region, RDS_RDMA_INVALIDATE));
}

/* @first is the oldest one's token. */
static void check_statuses(struct received *got, int count, __u64 first)
{
	union status status;

	CHECK_EQ(got->header.msg_namelen, 0);
	CHECK_EQ(count_cmsgs(got), count);
	for (int i = 0; i < count; i++) {
		copy_cmsg(got, i, SOL_RDS, RDS_CMSG_RDMA_STATUS, &status,
			  differs(compat_layout) ? sizeof(status.notify) : sizeof(status));
		CHECK_EQ(status.notify.user_token,
			 first + (differs(status_order) ? i : count - 1 - i));
		CHECK_EQ(status.notify.status, RDS_RDMA_SUCCESS);
	}
}

static void read_five_statuses(int fd, __u64 token)
{
	const size_t room_for_one = 32;
	struct received got;

	CHECK_ERRNO(receive_with_control(fd, &got, forbidden_page(), room_for_one), EFAULT);
	CHECK_EQ(receive_with_control(fd, &got, NULL, 0), 0);
	CHECK_EQ(got.header.msg_flags, MSG_CTRUNC);
	CHECK_EQ(receive_with_control(fd, &got, got.control, room_for_one), 0);
	check_statuses(&got, 1, token + 1);

	received_init(&got);
	got.header.msg_controllen = room_for_one;
	CHECK_EQ(recvmsg(fd, &got.header, MSG_PEEK), 0);
	check_statuses(&got, 1, token + 2);
	CHECK_EQ(receive(fd, &got, 0), 0);
	check_statuses(&got, 2 + differs(peek), token + 3 - differs(peek));
}

PAIR_TEST(operations_and_their_statuses)
{
	const __u64 token = 0x1122334455667700;
	bool by_option = value_of(pair.b, differs(get_mr));
	struct region region = offer(5 * PAGE, by_option ? BY_GET_MR : BY_MAP, 0);
	struct link bystander = open_link();

	if (pair.a)
		fill(region.data, 0, region.length, WRITTEN);
	else
		send_datagram(&region.link, 10, 0);
	for (int i = 0; i < 5; i++) {
		struct rds_iovec local = { (uintptr_t)region.data + i * PAGE, PAGE };
		struct rds_rdma_args args = operation(&region, i * PAGE, &local, 1, WRITE);

		args.user_token = token + i;
		if (pair.a)
			CHECK(!try_post(&region.link, args, 0));
		else
			take_note(&region.link);
		/* These carry the ack. Mainline reverses statuses that share one. */
		round_trip(&bystander);
		round_trip(&bystander);
	}
	if (pair.a) {
		read_five_statuses(region.link.fd, token);
		expect_datagram(&region.link, 10, 0);
	}
	release(&region);
	target_sees(&region, 0, region.length, WRITTEN);
}

static int edge_watcher(const struct link *link, int events)
{
	struct epoll_event event = { .events = events | EPOLLET };
	int epoll = epoll_create1(EPOLL_CLOEXEC);

	CHECK(!epoll_ctl(epoll, EPOLL_CTL_ADD, link->fd, &event));
	return epoll;
}

static int next_edge(int epoll, int milliseconds)
{
	struct epoll_event event = {};

	CHECK_GE(epoll_wait(epoll, &event, 1, milliseconds), 0);
	return event.events;
}

PAIR_TEST(edges_are_never_missed)
{
	struct link link = open_link();
	int epoll = edge_watcher(&link, pair.a ? EPOLLOUT : EPOLLIN);

	set_option(&link, SOL_SOCKET, SO_SNDBUF, 8 * KIB);
	for (int i = 0; i < 200; i++) {
		while (pair.a ? try_datagram(&link, 3000, i, MSG_DONTWAIT) < 0 :
				recv(link.fd, NULL, 0, MSG_DONTWAIT) < 0) {
			CHECK_EQ(errno, EAGAIN);
			CHECK(next_edge(epoll, FOREVER));
		}
	}
}

/* A socket that has been refused, and has asked to hear when the port clears. */
static struct link monitor_of(const struct link *link)
{
	struct link monitor = sibling_link(link);

	set_option(&monitor, SOL_RDS, RDS_CONG_MONITOR, 1);
	CHECK(is_refused(&monitor));
	return monitor;
}

PAIR_TEST(congestion_thresholds)
{
	struct link link = open_link(), bystander = open_link();

	set_option(&link, SOL_SOCKET, SO_RCVBUF, PORT_LIMIT);
	meet();
	if (pair.a)
		reach_port_limit(&link);
	round_trip(&bystander);
	if (pair.a) {
		CHECK_EQ(try_datagram(&link, 1, 0, MSG_DONTWAIT), 1);
		WAIT_UNTIL(is_refused(&link));
	}
	meet();
	if (pair.b)
		expect_datagram(&link, PORT_LIMIT / 2 + 1, 0);
	round_trip(&bystander);
	if (pair.a)
		CHECK(is_refused(&link));
	meet();
	if (pair.b)
		expect_datagram(&link, 1, 0);
	else
		WAIT_UNTIL(!is_refused(&link));
}

PAIR_TEST(monitor_hears_of_a_close)
{
	struct link link = congested_link(), monitor, forgetful;
	struct received got;

	if (pair.b) {
		meet();
		CHECK(!close(link.fd));
		return;
	}
	monitor = monitor_of(&link);
	forgetful = monitor_of(&link);
	CHECK_EQ(poll_link(&monitor, CLEARED | POLLOUT, 0), POLLOUT);
	set_option(&forgetful, SOL_RDS, RDS_CONG_MONITOR, 0);
	set_option(&forgetful, SOL_RDS, RDS_CONG_MONITOR, 1);
	meet();
	CHECK_EQ(poll_link(&monitor, CLEARED, FOREVER), POLLIN | POLLRDNORM);
	CHECK_EQ(receive(monitor.fd, &got, MSG_PEEK), 0);
	CHECK_EQ(got.header.msg_namelen, 0);
	if (differs(peek))
		take(&monitor, CONGESTION_UPDATE);
	expect_nothing(&monitor);
	expect_nothing(&forgetful);
}

PAIR_TEST(monitor_ignores_a_send_that_waited)
{
	struct link link = congested_link(), patient, monitor;

	if (pair.b) {
		meet();
		drain_port(&link);
		return;
	}
	patient = sibling_link(&link);
	set_option(&patient, SOL_RDS, RDS_CONG_MONITOR, 1);
	start_signals(NULL, 0, 20);
	CHECK_ERRNO(try_datagram(&patient, 1, 0, 0), EINTR);
	stop_signals();
	monitor = monitor_of(&link);
	meet();
	take(&monitor, CONGESTION_UPDATE);
	expect_nothing(&patient);
}

PAIR_TEST(who_hears_that_a_port_has_cleared)
{
	struct link link = congested_link(), refused, bystander, monitor;
	int epoll;

	if (pair.b) {
		meet();
		drain_port(&link);
		return;
	}
	bystander = sibling_link(&link);
	refused = sibling_link(&link);
	monitor = monitor_of(&link);
	epoll = edge_watcher(&refused, CLEARED);
	next_edge(epoll, 0);
	poll_link(&bystander, CLEARED, 0);
	CHECK(is_refused(&refused));
	meet();

	take(&monitor, CONGESTION_UPDATE);
	CHECK_EQ(poll_link(&bystander, CLEARED, 0), differs(congested_pollin) ? 0 : CLEARED);
	if (differs(congested_epoll)) {
		CHECK_EQ(next_edge(epoll, FOREVER), CLEARED);
		/* Not even a new watcher's first look takes the news away. */
		CHECK_EQ(next_edge(edge_watcher(&refused, CLEARED), 0), CLEARED);
		expect_nothing(&refused);
		CHECK_EQ(poll_link(&refused, CLEARED | POLLOUT, 0), POLLOUT);
	} else {
		CHECK_EQ(next_edge(epoll, 0), 0);
	}
}

PAIR_TEST(waiting_on_a_congested_port)
{
	struct link link = congested_link(), elsewhere = open_link();
	long long end = now_ns(CLOCK_MONOTONIC) + NS_PER_S / 2;
	int turns = 0;

	if (pair.b)
		return;
	set_timeouts(link.fd, 20);
	if (differs(congested_timeout)) {
		CHECK_ERRNO(try_datagram(&link, 1, 0, 0), ETIMEDOUT);
	} else {
		start_signals(NULL, 0, 200);
		CHECK_ERRNO(try_datagram(&link, 1, 0, 0), EINTR);
		stop_signals();
	}

	/* An event loop neither spins nor waits for good. */
	do {
		CHECK(is_refused(&link));
		CHECK_EQ(poll_link(&link, POLLOUT, differs(congested_pollout) ? FOREVER : 0),
			 POLLOUT);
	} while (++turns < 10 && now_ns(CLOCK_MONOTONIC) < end);
	if (differs(congested_pollout))
		CHECK_LE(turns, 3);

	CHECK(is_refused(&link));
	link.peer = elsewhere.peer;
	CHECK(!is_refused(&link));
	CHECK_EQ(poll_link(&link, POLLOUT, 0), POLLOUT);
}

TEST_HARNESS_MAIN
