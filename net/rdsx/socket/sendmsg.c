// SPDX-License-Identifier: GPL-2.0-only

#include "base/address.h"
#include "peer/link.h"
#include "peer/table.h"
#include "peer/tx.h"
#include "port/budget.h"
#include "socket/cmsg.h"

#define MORE_FLAGS	(MSG_MORE | MSG_BATCH)
#define KNOWN_FLAGS	(MORE_FLAGS | MSG_DONTWAIT | MSG_NOSIGNAL | MSG_EOR | \
			 MSG_CMSG_COMPAT | MSG_ZEROCOPY)

static int destination(struct rdsx_sock *rs, const struct msghdr *msg,
		       struct in6_addr *addr, u16 *port)
{
	int err = 0;

	if (msg->msg_namelen) {
		if (rdsx_parse_address(msg->msg_name, msg->msg_namelen, addr, port))
			return -EINVAL;
	} else {
		lock_sock(&rs->port.sk);
		*addr = rs->dest;
		*port = rs->dest_port;
		err = rs->connected ? 0 : -ENOTCONN;
		release_sock(&rs->port.sk);
	}
	return rdsx_port_is_bound(&rs->port) ? err : -ENOTCONN;
}

/* The socket is a user of the association from here until it closes. */
static struct rdsx_peer *peer_for(struct rdsx_sock *rs, const struct in6_addr *addr)
{
	struct rdsx_peer_key key = {
		.net = rs->port.key.net,
		.local = rs->port.key.addr,
		.remote = *addr,
	};
	struct rdsx_peer *peer = READ_ONCE(rs->last_peer);
	int err;

	if (peer && ipv6_addr_equal(&peer->key.remote, addr))
		return peer;
	peer = rdsx_peer_find_among(&rs->peers, &key);
	if (!peer) {
		peer = rdsx_peer_get(&key);
		if (IS_ERR(peer))
			return peer;
		err = xa_insert(&rs->peers, peer->id, peer, GFP_KERNEL_ACCOUNT);
		if (err)
			rdsx_peer_put(peer);
		else
			rdsx_link_use(peer);
		if (err && err != -EBUSY)
			return ERR_PTR(err);
	}
	WRITE_ONCE(rs->last_peer, peer);
	return peer;
}

/* Rings the doorbell that an earlier message has left, unless @keep will. */
static void end_batch(struct rdsx_sock *rs, struct rdsx_peer *keep)
{
	struct rdsx_peer *peer;

	if (!READ_ONCE(rs->deferred))
		return;
	peer = xchg(&rs->deferred, NULL);
	if (peer && peer != keep)
		rdsx_tx_push(peer, false);
}

/* Returns why a message cannot be taken now, or 0. */
static int obstacle(struct rdsx_port *port, struct rdsx_peer *peer, u16 dport,
		    bool immediate)
{
	int err = immediate ? rdsx_tx_takes_events(peer) : 0;

	if (err)
		return err;
	if (rdsx_congestion_await(port, peer->remote_map, dport))
		return -ENOBUFS;
	return rdsx_budget_poll(port) ? 0 : -EAGAIN;
}

static int await_admission(struct rdsx_sock *rs, struct rdsx_peer *peer,
			   u16 dport, bool immediate, long timeout)
{
	DEFINE_WAIT_FUNC(for_handshake, woken_wake_function);
	DEFINE_WAIT_FUNC(for_room, woken_wake_function);
	struct rdsx_port *port = &rs->port;
	int err;

	end_batch(rs, NULL);
	add_wait_queue(sk_sleep(&port->sk), &for_room);
	add_wait_queue(&peer->wait, &for_handshake);
	for (;;) {
		bool unknown = immediate && rdsx_tx_takes_events(peer) == -EAGAIN;

		err = obstacle(port, peer, dport, immediate);
		if (err != -EAGAIN && err != -ENOBUFS)
			break;
		if (!timeout) {
			err = -ETIMEDOUT;
			break;
		}
		if (signal_pending(current)) {
			err = sock_intr_errno(timeout);
			break;
		}
		timeout = wait_woken(unknown ? &for_handshake : &for_room,
				     TASK_INTERRUPTIBLE, timeout);
	}
	remove_wait_queue(&peer->wait, &for_handshake);
	remove_wait_queue(sk_sleep(&port->sk), &for_room);
	return err;
}

/* Comes before the message is built, so that a refusal costs next to nothing. */
static int admit(struct rdsx_sock *rs, struct rdsx_peer *peer, u16 dport,
		 const struct rdsx_cmsgs *cmsgs, bool nonblocking)
{
	bool immediate = cmsgs->options.flags & RDSX_RDMA_IMMEDIATE;
	int err = obstacle(&rs->port, peer, dport, immediate);

	if (nonblocking || (err != -EAGAIN && err != -ENOBUFS))
		return err;
	return await_admission(rs, peer, dport, immediate,
			       sock_sndtimeo(&rs->port.sk, false));
}

static int check_request(struct rdsx_sock *rs, struct msghdr *msg, size_t len,
			 struct rdsx_cmsgs *cmsgs)
{
	int err = rdsx_cmsgs_parse(cmsgs, msg, len);

	if (err)
		return err;
	if (len > RDSX_MAX_DATAGRAM || len > rdsx_port_send_limit(&rs->port))
		return -EMSGSIZE;
	if (msg->msg_flags & MSG_ZEROCOPY)
		return sock_flag(&rs->port.sk, SOCK_ZEROCOPY) ? -EOPNOTSUPP : -EINVAL;
	return 0;
}

static int send_one(struct rdsx_sock *rs, struct msghdr *msg, size_t len)
{
	bool nonblocking = msg->msg_flags & MSG_DONTWAIT;
	bool more = msg->msg_flags & MORE_FLAGS;
	struct rdsx_message *message;
	struct rdsx_cmsgs cmsgs;
	struct rdsx_peer *peer;
	struct in6_addr addr;
	u16 dport;
	int err;

	if (msg->msg_flags & ~KNOWN_FLAGS)
		return -EOPNOTSUPP;
	err = destination(rs, msg, &addr, &dport) ?:
	      check_request(rs, msg, len, &cmsgs);
	if (err)
		return err;
	peer = peer_for(rs, &addr);
	err = PTR_ERR_OR_ZERO(peer) ?: admit(rs, peer, dport, &cmsgs, nonblocking);
	if (err)
		return err;

	message = rdsx_message_create(len, GFP_KERNEL_ACCOUNT);
	if (!message)
		return -ENOMEM;
	message->header.sport = rs->port.key.number;
	message->header.dport = dport;
	err = rdsx_payload_fill(&message->payload, &msg->msg_iter, len,
				GFP_KERNEL_ACCOUNT) ?:
	      rdsx_cmsgs_apply(rs, &cmsgs, message, nonblocking);
	if (err) {
		rdsx_message_put(message);
		return err;
	}

	end_batch(rs, peer);
	rdsx_tx_send(peer, &rs->port, message, more);
	if (more)
		WRITE_ONCE(rs->deferred, peer);
	return 0;
}

int rdsx_sendmsg(struct socket *sock, struct msghdr *msg, size_t len)
{
	struct rdsx_sock *rs = rdsx_sock(sock);
	int err = send_one(rs, msg, len);

	if (err)
		end_batch(rs, NULL);
	return err ?: len;
}
