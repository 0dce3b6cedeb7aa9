// SPDX-License-Identifier: GPL-2.0-only
/* librdsx's general calls, over IPv6. What the kernel does with them is tested elsewhere. */
#include <librdsx.h>
#include <liburing.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "fixture.h"

#define WAIT_MS		(WAIT_SECONDS * 1000)
#define REGION_BYTES	(64 * KIB)

struct end {
	int fd;
	union rdsx_address self, peer;
};

static char payload[REGION_BYTES];

static struct end open_end(void)
{
	const char *local = getenv("RDSX_LOCAL6");
	struct end end = {};

	skip_unless(local, "IPv6 addresses");
	need_rdsx_pair();
	CHECK_EQ(rdsx_address_parse(local, 0, &end.self), 0);
	end.fd = rdsx_socket(&end.self);
	CHECK_GE(end.fd, 0);
	CHECK(rdsx_address_port(&end.self));
	exchange(&end.self, &end.peer, sizeof(end.self));
	return end;
}

static void *map_bytes(size_t size)
{
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(bytes != MAP_FAILED);
	return bytes;
}

static struct rdsx_arrival expect(const struct end *end, enum rdsx_item_kind kind)
{
	struct rdsx_arrival arrival;

	CHECK_EQ(rdsx_collect(end->fd, payload, sizeof(payload), &arrival, WAIT_MS), 0);
	CHECK_EQ(arrival.kind, kind);
	return arrival;
}

static void submit(const struct end *end, struct rdsx_request request)
{
	request.to = &end->peer;
	CHECK_EQ(rdsx_submit(end->fd, &request, 0), 0);
}

static int status_of(const struct end *end, struct rdsx_request request)
{
	struct rdsx_arrival arrival;
	static __u64 token = 1ULL << 40;

	request.flags |= RDSX_NOTIFY;
	request.token = ++token;
	submit(end, request);
	arrival = expect(end, RDSX_ITEM_STATUSES);
	CHECK_EQ(arrival.count, 1);
	CHECK_EQ(arrival.statuses[0].user_token, token);
	return arrival.statuses[0].status;
}

static void succeeds(const struct end *end, struct rdsx_request request)
{
	CHECK_EQ(status_of(end, request), RDS_RDMA_SUCCESS);
}

/* Side b registers @memory, and side a gets its cookie by a datagram. */
static rds_rdma_cookie_t share(const struct end *end, void *memory, unsigned int flags)
{
	rds_rdma_cookie_t cookie;

	if (pair.a)
		return expect(end, RDSX_ITEM_DATAGRAM).cookie;
	CHECK_EQ(rdsx_register(end->fd, memory, REGION_BYTES, flags, &cookie), 0);
	submit(end, (struct rdsx_request){ .cookie = cookie });
	return cookie;
}

PAIR_TEST(datagram_in_pieces_has_its_sender_and_status)
{
	struct iovec pieces[] = { { "ab", 2 }, { "", 0 }, { "cdefg", 5 } };
	char head[4] = {}, tail[2] = {}, ours[RDSX_ADDRESS_TEXT], theirs[RDSX_ADDRESS_TEXT];
	struct iovec room[] = { { head, 3 }, { tail, 1 } };
	struct end end = open_end();
	struct rdsx_arrival arrival;

	if (pair.a) {
		succeeds(&end, (struct rdsx_request){ .data_vectors = pieces, .data_count = 3 });
		return;
	}
	CHECK_EQ(rdsx_collect_vectors(end.fd, NULL, 0, MSG_PEEK, &arrival, -1), 0);
	CHECK_EQ(arrival.length, 7);
	CHECK_EQ(rdsx_collect_vectors(end.fd, room, 2, 0, &arrival, 0), 0);
	CHECK_EQ(arrival.length, 7);
	CHECK(!strcmp(head, "abc") && !strcmp(tail, "d"));
	CHECK(!strcmp(rdsx_address_format(&arrival.from, ours),
		      rdsx_address_format(&end.peer, theirs)));
	CHECK_EQ(rdsx_collect(end.fd, NULL, 0, &arrival, 0), -ETIMEDOUT);
	CHECK_EQ(rdsx_collect(end.fd, NULL, 0, &arrival, 1), -ETIMEDOUT);
}

PAIR_TEST(vectors_and_local_regions_move_the_right_bytes)
{
	char *memory = map_bytes(REGION_BYTES);
	struct end end = open_end();
	rds_rdma_cookie_t cookie, own;
	struct rds_iovec vectors[] = {
		{ (uintptr_t)memory + 9000, 3 }, { (uintptr_t)memory + 10, 2 },
	};

	if (pair.b)
		memcpy(memory + 5000, "0123456789", 10);
	cookie = share(&end, memory, 0);
	if (pair.b) {
		CHECK_EQ(expect(&end, RDSX_ITEM_DATAGRAM).length, 4);
		CHECK(!strcmp(memory + 100, "34567"));
		return;
	}
	succeeds(&end, (struct rdsx_request){
		.kind = RDSX_READ, .flags = RDSX_SILENT, .cookie = cookie, .offset = 5000,
		.local_vectors = vectors, .local_count = 2,
	});
	CHECK(!strcmp(memory + 9000, "012") && !strcmp(memory + 10, "34"));

	CHECK_EQ(rdsx_register(end.fd, memory, REGION_BYTES, 0, &own), 0);
	succeeds(&end, (struct rdsx_request){
		.kind = RDSX_READ, .flags = RDSX_SILENT, .cookie = cookie, .offset = 5005,
		.local_cookie = own, .local_offset = 12, .local_length = 3,
	});
	succeeds(&end, (struct rdsx_request){
		.kind = RDSX_WRITE, .flags = RDSX_REPEATABLE | RDSX_REMOTE_COMPLETE,
		.cookie = cookie, .offset = 100, .data = "done", .length = 4,
		.local_cookie = own, .local_offset = 10, .local_length = 5,
	});
	CHECK_EQ(rdsx_free(end.fd, own), 0);
}

static uint64_t found_by(const struct end *end, rds_rdma_cookie_t cookie,
			 struct rdsx_request atomic)
{
	atomic.flags = RDSX_SILENT;
	atomic.cookie = cookie;
	atomic.offset = 4096;
	atomic.old_value = map_bytes(sizeof(*atomic.old_value));
	succeeds(end, atomic);
	return *atomic.old_value;
}

PAIR_TEST(each_atomic_gets_its_operands)
{
	static const struct {
		struct rdsx_request atomic;
		uint64_t finds;
	} steps[] = {
		{ { .kind = RDSX_FETCH_ADD, .add = 0x1ff }, 0 },
		{ { .kind = RDSX_COMPARE_SWAP, .compare = 7, .swap = 8 }, 0x1ff },
		{ { .kind = RDSX_COMPARE_SWAP, .compare = 0x1ff, .swap = 0x2ff }, 0x1ff },
		{ { .kind = RDSX_MASKED_FETCH_ADD, .add = 0x103, .nocarry_mask = 0x80 }, 0x2ff },
		{ { .kind = RDSX_MASKED_COMPARE_SWAP, .compare = 0xf02, .compare_mask = 0xff,
		    .swap = 0xabcd, .swap_mask = 0xf0f0 }, 0x302 },
		{ { .kind = RDSX_FETCH_ADD }, 0xa3c2 },
	};
	struct end end = open_end();
	rds_rdma_cookie_t cookie = share(&end, map_bytes(REGION_BYTES), 0);

	for (size_t i = 0; pair.a && i < sizeof(steps) / sizeof(*steps); i++)
		CHECK_EQ(found_by(&end, cookie, steps[i].atomic), steps[i].finds);
	meet();
}

PAIR_TEST(immediate_write_tells_its_range)
{
	char *memory = map_bytes(REGION_BYTES);
	struct end end = open_end();
	rds_rdma_cookie_t cookie = share(&end, memory, RDSX_REGION_EVENT_RANGES);
	struct rdsx_arrival arrival;

	if (pair.a) {
		succeeds(&end, (struct rdsx_request){
			.kind = RDSX_WRITE, .flags = RDSX_IMMEDIATE, .cookie = cookie,
			.offset = 8192, .local = memcpy(memory, "news", 4), .local_length = 4096,
		});
		return;
	}
	arrival = expect(&end, RDSX_ITEM_EVENTS);
	CHECK_EQ(arrival.count, 1);
	CHECK_EQ(arrival.events[0].cookie, cookie);
	CHECK_EQ(arrival.events[0].flags, RDSX_EVENT_RANGE);
	CHECK_EQ(arrival.events[0].offset, 8192);
	CHECK_EQ(arrival.events[0].length, 4096);
	CHECK(!strcmp(memory + 8192, "news"));
}

PAIR_TEST(lent_region_is_used_once)
{
	char *memory = map_bytes(REGION_BYTES);
	struct end end = open_end();
	rds_rdma_cookie_t cookie = 0;

	if (pair.a) {
		cookie = expect(&end, RDSX_ITEM_DATAGRAM).cookie;
		meet();
		succeeds(&end, (struct rdsx_request){
			.kind = RDSX_READ, .cookie = cookie, .local = memory, .local_length = 5,
		});
		CHECK(!strcmp(memory, "lent"));
	} else {
		succeeds(&end, (struct rdsx_request){
			.kind = RDSX_LEND, .flags = RDSX_USE_ONCE, .new_cookie = &cookie,
			.local = memcpy(memory, "lent", 4), .local_length = 5,
		});
		meet();
		expect(&end, RDSX_ITEM_DATAGRAM);
		CHECK_EQ(rdsx_free(end.fd, cookie), -EINVAL);
	}
	CHECK_EQ(swap_value(cookie), cookie);
}

/* More than one system call takes, in either direction. */
#define BATCH	70

static void send_batches(const struct end *end)
{
	struct rdsx_request requests[BATCH + 2];
	__u32 numbers[BATCH + 2];
	struct rdsx_arrival arrival;
	unsigned int ended = 0;

	for (int i = 0; i < BATCH + 2; i++) {
		numbers[i] = i;
		requests[i] = (struct rdsx_request){
			.flags = RDSX_NOTIFY, .to = &end->peer, .token = i,
			.data = &numbers[i], .length = sizeof(numbers[i]),
		};
	}
	CHECK_EQ(rdsx_submit_batch(end->fd, requests, 0, 0), 0);
	/* It stops at what the library refuses, and at what the kernel does. */
	requests[40].flags |= RDSX_SILENT;
	CHECK_EQ(rdsx_submit_batch(end->fd, requests, BATCH, 0), 40);
	CHECK_EQ(rdsx_submit_batch(end->fd, requests + 40, BATCH - 40, 0), -EINVAL);
	requests[40].flags = RDSX_NOTIFY;
	requests[BATCH].data = NULL;
	CHECK_EQ(rdsx_submit_batch(end->fd, requests + 40, BATCH + 2 - 40, 0), BATCH - 40);
	CHECK_EQ(rdsx_submit_batch(end->fd, requests + BATCH, 2, 0), -EFAULT);

	meet();
	while (ended < BATCH) {
		arrival = expect(end, RDSX_ITEM_STATUSES);
		for (unsigned int i = 0; i < arrival.count; i++)
			CHECK_EQ(arrival.statuses[i].user_token, ended++);
	}
	meet();
}

PAIR_TEST(batches_keep_their_order_and_stop_at_an_error)
{
	static struct rdsx_arrival arrivals[BATCH];
	struct end end = open_end();
	struct iovec buffers[BATCH];
	__u32 numbers[BATCH];

	if (pair.a) {
		send_batches(&end);
		return;
	}
	for (int i = 0; i < BATCH; i++)
		buffers[i] = (struct iovec){ &numbers[i], sizeof(numbers[i]) };
	meet();
	meet();
	for (int done = 0, got; done < BATCH; done += got) {
		got = rdsx_collect_batch(end.fd, buffers + done, arrivals + done, BATCH - done, -1);
		CHECK_EQ(got, BATCH - done < 16 ? BATCH - done : 16);
	}
	for (int i = 0; i < BATCH; i++) {
		CHECK_EQ(numbers[i], i);
		CHECK_EQ(arrivals[i].length, sizeof(numbers[i]));
		CHECK_EQ(rdsx_address_port(&arrivals[i].from), rdsx_address_port(&end.peer));
	}
	CHECK_EQ(rdsx_collect_batch(end.fd, buffers, arrivals, BATCH, 0), -ETIMEDOUT);
}

PAIR_TEST(zero_copy_completes_with_its_number)
{
	struct end end = open_end();
	struct rdsx_request request = {
		.to = &end.peer, .data = memset(map_bytes(REGION_BYTES), 'z', REGION_BYTES),
		.length = REGION_BYTES, .completion = 0xabcdef12,
	};
	struct rdsx_arrival arrival;

	if (pair.b) {
		CHECK_EQ(expect(&end, RDSX_ITEM_DATAGRAM).length, REGION_BYTES);
		CHECK(!memcmp(payload, request.data, REGION_BYTES));
		return;
	}
	CHECK_EQ(rdsx_submit(end.fd, &request, MSG_ZEROCOPY), -EINVAL);
	CHECK_EQ(rdsx_set_option(end.fd, RDSX_OPTION_ZEROCOPY, 1), 0);
	CHECK_EQ(rdsx_submit(end.fd, &request, MSG_ZEROCOPY), 0);
	arrival = expect(&end, RDSX_ITEM_COMPLETIONS);
	CHECK_EQ(arrival.count, 1);
	CHECK_EQ(arrival.completions[0], request.completion);
}

static void expect_news(const struct end *end, unsigned int event)
{
	struct rdsx_arrival arrival = expect(end, RDSX_ITEM_PEERS);

	CHECK_EQ(arrival.peers[0].event, event);
	CHECK(IN6_ARE_ADDR_EQUAL(&arrival.peers[0].address.v6.sin6_addr, &end->peer.v6.sin6_addr));
}

PAIR_TEST(peer_is_watched_and_reset)
{
	struct end end = open_end();
	int unbound = rdsx_socket(NULL);
	struct rdsx_device_info device;
	union rdsx_address other;

	CHECK_EQ(rdsx_get_device(end.fd, &device), 0);
	CHECK(*device.name && device.max_transfer_bytes);
	if (pair.a) {
		CHECK_EQ(rdsx_connect_peer(end.fd, &end.peer, RDSX_PEER_EVENTS), 0);
		expect_news(&end, RDSX_PEER_UP);
		CHECK_EQ(rdsx_forget(unbound, &end.peer), -EBUSY);
		CHECK_EQ(rdsx_address_parse("192.0.2.1", 0, &other), 0);
		CHECK_EQ(rdsx_forget(unbound, &other), -ENOENT);
		CHECK_EQ(rdsx_reset(unbound, &end.self, &other, 0), -EINVAL);
		CHECK_EQ(rdsx_reset(unbound, &end.self, &end.peer, 0), 0);
		expect_news(&end, RDSX_PEER_DOWN);
	}
	meet();
}

PAIR_TEST(cancelled_requests_have_statuses)
{
	struct end end = open_end();
	struct rdsx_arrival arrival;
	uint64_t *word = map_bytes(sizeof(*word));

	if (pair.b)
		return;
	/* Nobody has that address. */
	end.peer.v6.sin6_addr.s6_addr[14] ^= 0x5a;
	submit(&end, (struct rdsx_request){
		.flags = RDSX_NOTIFY, .token = 1, .data = "lost", .length = 4,
	});
	submit(&end, (struct rdsx_request){
		.kind = RDSX_READ, .flags = RDSX_NOTIFY, .token = 2, .cookie = 1,
		.local = word, .local_length = sizeof(*word),
	});
	CHECK_EQ(rdsx_collect(end.fd, NULL, 0, &arrival, 0), -ETIMEDOUT);
	CHECK_EQ(rdsx_unacknowledged(end.fd), 4);
	CHECK_EQ(rdsx_cancel(end.fd, &end.peer), 0);
	CHECK_EQ(rdsx_unacknowledged(end.fd), 0);
	arrival = expect(&end, RDSX_ITEM_STATUSES);
	CHECK_EQ(arrival.count, 2);
	for (int i = 0; i < 2; i++) {
		CHECK_EQ(arrival.statuses[i].user_token, i + 1);
		CHECK_EQ(arrival.statuses[i].status, RDS_RDMA_CANCELED);
	}
}

static struct end loopback_end(void)
{
	struct end end = {};

	CHECK_EQ(rdsx_address_parse("::1", 0, &end.self), 0);
	end.fd = rdsx_socket(&end.self);
	CHECK_GE(end.fd, 0);
	end.peer = end.self;
	return end;
}

static int64_t wall_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static int socket_option(const struct end *end, int name, void *value, socklen_t size)
{
	CHECK(!getsockopt(end->fd, SOL_SOCKET, name, value, &size));
	return *(int *)value;
}

PAIR_TEST(options_take_effect)
{
	int64_t before = wall_clock_ns();
	struct end end = loopback_end();
	struct rdsx_arrival arrival;
	struct timeval time;
	struct linger linger;
	int number;

	CHECK_EQ(rdsx_set_option(end.fd, RDSX_OPTION_TOS, 256), -EINVAL);
	CHECK_EQ(rdsx_set_option(end.fd, RDSX_OPTION_SEND_BUFFER, -1), -EINVAL);
	CHECK_EQ(rdsx_set_option(end.fd, RDSX_OPTION_IO_URING + 1, 1), -ENOPROTOOPT);
	CHECK_EQ(rdsx_set_option(end.fd, RDSX_OPTION_TOS, 5), 0);
	CHECK_EQ(rdsx_set_option(end.fd, RDSX_OPTION_TOS, 6), -EINVAL);
	CHECK_EQ(rdsx_set_option(end.fd, RDSX_OPTION_SEND_TIMEOUT_MS, 2500), 0);
	socket_option(&end, SO_SNDTIMEO, &time, sizeof(time));
	CHECK(time.tv_sec == 2 && time.tv_usec == 500000);
	CHECK_EQ(rdsx_set_option(end.fd, RDSX_OPTION_LINGER_S, 0), 0);
	CHECK_EQ(socket_option(&end, SO_LINGER, &linger, sizeof(linger)), 1);
	CHECK_EQ(rdsx_set_option(end.fd, RDSX_OPTION_LINGER_S, -1), 0);
	CHECK_EQ(socket_option(&end, SO_LINGER, &linger, sizeof(linger)), 0);
	CHECK_EQ(rdsx_set_option(end.fd, RDSX_OPTION_REPORT_ERRORS, 1), 0);
	CHECK(!getsockopt(end.fd, SOL_RDS, RDS_RECVERR, &number, &(socklen_t){ sizeof(number) }));
	CHECK_EQ(number, 1);
	CHECK_EQ(rdsx_set_option(end.fd, RDSX_OPTION_BUSY_POLL_US, 70), 0);
	CHECK_EQ(socket_option(&end, SO_BUSY_POLL, &number, sizeof(number)), 70);
	CHECK_EQ(rdsx_collect(end.fd, NULL, 0, &arrival, 1), -ETIMEDOUT);
	CHECK_EQ(rdsx_set_option(end.fd, RDSX_OPTION_SEND_BUFFER, 8 * KIB), 0);
	CHECK_EQ(rdsx_submit(end.fd, &(struct rdsx_request){
		.to = &end.peer, .data = payload, .length = 8 * KIB + 1,
	}, 0), -EMSGSIZE);

	CHECK_EQ(rdsx_set_option(end.fd, RDSX_OPTION_UNREAD, 1), 0);
	CHECK_EQ(rdsx_set_option(end.fd, RDSX_OPTION_TIMESTAMPS, 1), 0);
	CHECK_EQ(rdsx_set_option(end.fd, RDSX_OPTION_STAGES, 1), 0);
	submit(&end, (struct rdsx_request){ .data = payload, .length = 8 * KIB });
	submit(&end, (struct rdsx_request){ .data = payload, .length = 33 });
	arrival = expect(&end, RDSX_ITEM_DATAGRAM);
	CHECK_EQ(arrival.unread, 33);
	CHECK_GE(arrival.time_ns, before);
	CHECK_LE(arrival.time_ns, wall_clock_ns());
	CHECK(arrival.stage_ns[RDS_MSG_RX_DGRAM_DELIVERED]);
}

PAIR_TEST(congestion_is_reported_when_it_ends)
{
	struct end sender = loopback_end(), reader = loopback_end();
	struct rdsx_request request = { .to = &reader.self, .data = payload, .length = 4 * KIB };
	int sent = 0, err;

	CHECK_EQ(rdsx_set_option(reader.fd, RDSX_OPTION_RECEIVE_BUFFER, 8 * KIB), 0);
	CHECK_EQ(rdsx_set_option(sender.fd, RDSX_OPTION_CONGESTION_MONITOR, 1), 0);
	while (!(err = rdsx_submit(sender.fd, &request, MSG_DONTWAIT)))
		CHECK_LE(++sent, 4);
	CHECK_EQ(err, -ENOBUFS);
	while (sent--)
		expect(&reader, RDSX_ITEM_DATAGRAM);
	CHECK_EQ(expect(&sender, RDSX_ITEM_CONGESTION).uncongested,
		 RDS_CONG_MONITOR_MASK(rdsx_address_port(&reader.self)));
}

static int complete(struct io_uring *ring)
{
	struct io_uring_cqe *completion;
	int result;

	CHECK_EQ(io_uring_submit(ring), 1);
	CHECK_EQ(io_uring_wait_cqe(ring, &completion), 0);
	result = completion->res;
	io_uring_cqe_seen(ring, completion);
	return result;
}

static struct rdsx_arrival receive_by_ring(struct io_uring *ring, const struct end *end)
{
	size_t control[RDSX_CONTROL_BYTES / sizeof(size_t)];
	struct iovec room = { payload, sizeof(payload) };
	struct rdsx_arrival arrival;
	union rdsx_address from;
	struct msghdr header = {
		.msg_name = &from, .msg_namelen = sizeof(from), .msg_iov = &room, .msg_iovlen = 1,
		.msg_control = control, .msg_controllen = sizeof(control),
	};
	int length;

	io_uring_prep_recvmsg(io_uring_get_sqe(ring), end->fd, &header, MSG_TRUNC);
	length = complete(ring);
	CHECK_GE(length, 1);
	CHECK_EQ(rdsx_decode(&header, length, &arrival), 0);
	return arrival;
}

PAIR_TEST(io_uring_carries_prepared_requests)
{
	/* It lasts as long as the process: its teardown would interrupt meet(). */
	static struct io_uring ring;
	struct end end = loopback_end();
	struct rdsx_request request = {
		.flags = RDSX_NOTIFY, .to = &end.peer, .token = 77, .data = "ring", .length = 4,
	};
	struct rdsx_prepared prepared;
	struct rdsx_arrival arrival;

	skip_unless(!io_uring_queue_init(1, &ring,
					 IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN),
		    "the io_uring of Linux 6.1, with multishot recvmsg");
	CHECK_EQ(rdsx_set_option(end.fd, RDSX_OPTION_IO_URING, 1), 0);
	CHECK_EQ(rdsx_prepare(&request, 0, &prepared), 0);
	io_uring_prep_sendmsg(io_uring_get_sqe(&ring), end.fd, &prepared.header, 0);
	CHECK_EQ(complete(&ring), 4);

	arrival = receive_by_ring(&ring, &end);
	CHECK_EQ(arrival.kind, RDSX_ITEM_STATUSES);
	CHECK_EQ(arrival.statuses[0].user_token, 77);
	CHECK_EQ(arrival.length, 0);
	arrival = receive_by_ring(&ring, &end);
	CHECK_EQ(arrival.kind, RDSX_ITEM_DATAGRAM);
	CHECK(arrival.length == 4 && !memcmp(payload, "ring", 4));
}

static void ignore_signal(int number)
{
}

static int receives_until_signal;

/* Stands in for the C library's, to raise a signal between two of librdsx's tries. */
ssize_t recvmsg(int fd, struct msghdr *header, int flags)
{
	if (receives_until_signal && !--receives_until_signal)
		raise(SIGUSR1);
	return syscall(SYS_recvmsg, fd, header, flags);
}

/* The released call has promised this. */
PAIR_TEST(short_receive_ends_at_any_signal_handler)
{
	struct sigaction action = { .sa_handler = ignore_signal, .sa_flags = SA_RESTART };
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
	struct itimerspec often = { { 0, 10000000 }, { 0, 10000000 } };
	struct end end = loopback_end();
	struct rdsx_item item;
	timer_t timer;

	CHECK(!sigaction(SIGUSR1, &action, NULL));
	CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timer));
	CHECK(!timer_settime(timer, 0, &often, NULL));
	CHECK_EQ(rdsx_receive(end.fd, NULL, 0, &item, -1), -EINTR);
	CHECK(!timer_delete(timer));

	CHECK_EQ(rdsx_set_option(end.fd, RDSX_OPTION_BUSY_POLL_US, 500000), 0);
	receives_until_signal = 2;
	CHECK_EQ(rdsx_receive(end.fd, NULL, 0, &item, WAIT_MS), -EINTR);
}

TEST_HARNESS_MAIN
