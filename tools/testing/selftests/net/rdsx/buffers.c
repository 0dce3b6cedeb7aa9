// SPDX-License-Identifier: GPL-2.0-only
/* Socket buffers that grow, and the blocks that datagrams pass through again and again. */
#include <arpa/inet.h>

#include "fixture.h"
#include "spec.h"

#define LONG_BYTES	(64 * KIB)
#define BLOCK_BYTES	(4 * KIB)
#define SECRET		200
#define UNTOUCHED	201

/* Nobody has set its buffers. Side b discards and acknowledges what it sends. */
static struct link default_link(void)
{
	struct link link = memory_link(inet_ntoa(pair.local));

	link.peer = (struct sockaddr_in){ AF_INET, htons(1), pair.peer, {} };
	return link;
}

static int size_of(const struct link *link, int buffer)
{
	return get_option(link->fd, SOL_SOCKET, buffer);
}

/* False if the acknowledgment came between the two calls. */
static bool finds_itself_full(const struct link *link)
{
	send_datagram(link, size_of(link, SO_SNDBUF) / 2, 0);
	if (!try_datagram(link, 0, 0, MSG_DONTWAIT))
		return false;
	CHECK_EQ(errno, EAGAIN);
	return true;
}

static void strain_send_buffer(const struct link *link)
{
	WAIT_UNTIL(finds_itself_full(link));
	WAIT_UNTIL(!unacknowledged(link));
}

/* Congests the port, and reads all. Nothing grows while something is unread. */
static void strain_receive_buffer(const struct link *link)
{
	struct link from = memory_link("127.0.0.1"), reader = *link;
	int size = size_of(link, SO_RCVBUF), count = 0;

	from.peer = link->self;
	reader.peer = from.self;
	while (try_datagram(&from, BLOCK_BYTES, count, MSG_DONTWAIT) > 0)
		CHECK_LE(++count, size / 2 / BLOCK_BYTES + 1);
	CHECK_EQ(errno, ENOBUFS);
	CHECK_GE(count, size / 2 / BLOCK_BYTES);
	expect_datagrams(&reader, count - 1, BLOCK_BYTES);
	CHECK_EQ(size_of(link, SO_RCVBUF), size);
	expect_datagram(&reader, BLOCK_BYTES, count - 1);
	expect_nothing(link);
}

static void expect_after_strain(const struct link *link, int buffer, int size)
{
	if (buffer == SO_SNDBUF)
		strain_send_buffer(link);
	else
		strain_receive_buffer(link);
	WAIT_UNTIL(size_of(link, buffer) >= size);
	CHECK_EQ(size_of(link, buffer), size);
}

static void expect_growth(int buffer)
{
	struct link link = default_link(), fixed = default_link();
	int start = size_of(&link, buffer), most_kib = 3 * start / KIB;

	need_rdsx_pair();
	if (pair.b)
		return;
	set_tunable("socket_buffer_kib", most_kib);
	expect_after_strain(&link, buffer, 2 * start);
	expect_after_strain(&link, buffer, most_kib * KIB);
	expect_after_strain(&link, buffer, most_kib * KIB);

	set_option(&fixed, SOL_SOCKET, buffer, start / 2);
	expect_after_strain(&fixed, buffer, start);

	set_tunable("socket_buffer_kib", 0);
	link = default_link();
	expect_after_strain(&link, buffer, start);
}

PAIR_TEST(send_buffer_grows_unless_set)
{
	expect_growth(SO_SNDBUF);
}

PAIR_TEST(receive_buffer_grows_unless_set)
{
	expect_growth(SO_RCVBUF);
}

PAIR_TEST(buffers_that_suffice_do_not_grow)
{
	struct link link = default_link();
	int send_size = size_of(&link, SO_SNDBUF), receive_size = size_of(&link, SO_RCVBUF);

	need_rdsx_pair();
	exchange(&link.self, &link.peer, sizeof(link.self));
	round_trip(&link);
	settle(&link);
	expect_nothing(&link);
	CHECK_EQ(size_of(&link, SO_SNDBUF), send_size);
	CHECK_EQ(size_of(&link, SO_RCVBUF), receive_size);
}

/* All is posted, and the cancel makes room, but nothing is acknowledged. */
PAIR_TEST(send_buffer_does_not_grow_towards_a_dead_peer)
{
	struct link link = default_link();
	int size = size_of(&link, SO_SNDBUF);

	need_rdsx_pair();
	need_netem();
	connected_link();
	if (pair.b)
		return;
	cut_link();
	CHECK(finds_itself_full(&link));
	set_timeouts(link.fd, 20);
	CHECK_ERRNO(try_datagram(&link, 1, 0, 0), ETIMEDOUT);
	cancel_sent(&link);
	CHECK_EQ(size_of(&link, SO_SNDBUF), size);
}

/* The small buffer makes side a wait for acks, so its blocks come back meanwhile. */
static struct link narrow_link(void)
{
	struct link link;

	need_rdsx_pair();
	link = connected_link();
	set_option(&link, SOL_SOCKET, SO_SNDBUF, LONG_BYTES);
	return link;
}

/* Offers more room than the datagram needs. */
static void expect_no_more_than(const struct link *link, size_t length, unsigned int seed)
{
	static __u8 data[LONG_BYTES + BLOCK_BYTES];

	fill(data, 0, length + BLOCK_BYTES, UNTOUCHED);
	CHECK_EQ(recv(link->fd, data, length + BLOCK_BYTES, 0), length);
	verify(data, 0, length, seed);
	verify(data + length, length, BLOCK_BYTES, UNTOUCHED);
}

/* The first half of a secret is copied before the send fails. */
static void send_half_a_secret(const struct link *link, size_t length)
{
	__u8 *data = before_a_hole(length / 2);
	struct message message;

	fill(data, 0, length / 2, SECRET);
	message_init(&message, link, data, length);
	CHECK_ERRNO(sendmsg(link->fd, &message.header, MSG_MORE), EFAULT);
}

static void pass_secret(const struct link *link)
{
	if (pair.a)
		send_datagram(link, LONG_BYTES, SECRET);
	else
		CHECK_EQ(recv(link->fd, NULL, 0, MSG_TRUNC), LONG_BYTES);
}

/* More frames than a receive queue has buffers. */
PAIR_TEST(no_byte_shows_in_another_sockets_datagram)
{
	static const size_t lengths[] = {
		1, 209, 1025, 1999, 4047, 4049, 4095, 4097, 8191, 12289,
	};
	struct link secret = narrow_link(), link = narrow_link();

	for (int round = 0; round < 32; round++) {
		pass_secret(&secret);
		for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
			if (pair.a)
				send_datagram(&link, lengths[i], round + i);
			else
				expect_no_more_than(&link, lengths[i], round + i);
		}
	}
}

/* Neither as a datagram of its own, nor in the frame or the block of the next one. */
PAIR_TEST(failed_send_shows_nowhere)
{
	static const size_t lengths[] = { 2, 60, 1000, 3000, 9000, LONG_BYTES };
	struct link secret = narrow_link(), link = narrow_link();

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		pass_secret(&secret);
		for (int own = 0; own <= 1; own++) {
			if (pair.b) {
				expect_no_more_than(&link, 5, i);
				expect_no_more_than(&link, lengths[i] / 2 - 1, i);
				continue;
			}
			CHECK_EQ(try_datagram(&link, 5, i, MSG_MORE), 5);
			send_half_a_secret(own ? &link : &secret, lengths[i]);
			send_datagram(&link, lengths[i] / 2 - 1, i);
		}
	}
	round_trip(&secret);
	round_trip(&link);
}

PAIR_TEST(ports_that_share_frames_see_only_their_own)
{
	enum { PORTS = 3, COUNT = 180 };
	struct link links[PORTS];
	struct counters start;

	need_rdsx_pair();
	for (int port = 0; port < PORTS; port++)
		links[port] = connected_link();
	start_counting(&start);
	for (int i = 0; pair.a && i < COUNT; i++)
		CHECK_EQ(try_datagram(&links[i % PORTS], i * 37 % 101, i, MSG_MORE), i * 37 % 101);
	for (int port = 0; pair.b && port < PORTS; port++) {
		for (int i = port; i < COUNT; i += PORTS)
			expect_no_more_than(&links[port], i * 37 % 101, i);
		/* The others' datagrams must outlast their neighbours. */
		expect_nothing(&links[port]);
		CHECK(!close(links[port].fd));
	}
	meet();
	if (pair.a)
		CHECK_GE(counted_since(&start, "datagrams_packed"), COUNT / 2);
}

/* The bytes do not matter here, and would take most of the time. */
static void stream(const struct link *link, int count)
{
	static __u8 data[LONG_BYTES];
	struct message message;

	message_init(&message, link, data, sizeof(data));
	while (count--)
		CHECK_EQ(pair.a ? sendmsg(link->fd, &message.header, 0) :
				  recv(link->fd, data, sizeof(data), 0), sizeof(data));
}

PAIR_TEST(steady_stream_reuses_its_blocks)
{
	const int count = 256, blocks = count * (LONG_BYTES / BLOCK_BYTES);
	struct counters start;
	struct link link;

	need_rdsx_pair();
	link = connected_link();
	/* These bound what is in use at a time. */
	set_option(&link, SOL_SOCKET, SO_SNDBUFFORCE, 4 * LONG_BYTES);
	set_option(&link, SOL_SOCKET, SO_RCVBUFFORCE, 4 * LONG_BYTES);
	stream(&link, count);
	read_counters(&start);
	stream(&link, count);
	CHECK_LE(counted_since(&start, "blocks_allocated"), blocks / 8);
	if (!flag_from("RDSX_BOUNCE"))
		CHECK_LE(counted_since(&start, "blocks_mapped"), blocks / 8);
}

/* Side b reads only when all has arrived. The sockets stay open. */
PAIR_TEST(idle_host_gives_its_blocks_back)
{
	const int count = 64;
	struct counters start;
	struct link link;
	long allocated;

	need_rdsx_pair();
	link = connected_link();
	start_counting(&start);
	if (pair.a)
		stream(&link, count);
	settle(&link);
	if (pair.b)
		stream(&link, count);
	allocated = counted_since(&start, "blocks_allocated");
	WAIT_UNTIL(counted_since(&start, "blocks_freed") > allocated / 2);
}

TEST_HARNESS_MAIN
