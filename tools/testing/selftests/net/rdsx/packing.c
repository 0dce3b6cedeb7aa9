// SPDX-License-Identifier: GPL-2.0-only
/* Datagrams that arrive in one frame are still read one by one. Side b reads. */
#include <linux/sockios.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

#include "fixture.h"
#include "spec.h"

#define SENDERS	3
#define EACH	64
#define TOTAL	(SENDERS * EACH)
/* So many of one sender come together. */
#define RUN	4

/* A datagram's number is also its seed, and so its first byte. */
struct backlog {
	struct link link;
	struct link senders[SENDERS];	/* side a's, on both sides */
	int next[SENDERS];		/* numbers, as senders keep no order between them */
};

static size_t length_of(int number)
{
	static const size_t lengths[] = { 64, 0, 1, 7, 8, 0, 0, 256, 33, 201, 2 };

	return lengths[number % ARRAY_SIZE(lengths)];
}

/* The records of @link's unread datagrams. They last until the next call. */
static int list_unread(const struct link *link, struct rds_info_message **rows)
{
	int count, found = 0;

	*rows = read_table(RDS_INFO_RECV_MESSAGES, sizeof(**rows), &count);
	for (int i = 0; i < count; i++)
		if ((*rows)[i].lport == link->self.sin_port)
			(*rows)[found++] = (*rows)[i];
	return found;
}

static void send_backlog(const struct backlog *backlog)
{
	for (int i = 0; i < TOTAL; i++) {
		int sender = i / RUN % SENDERS;
		int number = sender * EACH + i / (RUN * SENDERS) * RUN + i % RUN;

		CHECK_EQ(try_datagram(&backlog->senders[sender], length_of(number), number,
				      MSG_MORE), length_of(number));
	}
}

/* On return all of it waits on side b's socket. */
static struct backlog new_backlog(void)
{
	struct backlog backlog, theirs;
	struct rds_info_message *rows;
	struct counters start;

	need_rdsx_pair();
	backlog = (struct backlog){ .link = connected_link() };
	for (int i = 0; i < SENDERS; i++) {
		backlog.next[i] = i * EACH;
		if (pair.a)
			backlog.senders[i] = sibling_link(&backlog.link);
	}
	exchange(backlog.senders, theirs.senders, sizeof(backlog.senders));
	if (pair.a) {
		read_counters(&start);
		send_backlog(&backlog);
		meet();
		CHECK_GE(counted_since(&start, "datagrams_packed"), TOTAL / 2);
	} else {
		memcpy(backlog.senders, theirs.senders, sizeof(backlog.senders));
		WAIT_UNTIL(list_unread(&backlog.link, &rows) == TOTAL);
		meet();
	}
	return backlog;
}

/* The number of the next datagram from @port. */
static int take_number(struct backlog *backlog, in_port_t port)
{
	for (int i = 0; i < SENDERS; i++) {
		if (backlog->senders[i].self.sin_port != port)
			continue;
		CHECK_LE(backlog->next[i], (i + 1) * EACH - 1);
		return backlog->next[i]++;
	}
	fail("no sender has port %d", ntohs(port));
}

static void read_some(struct backlog *backlog, int count)
{
	while (count--) {
		struct arrival arrival = take(&backlog->link, DATAGRAM);
		int number = take_number(backlog, arrival.from.sin_port);

		CHECK_EQ(arrival.length, length_of(number));
		verify(arrival.data, 0, arrival.length, number);
	}
}

/* Returns the source port. */
static in_port_t expect_head(int fd, int number, size_t room, int flags)
{
	size_t length = length_of(number), copied = length < room ? length : room;
	struct received got;

	received_init(&got);
	got.payload.iov_len = room;
	CHECK_EQ(recvmsg(fd, &got.header, flags), flags & MSG_TRUNC ? length : copied);
	CHECK_EQ(got.header.msg_flags, copied < length ? MSG_TRUNC : 0);
	verify(got.data, 0, copied, number);
	return got.from.v4.sin_port;
}

static void examine_next(struct backlog *backlog)
{
	int fd = backlog->link.fd, number, announced;
	struct received got;
	size_t length;

	CHECK_GE(receive(fd, &got, MSG_PEEK), 0);
	number = take_number(backlog, got.from.v4.sin_port);
	length = length_of(number);
	CHECK(!ioctl(fd, SIOCINQ, &announced));
	CHECK_EQ(announced, length);
	expect_head(fd, number, sizeof(got.data), MSG_PEEK);
	expect_head(fd, number, 0, MSG_PEEK | MSG_TRUNC);
	if (length)
		CHECK_ERRNO(recv(fd, before_a_hole(length - 1), length, 0), EFAULT);
	CHECK_EQ(expect_head(fd, number, number % 3 ? length / 2 : sizeof(got.data),
			     number % 2 ? MSG_TRUNC : 0), got.from.v4.sin_port);
}

PAIR_TEST(each_call_is_about_one_datagram)
{
	struct backlog backlog = new_backlog();

	for (int i = 0; pair.b && i < TOTAL; i++)
		examine_next(&backlog);
	expect_nothing(&backlog.link);
}

static void expect_listed(struct backlog rest, int count)
{
	struct rds_info_message *rows;

	CHECK_EQ(list_unread(&rest.link, &rows), count);
	for (int i = 0; i < count; i++) {
		CHECK_EQ(rows[i].len, length_of(take_number(&rest, rows[i].fport)));
		CHECK_EQ(rows[i].faddr, pair.peer.s_addr);
		for (int earlier = 0; earlier < i; earlier++)
			CHECK(rows[earlier].fport != rows[i].fport ||
			      rows[earlier].seq != rows[i].seq);
	}
}

PAIR_TEST(info_lists_each_unread_datagram)
{
	struct backlog backlog = new_backlog();
	const int step = 31;

	for (int left = TOTAL; pair.b && left >= step; left -= step) {
		read_some(&backlog, step);
		expect_listed(backlog, left - step);
	}
}

static pthread_barrier_t both_ready;
static atomic_int times_read[TOTAL], empty_ones;

static void *read_and_tally(void *argument)
{
	const struct link *link = argument;
	struct received got;
	ssize_t length;

	pthread_barrier_wait(&both_ready);
	while ((length = receive(link->fd, &got, MSG_DONTWAIT)) >= 0) {
		if (!length) {
			empty_ones++;
			continue;
		}
		CHECK_LE(got.data[0], TOTAL - 1);
		CHECK_EQ(length, length_of(got.data[0]));
		verify(got.data, 0, length, got.data[0]);
		times_read[got.data[0]]++;
	}
	CHECK_EQ(errno, EAGAIN);
	return NULL;
}

static void read_with_two_threads(struct link *link)
{
	pthread_t other;

	CHECK(!pthread_create(&other, NULL, read_and_tally, link));
	read_and_tally(link);
	CHECK(!pthread_join(other, NULL));
	for (int number = 0; number < TOTAL; number++) {
		CHECK_EQ(atomic_exchange(&times_read[number], 0), !!length_of(number));
		empty_ones -= !length_of(number);
	}
	CHECK_EQ(empty_ones, 0);
}

PAIR_TEST(two_threads_get_each_datagram_once)
{
	CHECK(!pthread_barrier_init(&both_ready, NULL, 2));
	for (int round = 0; round < 8; round++) {
		struct backlog backlog = new_backlog();

		if (pair.b)
			read_with_two_threads(&backlog.link);
	}
}

/* Memory that is left shows when the debug kernel unloads the module. */
PAIR_TEST(close_discards_the_rest_of_a_frame)
{
	struct backlog backlog = new_backlog();
	struct link *link = &backlog.link;

	if (pair.b) {
		read_some(&backlog, RUN + 1);
		CHECK(!close(link->fd));
		link->fd = bound_socket((union name){ .v4 = link->self });
		expect_listed(backlog, 0);
	}
	round_trip(link);
}

TEST_HARNESS_MAIN
