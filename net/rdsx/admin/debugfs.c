// SPDX-License-Identifier: GPL-2.0-only
/* For debugging and for the tests. None of this is a stable interface. */

#include <linux/debugfs.h>
#include <linux/inet.h>
#include <linux/seq_file.h>

#include "admin/debugfs.h"
#include "base/address.h"
#include "base/stats.h"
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

static int peers_show(struct seq_file *file, void *unused)
{
	static const char * const kinds[] = {
		[RDSX_PEER_UNKNOWN] = "unknown",
		[RDSX_PEER_MAINLINE] = "mainline",
		[RDSX_PEER_RDSX] = "rdsx",
	};
	struct rdsx_link_info info;
	struct rdsx_peer *peer;

	seq_puts(file, "local remote tos state kind recv queued last_error\n");
	rdsx_for_each_peer(peer) {
		rdsx_link_describe(peer, &info);
		seq_printf(file, "%pI4 %pI4 %u %s %s %s %llu %s\n",
			   &peer->key.local.s6_addr32[3],
			   &peer->key.remote.s6_addr32[3], peer->key.tos,
			   info.state, kinds[READ_ONCE(peer->kind)], info.recv,
			   READ_ONCE(peer->tx.queued_bytes), info.last_error);
	}
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(peers);

/* Takes a peer's address, or "all". */
static ssize_t reset_write(struct file *file, const char __user *from,
			   size_t len, loff_t *position)
{
	char buffer[INET6_ADDRSTRLEN] = "", *text;
	struct rdsx_peer *peer;
	bool all, found = false;
	__be32 addr = 0;

	if (len >= sizeof(buffer))
		return -EINVAL;
	if (copy_from_user(buffer, from, len))
		return -EFAULT;
	text = strim(buffer);
	all = !strcasecmp(text, "all");
	if (!all && !in4_pton(text, -1, (u8 *)&addr, '\0', NULL))
		return -EINVAL;

	rdsx_for_each_peer(peer) {
		if (all || rdsx_addr_v4(&peer->key.remote) == addr) {
			rdsx_link_reset(peer, "reset by the operator");
			found = true;
		}
	}
	return all || found ? len : -ENOENT;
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
	debugfs_create_file("reset", 0200, directory, NULL, &reset_fops);
}

void rdsx_debugfs_exit(void)
{
	debugfs_remove(directory);
}
