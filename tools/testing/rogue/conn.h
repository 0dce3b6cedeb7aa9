/* SPDX-License-Identifier: GPL-2.0-only */
/* One end of an association. Left to itself, it keeps the rules. */
#ifndef ROGUE_CONN_H
#define ROGUE_CONN_H

#include "fail.h"
#include "qp.h"

struct offer {
	__u8 bytes[LONGEST_HANDSHAKE];
	__u8 len;
	int buffers;		/* that are really posted */
};

/* What has come from rdsx on the present QP. */
struct heard {
	__u32 frames;
	struct news news;	/* in the last greeting */
	__u32 events;
	__u32 maps;
	bool sink_congested;	/* in the last map */
	__u64 ack;		/* in the last frame */
	__u64 seq;		/* of the last whole datagram */
	__u32 pongs;
	__u16 pong_port;	/* of the last one */
	struct tally tally;	/* of the other datagrams */
	struct answer answer;	/* the last of those from QUERY_PORT */
	struct frame first;	/* the first fragment of the last datagram */
	__u32 filled;
	__u8 bytes[MAP_BYTES];
	struct frame pieces;	/* of the datagram under way, joined */
	__u32 nr_pieces;
	__u8 piece_bytes[MAP_BYTES];
	__u32 notes[END_OF_NOTES];		/* how many of each type */
	struct note note[END_OF_NOTES];		/* the last of each */
	__u32 nr_outcomes;			/* answers to calls */
	struct outcome outcomes[CALL_SLOTS];	/* by that count, round and round */
	__u32 nr_lookups;
	struct call lookup;			/* the last of those */
};

struct conn {
	struct qp qp;		/* must be first */
	const char *name;
	struct in_addr address;	/* of the association; the QP's may be a rail of it */
	__u64 incarnation;
	__u64 next_seq;
	__u64 last_valid;	/* the last number that rdsx may acknowledge */
	__u64 taken;		/* the last datagram from rdsx, on any QP */
	__u8 more_features;	/* than FIRST_FEATURES, for conn_offer() */
	__u32 refused_key;	/* for the next greeting */
	struct news news;	/* for every greeting, with FEATURE_RAILS */

	bool extended;		/* our handshake had the signature */
	bool flows;		/* and that feature */
	bool rails;		/* and this one */
	bool joins;		/* it had the version of a join */
	bool withholds_acks;
	__u32 nr_calls;		/* sent on the present QP */
	__u32 frame_bytes;	/* the largest payload that rdsx takes */
	int credits;
	struct heard heard;
};

/* Serves @conn until @condition holds, which must be before it ends. */
#define AWAIT(conn, condition) ({					\
	int64_t deadline_ = rdsx_now_ms() + WAIT_MS;			\
									\
	while (!(condition))						\
		conn_serve(conn, deadline_, #condition);		\
})

void conn_init(struct conn *conn, const char *name, struct sockaddr_in local,
	       struct sockaddr_in remote);
struct offer conn_offer(const struct conn *conn);
bool conn_request(struct conn *conn, const struct offer *offer);
void conn_accept(struct conn *conn, const struct offer *offer);
struct frame conn_greeting(struct conn *conn, const struct news *news);
void conn_greet(struct conn *conn);
void conn_exchange_maps(struct conn *conn);
void conn_report(struct conn *conn, __u64 taken);
void conn_start(struct conn *conn);
void conn_serve(struct conn *conn, int64_t deadline, const char *awaited);
bool conn_lasts(struct conn *conn, int ms);

struct frame conn_datagram(struct conn *conn, __u32 len);
struct frame start_of_map(__u32 len);
struct frame piece_of(struct frame datagram, __u32 at);
void conn_try_frame(struct conn *conn, struct frame frame);
void conn_frame(struct conn *conn, struct frame frame);
void conn_note(struct conn *conn, struct note note);
void conn_send(struct conn *conn, struct frame datagram);
void conn_send_map(struct conn *conn, __u32 len, __u8 fill);
void conn_write(struct conn *conn, __u64 cookie, const __u32 *immediate);

#endif
