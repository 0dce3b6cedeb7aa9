// SPDX-License-Identifier: GPL-2.0-only
/*
 * Further lanes. Side a has a socket and a thread on each of two CPUs, and side
 * b answers them. Each test has a TOS of its own, and so begins with one lane.
 */
#include <arpa/inet.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "fixture.h"
#include "region.h"
#include "spec.h"

#define CPUS		2
#define BURST		6
#define ANSWER_BYTES	20
/* debugfs adds this to the number of a lane that the peer has opened. */
#define INBOUND		32

/* What ends a round, and is answered. */
enum question { ASK_PLAINLY, ASK_READ, ASK_WRITE, ASK_SILENTLY };

struct stream {
	pthread_t thread;
	struct region region;
	int cpu;
	enum question last_question;	/* rounds take turns up to this one */
	atomic_uint rounds;
	atomic_bool stop;
};

struct lane {
	bool up;
	unsigned long long qpn, posted_seq, vector, polls;
};

static struct stream streams[CPUS];
static struct counters start;
static int tos;

static struct lane lane(unsigned int index)
{
	struct queue_row row;

	if (!find_queue(&row, tos, index))
		return (struct lane){};
	return (struct lane){
		true, queue_number(&row, "qpn"), queue_number(&row, "posted_seq"),
		queue_number(&row, "vector"), queue_number(&row, "polls"),
	};
}

/* Inline, packed, one frame and several. */
static size_t burst_size(int index)
{
	static const size_t sizes[BURST] = { 17, 200, 70000, 3, 4097, 1025 };

	return sizes[index];
}

static void ask(const struct region *region, enum question question)
{
	static const __u64 flags[] = {
		[ASK_READ] = READ, [ASK_WRITE] = WRITE, [ASK_SILENTLY] = SILENT_WRITE,
	};

	if (question != ASK_PLAINLY)
		CHECK(!try_transfer(region, 0, 100, flags[question], 0));
	if (question == ASK_PLAINLY || question == ASK_SILENTLY)
		send_datagram(&region->link, NOTE_SIZE, 0);
	if (question != ASK_PLAINLY)
		expect_status(&region->link, 0, RDS_RDMA_SUCCESS);
}

/* After each answer nothing is in flight, so the socket may move. An empty datagram ends it. */
static void *send_rounds(void *argument)
{
	struct stream *stream = argument;
	const struct link *link = &stream->region.link;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(stream->cpu, &cpus);
	CHECK(!sched_setaffinity(0, sizeof(cpus), &cpus));
	for (; !stream->stop; stream->rounds++) {
		for (int i = 0; i < BURST; i++)
			send_datagram(link, burst_size(i), stream->rounds + i);
		ask(&stream->region, stream->rounds % (stream->last_question + 1));
		expect_datagram(link, ANSWER_BYTES, stream->rounds);
	}
	send_datagram(link, 0, 0);
	return NULL;
}

static bool round_begins(const struct link *link)
{
	ssize_t length = recv(link->fd, NULL, 0, MSG_PEEK | MSG_TRUNC);

	CHECK_GE(length, 0);
	return length;
}

static void *answer_rounds(void *argument)
{
	struct stream *stream = argument;
	const struct link *link = &stream->region.link;

	for (; round_begins(link); stream->rounds++) {
		for (int i = 0; i < BURST; i++)
			expect_datagram(link, burst_size(i), stream->rounds + i);
		take_note(link);
		send_datagram(link, ANSWER_BYTES, stream->rounds);
	}
	expect_datagram(link, 0, 0);
	return NULL;
}

static void open_streams(enum question last_question)
{
	cpu_set_t cpus;

	need_rdsx_pair();
	CHECK(!sched_getaffinity(0, sizeof(cpus), &cpus));
	skip_unless(CPU_ISSET(0, &cpus) && CPU_ISSET(1, &cpus), "CPUs 0 and 1");
	tos = value_of(pair.a, unused_tos());
	for (int cpu = 0; cpu < CPUS; cpu++) {
		streams[cpu].cpu = cpu;
		streams[cpu].last_question = last_question;
		streams[cpu].region = new_region(tos_link(tos), 0, PAGE);
		publish(&streams[cpu].region, BY_GET_MR, 0);
	}
	start_counting(&start);
	if (pair.a)
		set_tunable("lane_load", 1);
}

static void start_streams(void)
{
	meet();
	for (int cpu = 0; cpu < CPUS; cpu++) {
		streams[cpu].stop = false;
		CHECK(!pthread_create(&streams[cpu].thread, NULL,
				      pair.a ? send_rounds : answer_rounds, &streams[cpu]));
	}
}

static void stop_streams(void)
{
	meet();
	for (int cpu = 0; cpu < CPUS; cpu++) {
		streams[cpu].stop = true;
		CHECK(!pthread_join(streams[cpu].thread, NULL));
		settle(&streams[cpu].region.link);
		expect_nothing(&streams[cpu].region.link);
	}
}

static void await_rounds(unsigned int count)
{
	for (int cpu = 0; cpu < CPUS; cpu++) {
		unsigned int goal = streams[cpu].rounds + count;

		WAIT_UNTIL(streams[cpu].rounds >= goal);
	}
}

/* Both sides call this. Returns when each of two QPs carries a stream. */
static void await_two_lanes(void)
{
	for (int index = 0; pair.a && index < CPUS; index++) {
		unsigned long long goal;

		WAIT_UNTIL(lane(index).up);
		goal = lane(index).posted_seq + 5 * BURST;
		WAIT_UNTIL(lane(index).posted_seq >= goal);
	}
	meet();
	if (pair.a)
		CHECK(lane(0).qpn != lane(1).qpn);
	else
		CHECK(lane(INBOUND + 1).up);
	meet();
}

static void spread(enum question last_question)
{
	open_streams(last_question);
	start_streams();
	await_two_lanes();
}

PAIR_TEST(sockets_on_two_cpus_get_two_lanes)
{
	spread(ASK_PLAINLY);
	await_rounds(20);
	stop_streams();
	if (pair.a) {
		CHECK_GE(counted_since(&start, "lanes_opened"), 1);
		CHECK_GE(counted_since(&start, "sockets_moved"), 1);
	}
}

/* Two associations in a row begin on different vectors. */
PAIR_TEST(each_cpu_has_its_own_vector_in_every_association)
{
	for (int round = 0; round < 2; round++) {
		spread(ASK_PLAINLY);
		stop_streams();
		for (int cpu = 0; cpu < CPUS; cpu++) {
			const struct link *link = &streams[cpu].region.link;
			int index = lane(0).vector != (unsigned int)cpu;
			struct lane own = lane(index);

			if (pair.b) {
				take_note(link);
				continue;
			}
			CHECK_EQ(own.vector, cpu);
			send_datagram(link, NOTE_SIZE, 0);
			WAIT_UNTIL(!unacknowledged(link));
			CHECK_EQ(lane(index).posted_seq, own.posted_seq + 1);
		}
	}
}

/* The answer to a question on the further lane comes back on another one. */
PAIR_TEST(status_comes_before_an_answer_on_another_lane)
{
	spread(ASK_SILENTLY);
	await_rounds(60);
	stop_streams();
}

/* One of the two sockets sends on the further lane, but all answers come by lane 0. */
PAIR_TEST(busy_poller_polls_the_lane_of_the_answers)
{
	spread(ASK_PLAINLY);
	stop_streams();
	for (int cpu = 0; cpu < CPUS; cpu++) {
		const struct link *link = &streams[cpu].region.link;
		struct lane first, further;

		if (pair.a)
			set_option(link, SOL_SOCKET, SO_BUSY_POLL, 100);
		round_trip(link);
		if (pair.b) {
			take_note(link);
			continue;
		}
		first = lane(0);
		further = lane(1);
		send_datagram(link, NOTE_SIZE, 0);
		WAIT_UNTIL(recv(link->fd, NULL, 0, MSG_DONTWAIT) < 0 &&
			   lane(0).polls + lane(1).polls != first.polls + further.polls);
		CHECK_EQ(lane(1).polls, further.polls);
	}
}

/* No Writes: one that a reset catches is dropped. */
PAIR_TEST(resets_lose_nothing_on_either_lane)
{
	spread(ASK_READ);
	if (pair.a)
		set_tunable("heartbeat_ms", WAIT_SECONDS * 1000);
	for (int i = 0; i < 6; i++) {
		meet();
		if (i % 2 == pair.a)
			reset_connection();
		meet();
		await_rounds(3);
	}
	await_two_lanes();
	stop_streams();
}

/* For longer than it takes to open a lane and move to it. */
static void stay_on_one_lane(bool limits)
{
	double end;

	open_streams(ASK_PLAINLY);
	if (limits)
		set_tunable("max_lanes", 1);
	start_streams();
	end = seconds_now() + 3;
	while (pair.a && seconds_now() < end) {
		await_rounds(2);
		CHECK(lane(0).up && !lane(1).up);
	}
	stop_streams();
}

PAIR_TEST(max_lanes_of_1_keeps_one)
{
	stay_on_one_lane(pair.a);
	if (pair.a) {
		CHECK_EQ(counted_since(&start, "lanes_opened"), 0);
		CHECK_EQ(counted_since(&start, "sockets_moved"), 0);
	}
}

PAIR_TEST(sockets_go_on_if_the_peer_allows_one_lane)
{
	stay_on_one_lane(pair.b);
}

PAIR_TEST(idle_lane_closes_and_its_socket_goes_on)
{
	unsigned long long first_qpn;

	spread(ASK_PLAINLY);
	stop_streams();
	first_qpn = lane(0).qpn;
	WAIT_UNTIL(!lane(pair.a ? 1 : INBOUND + 1).up);
	if (pair.a)
		WAIT_UNTIL(counted_since(&start, "lanes_closed"));
	CHECK_EQ(lane(0).qpn, first_qpn);

	start_streams();
	await_rounds(3);
	await_two_lanes();
	stop_streams();
}

TEST_HARNESS_MAIN
