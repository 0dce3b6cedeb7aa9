// SPDX-License-Identifier: GPL-2.0-only
/*
 * What one socket does, or fails to do, costs no other a datagram, an operation
 * or a stall. Side a sends; side b reads, or does not.
 */
#include <arpa/inet.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "child.h"
#include "fixture.h"
#include "region.h"
#include "spec.h"

#define SENDERS		200
#define STREAM_BYTES	1100
#define MOST_WORKERS	32
#define MOST_WRITERS	100
#define PIPELINE	4

/* With the default buffers, which bound_link() does not leave alone. */
static struct link default_link(void)
{
	return memory_link(inet_ntoa(pair.local));
}

static struct link sender_to(struct sockaddr_in to, int tos)
{
	struct link link = default_link();

	link.peer = to;
	CHECK(!try_tos(link.fd, tos));
	return link;
}

/* Both sides call this. On side a it gives only side b's name, as the peer. */
static struct link new_reader(void)
{
	struct link link = default_link();

	exchange(&link.self, &link.peer, sizeof(link.self));
	return link;
}

/* Two sockets on an association that has no connection until side a restores its link. */
static struct link stalled_pair(int *tos)
{
	struct link link;

	need_netem();
	link = open_link();
	*tos = value_of(pair.a, unused_tos());
	CHECK(!try_tos(link.fd, *tos));
	if (pair.a)
		cut_link();
	return link;
}

/* The seeds of each sender count from 0, and stay below @most. */
static void expect_streams(const struct link *reader, long total, int most, size_t length)
{
	int *next = calloc(UINT16_MAX + 1, sizeof(*next));

	CHECK(next);
	while (total--) {
		struct arrival arrival = take(reader, DATAGRAM);
		int seed = next[arrival.from.sin_port]++;

		CHECK_EQ(arrival.length, length);
		CHECK_LE(seed, most - 1);
		verify(arrival.data, 0, length, seed);
	}
	free(next);
}

struct flood {
	int senders;
	int send_buffer;	/* 0: the default */
	size_t length;
	int most;		/* datagrams of a sender; 0: until it is full */
	bool refused;
};

/* Returns how many datagrams each of the @senders has queued. */
static int queue_flood(const struct flood *flood, const struct link *senders)
{
	int count = 0;

	if (flood->send_buffer)
		set_option(senders, SOL_SOCKET, SO_SNDBUFFORCE, flood->send_buffer);
	while (try_datagram(senders, flood->length, count, MSG_DONTWAIT) >= 0)
		if (++count == flood->most)
			break;
	CHECK(count == flood->most || errno == EAGAIN);
	for (int i = 1; i < flood->senders; i++)
		send_batch(&senders[i], count, flood->length);
	return count;
}

/* All is queued before side a can hear of congestion, as if it outran its link. */
static void flood_a_stopped_reader(struct flood flood)
{
	struct link senders[SENDERS], reader, ping, asker, ballast;
	struct counters start;
	int tos, count = 0;
	long waiting = 0;

	skip_unless(pair.rdsx || pair.b, "rdsx on side a");
	reader = new_reader();
	if (pair.b && flood.refused)
		ballast = overfill(&reader);
	ping = stalled_pair(&tos);
	if (pair.a) {
		read_counters(&start);
		asker = sender_to(reader.peer, tos);
		for (int i = 0; i < flood.senders; i++)
			senders[i] = sender_to(reader.peer, tos);
		count = queue_flood(&flood, senders);
		restore_link();
		WAIT_UNTIL(knows_of_congestion(&asker));
	}
	count = value_of(pair.a, count);

	for (int i = 0; i < 20; i++)
		round_trip(&ping);
	if (pair.a) {
		for (int i = 0; i < flood.senders; i++)
			waiting += unacknowledged(&senders[i]);
		CHECK_GE(waiting, 1);
		CHECK_EQ(counted_since(&start, "connections_lost"), 0);
		if (flood.refused)
			CHECK_GE(counted_since(&start, "refusals_received"), 1);
	}
	meet();

	if (pair.b && flood.refused)
		read_ballast(reader, &ballast);
	if (pair.b)
		expect_streams(&reader, (long)count * flood.senders, count, flood.length);
	meet();
	for (int i = 0; pair.a && i < flood.senders; i++)
		WAIT_UNTIL(!unacknowledged(&senders[i]));
	round_trip(&ping);
	expect_nothing(&reader);
	if (pair.a)
		CHECK_EQ(counted_since(&start, "connections_lost"), 0);
}

PAIR_TEST(stopped_reader_of_200_sockets)
{
	flood_a_stopped_reader((struct flood){ .senders = SENDERS, .length = STREAM_BYTES });
}

PAIR_TEST(stopped_reader_of_a_large_send_buffer)
{
	flood_a_stopped_reader((struct flood){
		.senders = 1, .send_buffer = 64 * MIB, .length = 9000,
	});
}

PAIR_TEST(stopped_reader_at_its_cap)
{
	need_rdsx_pair();
	flood_a_stopped_reader((struct flood){
		.senders = SENDERS, .length = STREAM_BYTES, .most = 20, .refused = true,
	});
}

static void send_to(struct link link, const struct link *reader, size_t length,
		    unsigned int seed)
{
	link.peer = reader->peer;
	send_datagram(&link, length, seed);
}

/* It looks at one byte of each, so that a latecomer has no time to catch up. */
static void expect_already_there(const struct link *reader, int count)
{
	for (int i = 0; i < count; i++) {
		__u8 first;

		CHECK_EQ(recv(reader->fd, &first, 1, MSG_DONTWAIT), 1);
		verify(&first, 0, 1, i);
	}
}

PAIR_TEST(only_a_congested_port_is_overtaken)
{
	struct link link, congested, earlier, ballast;
	const int count = 64;

	need_rdsx_pair();
	need_netem();
	link = connected_link();
	earlier = open_link();
	congested = new_reader();
	if (pair.b)
		ballast = overfill(&congested);
	meet();
	if (pair.a) {
		cut_link();
		for (int i = 0; i < count; i++) {
			send_to(link, &congested, STREAM_BYTES, i);
			send_to(link, &earlier, 64 * KIB, i);
		}
		send_datagram(&link, 20, 0);
		restore_link();
	} else {
		expect_datagram(&link, 20, 0);
		expect_already_there(&earlier, count);
		read_ballast(congested, &ballast);
		congested.peer = link.peer;
		expect_datagrams(&congested, count, STREAM_BYTES);
	}
	round_trip(&link);
	expect_nothing(&congested);
}

/* A thread of side a, with a socket and a page of the region to itself. */
struct worker {
	pthread_t thread;
	struct region region;
	size_t offset;
	__u64 flags;
	bool may_lose;
	atomic_bool stop;
	atomic_long successes;
};

/* The region has one more page than there are workers. */
struct crew {
	struct region region;
	struct worker workers[MOST_WORKERS];
	int size;
};

static struct region on_new_socket(struct region region)
{
	region.link = sibling_link(&region.link);
	return region;
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	const struct region *region = &worker->region;
	__u8 *data = region->data + worker->offset;
	bool writes = worker->flags & WRITE;

	while (!worker->stop) {
		int status;

		fill(data, worker->offset, PAGE, writes ? WRITTEN : BLANK);
		CHECK(!try_transfer(region, worker->offset, PAGE, worker->flags, 0));
		status = take(&region->link, STATUS).notify.status;
		if (status == RDS_RDMA_DROPPED && worker->may_lose)
			continue;
		CHECK_EQ(status, RDS_RDMA_SUCCESS);
		verify(data, worker->offset, PAGE, writes ? WRITTEN : ORIGINAL);
		worker->successes++;
	}
	WAIT_UNTIL(!unacknowledged(&region->link));
	return NULL;
}

/* On side a. Waits until each has begun and ended another operation. */
static void await_progress(struct crew *crew)
{
	for (int i = 0; i < crew->size; i++) {
		long goal = crew->workers[i].successes + 2;

		WAIT_UNTIL(crew->workers[i].successes >= goal);
	}
}

static void start_crew(struct crew *crew, int size)
{
	static const __u64 flags[] = { WRITE, SILENT_WRITE, READ, SILENT_READ };

	crew->region = rdsx_offer((size + 1) * PAGE, 0);
	crew->size = size;
	for (int i = 0; i < size; i++) {
		struct worker *worker = &crew->workers[i];

		*worker = (struct worker){
			.offset = i * PAGE,
			.flags = flags[i % ARRAY_SIZE(flags)],
		};
		worker->may_lose = worker->flags & WRITE &&
				   !names_refused_request(&crew->region.link);
		if (pair.b)
			continue;
		worker->region = on_new_socket(crew->region);
		CHECK(!pthread_create(&worker->thread, NULL, work, worker));
	}
	if (pair.a)
		await_progress(crew);
}

/* Side b has one message for each operation with a message that has succeeded. */
static void stop_crew(struct crew *crew)
{
	long notes = 0;

	if (pair.a)
		await_progress(crew);
	for (int i = 0; pair.a && i < crew->size; i++)
		crew->workers[i].stop = true;
	for (int i = 0; pair.a && i < crew->size; i++) {
		struct worker *worker = &crew->workers[i];

		CHECK(!pthread_join(worker->thread, NULL));
		if (!(worker->flags & RDS_RDMA_SILENT))
			notes += worker->successes;
	}
	notes = value_of(pair.a, notes);
	while (pair.b && notes--)
		take_note(&crew->region.link);
	round_trip(&crew->region.link);

	sync_range(&crew->region, 0, crew->region.length, RDSX_SYNC_FOR_CPU);
	for (int i = 0; i < crew->size; i++)
		target_sees(&crew->region, i * PAGE, PAGE,
			    crew->workers[i].flags & WRITE ? WRITTEN : ORIGINAL);
}

/* A socket that has been refused before would be held back, and break nothing. */
static void use_bad_offsets(__u64 flags)
{
	struct counters start;
	struct crew crew;

	start_crew(&crew, MOST_WORKERS);
	for (int i = 0; pair.a && i < 5; i++) {
		struct region bad = on_new_socket(crew.region);
		int status;

		read_counters(&start);
		CHECK(!try_transfer(&bad, bad.length, 16, flags, 0));
		status = take(&bad.link, STATUS).notify.status;
		if (names_refused_request(&bad.link))
			CHECK_EQ(status, RDS_RDMA_REMOTE_ERROR);
		CHECK(status != RDS_RDMA_SUCCESS);
		WAIT_UNTIL(counted_since(&start, "connections_lost"));
		await_progress(&crew);
	}
	stop_crew(&crew);
}

PAIR_TEST(write_to_a_bad_offset_fails_alone)
{
	use_bad_offsets(WRITE);
}

PAIR_TEST(read_of_a_bad_offset_fails_alone)
{
	use_bad_offsets(READ);
}

/* What side b sends after its refusal overtakes that, as it can on a busy rxe. */
PAIR_TEST(write_whose_refusal_is_late_fails_alone)
{
	struct region region = rdsx_offer(PAGE, 0);
	struct counters start;

	need_netem();
	skip_unless(names_refused_request(&region.link), "a device that names the refused request");
	settle(&region.link);
	read_counters(&start);
	if (pair.b)
		impair_link("delay 1000ms");
	meet();
	if (pair.a) {
		struct region bad = on_new_socket(region);

		fill(region.data, 0, PAGE, WRITTEN);
		CHECK(!try_transfer(&bad, PAGE, 16, WRITE, 0));
		CHECK(!try_transfer(&region, 0, PAGE, WRITE, 0));
		CHECK_EQ(take(&region.link, STATUS).notify.status, RDS_RDMA_SUCCESS);
		CHECK_EQ(take(&bad.link, STATUS).notify.status, RDS_RDMA_REMOTE_ERROR);
	} else {
		WAIT_UNTIL(counted_since(&start, "connections_lost"));
		restore_link();
		take_note(&region.link);
	}
	sync_range(&region, 0, PAGE, RDSX_SYNC_FOR_CPU);
	target_sees(&region, 0, PAGE, WRITTEN);
}

/* Adds @step to the cookie before each Write. Returns how many have failed. */
static int write_some(struct region *region, __u64 step)
{
	int failures = 0;

	for (int i = 0; i < PIPELINE; i++) {
		region->cookie += step;
		CHECK(!try_transfer(region, 0, 16, WRITE, 0));
	}
	for (int i = 0; i < PIPELINE; i++)
		failures += take(&region->link, STATUS).notify.status != RDS_RDMA_SUCCESS;
	return failures;
}

/*
 * Writes until one is withheld, and then for longer than a first probation.
 * Returns the connections that were lost in that second part.
 */
static long keep_failing(struct region *region, __u64 step)
{
	struct counters start;
	double end = deadline();

	read_counters(&start);
	while (!counted_since(&start, "operations_withheld")) {
		CHECK_EQ(write_some(region, step), PIPELINE);
		pause_before(end, "an operation to be withheld");
	}
	read_counters(&start);
	end = seconds_now() + 3;
	for (int i = 0; i < 25 || seconds_now() < end; i++)
		CHECK_EQ(write_some(region, step), PIPELINE);
	return counted_since(&start, "connections_lost");
}

/* On side b: a process with a socket and a region, which it describes in @shared. */
static pid_t start_owner(struct region *shared)
{
	pid_t owner = start_child();

	if (owner)
		return owner;
	*shared = new_region(bound_link(pair.local), 0, PAGE);
	CHECK(!try_register(shared, BY_GET_MR, 0, &shared->cookie));
	await_kill();
}

PAIR_TEST(writes_to_a_killed_owner_stop_breaking_the_connection)
{
	struct region *owned = mmap(NULL, sizeof(*owned), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct region target;
	struct crew crew;
	pid_t owner = 0;

	CHECK(owned != MAP_FAILED);
	start_crew(&crew, 8);
	if (pair.b)
		owner = start_owner(owned);
	target = new_region(bound_link(pair.local), 0, PAGE);
	exchange(&owned->link.self, &target.link.peer, sizeof(target.link.peer));
	target.cookie = value_of(pair.b, owned->cookie);
	if (pair.a)
		CHECK_EQ(write_some(&target, 0), 0);
	meet();
	if (pair.b)
		kill_child(owner);
	else
		WAIT_UNTIL(write_some(&target, 0));
	meet();
	if (pair.a)
		CHECK_EQ(keep_failing(&target, 0), 0);
	stop_crew(&crew);
}

PAIR_TEST(ever_new_bad_cookies_stop_breaking_the_connection)
{
	const __u64 next_key = 1 << 8;
	struct region bad;
	struct crew crew;

	start_crew(&crew, 8);
	if (pair.a) {
		bad = on_new_socket(crew.region);
		/* A slow first reconnect can outlast the first probation. */
		CHECK_LE(keep_failing(&bad, next_key), 1);
		bad.cookie = crew.region.cookie;
		CHECK(!try_transfer(&bad, crew.size * PAGE, PAGE, SILENT_READ, 0));
		expect_status(&bad.link, crew.size * PAGE, RDS_RDMA_SUCCESS);
		verify(bad.data + crew.size * PAGE, crew.size * PAGE, PAGE, ORIGINAL);
	}
	stop_crew(&crew);
}

/* An older peer checks no cookie. After the second break come waits of 0.5, 1 and 2 s. */
PAIR_TEST(bad_offsets_reach_any_peer_ever_less_often)
{
	struct region region = offer(PAGE, BY_GET_MR, 0);

	if (pair.a) {
		struct region bad = on_new_socket(region);
		double end = seconds_now() + 3;
		struct counters start;
		long failures = 0;

		read_counters(&start);
		for (; seconds_now() < end; failures++) {
			CHECK(!try_transfer(&bad, bad.length, 16, WRITE, 0));
			CHECK(take(&bad.link, STATUS).notify.status != RDS_RDMA_SUCCESS);
		}
		CHECK_LE(failures - counted_since(&start, "operations_withheld"), 5);
	}
	write_range(&region, 0, PAGE, WRITTEN, WRITE);
}

/* Returns how many datagrams they leave behind. */
static long close_many(const struct link *reader, int tos, int sockets, int each)
{
	struct rlimit files = { 2 * sockets, 2 * sockets };
	int *fds = calloc(sockets, sizeof(*fds));
	struct counters start;

	CHECK(fds);
	CHECK(!setrlimit(RLIMIT_NOFILE, &files));
	read_counters(&start);
	for (int i = 0; i < sockets; i++) {
		struct link sender = sender_to(reader->peer, tos);

		send_batch(&sender, each, NOTE_SIZE);
		fds[i] = sender.fd;
	}
	for (int i = 0; i < sockets; i++)
		CHECK(!close(fds[i]));
	free(fds);
	CHECK_EQ(counted_since(&start, "datagrams_left") +
		 counted_since(&start, "datagrams_abandoned"), sockets * each);
	return counted_since(&start, "datagrams_left");
}

/* Of each socket the first ones arrive, as many as there was room for. */
PAIR_TEST(closing_5000_sockets_in_an_outage)
{
	struct link reader, ping;
	const int each = 20;
	long left = 0;
	int tos;

	need_rdsx_pair();
	reader = open_link();
	ping = stalled_pair(&tos);
	if (pair.a) {
		set_tunable("linger_ms", TEST_SECONDS * 1000);
		left = close_many(&reader, tos, 5000, each);
		CHECK_GE(left, each);
		restore_link();
	}
	left = value_of(pair.a, left);
	if (pair.b)
		expect_streams(&reader, left, each, NOTE_SIZE);
	round_trip(&ping);
	expect_nothing(&reader);
}

/* Both sides call this. Later tests would find no TOS unused, and slow resets. */
static void forget_each_other(const struct link *link)
{
	struct rdsx_peer_args args = {};

	memcpy(&args.addr, &link->peer, sizeof(link->peer));
	meet();
	CHECK(!setsockopt(link->fd, SOL_RDS, RDSX_SO_FORGET, &args, sizeof(args)));
	meet();
}

/* The models of adapters flood the link as their base does, and lack the quirk. */
static bool qps_take_turns(void)
{
	struct link link = bound_link(pair.local);

	CHECK(!close(link.fd));
	return has_quirk(link.device.name, "floods_link");
}

/* On @count associations, over a link with the netem settings @impairment, if any. */
static void write_at_once(int count, size_t length, const char *impairment)
{
	struct region region = rdsx_offer(length, 0), writers[MOST_WRITERS];
	const int first_tos = 100;
	struct link idle = open_link();
	struct counters start;

	if (pair.a) {
		fill(region.data, 0, region.length, WRITTEN);
		for (int i = 0; i < count; i++) {
			writers[i] = on_new_socket(region);
			CHECK(!try_tos(writers[i].link.fd, first_tos + i));
			send_datagram(&writers[i].link, NOTE_SIZE, 0);
		}
		for (int i = 0; i < count; i++)
			WAIT_UNTIL(!unacknowledged(&writers[i].link));

		if (impairment)
			impair_link(impairment);
		read_counters(&start);
		for (int i = 0; i < count; i++)
			CHECK(!try_transfer(&writers[i], 0, region.length, SILENT_WRITE, 0));
		for (int i = 0; i < count; i++)
			expect_status(&writers[i].link, 0, RDS_RDMA_SUCCESS);
		CHECK_EQ(counted_since(&start, "connections_lost"), 0);
		for (int i = 0; i < count; i++)
			CHECK(!close(writers[i].link.fd));
	}
	meet();
	if (pair.b)
		expect_streams(&region.link, count, 1, NOTE_SIZE);
	sync_range(&region, 0, region.length, RDSX_SYNC_FOR_CPU);
	target_sees(&region, 0, region.length, WRITTEN);
	CHECK(!close(region.link.fd));
	forget_each_other(&idle);
}

PAIR_TEST(hundred_associations_write_at_once)
{
	need_rdsx_pair();
	write_at_once(MOST_WRITERS, value_of(pair.a, qps_take_turns()) ? MIB : 16 * PAGE, NULL);
}

/* Here every Write takes longer than a device waits for a dead peer's. */
PAIR_TEST(slow_link_is_not_taken_for_a_dead_peer)
{
	need_rdsx_pair();
	need_netem();
	skip_unless(qps_take_turns(), "a device whose QPs take turns");
	write_at_once(MOST_WRITERS / 2, MIB, "rate 48mbit");
}

TEST_HARNESS_MAIN
