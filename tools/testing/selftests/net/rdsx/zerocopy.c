// SPDX-License-Identifier: GPL-2.0-only
/* MSG_ZEROCOPY: what is pinned, and when a buffer is free again. Side a sends. */
#include <sys/mman.h>

#include "fixture.h"
#include "spec.h"

#define LEAST_PINNED	(16 * KIB)
#define COUNT		4
#define LENGTH		(100 * KIB)
#define MOST_PIECES	64
#define OVERWRITTEN	255

/* A payload of equal pieces. Each starts at @offset in a page, after a gap. */
struct shape {
	int pieces;
	size_t offset, piece;
	bool pinned;
};

static struct counters start;
static long pins_at_start;

static struct link zero_copy_link(void)
{
	struct link link;

	skip_unless(pair.rdsx || pair.b, "rdsx on side a");
	link = connected_link();
	if (pair.a) {
		set_option(&link, SOL_SOCKET, SO_ZEROCOPY, 1);
		read_counters(&start);
		pins_at_start = pinned_pages();
	}
	return link;
}

static void await_unpinned(void)
{
	WAIT_UNTIL(pinned_pages() == pins_at_start);
}

static void expect_counted(int pinned, int copied)
{
	CHECK_EQ(counted_since(&start, "zerocopy_sends"), pinned);
	CHECK_EQ(counted_since(&start, "zerocopy_copied"), copied);
}

static ssize_t try_pieces(const struct link *link, struct iovec *pieces, int count,
			  __u32 cookie)
{
	struct message message;

	message_init(&message, link, NULL, 0);
	message.header.msg_iov = pieces;
	message.header.msg_iovlen = count;
	message_add(&message, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	return sendmsg(link->fd, &message.header, MSG_ZEROCOPY | MSG_DONTWAIT);
}

static ssize_t try_buffer(const struct link *link, void *data, size_t length, __u32 cookie)
{
	return try_pieces(link, &(struct iovec){ data, length }, 1, cookie);
}

/* The cookie is also the seed. Returns the buffer. */
static __u8 *send_new_buffer(const struct link *link, size_t length, __u32 cookie)
{
	__u8 *data = new_pages(length);

	fill(data, 0, length, cookie);
	CHECK_EQ(try_buffer(link, data, length, cookie), length);
	return data;
}

static void send_shape(const struct link *link, const struct shape *shape, __u32 cookie)
{
	size_t stride = ((shape->offset + shape->piece) / PAGE + 2) * PAGE;
	__u8 *data = new_pages(shape->pieces * stride);
	bool pinned = shape->pinned && !has_quirk(link->device.name, "sends_after_flush");
	struct iovec pieces[MOST_PIECES];

	for (int i = 0; i < shape->pieces; i++) {
		pieces[i] = (struct iovec){ data + i * stride + shape->offset, shape->piece };
		fill(pieces[i].iov_base, i * shape->piece, shape->piece, cookie);
	}
	read_counters(&start);
	CHECK_EQ(try_pieces(link, pieces, shape->pieces, cookie), shape->pieces * shape->piece);
	expect_counted(pinned, !pinned);
	if (!pinned)
		CHECK_EQ(poll_link(link, POLLIN, 0), POLLIN);
	expect_completions(link, cookie, 1);
	memset(data, OVERWRITTEN, shape->pieces * stride);
}

PAIR_TEST(any_shape_arrives_as_it_was_sent)
{
	static const struct shape shapes[] = {
		{ 1, 0, 0, false },
		{ 1, 0, 100, false },
		{ 1, 0, LEAST_PINNED - 1, false },
		{ 1, 0, LEAST_PINNED, true },
		{ 1, 1, LEAST_PINNED, true },
		{ 1, 4095, 64 * KIB + 2, true },
		{ 1, 123, MIB, true },
		{ 3, 0, 40001, true },
		/* At most three pieces in any 4096 bytes; then at least four. */
		{ 20, 0, 5000, true },
		{ MOST_PIECES, 7, 2048, true },
		{ MOST_PIECES, 7, 1024, false },
	};
	struct link link = zero_copy_link();

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		if (pair.a)
			send_shape(&link, &shapes[i], i);
		else
			expect_datagram(&link, shapes[i].pieces * shapes[i].piece, i);
	}
	if (pair.a)
		await_unpinned();
	round_trip(&link);
}

PAIR_TEST(read_only_pages_keep_their_place_among_copies)
{
	struct link link = zero_copy_link();
	__u8 *data = new_pages(LENGTH);

	if (pair.a) {
		fill(data, 0, LENGTH, 1);
		CHECK(!mprotect(data, LENGTH, PROT_READ));
		CHECK_EQ(try_datagram(&link, 10, 0, MSG_MORE), 10);
		CHECK_EQ(try_buffer(&link, data, LENGTH, 1), LENGTH);
		send_datagram(&link, LENGTH, 2);
		expect_completions(&link, 1, 1);
		expect_counted(1, 0);
	} else {
		expect_datagram(&link, 10, 0);
		expect_datagram(&link, LENGTH, 1);
		expect_datagram(&link, LENGTH, 2);
	}
	round_trip(&link);
}

static void memory_links(struct link *from, struct link *to)
{
	*from = memory_link("127.0.0.1");
	*to = memory_link("127.0.0.1");
	from->peer = to->self;
	to->peer = from->self;
	set_option(from, SOL_SOCKET, SO_ZEROCOPY, 1);
}

PAIR_TEST(loopback_is_copied)
{
	struct link from, to;

	need_rdsx_pair();
	memory_links(&from, &to);
	send_shape(&from, &(struct shape){ 1, 0, 64 * KIB, false }, 1);
	expect_datagram(&to, 64 * KIB, 1);
}

PAIR_TEST(completions_are_read_like_statuses)
{
	const int count = 2 * RDS_MAX_ZCOOKIES + 3;
	const __u32 first = 0xfedcba00;
	struct link from, to;

	need_rdsx_pair();
	memory_links(&from, &to);
	CHECK_EQ(try_datagram(&from, 10, 0, MSG_ZEROCOPY), 10);
	expect_completions(&from, 0, 1);

	send_datagram(&to, 20, 0);
	for (int i = 0; i < count; i++)
		send_new_buffer(&from, 10, first + i);
	CHECK_LE(take_completions(&from, MSG_PEEK).cookies[0] - first, count - 1);
	expect_completions(&from, first, count);
	expect_datagram(&from, 20, 0);
	CHECK_EQ(poll_link(&from, POLLIN, 0), 0);
}

PAIR_TEST(short_control_buffer_costs_one_completion)
{
	struct link from, to;

	need_rdsx_pair();
	memory_links(&from, &to);
	for (int i = 0; i < 3; i++)
		send_new_buffer(&from, 10, i);
	CHECK_EQ(recv(from.fd, NULL, 0, 0), 0);
	expect_completions(&from, 1, 2);
}

PAIR_TEST(unread_completions_fill_the_socket)
{
	const int most = 16;
	struct link from, to;

	need_rdsx_pair();
	memory_links(&from, &to);
	set_tunable("socket_messages", most);
	for (int i = 0; i < most; i++)
		send_new_buffer(&from, 10, i);
	CHECK_ERRNO(try_buffer(&from, NULL, 0, most), EAGAIN);
	CHECK_EQ(poll_link(&from, POLLIN | POLLOUT, 0), POLLIN);
	expect_completions(&from, 0, most);
	CHECK_EQ(poll_link(&from, POLLIN | POLLOUT, 0), POLLOUT);
	send_new_buffer(&from, 10, most);
	expect_datagrams(&to, most + 1, 10);
}

static void send_bad_cookies(const struct link *link, const __u8 *data)
{
	struct message message;
	__u32 cookie = 1;

	message_init(&message, link, data, LENGTH);
	message_add(&message, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie) - 1);
	CHECK_ERRNO(sendmsg(link->fd, &message.header, MSG_ZEROCOPY), EINVAL);
	message_init(&message, link, data, LENGTH);
	message_add(&message, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	CHECK_ERRNO(sendmsg(link->fd, &message.header, 0), EINVAL);
	message_add(&message, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	CHECK_ERRNO(sendmsg(link->fd, &message.header, MSG_ZEROCOPY), EINVAL);
}

/* A hole at once; in a payload that is copied; in the last byte; in a later piece. */
static void send_bad_pointers(const struct link *link, __u8 *data)
{
	struct iovec pieces[] = { { data, LENGTH }, { forbidden_page(), PAGE } };

	CHECK_ERRNO(try_buffer(link, NULL, LENGTH, 1), EFAULT);
	CHECK_ERRNO(try_buffer(link, before_a_hole(99), 100, 1), EFAULT);
	CHECK_ERRNO(try_buffer(link, before_a_hole(LENGTH - 1), LENGTH, 1), EFAULT);
	CHECK_ERRNO(try_pieces(link, pieces, ARRAY_SIZE(pieces), 1), EFAULT);
}

PAIR_TEST(refused_send_leaves_nothing)
{
	struct link link = zero_copy_link(), congested = congested_link();
	__u8 *data = new_pages(MIB + PAGE + 1);

	if (pair.a) {
		send_bad_cookies(&link, data);
		send_bad_pointers(&link, data);
		CHECK_ERRNO(try_buffer(&link, data, MIB + PAGE + 1, 1), EMSGSIZE);
		congested.fd = link.fd;
		CHECK_ERRNO(try_buffer(&congested, data, LENGTH, 1), ENOBUFS);
		CHECK_EQ(pinned_pages(), pins_at_start);
		CHECK_EQ(unacknowledged(&link), 0);
		expect_nothing(&link);
		send_new_buffer(&link, LENGTH, 0);
		expect_completions(&link, 0, 1);
	} else {
		expect_datagram(&link, LENGTH, 0);
	}
	round_trip(&link);
}

/* Side b's device takes the datagram but its socket does not, so only the ack is missing. */
enum ending { ACKNOWLEDGED, CANCELLED, CLOSED };

static void send_to_a_full_socket(enum ending ending)
{
	struct link link, ballast;
	__u8 *data;

	need_rdsx_pair();
	link = zero_copy_link();
	if (pair.b) {
		ballast = overfill(&link);
		meet();
		meet();
		read_ballast(link, &ballast);
		if (ending != CANCELLED)
			expect_datagram(&link, LEAST_PINNED, 1);
		if (ending != CLOSED)
			round_trip(&link);
		return;
	}
	meet();
	data = send_new_buffer(&link, LEAST_PINNED, 1);
	WAIT_UNTIL(counted_since(&start, "refusals_received"));
	CHECK_EQ(poll_link(&link, POLLIN, 0), 0);
	CHECK_GE(pinned_pages(), pins_at_start + 1);
	if (ending == CLOSED) {
		CHECK(!close(link.fd));
		await_unpinned();
		memset(data, OVERWRITTEN, LEAST_PINNED);
		meet();
		return;
	}
	if (ending == CANCELLED)
		cancel_sent(&link);
	else
		meet();
	expect_completions(&link, 1, 1);
	memset(data, OVERWRITTEN, LEAST_PINNED);
	await_unpinned();
	if (ending == CANCELLED)
		meet();
	round_trip(&link);
}

PAIR_TEST(completion_waits_for_the_acknowledgment)
{
	send_to_a_full_socket(ACKNOWLEDGED);
}

PAIR_TEST(cancelled_send_completes)
{
	send_to_a_full_socket(CANCELLED);
}

PAIR_TEST(close_gives_the_pages_back)
{
	send_to_a_full_socket(CLOSED);
}

/* It may still arrive, but never with what was stored after its completion. */
PAIR_TEST(cancelled_send_lets_go_of_its_pages_first)
{
	struct link link = zero_copy_link();
	__u8 *data;

	need_netem();
	if (pair.a) {
		cut_link();
		data = send_new_buffer(&link, MIB, 1);
		cancel_sent(&link);
		expect_completions(&link, 1, 1);
		memset(data, OVERWRITTEN, MIB);
		restore_link();
		send_datagram(&link, 20, 2);
		await_unpinned();
	} else {
		if (recv(link.fd, NULL, 0, MSG_PEEK | MSG_TRUNC) == MIB)
			expect_datagram(&link, MIB, 1);
		expect_datagram(&link, 20, 2);
	}
	round_trip(&link);
}

PAIR_TEST(pinned_sends_outlive_a_break)
{
	struct link link;

	need_rdsx_pair();
	need_netem();
	link = zero_copy_link();
	if (pair.a) {
		cut_link();
		for (int i = 0; i < COUNT; i++)
			send_new_buffer(&link, LENGTH, i);
	}
	reset_both();
	if (pair.a) {
		expect_nothing(&link);
		restore_link();
		expect_completions(&link, 0, COUNT);
		expect_counted(COUNT, 0);
		await_unpinned();
	} else {
		expect_datagrams(&link, COUNT, LENGTH);
	}
	round_trip(&link);
}

PAIR_TEST(pinned_pages_fill_the_socket)
{
	struct link link = zero_copy_link();

	need_netem();
	if (pair.b) {
		expect_datagram(&link, 64 * KIB, 1);
		return;
	}
	set_tunable("socket_pinned_kib", 64);
	cut_link();
	send_new_buffer(&link, 64 * KIB, 1);
	CHECK_ERRNO(try_datagram(&link, 1, 0, MSG_DONTWAIT), EAGAIN);
	restore_link();
	expect_completions(&link, 1, 1);
	CHECK_EQ(poll_link(&link, POLLOUT, WAIT_SECONDS * 1000), POLLOUT);
}

PAIR_TEST(pinned_sends_linger)
{
	struct link link = zero_copy_link();

	need_netem();
	if (pair.b) {
		expect_datagrams(&link, COUNT, LENGTH);
		return;
	}
	cut_link();
	for (int i = 0; i < COUNT; i++)
		CHECK(!munmap(send_new_buffer(&link, LENGTH, i), LENGTH));
	CHECK(!close(link.fd));
	expect_counted(COUNT, 0);
	CHECK_EQ(counted_since(&start, "datagrams_left"), COUNT);
	restore_link();
	await_unpinned();
}

TEST_HARNESS_MAIN
