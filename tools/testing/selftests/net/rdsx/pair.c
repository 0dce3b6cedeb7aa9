// SPDX-License-Identifier: GPL-2.0-only
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pair.h"

#define CONTROL_PORT	18700
#define EXIT_SKIP	4	/* KSFT_SKIP */
#define LATE_US		40000

struct greeting {
	char program[32];
	char test[96];
	__s32 position;	/* grows from one test of a program to the next */
	__s32 rdsx;
};

struct pair pair;

static int control = -1;
static char *reason;
static atomic_bool ending;
static bool late;

struct in_addr address_from(const char *variable)
{
	const char *text = getenv(variable);
	struct in_addr address;

	if (!text || inet_pton(AF_INET, text, &address) != 1)
		fail("set %s to an IPv4 address", variable);
	return address;
}

bool flag_from(const char *variable)
{
	const char *text = getenv(variable);

	return text && *text && strcmp(text, "0");
}

static void read_environment(void)
{
	const char *side = getenv("RDSX_SIDE") ?: "";

	pair.a = !strcmp(side, "a");
	pair.b = !strcmp(side, "b");
	if (!pair.a && !pair.b)
		fail("set RDSX_SIDE to a on one host and to b on the other");
	pair.local = address_from("RDSX_LOCAL");
	pair.peer = address_from("RDSX_PEER");
	late = flag_from("RDSX_LATE");
	pair.rdsx = !access("/sys/module/rdsx", F_OK);
}

void set_timeouts(int fd, int milliseconds)
{
	struct timeval time = { milliseconds / 1000, milliseconds % 1000 * 1000 };

	CHECK(!setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &time, sizeof(time)));
	CHECK(!setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof(time)));
}

/* An accepted socket inherits all of this. */
static int tcp_socket(void)
{
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int on = 1;

	CHECK_GE(fd, 0);
	CHECK(!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
	CHECK(!setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
	set_timeouts(fd, TEST_SECONDS * 1000);
	return fd;
}

static bool try_exchange(const void *mine, void *theirs, size_t size)
{
	if (send(control, mine, size, MSG_NOSIGNAL) != (ssize_t)size ||
	    recv(control, theirs, size, MSG_WAITALL) != (ssize_t)size)
		return false;
	/* A busy host does this now and then, so no test may mind. */
	if (late && !ending)
		usleep(LATE_US);
	return true;
}

static bool try_channel(void)
{
	struct sockaddr_in b = { AF_INET, htons(CONTROL_PORT), pair.peer, {} };
	int fd = tcp_socket();

	if (flag_from("RDSX_CONTROL"))
		b.sin_addr = address_from("RDSX_CONTROL");
	else if (pair.b)
		b.sin_addr = pair.local;

	if (pair.a) {
		control = fd;
		return !connect(fd, (struct sockaddr *)&b, sizeof(b));
	}
	CHECK(!bind(fd, (struct sockaddr *)&b, sizeof(b)));
	CHECK(!listen(fd, 1));
	set_timeouts(fd, WAIT_SECONDS * 1000);
	control = accept4(fd, NULL, NULL, SOCK_CLOEXEC);
	close(fd);
	if (control < 0)
		fail("side a did not connect: start this program there too");
	set_timeouts(control, TEST_SECONDS * 1000);
	return true;
}

/* If the sides have lost step, the one behind gives up its test. */
static bool other_side_joins(const struct greeting *mine)
{
	struct greeting theirs;

	if (try_channel() && try_exchange(mine, &theirs, sizeof(theirs)) &&
	    !strncmp(mine->program, theirs.program, sizeof(theirs.program))) {
		pair.peer_rdsx = theirs.rdsx;
		if (!strncmp(mine->test, theirs.test, sizeof(theirs.test)))
			return true;
		if (theirs.position > mine->position)
			fail("the other side is already at %.95s", theirs.test);
	}
	close(control);
	return false;
}

/* Ends the test, whichever call it sleeps in, when the other side has failed. */
static void *watch_other_side(void *unused)
{
	struct pollfd channel = { .fd = control, .events = POLLRDHUP };
	int closed = poll(&channel, 1, TEST_SECONDS * 1000);

	if (closed && ending)
		return unused;
	fprintf(stderr, "# %s\n", closed ? "the other side failed" :
					   "the test ran out of time");
	_exit(EXIT_FAILURE);
}

void pair_begin(const char *test, int position, char *skip_reason)
{
	struct greeting mine = { .position = position };
	pthread_t watcher;

	reason = skip_reason;
	read_environment();
	mine.rdsx = pair.rdsx;
	snprintf(mine.test, sizeof(mine.test), "%s", test);
	snprintf(mine.program, sizeof(mine.program), "%s",
		 program_invocation_short_name);
	WAIT_UNTIL(other_side_joins(&mine));
	CHECK(!pthread_create(&watcher, NULL, watch_other_side, NULL));
}

/* Returns only if the other side has come this far too. */
void pair_end(void)
{
	const __u64 end_mark = 0x656e642074657374;

	ending = true;
	if (swap_value(end_mark) != end_mark)
		fail("the two sides are out of step");
}

void exchange(const void *mine, void *theirs, size_t size)
{
	if (try_exchange(mine, theirs, size))
		return;
	fprintf(stderr, "# the other side failed\n");
	_exit(EXIT_FAILURE);
}

__u64 swap_value(__u64 mine)
{
	__u64 theirs;

	exchange(&mine, &theirs, sizeof(mine));
	return theirs;
}

/* Gives both sides the @value of the side that passes @owner as true. */
__u64 value_of(bool owner, __u64 value)
{
	__u64 theirs = swap_value(value);

	return owner ? value : theirs;
}

__u64 sum_of_both(__u64 mine)
{
	return mine + swap_value(mine);
}

void meet(void)
{
	if (swap_value(0))
		fail("the two sides are out of step");
}

/* Skips on both sides if either is not @able. */
void skip_unless(bool able, const char *missing)
{
	if (sum_of_both(able) == 2)
		return;
	snprintf(reason, REASON_SIZE, "needs %s", missing);
	pair_end();
	_exit(EXIT_SKIP);
}

void need_rdsx_pair(void)
{
	skip_unless(pair.rdsx, "rdsx on both hosts");
}

/* True on exactly one side, which runs rdsx, unless neither does. */
bool leading_rdsx_side(void)
{
	return pair.rdsx && (pair.a || !pair.peer_rdsx);
}
