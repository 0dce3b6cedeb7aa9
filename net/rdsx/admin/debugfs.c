// SPDX-License-Identifier: GPL-2.0-only
/* For debugging and for the tests. None of this is a stable interface. */

#include <linux/debugfs.h>
#include <linux/inet.h>
#include <linux/nsproxy.h>
#include <linux/seq_file.h>

#include "admin/debugfs.h"
#include "admin/names.h"
#include "base/address.h"
#include "base/stats.h"
#include "lane/tx.h"
#include "peer/status.h"
#include "peer/table.h"
#include "port/regions.h"
#include "socket/socket.h"

static struct dentry *directory;

static int counters_show(struct seq_file *file, void *unused)
{
	enum rdsx_stat stat;

	for (stat = 0; stat < RDSX_NR_STATS; stat++)
		seq_printf(file, "%s %llu\n", rdsx_stat_name(stat),
			   rdsx_stat_sum(stat));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(counters);

static void show_address(struct seq_file *file, const struct rdsx_address *addr)
{
	struct sockaddr_in6 name;

	rdsx_addr_to_sockaddr(&name, addr, 0);
	seq_printf(file, "%pISc ", &name);
}

static void show_key(struct seq_file *file, const struct rdsx_peer *peer)
{
	show_address(file, &peer->association.key.local);
	show_address(file, &peer->association.key.remote);
	seq_printf(file, "%u ", peer->association.key.tos);
}

static void show_peer(struct rdsx_peer *peer, void *file)
{
	struct rdsx_peer_status status;

	rdsx_peer_describe(peer, &status);
	show_key(file, peer);
	seq_printf(file, "%s %s %s %llu %d %d %llu %llu %s\n", rdsx_states[status.state],
		   rdsx_kinds[status.kind],
		   !status.recv_depth ? "-" : status.shared_recv ? "shared" : "own",
		   status.queued_bytes, atomic_read(&peer->users), atomic_read(&peer->keepers),
		   status.next_seq, READ_ONCE(peer->first.lane.rx.expected),
		   status.history.error ?: "-");
}

static int peers_show(struct seq_file *file, void *unused)
{
	seq_puts(file, "local remote tos state kind recv queued users keepers ");
	seq_puts(file, "next_seq expected last_error\n");
	rdsx_peers_visit(current->nsproxy->net_ns, show_peer, file);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(peers);

struct lane_table {
	struct seq_file *file;
	void (*show_row)(struct seq_file *file, struct rdsx_channel *channel);
};

/* A row for each lane that is up. */
static void show_lanes(struct rdsx_peer *peer, void *data)
{
	const struct lane_table *table = data;

	for (struct rdsx_link *link = &peer->first; link; link = rdsx_next_link(peer, link)) {
		rdsx_lane_own(&link->lane);
		if (link->lane.channel) {
			show_key(table->file, peer);
			table->show_row(table->file, link->lane.channel);
		}
		rdsx_lane_disown(&link->lane, RDSX_PUSH_NOTHING);
	}
}

static void show_queue(struct seq_file *file, struct rdsx_channel *channel)
{
	const struct rdsx_send_queue *sq = &channel->queue.sq;

	seq_printf(file, "%s %u %u %u %u %u %u %u %llu %lld %d %u %u %u %u %u\n",
		   channel->device->name, sq->qp->qp_num, sq->depth, sq->added - sq->reaped,
		   sq->added - sq->signalled, sq->stage.head - sq->stage.tail, sq->max_inline,
		   channel->tx.frame_bytes, channel->tx.last_seq, atomic64_read(&channel->acked),
		   channel->credited ? atomic_read(&channel->credits) : -1, rdsx_sq_load(sq),
		   READ_ONCE(sq->slice), channel->lane->number, channel->queue.cq->comp_vector,
		   READ_ONCE(channel->queue.poller->polls));
}

static int queues_show(struct seq_file *file, void *unused)
{
	seq_puts(file, "local remote tos device qpn depth in_flight unsignalled staged ");
	seq_puts(file, "inline frame posted_seq acked_seq credits load slice lane vector polls\n");
	rdsx_peers_visit(current->nsproxy->net_ns, show_lanes,
			 &(struct lane_table) { file, show_queue });
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(queues);

static void show_pool(struct seq_file *file, struct rdsx_channel *channel)
{
	const struct rdsx_recv_pool *pool = channel->queue.pool;

	seq_printf(file, "%u %u %u %u %u %u %p\n", pool->shape.depth,
		   rdsx_recv_pool_most_lost(pool), rdsx_recv_pool_circulating(pool), pool->spares,
		   pool->batch, pool->shape.body_bytes, pool);
}

static int pools_show(struct seq_file *file, void *unused)
{
	seq_puts(file, "local remote tos depth losses circulating spares batch buffer pool\n");
	rdsx_peers_visit(current->nsproxy->net_ns, show_lanes,
			 &(struct lane_table) { file, show_pool });
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(pools);

static void show_region(struct rdsx_port *port, struct rdsx_region *region, void *file)
{
	show_address(file, &port->key.addr);
	spin_lock_bh(&region->lock);
	seq_printf(file, "%u %d %s %#010x %#x %llu %lu %#x %s %u\n", port->key.number,
		   pid_vnr(region->pid), region->home.device->name, rdsx_cookie_key(region->cookie),
		   rdsx_cookie_offset(region->cookie), region->area.len, region->area.nr_pages,
		   region->flags, rdsx_region_states[region->state], region->borrowers);
	spin_unlock_bh(&region->lock);
}

static void show_regions_of(struct rdsx_sock *rs, void *file)
{
	rdsx_port_visit_regions(&rs->port, show_region, file);
}

/* Whoever has a key has the memory, so the file's mode is not left to decide. */
static int regions_show(struct seq_file *file, void *unused)
{
	if (!file_ns_capable(file->file, &init_user_ns, CAP_SYS_ADMIN))
		return -EPERM;
	seq_puts(file, "local port pid device key offset length pages flags state borrowers\n");
	rdsx_sockets_visit(current->nsproxy->net_ns, show_regions_of, file);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(regions);

/* Takes a peer's address, or "all". */
static ssize_t reset_write(struct file *file, const char __user *from,
			   size_t len, loff_t *position)
{
	char buffer[INET6_ADDRSTRLEN] = "", *text;
	struct rdsx_address remote = {};
	__be32 v4;
	bool all;

	if (len >= sizeof(buffer))
		return -EINVAL;
	if (copy_from_user(buffer, from, len))
		return -EFAULT;
	text = strim(buffer);
	all = !strcasecmp(text, "all");
	if (in4_pton(text, -1, (u8 *)&v4, '\0', NULL))
		ipv6_addr_set_v4mapped(v4, &remote.ip);
	else if (!all && !in6_pton(text, -1, remote.ip.s6_addr, '\0', NULL))
		return -EINVAL;

	return rdsx_peers_reset(current->nsproxy->net_ns, all ? NULL : &remote) ?: len;
}

static const struct file_operations reset_fops = {
	.owner = THIS_MODULE,
	.write = reset_write,
};

void rdsx_debugfs_init(void)
{
	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("counters", 0400, directory, NULL, &counters_fops);
	debugfs_create_file("peers", 0400, directory, NULL, &peers_fops);
	debugfs_create_file("pools", 0400, directory, NULL, &pools_fops);
	debugfs_create_file("queues", 0400, directory, NULL, &queues_fops);
	debugfs_create_file("regions", 0400, directory, NULL, &regions_fops);
	debugfs_create_file("reset", 0200, directory, NULL, &reset_fops);
}

void rdsx_debugfs_exit(void)
{
	debugfs_remove(directory);
}
