// SPDX-License-Identifier: GPL-2.0-only
/* SO_BUSY_POLL. Side b polls. */
#include <pthread.h>

#include "fixture.h"
#include "spec.h"

/* In microseconds. A wait that only this could end fails its test. */
#define ENDLESS		(10 * TEST_SECONDS * 1000000)
#define BRIEF		1000
/* For so long after a CQ has served a socket that sleeps, nobody keeps it between calls. */
#define SLEEPER_MEMORY	1000000
#define COUNT		60

static struct counters start;

static struct link polling_link(int microseconds)
{
	struct link link;

	need_rdsx_pair();
	link = open_link();
	if (pair.b)
		set_option(&link, SOL_SOCKET, SO_BUSY_POLL, microseconds);
	round_trip(&link);
	start_counting(&start);
	return link;
}

/* Empty, inline, packed, one frame and several. */
static size_t length_of(int index)
{
	static const size_t lengths[] = { 0, 17, 1024, 200, 4097, 70000 };

	return lengths[index % ARRAY_SIZE(lengths)];
}

static void spin_until_readable(const struct link *link)
{
	double end = deadline();

	while (recv(link->fd, NULL, 0, MSG_PEEK | MSG_DONTWAIT) < 0) {
		CHECK_EQ(errno, EAGAIN);
		CHECK(seconds_now() < end);
	}
}

/* Each waits for the answer to the last, so it finds side b polling. */
static void answer_requests(const struct link *link, bool blocking)
{
	for (int i = 0; i < COUNT; i++) {
		if (pair.a) {
			send_datagram(link, length_of(i), i);
			expect_datagram(link, 1, i);
			continue;
		}
		if (!blocking)
			spin_until_readable(link);
		expect_datagram(link, length_of(i), i);
		send_datagram(link, 1, i);
	}
}

static void expect_polling(bool blocking)
{
	struct link link = polling_link(ENDLESS);

	answer_requests(&link, blocking);
	if (pair.b) {
		CHECK_GE(counted_since(&start, "completions_polled"), 1);
		CHECK_EQ(counted_since(&start, "wakeups"), 0);
	} else {
		CHECK_EQ(counted_since(&start, "completions_polled"), 0);
	}
}

PAIR_TEST(nonblocking_receive_polls_once)
{
	expect_polling(false);
}

PAIR_TEST(blocking_receive_needs_no_wakeup)
{
	expect_polling(true);
}

static bool main_thread_sleeps(void)
{
	FILE *file = fopen("/proc/self/stat", "re");
	char state;

	CHECK(file);
	CHECK_EQ(fscanf(file, "%*d %*s %c", &state), 1);
	fclose(file);
	return state == 'S';
}

static void *meet_once_it_sleeps(void *unused)
{
	WAIT_UNTIL(main_thread_sleeps());
	meet();
	return NULL;
}

PAIR_TEST(receive_sleeps_when_its_time_is_up)
{
	struct link link = polling_link(BRIEF);
	pthread_t watcher;

	if (pair.a) {
		meet();
		send_datagram(&link, 100, 0);
		return;
	}
	CHECK(!pthread_create(&watcher, NULL, meet_once_it_sleeps, NULL));
	expect_datagram(&link, 100, 0);
	CHECK(!pthread_join(watcher, NULL));
	WAIT_UNTIL(counted_since(&start, "wakeups"));
}

PAIR_TEST(signal_and_timeout_end_the_polling)
{
	struct link link = polling_link(ENDLESS);

	if (pair.b) {
		start_signals(NULL, 0, 20);
		CHECK_ERRNO(recv(link.fd, NULL, 0, 0), EINTR);
		stop_signals();
		set_timeouts(link.fd, 20);
		CHECK_ERRNO(recv(link.fd, NULL, 0, 0), ETIMEDOUT);
		set_timeouts(link.fd, WAIT_SECONDS * 1000);
	}
	round_trip(&link);
}

PAIR_TEST(others_receive_after_the_poller_has_stopped)
{
	struct link link = polling_link(ENDLESS), bystander = open_link();

	usleep(SLEEPER_MEMORY * 11 / 10);
	answer_requests(&link, false);
	/* This call takes the CQ, and no other follows that could let go of it. */
	if (pair.b)
		CHECK_ERRNO(recv(link.fd, NULL, 0, MSG_DONTWAIT), EAGAIN);
	meet();
	round_trip(&bystander);
	answer_requests(&link, true);
	CHECK(!close(link.fd));
	round_trip(&bystander);
	/* The heartbeat would end a connection that nobody polls. */
	CHECK_EQ(counted_since(&start, "connections_lost"), 0);
}

static void *receive_stream(void *link)
{
	for (int i = 0; i < COUNT; i++)
		expect_datagram(link, length_of(i), i);
	return NULL;
}

/* The poller has more to wait for at each reset, and at each of the bystander's turns. */
PAIR_TEST(stream_is_whole_across_resets)
{
	struct link link = polling_link(ENDLESS), bystander = open_link();
	pthread_t poller;

	if (pair.b)
		CHECK(!pthread_create(&poller, NULL, receive_stream, &link));
	for (int i = 0; i < COUNT; i++) {
		if (i % 20 == 10) {
			meet();
			if (pair.b)
				reset_connection();
			round_trip(&bystander);
		}
		if (pair.a)
			send_datagram(&link, length_of(i), i);
	}
	if (pair.b) {
		CHECK(!pthread_join(poller, NULL));
		CHECK_GE(counted_since(&start, "connections_lost"), 1);
	}
	round_trip(&link);
}

TEST_HARNESS_MAIN
