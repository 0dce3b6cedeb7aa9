/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_PEER_PEER_H
#define RDSX_PEER_PEER_H

#include <linux/rdsx_netlink.h>
#include <linux/rhashtable-types.h>

#include "link/link.h"

/* Beside the features of a peer: its connection is up, so it has no others. */
#define RDSX_FEATURES_ARE_ALL	0x100

/**
 * struct rdsx_peer_presence - what subscribers are told
 * @lock: guards the next two. Taken in softirq; ports' locks nest inside.
 * @watches: the subscribers
 * @up: lane 0 has a connection
 * @doubt: tells new subscribers that none has come about
 */
struct rdsx_peer_presence {
	spinlock_t lock;	/* see above */
	struct list_head watches;
	bool up;
	struct delayed_work doubt;
};

/**
 * struct rdsx_census - of one namespace. Any user can have millions of loopback
 *	addresses, so the first two count those associations apart, at index 1.
 * @seated: associations that may be used; under the table's mutex
 * @dormant: those that only keep their numbers; likewise
 * @further_lanes: of all of them, but for standby lanes
 */
struct rdsx_census {
	unsigned int seated[2];
	unsigned int dormant[2];
	atomic_t further_lanes;
};

/**
 * struct rdsx_peer - an association, and all that outlives its connections
 * @association: what its lanes share
 * @first: lane 0
 * @hash_node: in the table
 * @node: in the list of all
 * @rcu: lookups run under RCU
 * @census: of its namespace
 * @nr_counted_lanes: its further lanes there
 * @refs: sockets and incoming requests that hold it
 * @seated: it counts against max_peers. This and the next two are under the
 *	table's mutex.
 * @owner: the user whose socket took that seat; invalid if the other end did
 * @unseated_at: when it lost it, in 64-bit jiffies
 * @users: open sockets that have sent here or named it
 * @keepers: those that have named it in RDSX_SO_PEER; each counts once, until close
 * @loopback: one end is a loopback address, so it never has a connection
 * @kind: what the other end was when last lane 0 came up. That lane's link writes
 *	this and the next four.
 * @longest_datagram: that it took then
 * @features: its RDSX_FEATURE_* then
 * @takes_lanes: flows were among them
 * @lanes_may_connect: and that connection is still up
 * @arranger: opens and closes further lanes, moves senders between them, and
 *	tends the paths
 * @presence: see there
 * @ports_cleared: with @loopback, for rdsx_congestion_wake()
 */
struct rdsx_peer {
	struct rdsx_association association;
	struct rdsx_link first;
	struct rhash_head hash_node;
	struct list_head node;
	struct rcu_head rcu;
	struct rdsx_census *census;
	atomic_t nr_counted_lanes;
	atomic_t refs;
	bool seated;
	kuid_t owner;
	u64 unseated_at;
	atomic_t users;
	atomic_t keepers;
	bool loopback;

	enum rdsx_kind kind;
	u32 longest_datagram;
	u16 features;
	bool takes_lanes;
	bool lanes_may_connect;
	struct delayed_work arranger;
	struct rdsx_peer_presence presence;
	atomic64_t ports_cleared;
};

static inline struct rdsx_peer *rdsx_peer_of(const struct rdsx_lane *lane)
{
	return container_of(lane->association, struct rdsx_peer, association);
}

static inline struct rdsx_peer *rdsx_peer_of_sender(const struct rdsx_sender *sender)
{
	return rdsx_peer_of(READ_ONCE(sender->lane));
}

/* The link of @peer after @link, or NULL. The first is @peer->first. */
static inline struct rdsx_link *rdsx_next_link(struct rdsx_peer *peer, struct rdsx_link *link)
{
	struct rdsx_lane *lane = rdsx_next_lane(&peer->association, &link->lane);

	return lane ? rdsx_link_of(lane) : NULL;
}

/* Whether it has @features: 0, -EOPNOTSUPP, or -EAGAIN until a handshake has told. */
static inline int rdsx_peer_has(const struct rdsx_peer *peer, u8 features)
{
	u16 known = READ_ONCE(peer->features);

	if (!(features & ~known))
		return 0;
	return known & RDSX_FEATURES_ARE_ALL ? -EOPNOTSUPP : -EAGAIN;
}

/* Whether its present connection shows that it cannot take a datagram of @len bytes. */
static inline bool rdsx_peer_refuses_length(const struct rdsx_peer *peer, size_t len)
{
	return unlikely(len > RDSX_CLASSIC_DATAGRAM) &&
	       /* Pairs with peer_learn_kind(). */
	       smp_load_acquire(&peer->features) & RDSX_FEATURES_ARE_ALL &&
	       len > READ_ONCE(peer->longest_datagram);
}

/* Whether it can use a cookie on any device, or has yet to show that it cannot. */
static inline bool rdsx_peer_may_look_up(const struct rdsx_peer *peer)
{
	return READ_ONCE(peer->kind) == RDSX_KIND_UNKNOWN ||
	       READ_ONCE(peer->features) & RDSX_FEATURE_RAILS;
}

#endif
