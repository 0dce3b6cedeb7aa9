/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_LANE_H
#define RDSX_LANE_LANE_H

/*
 * A lane carries the messages of some sockets to one peer, reliably, over one
 * connection at a time. A sender is one socket's part in it. Its messages pass
 * through these lists, by their @node:
 *
 *   sender->queue	in the socket's order
 *   a flow		only if their port is congested
 *   sender->active	only if they have operations, which are posted from here
 *   lane->batch	only if they are small, and can share a frame
 *   lane->framing	only if they need several frames
 *   lane->sent		numbered and posted, until they are acknowledged
 *   lane->resend	if the connection breaks before that
 */

#include <linux/kfifo.h>
#include <linux/rbtree.h>
#include <linux/rdsx_netlink.h>

#include "base/stats.h"
#include "base/tunables.h"
#include "base/work.h"
#include "message/datagram.h"
#include "port/congestion.h"
#include "port/order.h"
#include "verbs/locate.h"
#include "wire/greeting.h"
#include "wire/handshake.h"
#include "wire/note.h"

/* That one host opens. Those of the other host are numbered from here on. */
#define RDSX_MAX_LANES	32
/* Pings that wait for an answer, and answers that wait for an ack. */
#define RDSX_MAX_PONGS	256
/* How long an ack, or a doorbell, waits for more traffic to share it. */
#define RDSX_SETTLE_MS	20
#define RDSX_NO_PATH	U8_MAX

struct rdsx_calls;
struct rdsx_desk;
struct rdsx_lane;
struct rdsx_paths;

/* Hashed and compared as bytes, so it has no holes. */
struct rdsx_peer_key {
	struct net *net;
	struct rdsx_address local;
	struct rdsx_address remote;
	u32 tos;
	/* An address that talks to itself has two ends; this one accepts. */
	u32 mirror;
};

static inline bool rdsx_key_is_loopback(const struct rdsx_peer_key *key)
{
	return rdsx_addr_is_loopback(&key->local) || rdsx_addr_is_loopback(&key->remote);
}

/* Where each total is; see lane/ledger.c. The rare resets part those of the two halves. */
enum rdsx_total {
	RDSX_TOTAL_SENT,
	RDSX_TOTAL_MOVED,	/* the first, by enum rdsx_op_kind */
	RDSX_TOTAL_OPERATIONS = RDSX_TOTAL_MOVED + RDSX_OP_KINDS,		/* by status */
	RDSX_TOTAL_RESETS = RDSX_TOTAL_OPERATIONS + RDS_RDMA_OTHER_ERROR + 1,	/* by cause */
	RDSX_TOTAL_RECEIVED = RDSX_TOTAL_RESETS + __RDSX_RESET_CAUSES,
	RDSX_TOTALS
};

struct rdsx_ledger {
	u64 totals[RDSX_TOTALS];
};

struct rdsx_stopwatch {
	u64 ns;		/* before @since */
	u64 since;	/* by ktime_get_ns(), or 0 while it stands */
};

/**
 * struct rdsx_lane_ops - what a lane asks of the layers above; none of these sleeps
 * @attend_link: its connection has news or has failed, or it needs one
 * @arrange_lanes: it wants a further lane, has a sender to hand over, or knows news of paths
 * @restarted: the other end has forgotten us
 */
struct rdsx_lane_ops {
	void (*attend_link)(struct rdsx_lane *lane);
	void (*arrange_lanes)(struct rdsx_lane *lane);
	void (*restarted)(struct rdsx_lane *lane);
};

/**
 * struct rdsx_association - what the lanes between two addresses share
 * @key: its two ends
 * @id: unique on this host, and not 0
 * @incarnation: tells the other end when our numbering has started afresh
 * @ops: see there
 * @local_map: our congested ports
 * @wait: woken when a connection comes or goes
 * @nr_lingering: datagrams whose socket has closed
 * @lingering_memory: their footprint
 * @paths: NULL until either end has had rails; set once, with release ordering
 * @congestion_lock: guards @congestion. Taken in softirq, and innermost.
 * @congestion: runs while some lane knows of a congested port
 * @lanes_wanted: a bit for each lane that load calls for
 * @lane_cpus: by number, the CPU that has last called for one. Only a hint, so it has no lock.
 * @lanes: by number; each is set once, with release ordering
 */
struct rdsx_association {
	struct rdsx_peer_key key;
	unsigned long id;
	u64 incarnation;
	const struct rdsx_lane_ops *ops;
	struct rdsx_local_map *local_map;
	wait_queue_head_t wait;
	atomic_t nr_lingering;
	atomic_long_t lingering_memory;
	struct rdsx_paths *paths;
	spinlock_t congestion_lock;	/* see above */
	struct rdsx_stopwatch congestion;
	unsigned long lanes_wanted;
	u16 lane_cpus[RDSX_MAX_LANES];
	struct rdsx_lane *lanes[2 * RDSX_MAX_LANES];
};

/**
 * struct rdsx_sender - one socket's traffic to one association
 * @lane: changes only under the locks of both lanes
 * @node: among the senders of @lane
 * @port: the socket's; NULL for the module's own, and once the socket has closed
 * @turn: in one of the lane's lists of those that have something to post
 * @messages: all of them, by position
 * @queue: see the top of this file
 * @active: likewise. Only the last can have operations that are not posted.
 * @flows: by port
 * @resumed: the flows whose port has cleared
 * @nr_messages: in @messages. Read without the lock by close().
 * @draining: it has an unanswered atomic, or its next one waits for the others: see lane/flow.c
 * @running: by kind, its operations that are posted in full, and have not ended
 * @nr_calls: the atomics among them that the peer's kernel does
 * @nr_unanswered: those, and the ones that it is to send again after a break
 * @nr_slots: of its lane's, for its calls. It cannot move with any.
 * @queued_bytes: the payload of @messages
 * @next_position: counts from 1
 * @last_seq: of its newest datagram on this connection, even if that is cancelled
 * @taken_back: a refusal has returned some of @messages
 * @due: under the lock of @port
 * @destination: the lane that it is to move to, or NULL
 * @leaving_node: with @destination, in its lane's list of such
 * @moved_at: when it last looked for another lane
 * @weight: with paths, the bytes that it has sent lately
 * @numa_node: and where it sent the last of them
 * @penalty: grows with each connection that it breaks; see lane/probation.c
 * @offended_at: when it last used a bad cookie
 * @closing: close() has begun, and keeps what may stay
 * @lingers: close() has left its messages, and the lane frees it
 * @expires: then, when they are given up
 * @wait: for close() and RDS_CANCEL_SENT_TO
 * @changes: counts what those wait for. Read without the lock.
 * @loss_untold: a silent Write has failed, and no status tells the program yet
 * @losses_unheard: statuses that do, and that it has not read
 * @failures_unheard: of any operation
 * @doomed_until: operations with a message fail if their position is below this
 * @dropped_write: a Write has been dropped, and the program may not know
 * @atomics_doomed_until: atomics fail if their position is below this
 * @failed_from: the position of the first of the latest operations to fail
 * @failed_until: that of the next message, when the last of them did
 *
 * Guarded by the lock of @lane.
 */
struct rdsx_sender {
	struct rdsx_lane *lane;
	struct list_head node;
	struct rdsx_port *port;
	struct list_head turn;
	struct list_head messages;
	struct list_head queue;
	struct list_head active;
	struct rb_root flows;
	struct list_head resumed;
	unsigned int nr_messages;
	u16 draining;
	u16 running[RDSX_OP_KINDS];
	u16 nr_calls;
	u16 nr_unanswered;
	unsigned int nr_slots;
	u64 queued_bytes;
	u64 next_position;
	u64 last_seq;
	bool taken_back;
	struct rdsx_due due;

	struct rdsx_lane *destination;
	struct list_head leaving_node;
	unsigned long moved_at;
	u64 weight;
	int numa_node;
	unsigned long penalty;
	unsigned long offended_at;

	bool closing;
	bool lingers;
	unsigned long expires;
	wait_queue_head_t wait;
	unsigned long changes;

	bool loss_untold;
	atomic_t losses_unheard;
	atomic_t failures_unheard;
	u64 doomed_until;
	bool dropped_write;
	u64 atomics_doomed_until;
	u64 failed_from;
	u64 failed_until;
};

/* Set from any context. The data that a bit announces is written before it. */
enum rdsx_channel_flag {
	RDSX_CHANNEL_REACHABLE,	/* the peer may have begun to use the QP */
	RDSX_CHANNEL_HEARD,	/* a frame has arrived */
	RDSX_CHANNEL_QP_FAILED,	/* that is the first reason to end it */
	RDSX_CHANNEL_DEAF,	/* we take no more frames */

	/* The receiving half sets these, and the sending half clears them. */
	RDSX_CHANNEL_OWES_REPORT,
	RDSX_CHANNEL_OWES_GREETING,	/* another one; the link sets this */
	RDSX_CHANNEL_OWES_REFUSAL,
	RDSX_CHANNEL_OWES_VERDICT,
	RDSX_CHANNEL_OWES_ANSWERS,
	RDSX_CHANNEL_GOT_ANSWERS,
	RDSX_CHANNEL_GOT_REPORT,
	RDSX_CHANNEL_GOT_REFUSAL,
	RDSX_CHANNEL_GOT_VERDICT,
	RDSX_CHANNEL_PORTS_CLEARED,

	RDSX_CHANNEL_OWES_HEARTBEAT,	/* a pong to Oracle's RDS, which the lane's work queues */
	RDSX_CHANNEL_CHECKING,	/* from our check until its verdict is acted on */
};

/* Owned by the completion handler. */
struct rdsx_channel_rx {
	bool begun;			/* a frame has been taken */
	bool extended;			/* the first frame was a greeting */
	bool reported;			/* the peer's report has come */
	bool indirect;			/* by the peer's latest greeting; only ever cleared */
	bool discarding;		/* from our refusal until the peer resumes */
	bool wants_tx;			/* this frame gives the sending half work */
	struct rdsx_greeting greeting;	/* fixed once the peer has been heard */

	/* The datagram that has come in part. */
	struct rdsx_header header;
	u32 missing;			/* its bytes to come; 0 if there is none */
	struct rdsx_datagram *datagram;	/* NULL if they are to be dropped */
	unsigned long waiting_since;	/* for its next fragment, or 0 */

	/* For the sending half, each behind its flag. */
	struct rdsx_note our_report, our_refusal, our_verdict;
	struct rdsx_note their_report, their_refusal, their_verdict;
};

/* Under the lane's lock. */
struct rdsx_channel_tx {
	u32 frame_bytes;	/* of payload */
	u32 longest_datagram;	/* that the peer takes */
	bool greeted;
	bool may_be_reborn;	/* operations wait for the peer's first frame to tell */
	struct rdsx_greeting greeting;	/* what ours says of this connection and the last */
	u32 edition;		/* of the news that it has had */
	u16 refused_port;	/* whose operation the peer has refused, or 0 */
	bool wants_signal;	/* for the chain being built */
	bool wants_ack;		/* a sender waits for one, to move to another lane */
	bool long_rests;	/* a long datagram has had the last large turn */
	bool out_of_room;	/* the last pass ended for lack of slots or credits */
	bool short_of_memory;	/* or of memory */
	u32 cork;		/* small datagrams wait for the requests before it */
	u32 nr_frames;		/* wraps */
	u64 last_seq;		/* the highest posted */
	u64 cancelled_seq;	/* of the last datagram that was finished for nobody */
	u64 ack_taken;		/* the peer's, when last we retired by it */
	u64 ack_sent;
	u64 ack_tracked;		/* the last ack to mainline that was signalled */
	struct rdsx_send_hold ack_hold;	/* its frame, while that has a callback */
	u64 ack_ripening;		/* one that has reached Oracle's adapter */
	unsigned long ripening_since;
};

/**
 * struct rdsx_route - the way that a connection takes; see lane/paths.c
 * @local: our rail
 * @remote: the peer's
 * @path: the index of that pair
 * @joins: its handshake has tickets
 * @ticket: then the peer's
 * @generation: of the path, when it was chosen
 */
struct rdsx_route {
	struct rdsx_address local;
	struct rdsx_address remote;
	u8 path;
	bool joins;
	u64 ticket;
	u32 generation;
};

/**
 * struct rdsx_channel - a lane's state on one connection
 * @lane: that lane
 * @route: see there
 * @device: NULL until the connection's address is resolved
 * @device_epoch: the rdsx_address_epoch at which that had the local address
 * @approach: valid once it has @device
 * @queue: zeroed until it has @device
 * @remote: the other end's handshake; valid for the sending half
 * @flags: bits of enum rdsx_channel_flag
 * @error: the first reason to end it, or NULL
 * @heard_at: when last a request succeeded, in either direction
 * @rx: see there
 * @tx: see there
 * @ack_due: the last whole datagram accepted on it
 * @ack_asked: the other end wants to hear @ack_due now
 * @acked: the highest acknowledgment received on it
 * @ack_awaited: the last datagram for which we asked for one
 * @credited: Sends need credits, since the fabric has no RNR retry
 * @credits: Sends that the other end has buffers for
 * @to_grant: our reposted buffers that it has not heard of
 */
struct rdsx_channel {
	struct rdsx_lane *lane;
	struct rdsx_route route;
	struct rdsx_device *device;
	int device_epoch;
	struct rdsx_approach approach;
	struct rdsx_queue queue;
	struct rdsx_handshake remote;
	unsigned long flags;
	const char *error;
	unsigned long heard_at;

	struct rdsx_channel_rx rx;
	struct rdsx_channel_tx tx;

	atomic64_t ack_due;
	atomic_t ack_asked;
	atomic64_t acked;
	atomic64_t ack_awaited;
	bool credited;
	atomic_t credits;
	atomic_t to_grant;
};

/**
 * struct rdsx_lane_doubt - what the last break has left open
 * @messages: those whose operations may have run, by @op_node
 * @until: when they stop waiting for the peer's report
 * @incarnation: of the peer that they went to
 * @refused_key: of the operation that the device has named as refused, or 0
 * @refused_read: if that was a Read, its seq_after; otherwise 0
 * @culprit_unknown: the device would not have named one
 */
struct rdsx_lane_doubt {
	struct list_head messages;
	unsigned long until;
	u64 incarnation;
	u32 refused_key;
	u64 refused_read;
	bool culprit_unknown;
};

/**
 * struct rdsx_lane_rx - the receiving half, as far as it outlives a connection
 * @heard: a frame has arrived, on some connection
 * @was_rdsx: @incarnation is not 0
 * @saw_refusal: the last QP ended over a request that one end refused
 * @missed_frames: a QP may have taken frames after @arrived that we never saw
 * @expected: the sequence number after the last one accepted
 * @arrived: the last one that came, accepted or not
 * @confirmed: the last of our acks that mainline is known to have got
 * @incarnation: of the other end; 0 for mainline
 * @born_at: by our boot clock, when the other end's present life began; or 0
 *
 * Only the completion handler of the lane's connection writes these, or whoever
 * has ended that. The sending half writes @confirmed.
 */
struct rdsx_lane_rx {
	bool heard;
	bool was_rdsx;
	bool saw_refusal;
	bool missed_frames;
	u64 expected;
	u64 arrived;
	atomic64_t confirmed;
	u64 incarnation;
	atomic64_t born_at;
};

/**
 * struct rdsx_lane - see the top of this file
 * @association: that it belongs to
 * @number: its index there
 * @stats: its namespace's counters
 * @lock: see lane/tx.c. With @owned, it guards the fields down to @used_at, the
 *	senders, their messages and the send queue of @channel.
 * @owner_mutex: makes the one owner
 * @owned: a task has the lane, without holding @lock, and may sleep
 * @missed: meanwhile the completion handler has had work for it
 * @channel: while a connection is up
 * @path: that of @channel, or RDSX_NO_PATH. Read without the lock.
 * @breaking: one has ended, and its messages are not settled yet
 * @unsettled: nothing is posted until the peer's report has come
 * @senders: all of them, but for @pongs
 * @pongs: the module's own sender
 * @nr_sockets: senders with a port
 * @nr_messages: of all senders. Read without the lock.
 * @ready: senders whose turn is to come
 * @bulky: those that wait for large requests to complete
 * @lengthy: the same, for those whose next datagram needs several frames
 * @postponed: those that wait for a verdict, a penalty's end or memory
 * @starved: those that wait for keys or pages. @work gives them a turn.
 * @leaving: those with a destination
 * @parked: flows whose port is congested
 * @batch: see the top of this file
 * @batch_bytes: their weight
 * @framing: see the top of this file
 * @sent: likewise
 * @resend: likewise
 * @partial: by @op_node, messages that have begun and have more to post
 * @running: and those that wait for completions, in the order of these
 * @calling: and those whose atomic waits for the answer of the peer's kernel
 * @calls: ours; NULL until the first
 * @checked: the message that our check is about, unless it has gone
 * @dead_key: was refused and found dead; or 0
 * @doubt: see there
 * @next_seq: of the next datagram
 * @unasked_bytes: payload since the last message that asked for an ack
 * @unasked_messages: and messages
 * @last_cpu: of the last sendmsg(). Read without the lock.
 * @last_sender: and its sender, only to be compared
 * @crossings: changes of both at once, since @crossings_since
 * @crossings_since: in jiffies
 * @weight: that of its senders together. Read without the lock.
 * @moved_at: when last the send queue advanced. Likewise.
 * @used_at: when last a socket sent. Likewise.
 * @totals: of its whole life. Each has one writer at a time, and is read without a lock.
 * @rx: see there
 * @desk: for the peer's calls; the completion handler makes it at the first
 * @pings: source ports to answer; the completion handler fills it, and @work empties it
 * @remote_map: the peer's congested ports; written by the completion handler
 * @knows_congestion: @remote_map names a port; likewise
 * @watcher: hears when ours change
 * @map_stale: the other end has not been sent our current map
 * @map_awaited: it must be sent a new one even if the lane is idle
 * @booked: the part of @totals that paths have been credited with
 * @booked_path: which is due the rest. It and @booked are under the lock of the paths.
 * @work: posts what cannot be posted without sleeping
 * @settle: a little later, does what was left in the hope of more traffic
 * @work_settles: that is left to the next run of @work
 * @expiry: gives up lingering datagrams, and the wait for a report
 */
struct rdsx_lane {
	struct rdsx_association *association;
	unsigned int number;
	struct rdsx_stats __percpu *stats;

	spinlock_t lock;		/* see above */
	struct mutex owner_mutex;	/* see above */
	bool owned;
	bool missed;
	struct rdsx_channel *channel;
	u8 path;
	bool breaking;
	bool unsettled;

	struct list_head senders;
	struct rdsx_sender pongs;
	unsigned int nr_sockets;
	unsigned int nr_messages;
	struct list_head ready;
	struct list_head bulky;
	struct list_head lengthy;
	struct list_head postponed;
	struct list_head starved;
	struct list_head leaving;
	struct list_head parked;

	struct list_head batch;
	unsigned int batch_bytes;
	struct rdsx_message *framing;
	struct list_head sent;
	struct list_head resend;
	struct list_head partial;
	struct list_head running;
	struct list_head calling;
	struct rdsx_calls *calls;
	struct rdsx_message *checked;
	u32 dead_key;
	struct rdsx_lane_doubt doubt;

	u64 next_seq;
	u32 unasked_bytes;
	u32 unasked_messages;
	int last_cpu;
	const struct rdsx_sender *last_sender;
	unsigned int crossings;
	unsigned long crossings_since;
	u64 weight;
	unsigned long moved_at;
	unsigned long used_at;

	atomic64_t totals[RDSX_TOTALS];
	struct rdsx_lane_rx rx;
	struct rdsx_desk *desk;
	DECLARE_KFIFO(pings, u16, RDSX_MAX_PONGS);
	struct rdsx_congestion_map *remote_map;
	bool knows_congestion;
	struct rdsx_map_watcher watcher;
	bool map_stale;
	bool map_awaited;

	struct rdsx_ledger booked;
	u8 booked_path;

	struct work_struct work;
	struct timer_list settle;
	atomic_t work_settles;
	struct delayed_work expiry;
};

static inline void rdsx_lane_assert_held(struct rdsx_lane *lane)
{
	lockdep_assert(lockdep_is_held(&lane->lock) || lockdep_is_held(&lane->owner_mutex));
}

static inline struct rdsx_lane *rdsx_lane_numbered(struct rdsx_association *association,
						   unsigned int number)
{
	return smp_load_acquire(&association->lanes[number]); /* see @lanes */
}

/* The lane of @association after @lane, or its first; NULL at the end. Needs no lock. */
static inline struct rdsx_lane *rdsx_next_lane(struct rdsx_association *association,
					       const struct rdsx_lane *lane)
{
	struct rdsx_lane *next = NULL;

	for (unsigned int i = lane ? lane->number + 1 : 0; !next && i < 2 * RDSX_MAX_LANES; i++)
		next = rdsx_lane_numbered(association, i);
	return next;
}

/* For a lane's holder: only an owner may sleep. */
static inline gfp_t rdsx_lane_gfp(const struct rdsx_lane *lane)
{
	return lane->owned ? GFP_KERNEL : GFP_ATOMIC | __GFP_NOWARN;
}

static inline bool rdsx_lane_is_shared(const struct rdsx_lane *lane)
{
	return lane->nr_sockets > 1 || atomic_read(&lane->association->nr_lingering);
}

/* Under its lock. The first to get company may have let its slices grow unchecked. */
static inline void rdsx_lane_add_socket(struct rdsx_lane *lane)
{
	if (++lane->nr_sockets == 2 && lane->channel)
		rdsx_sq_restart_slices(&lane->channel->queue.sq);
}

/* A socket that has its lane to itself posts further ahead, and needs fewer completions. */
static inline void rdsx_channel_add_load(struct rdsx_channel *channel, u32 bytes)
{
	rdsx_sq_add_load(&channel->queue.sq, bytes, rdsx_lane_is_shared(channel->lane) ? 1 : 4);
}

/* These three can be called from any context. */

static inline void rdsx_lane_kick(struct rdsx_lane *lane)
{
	queue_work(rdsx_data_wq, &lane->work);
}

static inline void rdsx_lane_settle_later(struct rdsx_lane *lane)
{
	smp_mb(); /* a run that is pending after this sees what it is wanted for */
	if (!timer_pending(&lane->settle))
		timer_reduce(&lane->settle, jiffies + msecs_to_jiffies(RDSX_SETTLE_MS));
}

/* Every failure comes here. @why is a static string. */
static inline void rdsx_channel_fail(struct rdsx_channel *channel, const char *why)
{
	if (!cmpxchg(&channel->error, NULL, why))
		channel->lane->association->ops->attend_link(channel->lane);
}

static inline void rdsx_channel_rule_broken(struct rdsx_channel *channel, const char *why)
{
	if (!test_and_set_bit(RDSX_CHANNEL_DEAF, &channel->flags))
		rdsx_net_count(channel->lane->stats, protocol_errors);
	rdsx_channel_fail(channel, why);
}

static inline void rdsx_channel_raise(struct rdsx_channel *channel, enum rdsx_channel_flag flag)
{
	smp_mb__before_atomic(); /* pairs with rdsx_channel_has() */
	set_bit(flag, &channel->flags);
}

static inline bool rdsx_channel_has(const struct rdsx_channel *channel,
				    enum rdsx_channel_flag flag)
{
	return test_bit_acquire(flag, &channel->flags);
}

/* The local address may have moved. Nothing is posted until the link has looked. */
static inline bool rdsx_channel_may_have_moved(const struct rdsx_channel *channel)
{
	return READ_ONCE(channel->device_epoch) != atomic_read(&rdsx_address_epoch);
}

/* The largest payload that its queue can both send and receive in one frame. */
static inline u32 rdsx_channel_frame_room(const struct rdsx_channel *channel)
{
	return min_t(u32, channel->queue.sq.max_segments * RDSX_BLOCK_BYTES,
		     channel->queue.pool->shape.body_bytes);
}

static inline bool rdsx_channel_has_flows(const struct rdsx_channel *channel)
{
	return channel->remote.features & RDSX_FEATURE_FLOWS;
}

static inline bool rdsx_channel_has_rails(const struct rdsx_channel *channel)
{
	return channel->remote.features & RDSX_FEATURE_RAILS;
}

static inline bool rdsx_channel_packs(const struct rdsx_channel *channel)
{
	return channel->remote.features & RDSX_FEATURE_PACKED && rdsx_tunable(packing);
}

/* So many ungranted buffers are worth a frame of their own. */
static inline bool rdsx_channel_grant_is_due(const struct rdsx_channel *channel)
{
	return atomic_read(&channel->to_grant) >= channel->queue.pool->shape.depth / 4;
}

#endif
