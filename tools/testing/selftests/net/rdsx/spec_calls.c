// SPDX-License-Identifier: GPL-2.0-only
/* Conformance: names, options, ioctls, signals and the send buffer. */
#include <linux/sockios.h>
#include <net/if.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "fixture.h"
#include "spec.h"

#define NOBODY		65534
#define LOOPBACK_INDEX	1
#define SEND_LIMIT	10000

static union name local_name(int port)
{
	return (union name){ .v4 = { AF_INET, htons(port), pair.local, {} } };
}

static union name peer_name(int fd)
{
	socklen_t size = sizeof(union name);
	union name name;

	memset(&name, 0xff, sizeof(name));
	CHECK(!getpeername(fd, &name.any, &size));
	CHECK_EQ(size, name_size(name));
	return name;
}

static int transport_of(int fd)
{
	return get_option(fd, SOL_RDS, SO_RDS_TRANSPORT);
}

PAIR_TEST(unsupported_calls)
{
	struct link link = bound_link(pair.local);
	int fds[2];

	CHECK_ERRNO(socket(AF_RDS, SOCK_STREAM, 0), ESOCKTNOSUPPORT);
	CHECK_ERRNO(socketpair(AF_RDS, SOCK_SEQPACKET, 0, fds), EOPNOTSUPP);
	CHECK_ERRNO((long)mmap(NULL, PAGE, PROT_READ, MAP_SHARED, link.fd, 0), ENODEV);
}

PAIR_TEST(no_privilege_is_needed)
{
	int count;

	/* The library's wrapper would signal the other thread. */
	CHECK(!syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY));
	check_name(own_name(bound_socket(local_name(2))), local_name(2));
	read_table(RDS_INFO_SOCKETS, sizeof(struct rds_info_socket), &count);
	CHECK_GE(count, 1);
}

static const char * const not_unicast[] = {
	"::", "ff02::1", "::ffff:0.0.0.0", "::ffff:255.255.255.255", "::ffff:224.0.0.1",
};

PAIR_TEST(bind_refuses_bad_names)
{
	union name name = name_of("::1", 0);
	int fd = rds_socket();

	for (size_t i = 0; i < ARRAY_SIZE(not_unicast); i++)
		CHECK_ERRNO(try_bind(fd, name_of(not_unicast[i], 0)), EINVAL);
	CHECK_ERRNO(try_bind(fd, name_of("fe80::1", 0)), EINVAL);
	CHECK_ERRNO(bind(fd, &name.any, sizeof(name.v6) - 1), EINVAL);
	CHECK_ERRNO(bind(fd, &name.any, 1), EINVAL);
	name.any.sa_family = AF_UNIX;
	CHECK_ERRNO(try_bind(fd, name), EINVAL);
	CHECK_ERRNO(try_bind(fd, name_of("2001:db8:ffff::1", 0)), EADDRNOTAVAIL);

	CHECK(!try_connect(fd, scoped_name("fe80::1", 9, LOOPBACK_INDEX)));
	CHECK_ERRNO(try_bind(fd, scoped_name("fe80::2", 0, LOOPBACK_INDEX + 1)), EINVAL);
}

PAIR_TEST(connect_refuses_bad_names)
{
	union name name = name_of("::1", 9);
	socklen_t size = sizeof(name);
	int fd = rds_socket();

	for (size_t i = 0; i < ARRAY_SIZE(not_unicast); i++)
		CHECK_ERRNO(try_connect(fd, name_of(not_unicast[i], 9)), EPROTOTYPE);
	CHECK_ERRNO(try_connect(fd, name_of("224.0.0.1", 9)), EINVAL);
	CHECK_ERRNO(try_connect(fd, name_of("fe80::1", 9)), EINVAL);
	CHECK_ERRNO(connect(fd, &name.any, sizeof(name.v6) - 1), EINVAL);
	name.any.sa_family = AF_UNIX;
	CHECK_ERRNO(try_connect(fd, name), EAFNOSUPPORT);
	CHECK_ERRNO(getpeername(fd, &name.any, &size), ENOTCONN);
}

PAIR_TEST(names_before_bind)
{
	int fd = rds_socket();

	check_name(own_name(fd), (union name){});
	CHECK(!try_connect(fd, name_of("::1", 9)));
	check_name(own_name(fd), name_of("::", 0));
	check_name(peer_name(fd), name_of("::1", 9));
	CHECK(!try_connect(fd, name_of("::ffff:127.0.0.1", 10)));
	check_name(own_name(fd), name_of("0.0.0.0", 0));
	check_name(peer_name(fd), name_of("127.0.0.1", 10));
}

PAIR_TEST(mapped_names_are_ipv4)
{
	int fd = bound_socket(mapped_name(local_name(0).v4)), other = rds_socket();
	union name name = own_name(fd);

	check_name(name, local_name(ntohs(name.v4.sin_port)));
	CHECK_ERRNO(try_bind(other, name), EADDRINUSE);
}

PAIR_TEST(link_local_names)
{
	const char *address = need_variable("RDSX_LOCAL_LL");
	int scope = if_nametoindex(need_variable("RDSX_NETDEV"));
	int fd = bound_socket(scoped_name(address, 0, scope));
	int port = ntohs(own_name(fd).v6.sin6_port);
	union name elsewhere = scoped_name(address, port, LOOPBACK_INDEX);

	check_name(own_name(fd), scoped_name(address, port, scope));
	CHECK_ERRNO(try_bind(rds_socket(), own_name(fd)), EADDRINUSE);
	CHECK_ERRNO(try_bind(rds_socket(), elsewhere), EADDRNOTAVAIL);
	CHECK_ERRNO(try_connect(fd, elsewhere), EINVAL);
	CHECK_ERRNO(try_send_to(fd, elsewhere, 1), EINVAL);
	CHECK(!try_connect(fd, own_name(fd)));
	check_name(peer_name(fd), own_name(fd));
}

PAIR_TEST(reuseaddr_shares_no_port)
{
	struct link one = { .fd = rds_socket() }, other = { .fd = rds_socket() };

	set_option(&one, SOL_SOCKET, SO_REUSEADDR, 1);
	set_option(&other, SOL_SOCKET, SO_REUSEADDR, 1);
	CHECK(!try_bind(one.fd, name_of("127.0.0.1", 0)));
	CHECK_ERRNO(try_bind(other.fd, own_name(one.fd)), EADDRINUSE);
	CHECK(!try_bind(other.fd, name_of("127.0.0.2", ntohs(own_name(one.fd).v4.sin_port))));
}

PAIR_TEST(connect_filters_nothing)
{
	struct link link = open_link();

	CHECK(!try_connect(link.fd, own_name(link.fd)));
	round_trip(&link);
}

PAIR_TEST(choosing_a_transport)
{
	int fd = rds_socket(), values[2] = {};
	socklen_t size = sizeof(int) - 1;

	CHECK_ERRNO(getsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, values, &size), EINVAL);
	CHECK_ERRNO(setsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, values, sizeof(values)), EINVAL);
	CHECK_ERRNO(try_option(fd, SO_RDS_TRANSPORT, -1), EINVAL);
	CHECK_ERRNO(try_option(fd, SO_RDS_TRANSPORT, RDS_TRANS_COUNT), EINVAL);
	CHECK_ERRNO(try_option(fd, SO_RDS_TRANSPORT, RDS_TRANS_GAP), ENOPROTOOPT);
	/* Mainline would load rds_tcp, which then serves any local address. */
	if (differs(tcp_transport))
		CHECK_ERRNO(try_option(fd, SO_RDS_TRANSPORT, RDS_TRANS_TCP), ENOPROTOOPT);

	CHECK(!try_option(fd, SO_RDS_TRANSPORT, RDS_TRANS_IB));
	CHECK_ERRNO(try_option(fd, SO_RDS_TRANSPORT, RDS_TRANS_IB), EOPNOTSUPP);
	CHECK_ERRNO(try_bind(fd, name_of("127.0.0.1", 0)), ENOPROTOOPT);
	CHECK_EQ(transport_of(fd), RDS_TRANS_IB);
	CHECK_ERRNO(try_bind(fd, own_name(bound_link(pair.local).fd)), EADDRINUSE);
	CHECK_EQ(transport_of(fd), differs(failed_bind) ? RDS_TRANS_IB : RDS_TRANS_NONE);
}

PAIR_TEST(another_namespace)
{
	struct link outer = memory_link("127.0.0.1");
	union name name = own_name(outer.fd);
	int fd;

	CHECK(!unshare(CLONE_NEWNET));
	fd = rds_socket();
	CHECK_ERRNO(try_bind(fd, local_name(0)), EADDRNOTAVAIL);
	if (differs(namespace_ports)) {
		CHECK(!try_bind(fd, name));
		CHECK_EQ(try_send_to(fd, name, 5), 5);
		expect_from(fd, name, 5);
		expect_nothing(&outer);
	} else {
		CHECK_ERRNO(try_bind(fd, name), EADDRINUSE);
	}

	fd = rds_socket();
	if (differs(namespace_rdma))
		CHECK(!try_option(fd, SO_RDS_TRANSPORT, RDS_TRANS_IB));
	else
		CHECK_ERRNO(try_option(fd, SO_RDS_TRANSPORT, RDS_TRANS_IB), EPROTOTYPE);
}

PAIR_TEST(unknown_options)
{
	static const int set_only[] = {
		RDS_CANCEL_SENT_TO, RDS_GET_MR, RDS_FREE_MR, RDS_CONG_MONITOR,
		RDS_GET_MR_FOR_DEST, SO_RDS_MSG_RXPATH_LATENCY, SO_TIMESTAMP_OLD, 999,
	};
	int fd = rds_socket(), value = 1;
	socklen_t size = sizeof(value);

	for (size_t i = 0; i < ARRAY_SIZE(set_only); i++)
		CHECK_ERRNO(getsockopt(fd, SOL_RDS, set_only[i], &value, &size), ENOPROTOOPT);
	CHECK_ERRNO(try_option(fd, RDS_INFO_COUNTERS, 1), ENOPROTOOPT);
	CHECK_ERRNO(setsockopt(fd, IPPROTO_IP, RDS_RECVERR, &value, size), ENOPROTOOPT);
	CHECK_ERRNO(getsockopt(fd, IPPROTO_IP, RDS_RECVERR, &value, &size), ENOPROTOOPT);
}

PAIR_TEST(boolean_options)
{
	int fd = rds_socket(), values[2] = { 7, 0 };
	socklen_t size = sizeof(int) - 1;

	CHECK_EQ(get_option(fd, SOL_RDS, RDS_RECVERR), 0);
	CHECK(!setsockopt(fd, SOL_RDS, RDS_RECVERR, values, sizeof(values)));
	CHECK_EQ(get_option(fd, SOL_RDS, RDS_RECVERR), 1);
	CHECK(!try_option(fd, RDS_RECVERR, 0));
	CHECK_EQ(get_option(fd, SOL_RDS, RDS_RECVERR), 0);
	CHECK(!setsockopt(fd, SOL_RDS, RDS_CONG_MONITOR, values, sizeof(values)));

	CHECK_ERRNO(getsockopt(fd, SOL_RDS, RDS_RECVERR, values, &size), EINVAL);
	CHECK_ERRNO(setsockopt(fd, SOL_RDS, RDS_RECVERR, values, size), EINVAL);
	CHECK_ERRNO(setsockopt(fd, SOL_RDS, RDS_CONG_MONITOR, values, size), EINVAL);
	CHECK_ERRNO(setsockopt(fd, SOL_RDS, RDS_RECVERR, forbidden_page(), sizeof(int)), EFAULT);
}

PAIR_TEST(malformed_options)
{
	const struct rds_rx_trace_so too_many = { 4, { 0, 1, 2 } }, bad_stage = { 2, { 0, 3 } };
	const int latency = SO_RDS_MSG_RXPATH_LATENCY, zeros[2] = {};
	int fd = rds_socket(), error = differs(option_errors) ? EINVAL : EFAULT;

	CHECK_ERRNO(setsockopt(fd, SOL_RDS, SO_TIMESTAMP_OLD, zeros, sizeof(zeros)), error);
	CHECK_ERRNO(setsockopt(fd, SOL_RDS, SO_TIMESTAMP_NEW, zeros, 1), error);
	CHECK_ERRNO(setsockopt(fd, SOL_RDS, latency, zeros, sizeof(zeros)), error);
	CHECK_ERRNO(setsockopt(fd, SOL_RDS, latency, &too_many, sizeof(too_many)), error);
	CHECK_ERRNO(setsockopt(fd, SOL_RDS, latency, &bad_stage, sizeof(bad_stage)), error);
}

static int tos_of(int fd)
{
	__u8 bytes[] = { 0xaa, 0xaa };

	CHECK(!ioctl(fd, SIOCRDSGETTOS, bytes));
	CHECK_EQ(bytes[1], 0xaa);
	return bytes[0];
}

PAIR_TEST(tos_is_set_once)
{
	struct link used = connected_link();
	int fd = rds_socket();

	CHECK_EQ(tos_of(fd), 0);
	if (differs(early_tos))
		CHECK(!try_tos(rds_socket(), 1) && !try_tos(memory_link("127.0.0.1").fd, 1));
	else
		CHECK_ERRNO(try_tos(fd, 1), ENOTTY);
	CHECK(!try_option(fd, SO_RDS_TRANSPORT, RDS_TRANS_IB));
	CHECK_ERRNO(ioctl(fd, SIOCRDSSETTOS, forbidden_page()), EFAULT);
	CHECK(!try_tos(fd, 0));
	CHECK(!try_tos(fd, 255));
	CHECK_ERRNO(try_tos(fd, 1), EINVAL);
	CHECK(!try_bind(fd, local_name(0)));
	CHECK_EQ(tos_of(fd), 255);

	CHECK_ERRNO(try_tos(used.fd, 1), EINVAL);
	CHECK_EQ(tos_of(used.fd), 0);
}

/* oracle.c has the rest. */
PAIR_TEST(calls_of_oracle)
{
	struct rdsx_reset_args reset = { unused_tos(), {}, pair.local.s_addr, pair.peer.s_addr };
	struct rdsx_send_args args = { 7, RDSX_SEND_NOTIFY_ME };
	struct link link = memory_link("127.0.0.1"), sink = memory_link("127.0.0.1");
	int fd = bound_link(pair.local).fd;
	struct message message;

	link.peer = sink.self;
	note_init(&message, &link);
	message_add(&message, RDSX_CMSG_SEND_STATUS, &args, sizeof(args));
	if (differs(send_status)) {
		CHECK_EQ(sendmsg(link.fd, &message.header, 0), NOTE_SIZE);
		CHECK_EQ(take(&link, STATUS).notify.user_token, args.user_token);
	} else {
		CHECK_ERRNO(sendmsg(link.fd, &message.header, 0), EINVAL);
	}

	if (differs(reset))
		CHECK(!setsockopt(fd, SOL_RDS, RDSX_SO_RESET, &reset, sizeof(reset)));
	else
		CHECK_ERRNO(setsockopt(fd, SOL_RDS, RDSX_SO_RESET, &reset, sizeof(reset)),
			    EOPNOTSUPP);
}

static struct link sleeper;
static atomic_int signals_left;

static void send_at_last(int signal)
{
	if (!--signals_left)
		send(sleeper.fd, "", 1, 0);
}

/* With @signals at 0 the datagram never comes. */
static ssize_t receive_under_signals(int flags, int signals)
{
	ssize_t length;
	char byte;
	int error;

	signals_left = signals;
	start_signals(send_at_last, flags, 20);
	length = recv(sleeper.fd, &byte, 1, 0);
	error = errno;
	stop_signals();
	errno = error;
	return length;
}

PAIR_TEST(signals_and_receiving)
{
	sleeper = memory_link("127.0.0.1");
	CHECK(!try_connect(sleeper.fd, own_name(sleeper.fd)));
	if (differs(restart))
		CHECK_ERRNO(receive_under_signals(SA_RESTART, 0), EINTR);
	else
		CHECK_EQ(receive_under_signals(SA_RESTART, 3), 1);

	set_timeouts(sleeper.fd, 0);
	CHECK_ERRNO(receive_under_signals(0, 0), EINTR);
	CHECK_EQ(receive_under_signals(SA_RESTART, 3), 1);
}

static int try_cancel(int fd, const void *name, socklen_t size)
{
	return setsockopt(fd, SOL_RDS, RDS_CANCEL_SENT_TO, name, size);
}

PAIR_TEST(cancel_errors)
{
	union name name = name_of("::1", 9);
	int fd = bound_link(pair.local).fd;

	CHECK_ERRNO(try_cancel(rds_socket(), &name, sizeof(name)), ENOTCONN);
	CHECK_ERRNO(try_cancel(fd, NULL, 0), EINVAL);
	CHECK_ERRNO(try_cancel(fd, &name, sizeof(name.v4) - 1), EINVAL);
	CHECK_ERRNO(try_cancel(fd, forbidden_page(), sizeof(name)), EFAULT);
	CHECK(!try_cancel(fd, &name, sizeof(name)));
	if (differs(cancel_family))
		CHECK_ERRNO(try_cancel(fd, &name, sizeof(name) - 1), EINVAL);
	else
		CHECK(!try_cancel(fd, &name, sizeof(name) - 1));
}

static bool has_room(const struct link *link)
{
	return poll_link(link, POLLOUT, 0);
}

/* These come last, as they cut the link. */
PAIR_TEST(cancel_reads_its_address)
{
	struct link link = stalled_link();
	union name mapped = mapped_name(link.peer), padded = {};
	struct sockaddr_in other_host = link.peer;

	set_option(&link, SOL_SOCKET, SO_SNDBUF, SEND_LIMIT);
	send_datagram(&link, SEND_LIMIT, 0);
	other_host.sin_addr = pair.local;
	CHECK(!try_cancel(link.fd, &other_host, sizeof(other_host)));
	CHECK(!has_room(&link));
	CHECK(!try_cancel(link.fd, &mapped, sizeof(mapped)));
	CHECK(has_room(&link));

	send_datagram(&link, SEND_LIMIT, 0);
	padded.v4 = link.peer;
	CHECK(!try_cancel(link.fd, &padded, sizeof(padded)));
	CHECK_EQ(has_room(&link), differs(cancel_family));
	cancel_sent(&link);
	restore_link();
}

PAIR_TEST(only_payload_fills_the_send_buffer)
{
	const int most = 100;
	struct link link = stalled_link();

	set_option(&link, SOL_SOCKET, SO_SNDBUF, SEND_LIMIT);
	send_datagram(&link, SEND_LIMIT - 1, 0);
	if (pair.rdsx)
		set_tunable("socket_messages", most);
	for (int i = 1; i < most; i++)
		CHECK_EQ(try_datagram(&link, 0, 0, MSG_DONTWAIT), 0);
	CHECK_EQ(has_room(&link), !differs(empty_messages));
	cancel_sent(&link);

	send_datagram(&link, SEND_LIMIT - 1, 0);
	CHECK_EQ(try_datagram(&link, SEND_LIMIT, 0, MSG_DONTWAIT), SEND_LIMIT);
	CHECK_ERRNO(try_datagram(&link, 0, 0, MSG_DONTWAIT), EAGAIN);
	start_signals(NULL, 0, 20);
	CHECK_ERRNO(try_datagram(&link, 1, 0, 0), EINTR);
	stop_signals();
	cancel_sent(&link);
	restore_link();
}

TEST_HARNESS_MAIN
