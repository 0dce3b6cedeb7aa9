// SPDX-License-Identifier: GPL-2.0-only

#include "base/stats.h"
#include "lane/tx.h"
#include "peer/lanes.h"
#include "peer/loopback.h"
#include "port/budget.h"
#include "socket/cmsg.h"
#include "socket/name.h"
#include "socket/peers.h"
#include "socket/sendmsg.h"

#define MORE_FLAGS	(MSG_MORE | MSG_BATCH)
#define KNOWN_FLAGS	(MORE_FLAGS | MSG_DONTWAIT | MSG_NOSIGNAL | MSG_EOR | \
			 MSG_CMSG_COMPAT | MSG_ZEROCOPY)

/* Rings the doorbell that an earlier message has left, unless @keep will. */
static void end_batch(struct rdsx_sock *rs, struct rdsx_sender *keep)
{
	struct rdsx_sender *sender;

	if (!READ_ONCE(rs->deferred))
		return;
	sender = xchg(&rs->deferred, NULL);
	if (sender && sender != keep)
		rdsx_lane_disown(rdsx_lane_own_for(sender), RDSX_PUSH_READY);
}

/* Returns why a message cannot be taken now, or 0. */
static int obstacle_to_send(struct rdsx_sender *sender, u16 dport, bool immediate,
			    bool nonblocking)
{
	struct rdsx_lane *lane = READ_ONCE(sender->lane);
	struct rdsx_peer *peer = rdsx_peer_of(lane);
	int err = immediate ? rdsx_peer_takes_events(peer) : 0;
	struct rdsx_port *port = sender->port;

	if (err == -EAGAIN) {
		rdsx_peer_ask(peer);
		rdsx_budget_stall(port, RDSX_RETRY_STALL);
	}
	if (err)
		return err;
	while (rdsx_congestion_await(port, lane->remote_map, dport, nonblocking)) {
		/* A lane that the sender has left may never hear that the port has cleared. */
		if (lane == READ_ONCE(sender->lane))
			return -ENOBUFS;
		lane = READ_ONCE(sender->lane);
	}
	return rdsx_budget_poll(port) ? 0 : -EAGAIN;
}

static int await_admission(struct rdsx_sock *rs, struct rdsx_sender *sender,
			   u16 dport, bool immediate, long timeout)
{
	DEFINE_WAIT_FUNC(for_handshake, woken_wake_function);
	DEFINE_WAIT_FUNC(for_room, woken_wake_function);
	struct rdsx_peer *peer = rdsx_peer_of_sender(sender);
	struct rdsx_port *port = &rs->port;
	int err;

	end_batch(rs, NULL);
	add_wait_queue(sk_sleep(&port->sk), &for_room);
	add_wait_queue(&peer->association.wait, &for_handshake);
	for (;;) {
		bool unknown = immediate && rdsx_peer_takes_events(peer) == -EAGAIN;

		err = obstacle_to_send(sender, dport, immediate, false);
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
	remove_wait_queue(&peer->association.wait, &for_handshake);
	remove_wait_queue(sk_sleep(&port->sk), &for_room);
	return err;
}

/* Comes before the message is built, so that a refusal costs next to nothing. */
static int admit_message(struct rdsx_sock *rs, struct rdsx_sender *sender, u16 dport,
			 const struct rdsx_cmsgs *cmsgs, bool nonblocking)
{
	bool immediate = cmsgs->options.flags & RDSX_RDMA_IMMEDIATE;
	int err = obstacle_to_send(sender, dport, immediate, nonblocking);

	if (err == -EAGAIN)
		rdsx_count(sends_found_full);
	else if (err != -ENOBUFS)
		return err;
	else if (nonblocking)
		rdsx_count(congested_sends_failed);
	else
		rdsx_count(congested_sends_waited);
	if (nonblocking)
		return err;
	return await_admission(rs, sender, dport, immediate,
			       sock_sndtimeo(&rs->port.sk, false));
}

static int check_send_request(struct rdsx_sock *rs, struct msghdr *msg, size_t len,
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

static int send_in_memory(struct rdsx_sock *rs, struct rdsx_sender *sender,
			  struct rdsx_message *message,
			  const struct rdsx_cmsgs *cmsgs, bool nonblocking)
{
	struct rdsx_peer *peer = rdsx_peer_of_sender(sender);
	int err;

	while ((err = rdsx_loopback_send(peer, &rs->port, message)) == -ENOBUFS) {
		err = admit_message(rs, sender, message->header.dport, cmsgs, nonblocking);
		if (err)
			break;
	}
	rdsx_message_put(message);
	return err;
}

static int send_message(struct rdsx_sock *rs, struct msghdr *msg, size_t len)
{
	bool nonblocking = msg->msg_flags & MSG_DONTWAIT;
	bool more = msg->msg_flags & MORE_FLAGS;
	struct rdsx_message *message;
	struct rdsx_sender *sender;
	struct rdsx_cmsgs cmsgs;
	struct rdsx_peer *peer;
	struct rdsx_address addr;
	u16 dport;
	int err;

	if (msg->msg_flags & ~KNOWN_FLAGS)
		return -EOPNOTSUPP;
	err = rdsx_destination(rs, msg->msg_name, msg->msg_namelen, &addr, &dport) ?:
	      check_send_request(rs, msg, len, &cmsgs);
	if (err)
		return err;
	sender = rdsx_sock_sender(rs, &addr);
	if (IS_ERR(sender))
		return PTR_ERR(sender);
	peer = rdsx_peer_of_sender(sender);
	if (peer->loopback && (cmsgs.has_rdma || cmsgs.has_atomic || cmsgs.has_map))
		return -EOPNOTSUPP;
	err = admit_message(rs, sender, dport, &cmsgs, nonblocking);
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

	end_batch(rs, sender);
	if (peer->loopback)
		return send_in_memory(rs, sender, message, &cmsgs, nonblocking);
	rdsx_lane_send(sender, message, more);
	if (more)
		WRITE_ONCE(rs->deferred, sender);
	return 0;
}

int rdsx_sendmsg(struct socket *sock, struct msghdr *msg, size_t len)
{
	struct rdsx_sock *rs = rdsx_sock(sock);
	int err;

	rdsx_congestion_take_hints(&rs->port);
	err = send_message(rs, msg, len);
	if (err) {
		end_batch(rs, NULL);
		return err;
	}

	if (unlikely(timer_pending(&rs->port.stall)))
		rdsx_budget_resume(&rs->port);
	rdsx_count(datagrams_queued);
	rdsx_count_n(bytes_from_user, len);
	return len;
}
