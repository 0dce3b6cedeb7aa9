/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A pair is one worker on each host. Each streams plain datagrams to the other,
 * and is both target and initiator of one operation at a time in each lane:
 *
 *	target				initiator
 *	OFFER, with a cookie	->
 *				<-	the operation, with its NOTICE
 *	ANSWER, at once		->
 *				<-	DONE, once that has a status
 *
 * OFFER is part of the plain stream. Operations have a socket of their own, so that
 * cancelling them drops no plain datagram. Two sockets keep no order between them,
 * so DONE comes from that one too. A silent operation has no NOTICE, but is followed
 * at once by a TRAILER. FAREWELLs come from sockets that close at once.
 */
#ifndef CHAOS_WORKER_H
#define CHAOS_WORKER_H

#include <stdnoreturn.h>

#include "data.h"
#include "librdsx.h"
#include "log.h"

#define FIRST_PORT	10000
/* A pair's ports are those of the plain stream, the operations and the twins. */
#define FIRST_TWIN	2
#define TWINS		2
#define SILENT_READ_BYTES (8 * KIB)

/* An operation's id modulo LANES is its lane. */
enum lane {
	ONCE_WRITE, ONCE_READ, LASTING_WRITE, LASTING_READ, SILENT_READ, SILENT_WRITE, LASTING_ADD,
	LANES
};

/* All but the first are bystanders. */
enum role { WORKER, SLEEPER, FLOODER, LENDER, WRITER, TRESPASSER };

enum strike { STRIKE_NONE, RESET_NOW, RESET_IN_MESSAGE, RESET_IN_READ, DIE_IN_READ };

enum message_type { FILLER, OFFER, NOTICE, ANSWER, DONE, FAREWELL, TRAILER };

/* Starts each datagram that is long enough. Those that are not are fillers. */
struct header {
	__u32 type;
	__u32 epoch;
	__u32 id;
	__u32 length;
	__u32 generation;
	/* Only from mainline; rdsx sends it as a control message. */
	__u32 key, offset;
};

/* What the foreman shares with all its workers. */
struct host {
	struct in_addr local;
	struct in_addr remote;
	__u32 seed;
	bool mainline;
	/* It runs this module, and not mainline or the last release. */
	bool current;
	/* So does the other host, and a region outlives its device. */
	bool cookies_follow;
	bool has_rails;
	/* Between a worker's bursts. */
	unsigned int tick_ms;
	/* So many of the first lanes are in use. */
	unsigned int lanes;
	/* The number of the last fault that has ended. */
	atomic_uint epoch;
	/* When it changes, all regions are freed. */
	atomic_uint generation;
	/* Offers of an older generation are declined. */
	atomic_uint trusted;
};

/* What it shares with one. */
struct desk {
	unsigned int pair;
	enum role role;
	atomic_bool started;
	atomic_bool deaf;
	atomic_bool draining;
	atomic_bool closing;
	atomic_uint strike;
	atomic_uint strike_delay_us;
	struct ring ring;
};

struct worker {
	struct host *host;
	struct desk *desk;
	int plain_fd;
	int operations_fd;
	/*
	 * On mainline a freed region lives on until the message that made it is
	 * acknowledged or cancelled. So there it has a socket of its own.
	 */
	int regions_fd;
	int twin_fds[TWINS];
	struct sockaddr_in partner;
};

static inline bool is_read(enum lane lane)
{
	return lane == ONCE_READ || lane == LASTING_READ || lane == SILENT_READ;
}

static inline unsigned int port_of(const struct desk *desk)
{
	return FIRST_PORT + (FIRST_TWIN + TWINS) * desk->pair;
}

/* Of a datagram that its checksum tells from all others. */
static inline __u32 unique_length(void)
{
	return sizeof(struct header) + sizeof(__u64) + random_below(2 * KIB);
}

struct sockaddr_in address_of(struct in_addr host, unsigned int port);
int open_socket(struct in_addr host, unsigned int port);
noreturn void worker_run(struct host *host, struct desk *desk);
noreturn void bystander_run(const struct host *host, const struct desk *desk);

struct rdsx_message plain_compose(const struct worker *worker, struct header header,
				  __u32 length);
bool plain_sent(const struct rdsx_message *message, int result, bool has_cookie);
bool plain_send(const struct worker *worker, struct header header, __u32 length);
void plain_answer(const struct worker *worker, const struct sockaddr_in *to, __u32 id);
void plain_say_farewell(const struct worker *worker);
bool was_taken(int result, const char *what);

int twin_open(struct in_addr host, unsigned int port);
void twins_send(const struct worker *worker);
void twin_receive(const struct worker *worker, unsigned int twin);

void strike_if(const struct worker *worker, enum strike strike);

void target_offer(const struct worker *worker);
void target_notice(const struct worker *worker, __u32 id);
void target_trailer(const struct worker *worker, __u32 id);
void target_done(const struct worker *worker, __u32 id);
void target_heard_partner(void);
void target_obey(const struct worker *worker);
bool target_is_idle(void);
void target_finish(void);

void initiator_offered(const struct header *offer, rds_rdma_cookie_t cookie);
void initiator_status(const struct rds_rdma_notify *status);
void initiator_advance(const struct worker *worker);
void initiator_obey(const struct worker *worker);
void initiator_finish(void);

#endif
