// SPDX-License-Identifier: GPL-2.0-only
/* The generic netlink family of <linux/rdsx_netlink.h>. */

#include "admin/netlink.h"
#include "admin/records.h"
#include "peer/presence.h"
#include "peer/table.h"
#include "socket/name.h"

static struct genl_family family;

static int start_peers(struct netlink_callback *cb)
{
	return rdsx_dump_gather(cb, &family, rdsx_gather_peers);
}

static int start_ports(struct netlink_callback *cb)
{
	return rdsx_dump_gather(cb, &family, rdsx_gather_ports);
}

static int start_regions(struct netlink_callback *cb)
{
	return rdsx_dump_gather(cb, &family, rdsx_gather_regions);
}

static int start_counters(struct netlink_callback *cb)
{
	return rdsx_dump_gather(cb, &family, rdsx_gather_counters);
}

static int named_peer(struct genl_info *info, struct rdsx_address *remote)
{
	const struct nlattr *name = info->attrs[RDSX_A_REMOTE];
	u16 port;

	if (GENL_REQ_ATTR_CHECK(info, RDSX_A_REMOTE))
		return -EINVAL;
	if (!rdsx_parse_name(nla_data(name), nla_len(name), remote, &port))
		return 0;
	NL_SET_ERR_MSG_ATTR(info->extack, name, "not the address of one host");
	return -EINVAL;
}

static int rdsx_nl_reset(struct sk_buff *skb, struct genl_info *info)
{
	struct rdsx_address remote;

	return named_peer(info, &remote) ?: rdsx_peers_reset(genl_info_net(info), &remote);
}

static int rdsx_nl_forget(struct sk_buff *skb, struct genl_info *info)
{
	struct rdsx_address remote;

	return named_peer(info, &remote) ?: rdsx_peers_forget(genl_info_net(info), &remote);
}

/* Short of memory, listeners are told that they have missed something. */
static int send_event(struct notifier_block *block, unsigned long event, void *data)
{
	struct sk_buff *skb = genlmsg_new(RDSX_RECORD_BYTES, GFP_ATOMIC | __GFP_NOWARN);
	const struct rdsx_peer *peer = data;
	void *record;

	record = skb ? genlmsg_put(skb, 0, 0, &family, 0, RDSX_CMD_EVENT) : NULL;
	if (record && !rdsx_put_event(skb, peer, event)) {
		genlmsg_end(skb, record);
		genlmsg_multicast_netns(&family, peer->association.key.net, skb, 0, 0, GFP_ATOMIC);
	} else {
		nlmsg_free(skb);
		genl_set_err(&family, peer->association.key.net, 0, 0, -ENOBUFS);
	}
	return NOTIFY_OK;
}

static struct notifier_block presence_listener = { .notifier_call = send_event };

static const struct nla_policy policy[] = {
	[RDSX_A_REMOTE] = NLA_POLICY_MIN_LEN(sizeof(struct sockaddr_in)),
};

#define DUMP(command, starter) \
	{ .cmd = (command), .start = (starter), .dumpit = rdsx_dump_next, .done = rdsx_dump_done }

static const struct genl_ops ops[] = {
	DUMP(RDSX_CMD_GET_PEERS, start_peers),
	DUMP(RDSX_CMD_GET_PORTS, start_ports),
	DUMP(RDSX_CMD_GET_REGIONS, start_regions),
	DUMP(RDSX_CMD_GET_COUNTERS, start_counters),
	{
		.cmd = RDSX_CMD_RESET,
		.doit = rdsx_nl_reset,
		.policy = policy,
		.maxattr = RDSX_A_REMOTE,
		.flags = GENL_UNS_ADMIN_PERM,
	}, {
		.cmd = RDSX_CMD_FORGET,
		.doit = rdsx_nl_forget,
		.policy = policy,
		.maxattr = RDSX_A_REMOTE,
		.flags = GENL_UNS_ADMIN_PERM,
	},
};

static const struct genl_multicast_group groups[] = {
	{ .name = RDSX_GENL_GROUP },
};

/* No alias for it: asking whether we are loaded must not load us. */
static struct genl_family family __ro_after_init = {
	.name = RDSX_GENL_NAME,
	.version = RDSX_GENL_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	/* A reset waits for its teardown, and must not hold up other families. */
	.parallel_ops = true,
	.ops = ops,
	.n_ops = ARRAY_SIZE(ops),
	.mcgrps = groups,
	.n_mcgrps = ARRAY_SIZE(groups),
};

int rdsx_netlink_init(void)
{
	int err = genl_register_family(&family);

	if (!err)
		atomic_notifier_chain_register(&rdsx_presence_chain, &presence_listener);
	return err;
}

void rdsx_netlink_exit(void)
{
	atomic_notifier_chain_unregister(&rdsx_presence_chain, &presence_listener);
	genl_unregister_family(&family);
}
