/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A model of one association of Oracle's RDS, on RoCE. It keeps Oracle's rules, and
 * fails wherever that would drop the connection, log an error, or misread data.
 */
#ifndef ROGUE_ORACLE_MODEL_H
#define ROGUE_ORACLE_MODEL_H

#include <poll.h>

#include "fail.h"
#include "oracle_app.h"
#include "qp.h"

#define VERSION_3_1	0x0301
#define VERSION_4_1	0x0401
/* Oracle's defaults. */
#define PING_INTERVAL_MS	60000
#define YIELD_AFTER_MS		2000
/* Datagrams that may be unacknowledged, or unread. */
#define BACKLOG		1024
#define MODEL_FDS	3
#define UNCUT		(-1)

enum { EXT_RDMA_BYTES = 4, EXT_CAPABILITIES = 7, EXT_LANE, EXT_OLD_SUM, EXT_SUM };

/* Of heartbeats. A has them off by default. Only C has the extensions from 7 on. */
enum generation { GENERATION_A, GENERATION_B, GENERATION_C };

/* A case may change these at any time. */
struct settings {
	enum generation generation;
	int ping_interval_ms;	/* 0 is off */
	int yield_after_ms;
	__u16 version;		/* that it proposes */
	__u16 largest_fragment;
	__u8 sum;		/* the extension that sums up each payload, or 0 */
	bool has_only_3_1;	/* as mainline before Linux 5.1 */
	bool may_break;		/* else the end of a connection is a failure */
	bool holds_requests;	/* as if rdsx's were still on its way */
};

/* What ends with a QP. */
struct session {
	bool ours;		/* we sent the request */
	bool up;
	int64_t since;		/* the attempt began, or it came up */
	__u32 fragment;
	int cut_after;		/* further frames of ours are lost, or UNCUT */
	__u64 next_out;		/* the next number to post */
	__u64 ack;
	bool ack_due;
	bool map_due;
	int64_t ping_at;
	int64_t pinged_at;	/* 0 once a pong has come */
	__u32 maps;		/* from rdsx */
	struct frame first;	/* of the datagram under way */
	__u32 filled;
};

struct model {
	struct qp qp;		/* must be first */
	const char *name;
	struct settings settings;
	struct session session;
	struct rdma_cm_id *listener;
	struct incoming held;
	int64_t connect_at;	/* 0 unless it wants a connection */

	__u64 next_seq;
	__u64 posted;		/* the highest number that has been, on any QP */
	__u64 acked;
	struct frame outbox[BACKLOG];	/* by number */
	__u8 map[MAP_BYTES];

	__u64 expected;
	__u8 bytes[LONGEST_DATAGRAM];
	__u8 their_map[MAP_BYTES];
	struct digest inbox[BACKLOG];	/* by count */
	__u32 delivered;
	__u32 read;

	__u32 connections;
	__u32 rejected;		/* requests of ours */
	__u32 pings;		/* heartbeats of ours */
	__u32 pongs;		/* for those */
	__u32 duplicates;	/* for MODEL_PORT */
};

void extension_add(struct frame *frame, __u8 type, __u64 body);

void model_init(struct model *model, const char *name, struct sockaddr_in local,
		struct sockaddr_in remote);
void model_connect(struct model *model);
void model_break(struct model *model);
void model_stop(struct model *model);
void model_release_request(struct model *model);

struct frame model_datagram(const struct model *model, const void *payload, __u32 len);
void model_send(struct model *model, struct frame datagram);
void model_repeat(struct model *model, __u64 seq);
void model_congest(struct model *model, bool congested);
void model_operate(struct model *model, enum ibv_wr_opcode opcode, __u64 cookie, __u32 offset,
		   __u32 len);
void model_announce(struct frame *datagram, enum ibv_wr_opcode opcode, __u64 cookie, __u32 len);
bool model_is_quiet(const struct model *model);

int64_t model_work(struct model *model, struct pollfd *fds);
void model_wake(struct model *model, const struct pollfd *fds);

#endif
