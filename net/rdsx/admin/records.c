// SPDX-License-Identifier: GPL-2.0-only
/* The attributes of each netlink message. A put_*() returns true if they did not fit. */

#include <linux/rdsx.h>

#include "admin/records.h"
#include "base/stats.h"
#include "lane/ledger.h"
#include "link/cause.h"
#include "peer/lanes.h"
#include "peer/status.h"
#include "peer/table.h"
#include "port/regions.h"
#include "socket/socket.h"
#include "verbs/rails.h"

#define CONGESTED_PORTS_NAMED	32

static bool put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, RDSX_A_PAD);
}

static bool put_age(struct sk_buff *skb, int type, u64 since)
{
	return put_u64(skb, type, jiffies64_to_msecs(get_jiffies_64() - since));
}

static bool put_name(struct sk_buff *skb, int type, const struct rdsx_address *addr, u16 port)
{
	struct sockaddr_in6 name;
	int len = rdsx_addr_to_sockaddr(&name, addr, port);

	return nla_put(skb, type, len, &name);
}

static bool put_key(struct sk_buff *skb, const struct rdsx_peer_key *key)
{
	return put_name(skb, RDSX_A_LOCAL, &key->local, 0) ||
	       put_name(skb, RDSX_A_REMOTE, &key->remote, 0) ||
	       nla_put_u8(skb, RDSX_A_TOS, key->tos);
}

static bool put_error(struct sk_buff *skb, const struct rdsx_link_history *history)
{
	return nla_put_string(skb, RDSX_A_ERROR, history->error) ||
	       nla_put_u8(skb, RDSX_A_ERROR_CAUSE, rdsx_cause_of(history->error)) ||
	       (history->error_port && nla_put_u16(skb, RDSX_A_ERROR_PORT, history->error_port));
}

static bool put_history(struct sk_buff *skb, const struct rdsx_link_history *history)
{
	return put_age(skb, RDSX_A_STATE_AGE_MS, history->changed_at) ||
	       put_u64(skb, RDSX_A_RECONNECTS, (history->connects ?: 1) - 1) ||
	       (history->error && (put_error(skb, history) ||
				   put_age(skb, RDSX_A_ERROR_AGE_MS, history->error_at)));
}

static bool put_connection(struct sk_buff *skb, const struct rdsx_peer_status *status)
{
	return nla_put_string(skb, RDSX_A_DEVICE, status->device) ||
	       nla_put_u32(skb, RDSX_A_EXTENSIONS, status->extensions) ||
	       nla_put_u32(skb, RDSX_A_FRAME_BYTES, status->frame_bytes) ||
	       nla_put_u32(skb, RDSX_A_LANES, status->nr_lanes) ||
	       (status->rtt_us && nla_put_u32(skb, RDSX_A_RTT_US, status->rtt_us));
}

static bool put_congestion(struct sk_buff *skb, const struct rdsx_congestion_map *map)
{
	const unsigned long ports = BITS_PER_TYPE(*map);
	unsigned long port = 0;
	u32 count = 0;

	for (; (port = find_next_bit_le(map->words, ports, port)) < ports; port++)
		if (count++ < CONGESTED_PORTS_NAMED &&
		    nla_put_u16(skb, RDSX_A_CONGESTED_PORT, port))
			return true;
	return nla_put_u32(skb, RDSX_A_CONGESTED_COUNT, count);
}

static bool put_path_counts(struct sk_buff *skb, const struct rdsx_path_counts *counts)
{
	return nla_put_u32(skb, RDSX_A_PATHS_UP, counts->up) ||
	       nla_put_u32(skb, RDSX_A_PATHS_DOWN, counts->down) ||
	       nla_put_u32(skb, RDSX_A_RAILS_LEFT, counts->rails_left);
}

static bool put_totals(struct sk_buff *skb, int type, const u64 *totals, enum rdsx_total first,
		       enum rdsx_total end)
{
	return nla_put_64bit(skb, type, (end - first) * sizeof(u64), totals + first, RDSX_A_PAD);
}

static bool put_statement(struct sk_buff *skb, const struct rdsx_statement *statement)
{
	const u64 *totals = statement->ledger.totals;

	return put_u64(skb, RDSX_A_BYTES_SENT, totals[RDSX_TOTAL_SENT]) ||
	       put_u64(skb, RDSX_A_BYTES_RECEIVED, totals[RDSX_TOTAL_RECEIVED]) ||
	       put_u64(skb, RDSX_A_BYTES_READ, totals[RDSX_TOTAL_MOVED + RDSX_OP_READ]) ||
	       put_u64(skb, RDSX_A_BYTES_WRITTEN, totals[RDSX_TOTAL_MOVED + RDSX_OP_WRITE]) ||
	       put_totals(skb, RDSX_A_OPERATIONS, totals, RDSX_TOTAL_OPERATIONS,
			  RDSX_TOTAL_RESETS) ||
	       put_totals(skb, RDSX_A_RESETS, totals, RDSX_TOTAL_RESETS, RDSX_TOTAL_RECEIVED) ||
	       put_u64(skb, RDSX_A_CONGESTED_MS, div_u64(statement->congested_ns, NSEC_PER_MSEC));
}

/* A congested port that is remembered matters only while somebody could send to it. */
static bool is_awaited(struct rdsx_peer *peer)
{
	return atomic_read(&peer->association.nr_lingering) ||
	       (atomic_read(&peer->users) && rdsx_peer_is_needed(peer));
}

static bool put_peer(struct sk_buff *skb, struct rdsx_peer *peer)
{
	struct rdsx_statement statement;
	struct rdsx_peer_status status;
	struct rdsx_path_counts counts;

	rdsx_peer_describe(peer, &status);
	rdsx_association_statement(&peer->association, &statement);
	return put_key(skb, &peer->association.key) ||
	       nla_put_u8(skb, RDSX_A_STATE, status.state) ||
	       nla_put_u8(skb, RDSX_A_KIND, status.kind) ||
	       nla_put_u32(skb, RDSX_A_SOCKETS, atomic_read(&peer->users)) ||
	       (is_awaited(peer) && nla_put_flag(skb, RDSX_A_NEEDED)) ||
	       put_u64(skb, RDSX_A_SEND_BYTES, status.queued_bytes) ||
	       nla_put_u32(skb, RDSX_A_LINGERING, status.nr_lingering) ||
	       put_u64(skb, RDSX_A_LINGERING_MEMORY, status.lingering_memory) ||
	       put_history(skb, &status.history) || put_statement(skb, &statement) ||
	       put_congestion(skb, peer->first.lane.remote_map) ||
	       (status.frame_bytes && put_connection(skb, &status)) ||
	       (rdsx_peer_count_paths(peer, &counts) && put_path_counts(skb, &counts));
}

static void add_peer(struct rdsx_peer *peer, void *dump)
{
	struct sk_buff *skb = peer->association.key.mirror ? NULL : rdsx_dump_open(dump);

	if (skb)
		rdsx_dump_close(dump, put_peer(skb, peer));
}

void rdsx_gather_peers(struct rdsx_dump *dump, struct net *net)
{
	rdsx_peers_visit(net, add_peer, dump);
}

bool rdsx_put_path(struct sk_buff *skb, const struct rdsx_path_status *status)
{
	const u64 *totals = status->statement.ledger.totals;
	u64 bytes = totals[RDSX_TOTAL_SENT];

	for (int kind = 0; kind < RDSX_OP_KINDS; kind++)
		bytes += totals[RDSX_TOTAL_MOVED + kind];
	return put_key(skb, status->key) || put_name(skb, RDSX_A_RAIL, &status->rail, 0) ||
	       put_name(skb, RDSX_A_REMOTE_RAIL, &status->remote_rail, 0) ||
	       nla_put_u8(skb, RDSX_A_PATH_STATE, status->state) ||
	       put_age(skb, RDSX_A_STATE_AGE_MS, status->changed_at) ||
	       nla_put_u32(skb, RDSX_A_LANES, status->nr_lanes) ||
	       put_u64(skb, RDSX_A_PATH_BYTES, bytes) || put_statement(skb, &status->statement) ||
	       (status->rtt_us && nla_put_u32(skb, RDSX_A_RTT_US, status->rtt_us)) ||
	       nla_put_u32(skb, RDSX_A_FAILURES, status->failures) ||
	       put_path_counts(skb, &status->counts) ||
	       (status->error && nla_put_string(skb, RDSX_A_ERROR, status->error));
}

static void add_path(const struct rdsx_path_status *status, void *dump)
{
	struct sk_buff *skb = rdsx_dump_open(dump);

	if (skb)
		rdsx_dump_close(dump, rdsx_put_path(skb, status));
}

static void add_paths_of(struct rdsx_peer *peer, void *dump)
{
	rdsx_peer_visit_paths(peer, add_path, dump);
}

void rdsx_gather_paths(struct rdsx_dump *dump, struct net *net)
{
	rdsx_peers_visit(net, add_paths_of, dump);
}

static bool put_rail(struct sk_buff *skb, struct net *net, const struct rdsx_rails *rails, int slot)
{
	struct rdsx_device *device = rdsx_device_for_address(net, &rails->addr[slot]);
	bool overflowed = false;

	if (!IS_ERR(device)) {
		overflowed = nla_put_string(skb, RDSX_A_DEVICE, device->name) ||
			     (device->numa_node != NUMA_NO_NODE &&
			      nla_put_u32(skb, RDSX_A_NUMA_NODE, device->numa_node));
		rdsx_device_put(device);
	}
	return overflowed || put_name(skb, RDSX_A_LOCAL, &rails->addr[0], 0) ||
	       put_name(skb, RDSX_A_RAIL, &rails->addr[slot], 0) ||
	       nla_put_u8(skb, RDSX_A_STATE,
			  rails->up & BIT(slot) ? RDSX_STATE_UP : RDSX_STATE_DOWN);
}

static void add_rails(const struct rdsx_rails *rails, void *data)
{
	struct rdsx_dump *dump = data;
	struct net *net = sock_net(dump->cb->skb->sk);
	struct sk_buff *skb;

	for (int slot = 0; slot < RDSX_MAX_RAILS; slot++) {
		skb = rails->set & BIT(slot) ? rdsx_dump_open(dump) : NULL;
		if (skb)
			rdsx_dump_close(dump, put_rail(skb, net, rails, slot));
	}
}

void rdsx_gather_rails(struct rdsx_dump *dump, struct net *net)
{
	rdsx_rails_visit(net, add_rails, dump);
}

/* From within rdsx_presence_report(), whose caller owns the error that it brings. */
bool rdsx_put_event(struct sk_buff *skb, const struct rdsx_peer *peer, u8 event)
{
	bool failure = event == RDSX_PEER_DOWN || event == RDSX_PEER_UNREACHED;

	return nla_put_u8(skb, RDSX_A_EVENT, event) || put_key(skb, &peer->association.key) ||
	       (failure && put_error(skb, &peer->first.history));
}

static bool put_owner(struct sk_buff *skb, struct rdsx_port *port)
{
	return put_u64(skb, RDSX_A_INODE, sock_i_ino(&port->sk)) ||
	       (rdsx_port_is_bound(port) &&
		put_name(skb, RDSX_A_LOCAL, &port->key.addr, port->key.number));
}

static bool put_budget(struct sk_buff *skb, const struct rdsx_port *port)
{
	return put_u64(skb, RDSX_A_SEND_BYTES, atomic_long_read(&port->send_bytes)) ||
	       put_u64(skb, RDSX_A_SEND_LIMIT, rdsx_port_send_limit(port)) ||
	       nla_put_u32(skb, RDSX_A_SEND_MESSAGES, atomic_read(&port->send_items)) ||
	       nla_put_u32(skb, RDSX_A_REGIONS, atomic_read(&port->nr_regions)) ||
	       put_u64(skb, RDSX_A_PINNED_BYTES, (u64)atomic_read(&port->send_pages) * PAGE_SIZE);
}

static bool put_guarded(struct sk_buff *skb, const struct rdsx_sock *rs)
{
	const struct rdsx_port *port = &rs->port;

	lockdep_assert_held(&port->lock);
	return put_u64(skb, RDSX_A_RECV_BYTES, rdsx_port_unread_bytes(port)) ||
	       put_u64(skb, RDSX_A_RECV_LIMIT, rdsx_port_recv_limit(port)) ||
	       put_u64(skb, RDSX_A_RECV_MEMORY, port->unread_memory) ||
	       (port->congested && nla_put_flag(skb, RDSX_A_CONGESTED)) ||
	       (port->ports_awaited && nla_put_flag(skb, RDSX_A_HELD_UP)) ||
	       (!ipv6_addr_any(&rs->dest.ip) &&
		put_name(skb, RDSX_A_REMOTE, &rs->dest, rs->dest_port)) ||
	       (rdsx_port_is_bound(port) && port->device &&
		nla_put_string(skb, RDSX_A_DEVICE, port->device->name));
}

static u64 pinned_bytes_of(const struct rdsx_region *region)
{
	return READ_ONCE(region->state) == RDSX_REGION_FREE ? 0 :
	       (u64)region->area.nr_pages * PAGE_SIZE;
}

static void add_pinned_bytes(struct rdsx_port *port, struct rdsx_region *region, void *sum)
{
	*(u64 *)sum += pinned_bytes_of(region);
}

static bool put_port(struct sk_buff *skb, struct rdsx_sock *rs)
{
	struct rdsx_port *port = &rs->port;
	u64 region_bytes = 0;
	bool overflowed;

	/* Its address may have moved since it last looked. */
	if (rdsx_port_is_bound(port)) {
		struct rdsx_device *device = rdsx_port_device(port, NULL);

		if (!IS_ERR(device))
			rdsx_device_put(device);
	}
	spin_lock_bh(&port->lock);
	overflowed = put_guarded(skb, rs);
	spin_unlock_bh(&port->lock);
	rdsx_port_visit_regions(port, add_pinned_bytes, &region_bytes);
	return overflowed || put_owner(skb, port) || put_budget(skb, port) ||
	       put_u64(skb, RDSX_A_REGION_BYTES, region_bytes) ||
	       nla_put_u32(skb, RDSX_A_UID, from_kuid_munged(current_user_ns(), port->sk.sk_uid)) ||
	       nla_put_u8(skb, RDSX_A_TOS, READ_ONCE(rs->tos));
}

static void add_port(struct rdsx_sock *rs, void *dump)
{
	struct sk_buff *skb = rdsx_dump_open(dump);

	if (skb)
		rdsx_dump_close(dump, put_port(skb, rs));
}

void rdsx_gather_ports(struct rdsx_dump *dump, struct net *net)
{
	rdsx_sockets_visit(net, add_port, dump);
}

static enum rdsx_atomics atomics_on(const struct rdsx_region *region)
{
	if (region->flags & (RDSX_REGION_READ_ONLY | RDSX_REGION_WRITE_ONLY))
		return RDSX_ATOMICS_NONE;
	return region->home.device->atomics && !READ_ONCE(region->home.closed) ?
	       RDSX_ATOMICS_BY_ADAPTER : RDSX_ATOMICS_BY_CPU;
}

/* A socket, and with it a region, can outlive the process; its number is then reused. */
static bool put_region(struct sk_buff *skb, struct rdsx_port *port,
		       const struct rdsx_region *region)
{
	pid_t pid = pid_has_task(region->pid, PIDTYPE_TGID) ? pid_vnr(region->pid) : 0;
	u32 keys = READ_ONCE(region->home.closed) ? 0 : 1 + region->home.keys.nr_windows;

	return put_owner(skb, port) ||
	       nla_put_string(skb, RDSX_A_DEVICE, region->home.device->name) ||
	       nla_put_u32(skb, RDSX_A_PID, pid) ||
	       put_u64(skb, RDSX_A_LENGTH, region->area.len) ||
	       put_u64(skb, RDSX_A_FIRST_PART, region->home.keys.first.len) ||
	       nla_put_u32(skb, RDSX_A_KEYS, keys) ||
	       nla_put_u8(skb, RDSX_A_ATOMICS, atomics_on(region)) ||
	       put_u64(skb, RDSX_A_PINNED_BYTES, pinned_bytes_of(region)) ||
	       nla_put_u32(skb, RDSX_A_REGION_FLAGS, region->flags);
}

static void add_region(struct rdsx_port *port, struct rdsx_region *region, void *dump)
{
	struct sk_buff *skb = rdsx_dump_open(dump);

	if (skb)
		rdsx_dump_close(dump, put_region(skb, port, region));
}

static void add_regions_of(struct rdsx_sock *rs, void *dump)
{
	rdsx_port_visit_regions(&rs->port, add_region, dump);
}

void rdsx_gather_regions(struct rdsx_dump *dump, struct net *net)
{
	rdsx_sockets_visit(net, add_regions_of, dump);
}

static bool put_counter(struct sk_buff *skb, const struct net *net, enum rdsx_stat stat)
{
	/* The part before the whole, so that it is never the larger. */
	return nla_put_string(skb, RDSX_A_NAME, rdsx_stat_name(stat)) ||
	       (rdsx_stat_is_per_net(stat) &&
		put_u64(skb, RDSX_A_NAMESPACE_VALUE, rdsx_net_stat_sum(net, stat))) ||
	       put_u64(skb, RDSX_A_VALUE, rdsx_stat_sum(stat));
}

void rdsx_gather_counters(struct rdsx_dump *dump, struct net *net)
{
	enum rdsx_stat stat;
	struct sk_buff *skb;

	for (stat = 0; stat < RDSX_NR_STATS && (skb = rdsx_dump_open(dump)); stat++)
		rdsx_dump_close(dump, put_counter(skb, net, stat));
}
