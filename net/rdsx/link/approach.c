// SPDX-License-Identifier: GPL-2.0-only
/*
 * By which device a connection reaches this host's regions, and whether that is the one
 * whose keys their cookies hold. If so it is direct; if not, the peer looks cookies up.
 */

#include "lane/life.h"
#include "lane/paths.h"
#include "link/approach.h"
#include "memory/tally.h"

/* Returns the device that serves @addr, only to be compared; or NULL. */
static const struct rdsx_device *device_at(struct net *net, const struct rdsx_address *addr)
{
	struct rdsx_device *device = rdsx_device_for_address(net, addr);

	if (IS_ERR(device))
		return NULL;
	rdsx_device_put(device);
	return device;
}

/* For a connection on a further rail. While nothing serves the address, the last one stands. */
static void conn_find_own_device(struct rdsx_conn *conn)
{
	struct rdsx_approach *approach = &conn->channel.approach;
	const struct rdsx_device *own = device_at(approach->net, approach->local);

	if (own)
		WRITE_ONCE(approach->own_device, own);
}

void rdsx_conn_set_approach(struct rdsx_conn *conn)
{
	struct rdsx_channel *channel = &conn->channel;
	const struct rdsx_peer_key *key = &channel->lane->association->key;

	channel->approach = (struct rdsx_approach) {
		channel->device, key->net, &key->local, channel->route.local,
	};
	if (RDSX_OUR_SLOT(channel->route.path))
		conn_find_own_device(conn);
	else
		channel->approach.own_device = channel->device;
}

/* Whether the peer can use the own key of every cookie that it may get from our address. */
bool rdsx_conn_may_be_direct(const struct rdsx_conn *conn)
{
	const struct rdsx_approach *approach = &conn->channel.approach;

	return READ_ONCE(approach->own_device) == approach->device &&
	       !rdsx_address_has_strays(approach->net, approach->local, approach->device);
}

/* Under the lane's lock. The peer looks cookies up until the last stray region is gone. */
void rdsx_conn_try_direct(struct rdsx_conn *conn)
{
	struct rdsx_channel *channel = &conn->channel;

	if (!channel->tx.greeting.indirect || !rdsx_conn_may_be_direct(conn))
		return;
	WRITE_ONCE(channel->tx.greeting.indirect, false);
	rdsx_channel_raise(channel, RDSX_CHANNEL_OWES_GREETING);
	/* A stray may just have come, and the link may have looked already. */
	WRITE_ONCE(channel->device_epoch, atomic_read(&rdsx_address_epoch) - 1);
	rdsx_lane_kick(channel->lane);
}

/*
 * TCP lets an iWARP connection outlive a move, but new keys would not work on it. Nor
 * would a stray's, on a direct one; and that has to end, since the peer may be using it.
 */
void rdsx_conn_check_device(struct rdsx_conn *conn)
{
	struct rdsx_channel *channel = &conn->channel;
	int seen = READ_ONCE(channel->device_epoch), epoch = atomic_read(&rdsx_address_epoch);
	const struct rdsx_device *device = device_at(channel->approach.net, &channel->route.local);

	if (RDSX_OUR_SLOT(channel->route.path))
		conn_find_own_device(conn);
	if (device && device != channel->device)
		rdsx_channel_fail(channel, "the local address has moved to another device");
	else if (rdsx_channel_has_rails(channel) && !READ_ONCE(channel->tx.greeting.indirect) &&
		 !rdsx_conn_may_be_direct(conn))
		rdsx_channel_fail(channel, "a region is on another device");
	cmpxchg(&channel->device_epoch, seen, epoch);
	rdsx_lane_kick(channel->lane);
}
