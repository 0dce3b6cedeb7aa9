// SPDX-License-Identifier: GPL-2.0-only
/* For debugging and for the tests. None of this is a stable interface. */

#include <linux/debugfs.h>
#include <linux/inet.h>
#include <linux/nsproxy.h>
#include <linux/seq_file.h>

#include "admin/debugfs.h"
#include "base/address.h"
#include "base/stats.h"
#include "peer/conn.h"
#include "peer/link.h"
#include "peer/table.h"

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

static void show_peer(struct rdsx_peer *peer, void *file)
{
	static const char * const kinds[] = {
		[RDSX_PEER_UNKNOWN] = "unknown",
		[RDSX_PEER_MAINLINE] = "mainline",
		[RDSX_PEER_RDSX] = "rdsx",
	};
	static const char * const states[] = {
		[RDSX_LINK_DOWN] = "down",
		[RDSX_LINK_CONNECTING] = "connecting",
		[RDSX_LINK_UP] = "up",
	};
	struct rdsx_link_info info;

	rdsx_link_describe(peer, &info);
	show_address(file, &peer->key.local);
	show_address(file, &peer->key.remote);
	seq_printf(file, "%u %s %s %s %llu %s\n", peer->key.tos, states[info.state],
		   peer->loopback ? "loopback" : kinds[READ_ONCE(peer->kind)],
		   !info.recv_depth ? "-" : info.shared_recv ? "shared" : "own",
		   READ_ONCE(peer->tx.queued_bytes), info.last_error ?: "-");
}

static int peers_show(struct seq_file *file, void *unused)
{
	seq_puts(file, "local remote tos state kind recv queued last_error\n");
	rdsx_peers_visit(current->nsproxy->net_ns, show_peer, file);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(peers);

static void show_pool(struct rdsx_peer *peer, void *file)
{
	const struct rdsx_recv_pool *pool;

	guard(mutex)(&peer->tx.mutex);
	if (!peer->tx.conn)
		return;
	pool = peer->tx.conn->queue.pool;
	show_address(file, &peer->key.local);
	show_address(file, &peer->key.remote);
	seq_printf(file, "%u %u %d %u\n", peer->key.tos, pool->shape.depth,
		   atomic_read(&pool->losses), rdsx_recv_pool_circulating(pool));
}

static int pools_show(struct seq_file *file, void *unused)
{
	seq_puts(file, "local remote tos depth losses circulating\n");
	rdsx_peers_visit(current->nsproxy->net_ns, show_pool, file);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(pools);

struct reset {
	bool all;
	bool found;
	struct in6_addr ip;
};

static void reset_peer(struct rdsx_peer *peer, void *data)
{
	struct reset *reset = data;

	if (reset->all || ipv6_addr_equal(&peer->key.remote.ip, &reset->ip)) {
		rdsx_link_reset(peer, "reset by the operator");
		reset->found = true;
	}
}

/* Takes a peer's address, or "all". */
static ssize_t reset_write(struct file *file, const char __user *from,
			   size_t len, loff_t *position)
{
	char buffer[INET6_ADDRSTRLEN] = "", *text;
	struct reset reset = {};
	__be32 v4;

	if (len >= sizeof(buffer))
		return -EINVAL;
	if (copy_from_user(buffer, from, len))
		return -EFAULT;
	text = strim(buffer);
	reset.all = !strcasecmp(text, "all");
	if (in4_pton(text, -1, (u8 *)&v4, '\0', NULL))
		ipv6_addr_set_v4mapped(v4, &reset.ip);
	else if (!reset.all && !in6_pton(text, -1, reset.ip.s6_addr, '\0', NULL))
		return -EINVAL;

	rdsx_peers_visit(current->nsproxy->net_ns, reset_peer, &reset);
	return reset.all || reset.found ? len : -ENOENT;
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
	debugfs_create_file("reset", 0200, directory, NULL, &reset_fops);
}

void rdsx_debugfs_exit(void)
{
	debugfs_remove(directory);
}
