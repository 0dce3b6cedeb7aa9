// SPDX-License-Identifier: GPL-2.0-only
/*
 * The RDS_INFO_* tables. Each is gathered in kernel memory, so that no lock is
 * held across a page fault. Most have two forms, and the IPv4 one omits IPv6.
 */

#include <linux/nospec.h>

#include "base/stats.h"
#include "link/cause.h"
#include "message/datagram.h"
#include "message/message.h"
#include "peer/status.h"
#include "peer/table.h"
#include "socket/info.h"
#include "socket/socket.h"

struct snapshot {
	struct net *net;
	bool v6;
	bool posted;	/* which outgoing datagrams it is for */
	size_t record_size;
	void *records;
	size_t room;
	size_t size;	/* of all records, also those that found no room */
};

/* Returns a zeroed record to fill in, or NULL. */
static void *add_record(struct snapshot *snapshot, const struct rdsx_address *local)
{
	size_t at = snapshot->size;

	if (local && !snapshot->v6 && !rdsx_addr_is_v4(local))
		return NULL;
	snapshot->size += snapshot->record_size;
	return snapshot->size <= snapshot->room ? snapshot->records + at : NULL;
}

static void add_counter(struct snapshot *snapshot, const char *name,
			enum rdsx_stat stat)
{
	struct rds_info_counter *record = add_record(snapshot, NULL);

	if (record) {
		strscpy(record->name, name, sizeof(record->name));
		record->value = rdsx_stat_sum(stat);
	}
}

static void gather_counters(struct snapshot *snapshot)
{
	/* Those of mainline's names that mean the same here. */
	static const struct {
		const char *name;
		enum rdsx_stat stat;
	} classic[] = {
		{ "conn_reset", RDSX_NET_STAT_connections_lost },
		{ "recv_drop_bad_checksum", RDSX_NET_STAT_bad_checksums },
		{ "recv_drop_old_seq", RDSX_NET_STAT_datagrams_duplicate },
		{ "recv_drop_no_sock", RDSX_NET_STAT_datagrams_no_port },
		{ "recv_queued", RDSX_NET_STAT_datagrams_received },
		{ "recv_delivered", RDSX_NET_STAT_datagrams_read },
		{ "recv_ack_required", RDSX_NET_STAT_ack_requests_received },
		{ "recv_rdma_bytes", RDSX_NET_STAT_bytes_read },
		{ "recv_ping", RDSX_NET_STAT_pings_received },
		{ "send_queued", RDSX_NET_STAT_datagrams_queued },
		{ "send_queue_full", RDSX_NET_STAT_sends_found_full },
		{ "send_ack_required", RDSX_NET_STAT_ack_requests_sent },
		{ "send_rdma", RDSX_NET_STAT_transfers },
		{ "send_rdma_bytes", RDSX_NET_STAT_bytes_written },
		{ "send_pong", RDSX_NET_STAT_pings_answered },
		{ "copy_to_user", RDSX_NET_STAT_bytes_to_user },
		{ "copy_from_user", RDSX_NET_STAT_bytes_from_user },
		{ "cong_update_queued", RDSX_NET_STAT_congestion_maps_sent },
		{ "cong_update_received", RDSX_NET_STAT_congestion_maps_received },
		{ "cong_send_error", RDSX_NET_STAT_congested_sends_failed },
		{ "cong_send_blocked", RDSX_NET_STAT_congested_sends_waited },
		{ "ib_connect_raced", RDSX_NET_STAT_connections_crossed },
		{ "ib_ack_sent", RDSX_NET_STAT_ack_frames_sent },
		{ "ib_ack_received", RDSX_NET_STAT_ack_frames_received },
	};

	for (int i = 0; i < ARRAY_SIZE(classic); i++)
		add_counter(snapshot, classic[i].name, classic[i].stat);
	for (enum rdsx_stat stat = 0; stat < RDSX_NR_STATS; stat++)
		add_counter(snapshot, rdsx_stat_name(stat), stat);
}

static const char *transport_of(const struct rdsx_peer *peer)
{
	return peer->loopback ? "loopback" : "infiniband";
}

static u8 flags_of(enum rdsx_state state)
{
	return state == RDSX_STATE_UP ? RDS_INFO_CONNECTION_FLAG_CONNECTED :
	       state == RDSX_STATE_CONNECTING ? RDS_INFO_CONNECTION_FLAG_CONNECTING : 0;
}

static void add_connection(struct rdsx_peer *peer, void *data)
{
	const struct rdsx_peer_key *key = &peer->association.key;
	struct snapshot *snapshot = data;
	void *record = add_record(snapshot, &key->local);
	struct rds_info_connection *narrow = record;
	struct rds6_info_connection wide;
	struct rdsx_peer_status status;

	if (!record)
		return;
	rdsx_peer_describe(peer, &status);
	wide = (struct rds6_info_connection) {
		.next_tx_seq = rdsx_peer_visit_datagrams(peer, NULL, NULL),
		.next_rx_seq = peer->loopback ? status.next_seq :
						READ_ONCE(peer->first.lane.rx.expected),
		.local = key->local.ip,
		.remote = key->remote.ip,
		.flags = flags_of(status.state) |
			 (status.sending ? RDS_INFO_CONNECTION_FLAG_SENDING : 0),
	};
	strscpy(wide.transport, transport_of(peer), sizeof(wide.transport));

	if (snapshot->v6) {
		memcpy(record, &wide, sizeof(wide));
		return;
	}
	narrow->next_tx_seq = wide.next_tx_seq;
	narrow->next_rx_seq = wide.next_rx_seq;
	narrow->local = rdsx_addr_v4(&key->local);
	narrow->remote = rdsx_addr_v4(&key->remote);
	memcpy(narrow->transport, wide.transport, sizeof(wide.transport));
	narrow->flags = wide.flags;
	narrow->tos = key->tos;
}

static void describe_queue_pair(struct rdsx_peer *peer, struct rds_info_queue_pair *pair)
{
	struct rdsx_peer_status status;

	rdsx_peer_describe(peer, &status);
	memcpy(pair->local_gid, &status.local_gid, sizeof(pair->local_gid));
	memcpy(pair->remote_gid, &status.remote_gid, sizeof(pair->remote_gid));
	pair->send_depth = status.send_depth;
	pair->recv_depth = status.recv_depth;
	pair->send_sges = status.send_sges;
	pair->max_regions = status.max_regions;
	pair->max_region_pages = status.max_region_pages;
	pair->tos = peer->association.key.tos;
	pair->service_level = status.service_level;
}

static void add_rdma_connection(struct rdsx_peer *peer, void *data)
{
	const struct rdsx_peer_key *key = &peer->association.key;
	struct snapshot *snapshot = data;
	void *record = peer->loopback ? NULL : add_record(snapshot, &key->local);
	struct rds_info_rdma_connection *narrow = record;
	struct rds6_info_rdma_connection *wide = record;

	if (record && snapshot->v6) {
		wide->local = key->local.ip;
		wide->remote = key->remote.ip;
		describe_queue_pair(peer, &wide->pair);
	} else if (record) {
		narrow->local = rdsx_addr_v4(&key->local);
		narrow->remote = rdsx_addr_v4(&key->remote);
		describe_queue_pair(peer, &narrow->pair);
	}
}

static s64 wall_seconds(u64 jiffy)
{
	return jiffy ? div_s64(ktime_to_ms(ktime_get_real()) -
			       jiffies64_to_msecs(get_jiffies_64() - jiffy), MSEC_PER_SEC) : 0;
}

static struct rds_info_path path_of(struct rdsx_peer *peer, struct rdsx_link *link)
{
	struct rdsx_link_history history;
	enum rdsx_state state = rdsx_link_describe(link, &history);

	return (struct rds_info_path) {
		.tried_at = wall_seconds(history.tried_at),
		.up_at = wall_seconds(history.up_at),
		.lost_at = wall_seconds(history.lost_at),
		.reason = rdsx_drop_reason_of(history.error),
		.attempts = history.attempts,
		.index = link->lane.number,
		.flags = flags_of(peer->loopback ? RDSX_STATE_UP : state),
	};
}

/* What Oracle calls a path is a lane. Both forms of the table have the same record. */
static void add_paths(struct rdsx_peer *peer, void *snapshot)
{
	const struct rdsx_peer_key *key = &peer->association.key;
	struct rds_info_paths *record = add_record(snapshot, &key->local);
	struct rdsx_link *link = &peer->first;

	if (!record)
		return;
	record->local = key->local.ip;
	record->remote = key->remote.ip;
	strscpy(record->transport, transport_of(peer), sizeof(record->transport));
	record->tos = key->tos;
	for (; link && record->count < ARRAY_SIZE(record->paths); link = rdsx_next_link(peer, link))
		record->paths[record->count++] = path_of(peer, link);
}

/* @header has the ports as for a datagram from @local to @remote. */
static void add_message(struct snapshot *snapshot, const struct rdsx_address *local,
			const struct rdsx_address *remote, u8 tos,
			const struct rdsx_header *header)
{
	void *record = add_record(snapshot, local);

	if (record && snapshot->v6)
		*(struct rds6_info_message *)record = (struct rds6_info_message) {
			header->seq, header->len, local->ip, remote->ip,
			htons(header->sport), htons(header->dport), 0, tos,
		};
	else if (record)
		*(struct rds_info_message *)record = (struct rds_info_message) {
			header->seq, header->len, rdsx_addr_v4(local),
			rdsx_addr_v4(remote), htons(header->sport),
			htons(header->dport), 0, tos,
		};
}

static void add_outgoing(struct rdsx_peer *peer, const struct rdsx_header *header, bool posted,
			 void *data)
{
	const struct rdsx_peer_key *key = &peer->association.key;
	struct snapshot *snapshot = data;

	if (posted == snapshot->posted)
		add_message(snapshot, &key->local, &key->remote, key->tos, header);
}

static void add_unsent(struct rdsx_peer *peer, void *snapshot)
{
	rdsx_peer_visit_datagrams(peer, add_outgoing, snapshot);
}

static void add_unacknowledged(struct rdsx_peer *peer, void *data)
{
	struct snapshot *snapshot = data;

	snapshot->posted = true;
	rdsx_peer_visit_datagrams(peer, add_outgoing, snapshot);
}

static void add_unread(struct rdsx_sock *rs, void *snapshot)
{
	struct rdsx_port *port = &rs->port;
	struct rdsx_datagram *datagram;

	spin_lock_bh(&port->lock);
	list_for_each_entry(datagram, &port->datagrams, node) {
		struct rdsx_view view = rdsx_datagram_first(datagram);

		do
			add_message(snapshot, &port->key.addr, &datagram->from, datagram->tos,
				    &(struct rdsx_header) { .seq = view.seq, .len = view.len,
							    .sport = port->key.number,
							    .dport = view.sport });
		while (rdsx_view_advance(datagram, &view));
	}
	spin_unlock_bh(&port->lock);
}

static void add_socket(struct rdsx_sock *rs, void *data)
{
	struct rdsx_port *port = &rs->port;
	u64 inode = sock_i_ino(&port->sk);
	struct snapshot *snapshot = data;
	struct rdsx_port_key own = {};
	void *record;

	if (rdsx_port_is_bound(port))
		own = port->key;
	/* Not the socket lock: its holder may be stuck on a page fault. */
	spin_lock_bh(&port->lock);
	record = add_record(snapshot, &own.addr);
	if (record && snapshot->v6)
		*(struct rds6_info_socket *)record = (struct rds6_info_socket) {
			rdsx_port_send_limit(port), own.addr.ip, rs->dest.ip,
			htons(own.number), htons(rs->dest_port),
			rdsx_port_recv_limit(port), inode,
		};
	else if (record)
		*(struct rds_info_socket *)record = (struct rds_info_socket) {
			rdsx_port_send_limit(port), rdsx_addr_v4(&own.addr),
			rdsx_addr_v4(&rs->dest), htons(own.number),
			htons(rs->dest_port), rdsx_port_recv_limit(port), inode,
		};
	spin_unlock_bh(&port->lock);
}

/* With neither callback, it is the counters. */
struct table {
	size_t record_size;
	void (*per_peer)(struct rdsx_peer *peer, void *snapshot);
	void (*per_socket)(struct rdsx_sock *rs, void *snapshot);
};

#define TABLE(name, record, ...) \
	[(name) - RDS_INFO_FIRST] = { sizeof(struct record), __VA_ARGS__ }

static const struct table tables[RDS_INFO_LAST + 1 - RDS_INFO_FIRST] = {
	TABLE(RDS_INFO_COUNTERS, rds_info_counter),
	TABLE(RDS_INFO_CONNECTIONS, rds_info_connection, add_connection),
	TABLE(RDS_INFO_SEND_MESSAGES, rds_info_message, add_unsent),
	TABLE(RDS_INFO_RETRANS_MESSAGES, rds_info_message, add_unacknowledged),
	TABLE(RDS_INFO_RECV_MESSAGES, rds_info_message, NULL, add_unread),
	TABLE(RDS_INFO_SOCKETS, rds_info_socket, NULL, add_socket),
	TABLE(RDS_INFO_IB_CONNECTIONS, rds_info_rdma_connection, add_rdma_connection),
	TABLE(RDS6_INFO_CONNECTIONS, rds6_info_connection, add_connection),
	TABLE(RDS6_INFO_SEND_MESSAGES, rds6_info_message, add_unsent),
	TABLE(RDS6_INFO_RETRANS_MESSAGES, rds6_info_message, add_unacknowledged),
	TABLE(RDS6_INFO_RECV_MESSAGES, rds6_info_message, NULL, add_unread),
	TABLE(RDS6_INFO_SOCKETS, rds6_info_socket, NULL, add_socket),
	TABLE(RDS6_INFO_IB_CONNECTIONS, rds6_info_rdma_connection, add_rdma_connection),
	TABLE(RDS_INFO_CONN_PATHS, rds_info_paths, add_paths),
	TABLE(RDS6_INFO_CONN_PATHS, rds_info_paths, add_paths),
};

/* Memory follows the size of the table, however much room the caller offers. */
static int gather_table(const struct table *table, struct snapshot *snapshot, size_t most)
{
	for (;;) {
		snapshot->size = 0;
		if (table->per_peer)
			rdsx_peers_visit(snapshot->net, table->per_peer, snapshot);
		else if (table->per_socket)
			rdsx_sockets_visit(snapshot->net, table->per_socket, snapshot);
		else
			gather_counters(snapshot);
		if (snapshot->size <= snapshot->room)
			return 0;
		if (snapshot->size > most)
			return -ENOSPC;

		kvfree(snapshot->records);
		snapshot->room = min(2 * snapshot->size, most);
		snapshot->records = kvzalloc(snapshot->room,
					     GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
		if (!snapshot->records)
			return -ENOMEM;
	}
}

/* Returns the size of a record. With -ENOSPC, *@len is what it would take. */
int rdsx_info(struct net *net, int name, char __user *value, int __user *len)
{
	const struct table *table = &tables[array_index_nospec(name - RDS_INFO_FIRST,
							       ARRAY_SIZE(tables))];
	struct snapshot snapshot = {
		.net = net,
		.v6 = name >= RDS6_INFO_CONNECTIONS && name != RDS_INFO_CONN_PATHS,
		.record_size = table->record_size,
	};
	int most, err;

	if (get_user(most, len))
		return -EFAULT;
	if (most < 0 || most > INT_MAX - PAGE_SIZE + 1 ||
	    (unsigned long)value + most < (unsigned long)value)
		return -EINVAL;
	if (!table->record_size)
		return -ENOPROTOOPT;

	err = gather_table(table, &snapshot, most);
	if ((!err && copy_to_user(value, snapshot.records, snapshot.size)) ||
	    put_user(min_t(size_t, snapshot.size, INT_MAX), len))
		err = -EFAULT;
	kvfree(snapshot.records);
	return err ?: table->record_size;
}
