// SPDX-License-Identifier: GPL-2.0-only
#include <arpa/inet.h>
#include <linux/capability.h>
#include <linux/sockios.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "host.h"
#include "spec.h"

/* Tests name the ones below this themselves. */
#define FIRST_SPARE_TOS	32

static timer_t signal_timer;

const char *need_variable(const char *variable)
{
	skip_unless(flag_from(variable), variable);
	return getenv(variable);
}

union name scoped_name(const char *address, int port, int scope)
{
	union name name = { .v6 = { .sin6_port = htons(port) } };

	if (inet_pton(AF_INET, address, &name.v4.sin_addr) == 1) {
		name.any.sa_family = AF_INET;
		return name;
	}
	CHECK_EQ(inet_pton(AF_INET6, address, &name.v6.sin6_addr), 1);
	name.any.sa_family = AF_INET6;
	name.v6.sin6_scope_id = scope;
	return name;
}

union name name_of(const char *address, int port)
{
	return scoped_name(address, port, 0);
}

union name mapped_name(struct sockaddr_in address)
{
	union name name = name_of("::ffff:0.0.0.0", ntohs(address.sin_port));

	name.v6.sin6_addr.s6_addr32[3] = address.sin_addr.s_addr;
	return name;
}

socklen_t name_size(union name name)
{
	return name.any.sa_family == AF_INET6 ? sizeof(name.v6) : sizeof(name.v4);
}

void check_name(union name seen, union name wanted)
{
	CHECK_EQ(seen.any.sa_family, wanted.any.sa_family);
	CHECK_EQ(ntohs(seen.v4.sin_port), ntohs(wanted.v4.sin_port));
	CHECK(!memcmp(&seen, &wanted, name_size(wanted)));
}

union name own_name(int fd)
{
	socklen_t size = sizeof(union name);
	union name name;

	memset(&name, 0xff, sizeof(name));
	CHECK(!getsockname(fd, &name.any, &size));
	CHECK_EQ(size, name_size(name));
	return name;
}

int try_bind(int fd, union name name)
{
	return bind(fd, &name.any, name_size(name));
}

int try_connect(int fd, union name name)
{
	return connect(fd, &name.any, name_size(name));
}

int bound_socket(union name name)
{
	int fd = rds_socket();

	CHECK(!try_bind(fd, name));
	return fd;
}

/* As bound_link(), for an address in 127/8, which has no device. */
struct link memory_link(const char *address)
{
	struct link link = { .fd = bound_socket(name_of(address, 0)) };

	link.self = own_name(link.fd).v4;
	return link;
}

/* Another socket with the same destination. */
struct link sibling_link(const struct link *link)
{
	struct link sibling = bound_link(link->self.sin_addr);

	sibling.peer = link->peer;
	return sibling;
}

/* Asks with a datagram that cannot be read, so it sends nothing either way. */
bool knows_of_congestion(const struct link *link)
{
	struct message message;

	message_init(&message, link, NULL, 1);
	CHECK_EQ(sendmsg(link->fd, &message.header, MSG_DONTWAIT), -1);
	CHECK(errno == ENOBUFS || errno == EFAULT);
	return errno == ENOBUFS;
}

#define BALLAST		48
#define BALLAST_BYTES	(64 * KIB)

/*
 * Lowers the cap of @reader under what it holds. Its port is not congested yet,
 * so the next datagram is sent, and refused. Returns the source of the ballast.
 */
struct link overfill(const struct link *reader)
{
	struct link from = memory_link("127.0.0.1");

	from.peer = reader->self;
	set_option(reader, SOL_SOCKET, SO_RCVBUFFORCE, 16 * MIB);
	for (int i = 0; i < BALLAST; i++)
		send_datagram(&from, BALLAST_BYTES, i);
	set_option(reader, SOL_SOCKET, SO_RCVBUFFORCE, 100 * KIB);
	set_tunable("socket_recv_kib", 2048);
	return from;
}

void read_ballast(struct link reader, const struct link *from)
{
	reader.peer = from->self;
	expect_datagrams(&reader, BALLAST, BALLAST_BYTES);
}

int get_option(int fd, int level, int name)
{
	int value[2];
	socklen_t size = sizeof(value);

	CHECK(!getsockopt(fd, level, name, value, &size));
	CHECK_EQ(size, sizeof(*value));
	return *value;
}

int try_option(int fd, int name, int value)
{
	return setsockopt(fd, SOL_RDS, name, &value, sizeof(value));
}

int try_tos(int fd, __u8 tos)
{
	/* A socket that refuses the ioctl reads a struct ifreq here. */
	__u8 argument[64] = { tos };

	return ioctl(fd, SIOCRDSSETTOS, argument);
}

/* Asks as rds-info does. The records last until the next call. */
void *read_table(int name, size_t record_size, int *count)
{
	static void *records;
	static int fd;
	socklen_t size = 0;
	int result;

	fd = fd ?: rds_socket();
	while ((result = getsockopt(fd, SOL_RDS, name, records, &size)) < 0) {
		CHECK_EQ(errno, ENOSPC);
		records = realloc(records, size);
		CHECK(records);
	}
	CHECK_EQ(result, record_size);
	CHECK_EQ(size % record_size, 0);
	*count = size / record_size;
	return records;
}

bool find_connection(struct in_addr local, struct in_addr remote, int tos,
		     struct rds_info_connection *found)
{
	struct rds_info_connection *row;
	int count;

	for (row = read_table(RDS_INFO_CONNECTIONS, 42, &count); count--; row++) {
		*found = *row;
		if (row->laddr == local.s_addr && row->faddr == remote.s_addr &&
		    row->tos == tos)
			return true;
	}
	return false;
}

/* One with no association yet, which the other side will not choose. */
int unused_tos(void)
{
	struct rds_info_connection row;

	for (int tos = FIRST_SPARE_TOS + pair.a; tos < 255; tos += 2)
		if (!find_connection(pair.local, pair.peer, tos, &row))
			return tos;
	fail("every TOS has an association: reload the module");
}

struct link tos_link(int tos)
{
	struct link link = open_link();

	CHECK(!try_tos(link.fd, tos));
	round_trip(&link);
	return link;
}

/* Nothing sent on it leaves: its association is new and the link is cut. */
struct link stalled_link(void)
{
	struct link link;

	need_netem();
	link = open_link();
	CHECK(!try_tos(link.fd, unused_tos()));
	cut_link();
	return link;
}

/* The length is also the seed. */
ssize_t try_send_to(int fd, union name to, size_t length)
{
	__u8 *data = new_pages(length + 1);

	fill(data, 0, length, length);
	return sendto(fd, data, length, 0, &to.any, name_size(to));
}

void expect_from(int fd, union name from, size_t length)
{
	__u8 *data = new_pages(length + 1);
	socklen_t size = sizeof(union name);
	union name seen;

	memset(&seen, 0xff, sizeof(seen));
	CHECK_EQ(recvfrom(fd, data, length + 1, 0, &seen.any, &size), length);
	CHECK_EQ(size, name_size(from));
	check_name(seen, from);
	verify(data, 0, length, length);
}

void received_init(struct received *received)
{
	*received = (struct received){
		.payload = { received->data, sizeof(received->data) },
		.header = {
			.msg_name = &received->from,
			.msg_namelen = sizeof(received->from),
			.msg_iov = &received->payload,
			.msg_iovlen = 1,
			.msg_control = received->control,
			.msg_controllen = sizeof(received->control),
		},
	};
}

ssize_t receive(int fd, struct received *received, int flags)
{
	received_init(received);
	return recvmsg(fd, &received->header, flags);
}

static struct cmsghdr *nth_cmsg(struct received *received, int index)
{
	struct cmsghdr *cmsg = CMSG_FIRSTHDR(&received->header);

	while (cmsg && index--)
		cmsg = CMSG_NXTHDR(&received->header, cmsg);
	return cmsg;
}

int count_cmsgs(struct received *received)
{
	int count = 0;

	while (nth_cmsg(received, count))
		count++;
	return count;
}

/* The control message at @index must have this level, type and size. */
void copy_cmsg(struct received *received, int index, int level, int type,
	       void *body, size_t size)
{
	struct cmsghdr *cmsg = nth_cmsg(received, index);

	CHECK(cmsg);
	CHECK_EQ(cmsg->cmsg_level, level);
	CHECK_EQ(cmsg->cmsg_type, type);
	CHECK_EQ(cmsg->cmsg_len, CMSG_LEN(size));
	memcpy(body, CMSG_DATA(cmsg), size);
}

/* Leaves it queued. Mainline's POLLIN does not mean that one is there. */
void await_datagram(const struct link *link)
{
	CHECK_EQ(recv(link->fd, NULL, 0, MSG_PEEK), 0);
}

/* Waits for the next arrival, which must be one message of zero-copy completions. */
struct rds_zcopy_cookies take_completions(const struct link *link, int flags)
{
	struct rds_zcopy_cookies done;
	struct received got;

	CHECK_EQ(receive(link->fd, &got, flags), 0);
	CHECK_EQ(got.header.msg_namelen, 0);
	CHECK_EQ(count_cmsgs(&got), 1);
	copy_cmsg(&got, 0, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION, &done, sizeof(done));
	CHECK_GE(done.num, 1);
	CHECK_LE(done.num, RDS_MAX_ZCOOKIES);
	return done;
}

/* Fewer than 64 cookies from @first on: each once, in any order. */
void expect_completions(const struct link *link, __u32 first, int count)
{
	__u64 missing = _BITULL(count) - 1;

	while (missing) {
		struct rds_zcopy_cookies done = take_completions(link, 0);

		for (__u32 i = 0; i < done.num; i++) {
			__u32 index = done.cookies[i] - first;

			CHECK_LE(index, count - 1);
			CHECK(missing & _BITULL(index));
			missing &= ~_BITULL(index);
		}
	}
}

/* Asks with an empty datagram, which does not count against the port. */
bool is_refused(const struct link *link)
{
	if (!try_datagram(link, 0, 0, MSG_DONTWAIT))
		return false;
	CHECK_EQ(errno, ENOBUFS);
	return true;
}

/* Reading the first of these, after one more byte, leaves half the limit. */
void reach_port_limit(const struct link *link)
{
	send_datagram(link, PORT_LIMIT / 2 + 1, 0);
	send_datagram(link, 1, 0);
	send_datagram(link, PORT_LIMIT / 2 - 2, 0);
}

void fill_port(const struct link *link)
{
	reach_port_limit(link);
	send_datagram(link, 1, 0);
	WAIT_UNTIL(is_refused(link));
}

/* Reads just enough to clear the congestion. */
void drain_port(const struct link *link)
{
	expect_datagram(link, PORT_LIMIT / 2 + 1, 0);
	expect_datagram(link, 1, 0);
}

/* Side b's port is congested, and side a knows. */
struct link congested_link(void)
{
	struct link link = open_link();

	set_option(&link, SOL_SOCKET, SO_RCVBUF, PORT_LIMIT);
	meet();
	if (pair.a)
		fill_port(&link);
	meet();
	return link;
}

/* So many writable bytes, and then a page that cannot be touched. */
__u8 *before_a_hole(size_t length)
{
	size_t room = (length + PAGE - 1) / PAGE * PAGE;
	__u8 *hole = new_pages(room + PAGE) + room;

	CHECK(!mprotect(hole, PAGE, PROT_NONE));
	return hole - length;
}

/* The page before it is writable. */
void *forbidden_page(void)
{
	return before_a_hole(PAGE) + PAGE;
}

void drop_capability(int capability)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	CHECK(!syscall(SYS_capget, &header, sets));
	sets[CAP_TO_INDEX(capability)].effective &= ~CAP_TO_MASK(capability);
	CHECK(!syscall(SYS_capset, &header, sets));
}

static void do_nothing(int signal)
{
	(void)signal;
}

/* To this thread, again and again, so that one finds it asleep. */
void start_signals(void (*handler)(int), int flags, int milliseconds)
{
	struct sigaction action = { .sa_handler = handler ?: do_nothing, .sa_flags = flags };
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1 };
	struct timespec period = { 0, milliseconds * 1000000L };
	struct itimerspec times = { period, period };

	event._sigev_un._tid = gettid();
	CHECK(!sigaction(SIGUSR1, &action, NULL));
	CHECK(!timer_create(CLOCK_MONOTONIC, &event, &signal_timer));
	CHECK(!timer_settime(signal_timer, 0, &times, NULL));
}

void stop_signals(void)
{
	CHECK(!timer_delete(signal_timer));
}
