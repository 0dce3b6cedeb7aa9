// SPDX-License-Identifier: GPL-2.0-only
/*
 * A netlink dump is gathered whole when it is asked for, and then handed out as
 * it is read. So it has each record once, and no lock or cursor outlives a call.
 */

#include <net/sock.h>

#include "admin/dump.h"

static struct sk_buff **dump_unread(struct netlink_callback *cb)
{
	return (struct sk_buff **)cb->ctx;
}

/* Returns where the attributes of a new record go, or NULL if there is no room. */
struct sk_buff *rdsx_dump_open(struct rdsx_dump *dump)
{
	const struct nlmsghdr *request = dump->cb->nlh;
	const struct genlmsghdr *header = nlmsg_data(request);

	if (dump->skb && skb_tailroom(dump->skb) < RDSX_RECORD_BYTES)
		dump->skb = dump->skb->next;
	if (dump->skb)
		dump->record = genlmsg_put(dump->skb, NETLINK_CB(dump->cb->skb).portid,
					   request->nlmsg_seq, dump->family, NLM_F_MULTI,
					   header->cmd);
	return dump->skb;
}

void rdsx_dump_close(struct rdsx_dump *dump, bool overflowed)
{
	genlmsg_end(dump->skb, dump->record);
	if (overflowed)
		dump->err = -EMSGSIZE;
}

static int make_room(struct netlink_callback *cb, unsigned long buffers)
{
	while (buffers--) {
		struct sk_buff *skb = alloc_skb(NLMSG_GOODSIZE, GFP_KERNEL_ACCOUNT);

		if (!skb)
			return -ENOMEM;
		skb->next = *dump_unread(cb);
		*dump_unread(cb) = skb;
	}
	return 0;
}

/*
 * For genl_ops.start, which runs in the context of whoever asks. Room is made
 * first: a cgroup can throttle that, and must not do so under others' locks.
 */
int rdsx_dump_gather(struct netlink_callback *cb, const struct genl_family *family,
		     void (*gather)(struct rdsx_dump *dump, struct net *net))
{
	struct rdsx_dump dump = { family, cb };

	for (unsigned long buffers = 1; !dump.err; buffers *= 2) {
		dump.err = make_room(cb, buffers);
		dump.skb = *dump_unread(cb);
		if (!dump.err)
			gather(&dump, sock_net(cb->skb->sk));
		if (!dump.err && dump.skb)
			break;
		rdsx_dump_done(cb);
	}
	return dump.err;
}

int rdsx_dump_next(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct sk_buff *from;

	while ((from = *dump_unread(cb)) && from->len) {
		unsigned int len = NLMSG_ALIGN(nlmsg_hdr(from)->nlmsg_len);

		if (len > skb_tailroom(skb))
			break;
		skb_put_data(skb, from->data, len);
		skb_pull(from, len);
		if (!from->len) {
			*dump_unread(cb) = from->next;
			consume_skb(from);
		}
	}
	return skb->len;
}

int rdsx_dump_done(struct netlink_callback *cb)
{
	kfree_skb_list(*dump_unread(cb));
	*dump_unread(cb) = NULL;
	return 0;
}
