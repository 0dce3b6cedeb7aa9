/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LINK_LINK_H
#define RDSX_LINK_LINK_H

/* A link is a lane, and all that keeps it connected. */

#include "lane/lane.h"
#include "link/gate.h"
#include "verbs/caller.h"

struct rdsx_link;

enum rdsx_conn_state {
	RDSX_CONN_RESOLVING_ADDR,
	RDSX_CONN_RESOLVING_ROUTE,
	RDSX_CONN_QUEUED,	/* at the gate */
	RDSX_CONN_REQUESTED,	/* we have asked */
	RDSX_CONN_ACCEPTING,	/* the peer has */
	RDSX_CONN_UP,
};

/* Set by the CM's handler or the device, never cleared; the link's work acts on them. */
enum rdsx_conn_event {
	RDSX_CONN_ADDR_RESOLVED,
	RDSX_CONN_ROUTE_RESOLVED,
	RDSX_CONN_ESTABLISHED,
	RDSX_CONN_CM_ENDED,	/* the peer has disconnected, or the like */
	RDSX_CONN_SPURNED,	/* rejected with no reason, as for an unknown version */
	RDSX_CONN_EVICTED,	/* its device waits for it to end */
};

/* Under the lane's lock. */
struct rdsx_conn_pulse {
	bool suspicious;		/* the peer has been silent, and must answer */
	unsigned long probed_at;
	unsigned long heard_before;	/* heard_at, at that time */
	u32 reaped_before;		/* the send queue's, at moved_at */
	unsigned long moved_at;		/* the send queue last advanced, or was idle */
	u32 frames_before;		/* the channel's, at spoke_at */
	unsigned long spoke_at;
	u64 acked_before;		/* the channel's, at acked_at */
	unsigned long acked_at;		/* mainline last acknowledged, or owed nothing */
};

/* Under the lane's lock; see link/vigil.c. */
struct rdsx_conn_vigil {
	unsigned long checked_at;
	bool waited;			/* for something, at that time */
	unsigned long heard_before;	/* heard_at, likewise */
	bool doubts;
	unsigned long doubted_at;
	struct rdsx_link_traffic traffic;	/* at that time */
};

/**
 * struct rdsx_conn - one connection of a lane, and all that ends with it
 * @channel: what the lane knows of it
 * @id: its CM id
 * @user: attached to the device of @channel
 * @caller: makes our request. The link's work owns it, and stops it before the
 *	connection is up or torn down.
 * @state: owned by the link's work
 * @up_since: in jiffies, once UP
 * @greeting_taken: the link's work has looked at the peer's
 * @accepted: the other end asked for it
 * @version: that we propose
 * @events: bits of enum rdsx_conn_event
 * @param: the other end's limits, in ACCEPTING
 * @pulse: for the heartbeat
 * @vigil: likewise, where there are several paths
 * @disposal: destroys its queue and frees it, if that is parked
 */
struct rdsx_conn {
	struct rdsx_channel channel;
	struct rdma_cm_id *id;
	struct rdsx_device_user user;
	struct rdsx_caller caller;

	enum rdsx_conn_state state;
	unsigned long up_since;
	bool greeting_taken;
	bool accepted;
	u16 version;
	unsigned long events;
	struct rdma_conn_param param;
	struct rdsx_conn_pulse pulse;
	struct rdsx_conn_vigil vigil;
	struct work_struct disposal;
};

/**
 * struct rdsx_link_history - for the operator
 * @connects: connections that have come up
 * @attempts: to make one, from either end
 * @tried_at: when the last of those began. All times are in 64-bit jiffies.
 * @up_at: when the last connection came up
 * @lost_at: when last one went down, or 0
 * @changed_at: the later of these two, or at first when the link was made
 * @error: why the last connection or attempt ended, or NULL
 * @error_port: if it is a bad cookie, the port that used it; or 0
 * @error_at: when
 */
struct rdsx_link_history {
	u64 connects;
	u32 attempts;
	u64 tried_at;
	u64 up_at;
	u64 lost_at;
	u64 changed_at;
	const char *error;
	u16 error_port;
	u64 error_at;
};

/**
 * struct rdsx_offence - the bad cookie that ended the last connection
 * @at: when that ended, whatever the reason; 0 if there has been none
 * @why: whose it was; NULL if there was none, as far as we know
 * @port: which used it, or 0
 * @untold: the peer is to hear of it in our next greeting
 */
struct rdsx_offence {
	u64 at;
	const char *why;
	u16 port;
	bool untold;
};

/* Beside RDSX_PEER_*: lane 0 is down, but may find another path; and it has done so. */
#define RDSX_LINK_MOVING	0x100
#define RDSX_LINK_MOVED		0x101

/**
 * struct rdsx_link_ops - what a link asks of its association
 * @is_wanted: whether to connect. Called by the link's work.
 * @is_in_use: whether a silent peer matters. Must not sleep.
 * @report: RDSX_PEER_UP, _DOWN, _UNREACHED or one of the two above. Called by the link's work.
 */
struct rdsx_link_ops {
	bool (*is_wanted)(struct rdsx_link *link);
	bool (*is_in_use)(struct rdsx_link *link);
	void (*report)(struct rdsx_link *link, u32 event);
};

/**
 * struct rdsx_link - who connects a lane, and when
 * @lane: that lane
 * @ops: see there
 * @work: the only place where connections are set up and torn down. It owns the
 *	fields from @conn on.
 * @heartbeat: while a connection is up, checks that a silent peer is still there
 * @traffic: the heartbeat's; see link/vigil.c
 * @lock: guards @incoming, and @conn and @history against others than @work. Nests
 *	inside locks that softirq takes.
 * @asked: somebody wants one more attempt. Set from anywhere; @work clears it.
 * @resting: its namespace must be free to end, so only a socket may want a connection
 * @dying: it is about to be freed
 * @incoming: a request that @work has yet to look at
 * @conn: the one connection, in any state
 * @ticket: of our attempt
 * @deadline: for @conn to come up; without @conn, the time of the next attempt
 * @patience: the time that @conn has to come up
 * @paths_tried: a bit for each, since the last connection
 * @lost_path: that of the last connection, if it broke; or RDSX_NO_PATH
 * @moving: it has said RDSX_LINK_MOVING, and nothing since
 * @moving_since: in jiffies
 * @hold_until: no connection before then, from either side
 * @backoff: the longest wait after the next failure, in jiffies
 * @failures: attempts since the last connection
 * @tries_oldest: the next one proposes RDSX_VERSION_OLDEST
 * @teardowns: counts connections that are gone
 * @history: see there
 * @offence: see there
 */
struct rdsx_link {
	struct rdsx_lane lane;
	const struct rdsx_link_ops *ops;
	struct delayed_work work;
	struct delayed_work heartbeat;
	struct rdsx_link_traffic traffic;
	spinlock_t lock;	/* see above */
	bool asked;
	bool resting;
	bool dying;
	struct rdsx_conn *incoming;
	struct rdsx_conn *conn;
	struct rdsx_gate_ticket ticket;
	unsigned long deadline;
	unsigned long patience;
	u16 paths_tried;
	u8 lost_path;
	bool moving;
	unsigned long moving_since;
	unsigned long hold_until;
	unsigned long backoff;
	unsigned int failures;
	bool tries_oldest;
	unsigned long teardowns;
	struct rdsx_link_history history;
	struct rdsx_offence offence;
};

static inline struct rdsx_link *rdsx_link_of(struct rdsx_lane *lane)
{
	return container_of(lane, struct rdsx_link, lane);
}

static inline struct rdsx_conn *rdsx_conn_of(struct rdsx_channel *channel)
{
	return container_of(channel, struct rdsx_conn, channel);
}

/* The peer has opened it, and closes it. */
static inline bool rdsx_link_is_inbound(const struct rdsx_link *link)
{
	return link->lane.number >= RDSX_MAX_LANES;
}

/* Once the waits between attempts have grown to their longest, it does not. */
static inline bool rdsx_link_seems_reachable(const struct rdsx_link *link)
{
	return link->backoff < msecs_to_jiffies(rdsx_tunable(reconnect_max_ms));
}

/* From any context. */
static inline void rdsx_link_kick(struct rdsx_link *link)
{
	mod_delayed_work(rdsx_control_wq, &link->work, 0);
}

#endif
