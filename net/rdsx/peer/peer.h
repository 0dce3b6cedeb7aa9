/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_PEER_H
#define RDSX_PEER_PEER_H

#include <linux/kfifo.h>
#include <linux/rdsx_netlink.h>
#include <linux/rhashtable-types.h>

#include "port/congestion.h"
#include "port/order.h"

struct rdsx_conn;

/* Pings that wait for an answer, and answers that wait for an ack. */
#define RDSX_MAX_PONGS	256

/* Hashed and compared as bytes, so it has no holes. */
struct rdsx_peer_key {
	struct net *net;
	struct rdsx_address local;
	struct rdsx_address remote;
	u32 tos;
	/* An address that talks to itself has two ends; this one accepts. */
	u32 mirror;
};

enum rdsx_peer_events {
	RDSX_EVENTS_UNKNOWN,
	RDSX_EVENTS_TAKEN,
	RDSX_EVENTS_REFUSED,
};

/**
 * struct rdsx_peer_tx - the sending half of an association
 * @mutex: the send lock. It guards this structure, every message in it and the
 *	send queue of @conn. Its holder never waits for the network.
 * @conn: the connection, while it is up
 * @queue: messages not yet posted in full; only the first can be partly posted
 * @sent: messages that wait for an acknowledgment or for their operations
 * @queue_weight: what @queue would take in packed frames
 * @queued_bytes: payload in both lists
 * @next_seq: of the next message
 * @unasked_bytes: payload since the last message that asked for an ack
 * @unasked_messages: and messages
 * @nr_pongs: answers to pings in both lists
 * @nr_lingering: datagrams there whose socket has closed. Read without the lock.
 * @lingering_memory: their footprint
 * @fencing: @queue waits for a moment: behind a Read, on a device that cannot
 *	fence; for the peer's first frame; or for a look at the local address. Read
 *	without the lock by those who sleep on the association's wait queue.
 * @ops_ended: counts operations that have ended
 * @last_op_end: when one last did, in jiffies
 * @work: reaps and transmits when completions call for it
 * @settle: a little later, does what was left in the hope of more traffic
 * @expiry: gives up lingering datagrams
 * @heartbeat: while @conn is up, checks that a silent peer is still there
 */
struct rdsx_peer_tx {
	struct mutex mutex;	/* see above */
	struct rdsx_conn *conn;
	struct list_head queue;
	struct list_head sent;
	u64 queue_weight;
	u64 queued_bytes;
	u64 next_seq;
	u32 unasked_bytes;
	u32 unasked_messages;
	unsigned int nr_pongs;
	unsigned int nr_lingering;
	u64 lingering_memory;
	bool fencing;
	unsigned long ops_ended;
	unsigned long last_op_end;
	struct work_struct work;
	struct delayed_work settle;
	struct delayed_work expiry;
	struct delayed_work heartbeat;
};

/**
 * struct rdsx_link_history - for the operator
 * @connects: connections that have come up
 * @changed_at: when the last one came up or went down, in 64-bit jiffies
 * @error: why the last connection or attempt ended, or NULL
 * @error_port: if it is a bad cookie, the port that used it; or 0
 * @error_at: when
 */
struct rdsx_link_history {
	u64 connects;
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

/**
 * struct rdsx_peer_link - who connects, and when
 * @work: the only place where connections are set up and torn down. It owns the
 *	fields from @conn on.
 * @lock: guards @incoming, and @conn and @history against others than @work
 * @asked: a socket wants one more attempt. Set from anywhere; @work clears it.
 * @resting: its namespace must be free to end, so only a socket may want a connection
 * @incoming: a request that @work has yet to look at
 * @conn: the one connection, in any state
 * @deadline: for @conn to come up; without @conn, the time of the next attempt
 * @hold_until: no connection before then, from either side
 * @backoff: the longest wait after the next failure, in jiffies
 * @teardowns: counts connections that are gone
 * @history: see there
 * @offence: see there
 */
struct rdsx_peer_link {
	struct delayed_work work;
	spinlock_t lock;	/* see above */
	bool asked;
	bool resting;
	struct rdsx_conn *incoming;
	struct rdsx_conn *conn;
	unsigned long deadline;
	unsigned long hold_until;
	unsigned long backoff;
	unsigned long teardowns;
	struct rdsx_link_history history;
	struct rdsx_offence offence;
};

/**
 * struct rdsx_peer_presence - what subscribers are told
 * @lock: guards the next two. Taken in softirq; ports' locks nest inside.
 * @watches: the subscribers
 * @up: there is a connection
 * @doubt: tells new subscribers that none has come about
 */
struct rdsx_peer_presence {
	spinlock_t lock;	/* see above */
	struct list_head watches;
	bool up;
	struct delayed_work doubt;
};

/**
 * struct rdsx_peer - an association: the state that outlives its connections
 * @key: its two ends
 * @hash_node: in the table
 * @node: in the list of all
 * @rcu: lookups run under RCU
 * @refs: sockets and incoming requests that hold it
 * @id: unique on this host
 * @incarnation: tells the other end when our numbering has started afresh
 * @users: open sockets that have sent here or named it
 * @keepers: those that have named it in RDSX_SO_PEER; each counts once, until close
 * @loopback: one end is a loopback address, so it never has a connection
 * @dying: it is about to be freed
 * @kind: what the other end was when last a connection came up
 * @events: whether it can be sent region events
 * @wait: woken when a connection comes or goes, and when operations or fences end
 * @tx: see there
 * @due: the statuses of its operations under way
 * @link: see there
 * @presence: see there
 * @rx_heard: a frame has arrived, on some connection
 * @rx_expected: the sequence number after the last one accepted
 * @rx_confirmed: the last of our acks that mainline is known to have got
 * @rx_incarnation: of the other end; 0 for mainline
 * @was_rdsx: @rx_incarnation is not 0
 * @born_at: by our boot clock, when the other end's present life began; or 0
 * @pings: source ports to answer; filled by rx, emptied under the send lock
 * @local_map: our congested ports; with @loopback, those of the other end
 * @watcher: hears when they change
 * @map_stale: the other end has not been sent the current @local_map
 * @remote_map: its congested ports; with @loopback, the very map of @local_map
 * @ports_cleared: with @loopback, for rdsx_congestion_wake()
 *
 * Only the completion handler of the one connection writes @remote_map and the
 * @rx_ fields that are not atomic. Once it has been connected, an association
 * lives as long as its namespace: mainline cannot be told that we have
 * forgotten its numbering.
 */
struct rdsx_peer {
	struct rdsx_peer_key key;
	struct rhash_head hash_node;
	struct list_head node;
	struct rcu_head rcu;
	atomic_t refs;
	unsigned long id;
	u64 incarnation;
	atomic_t users;
	atomic_t keepers;
	bool loopback;
	bool dying;
	enum rdsx_kind kind;
	enum rdsx_peer_events events;
	wait_queue_head_t wait;

	struct rdsx_peer_tx tx;
	struct rdsx_due due;
	struct rdsx_peer_link link;
	struct rdsx_peer_presence presence;

	bool rx_heard;
	u64 rx_expected;
	atomic64_t rx_confirmed;
	u64 rx_incarnation;
	bool was_rdsx;
	atomic64_t born_at;
	DECLARE_KFIFO(pings, u16, RDSX_MAX_PONGS);

	struct rdsx_local_map *local_map;
	struct rdsx_map_watcher watcher;
	bool map_stale;
	struct rdsx_congestion_map *remote_map;
	atomic64_t ports_cleared;
};

#endif
