// SPDX-License-Identifier: GPL-2.0-only
/* The generic netlink family of <linux/rdsx_netlink.h>. */

#include "admin/netlink.h"
#include "admin/records.h"
#include "peer/presence.h"
#include "peer/table.h"
#include "socket/name.h"
#include "verbs/rails.h"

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

static int start_rails(struct netlink_callback *cb)
{
	return rdsx_dump_gather(cb, &family, rdsx_gather_rails);
}

static int start_paths(struct netlink_callback *cb)
{
	return rdsx_dump_gather(cb, &family, rdsx_gather_paths);
}

static int named_host(struct genl_info *info, int type, struct rdsx_address *addr)
{
	const struct nlattr *name = info->attrs[type];
	u16 port;

	if (GENL_REQ_ATTR_CHECK(info, type))
		return -EINVAL;
	if (!rdsx_parse_name(nla_data(name), nla_len(name), addr, &port))
		return 0;
	NL_SET_ERR_MSG_ATTR(info->extack, name, "not the address of one host");
	return -EINVAL;
}

static int rdsx_nl_reset(struct sk_buff *skb, struct genl_info *info)
{
	struct rdsx_address remote;

	return named_host(info, RDSX_A_REMOTE, &remote) ?:
	       rdsx_peers_reset(genl_info_net(info), &remote);
}

static int rdsx_nl_forget(struct sk_buff *skb, struct genl_info *info)
{
	struct rdsx_address remote;

	return named_host(info, RDSX_A_REMOTE, &remote) ?:
	       rdsx_peers_forget(genl_info_net(info), &remote);
}

static int rdsx_nl_change_rail(struct sk_buff *skb, struct genl_info *info)
{
	struct rdsx_address addr, other;
	int err = named_host(info, RDSX_A_LOCAL, &addr) ?: named_host(info, RDSX_A_RAIL, &other);

	if (err)
		return err;
	if (info->genlhdr->cmd == RDSX_CMD_ADD_RAIL)
		return rdsx_rail_add(genl_info_net(info), &addr, &other, info->extack);
	return rdsx_rail_delete(genl_info_net(info), &addr, &other, info->extack);
}

/* Returns a message whose attributes are to be added, or NULL. Sets *@record. */
static struct sk_buff *open_event(u8 command, void **record)
{
	struct sk_buff *skb = genlmsg_new(RDSX_RECORD_BYTES, GFP_ATOMIC | __GFP_NOWARN);

	*record = skb ? genlmsg_put(skb, 0, 0, &family, 0, command) : NULL;
	return skb;
}

/* Short of memory, listeners are told that they have missed something. */
static int close_event(struct net *net, struct sk_buff *skb, void *record, bool failed)
{
	if (failed) {
		nlmsg_free(skb);
		genl_set_err(&family, net, 0, 0, -ENOBUFS);
	} else {
		genlmsg_end(skb, record);
		genlmsg_multicast_netns(&family, net, skb, 0, 0, GFP_ATOMIC);
	}
	return NOTIFY_OK;
}

static int send_event(struct notifier_block *block, unsigned long event, void *data)
{
	const struct rdsx_peer *peer = data;
	void *record;
	struct sk_buff *skb = open_event(RDSX_CMD_EVENT, &record);

	return close_event(peer->association.key.net, skb, record,
			   !record || rdsx_put_event(skb, peer, event));
}

static int send_path_event(struct notifier_block *block, unsigned long event, void *data)
{
	const struct rdsx_path_status *status = data;
	void *record;
	struct sk_buff *skb = open_event(RDSX_CMD_PATH_EVENT, &record);

	return close_event(status->key->net, skb, record, !record || rdsx_put_path(skb, status));
}

static struct notifier_block presence_listener = { .notifier_call = send_event };
static struct notifier_block path_listener = { .notifier_call = send_path_event };

static const struct nla_policy policy[] = {
	[RDSX_A_REMOTE] = NLA_POLICY_MIN_LEN(sizeof(struct sockaddr_in)),
};

static const struct nla_policy rail_policy[] = {
	[RDSX_A_LOCAL] = NLA_POLICY_MIN_LEN(sizeof(struct sockaddr_in)),
	[RDSX_A_RAIL] = NLA_POLICY_MIN_LEN(sizeof(struct sockaddr_in)),
};

#define ORDER(command, doer, last, rules) \
	{ .cmd = (command), .doit = (doer), .maxattr = (last), .policy = (rules), \
	  .flags = GENL_UNS_ADMIN_PERM }
#define DUMP(command, starter) \
	{ .cmd = (command), .start = (starter), .dumpit = rdsx_dump_next, .done = rdsx_dump_done }

static const struct genl_ops ops[] = {
	DUMP(RDSX_CMD_GET_PEERS, start_peers),
	DUMP(RDSX_CMD_GET_PORTS, start_ports),
	DUMP(RDSX_CMD_GET_REGIONS, start_regions),
	DUMP(RDSX_CMD_GET_COUNTERS, start_counters),
	DUMP(RDSX_CMD_GET_RAILS, start_rails),
	DUMP(RDSX_CMD_GET_PATHS, start_paths),
	ORDER(RDSX_CMD_RESET, rdsx_nl_reset, RDSX_A_REMOTE, policy),
	ORDER(RDSX_CMD_FORGET, rdsx_nl_forget, RDSX_A_REMOTE, policy),
	ORDER(RDSX_CMD_ADD_RAIL, rdsx_nl_change_rail, RDSX_A_RAIL, rail_policy),
	ORDER(RDSX_CMD_DEL_RAIL, rdsx_nl_change_rail, RDSX_A_RAIL, rail_policy),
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

	if (err)
		return err;
	atomic_notifier_chain_register(&rdsx_presence_chain, &presence_listener);
	atomic_notifier_chain_register(&rdsx_path_chain, &path_listener);
	return 0;
}

void rdsx_netlink_exit(void)
{
	atomic_notifier_chain_unregister(&rdsx_path_chain, &path_listener);
	atomic_notifier_chain_unregister(&rdsx_presence_chain, &presence_listener);
	genl_unregister_family(&family);
}
