/* SPDX-License-Identifier: GPL-2.0-only */
/* An RDS socket with a destination, and the datagrams that travel between. */
#ifndef RDSX_TEST_LINK_H
#define RDSX_TEST_LINK_H

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <linux/rdsx.h>

#include "pattern.h"

/* The payload of a message that only accompanies something else. */
#define NOTE_SIZE	8

struct link {
	int fd;
	struct sockaddr_in self, peer;
	struct rdsx_device_info device;	/* zero under mainline */
};

struct message {
	struct msghdr header;
	struct iovec payload;
	__u64 control[48];
};

enum arrival_kind { DATAGRAM, STATUS, REGION_EVENT, CONGESTION_UPDATE };

struct arrival {
	enum arrival_kind kind;
	size_t length;
	const __u8 *data;	/* until this thread's next take() */
	struct sockaddr_in from;
	union {
		rds_rdma_cookie_t cookie;	/* of a datagram, or 0 */
		struct rds_rdma_notify notify;
		struct rdsx_region_event event;
		__u64 uncongested;
	};
};

/* Both sides call these together. */
struct link link_between(struct in_addr local);
struct link open_link(void);
struct link connected_link(void);
void round_trip(const struct link *link);
void settle(const struct link *link);

int rds_socket(void);
struct link bound_link(struct in_addr local);
void loopback_links(struct link *one, struct link *other);
void set_option(const struct link *link, int level, int name, int value);
void set_linger(const struct link *link, int seconds);
bool is_iwarp(const struct link *link);
bool names_refused_request(const struct link *link);
int unacknowledged(const struct link *link);
int poll_link(const struct link *link, int events, int milliseconds);
void cancel_sent(const struct link *link);

void message_init(struct message *message, const struct link *link,
		  const void *data, size_t length);
void note_init(struct message *message, const struct link *link);
void message_add(struct message *message, int type, const void *body,
		 size_t length);

ssize_t try_datagram(const struct link *link, size_t length, unsigned int seed,
		     int flags);
void send_datagram(const struct link *link, size_t length, unsigned int seed);
void send_batch(const struct link *link, int count, size_t length);

struct arrival take(const struct link *link, enum arrival_kind kind);
struct arrival take_note(const struct link *link);
void expect_datagram(const struct link *link, size_t length, unsigned int seed);
void expect_datagrams(const struct link *link, int count, size_t length);
void expect_nothing(const struct link *link);

#endif
