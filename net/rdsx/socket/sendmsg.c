// SPDX-License-Identifier: GPL-2.0-only

#include "base/stats.h"
#include "lane/tx.h"
#include "peer/lanes.h"
#include "peer/loopback.h"
#include "port/budget.h"
#include "port/receipt.h"
#include "socket/cmsg.h"
#include "socket/name.h"
#include "socket/peers.h"
#include "socket/sendmsg.h"

#define MORE_FLAGS	(MSG_MORE | MSG_BATCH)
#define KNOWN_FLAGS	(MORE_FLAGS | MSG_DONTWAIT | MSG_NOSIGNAL | MSG_EOR | \
			 MSG_CMSG_COMPAT | MSG_ZEROCOPY)
/* As on Oracle's RDS, whose programs put a header before 1 MiB of data. */
#define LONGEST_SEND	min_t(size_t, RDSX_CLASSIC_DATAGRAM + PAGE_SIZE, RDSX_MAX_DATAGRAM)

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

/* Returns why a message that needs @features of its peer cannot be taken now, or 0. */
static __always_inline int obstacle_to_send(struct rdsx_sender *sender, u16 dport, u8 features,
					    bool nonblocking)
{
	struct rdsx_lane *lane = READ_ONCE(sender->lane);
	struct rdsx_peer *peer = rdsx_peer_of(lane);
	int err = features ? rdsx_peer_has(peer, features) : 0;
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
			   u16 dport, u8 features, long timeout)
{
	DEFINE_WAIT_FUNC(for_handshake, woken_wake_function);
	DEFINE_WAIT_FUNC(for_room, woken_wake_function);
	struct rdsx_peer *peer = rdsx_peer_of_sender(sender);
	struct rdsx_port *port = &rs->port;
	int err;

	end_batch(rs, NULL);
	rdsx_port_stop_polling(port);
	add_wait_queue(sk_sleep(&port->sk), &for_room);
	if (features)
		add_wait_queue(&peer->association.wait, &for_handshake);
	for (;;) {
		bool unknown = features && rdsx_peer_has(peer, features) == -EAGAIN;

		err = obstacle_to_send(sender, dport, features, false);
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
	if (features)
		remove_wait_queue(&peer->association.wait, &for_handshake);
	remove_wait_queue(sk_sleep(&port->sk), &for_room);
	return err;
}

static noinline int meet_obstacle(struct rdsx_sock *rs, struct rdsx_sender *sender, u16 dport,
				  u8 features, bool nonblocking, int err)
{
	if (err == -EAGAIN)
		rdsx_net_count(rs->port.stats, sends_found_full);
	else if (err != -ENOBUFS)
		return err;
	else if (nonblocking)
		rdsx_net_count(rs->port.stats, congested_sends_failed);
	else
		rdsx_net_count(rs->port.stats, congested_sends_waited);
	/* io_uring waits for POLLOUT only after EAGAIN. */
	if (nonblocking)
		return READ_ONCE(rs->port.for_io_uring) ? -EAGAIN : err;
	return await_admission(rs, sender, dport, features, sock_sndtimeo(&rs->port.sk, false));
}

/* Comes before the message is built, so that a refusal costs next to nothing. */
static __always_inline int admit_message(struct rdsx_sock *rs, struct rdsx_sender *sender,
					 u16 dport, u8 features, bool nonblocking)
{
	int err = obstacle_to_send(sender, dport, features, nonblocking);

	return unlikely(err) ? meet_obstacle(rs, sender, dport, features, nonblocking, err) : 0;
}

static noinline int send_in_memory(struct rdsx_sock *rs, struct rdsx_sender *sender,
				   struct rdsx_message *message, bool nonblocking)
{
	struct rdsx_peer *peer = rdsx_peer_of_sender(sender);
	int err;

	while ((err = rdsx_loopback_send(peer, &rs->port, message)) == -ENOBUFS) {
		err = admit_message(rs, sender, message->header.dport, 0, nonblocking);
		if (err)
			break;
	}
	rdsx_message_put(message);
	return err;
}

/* Whether MSG_ZEROCOPY could leave a payload in the program's pages. */
static bool may_lend(struct rdsx_port *port)
{
	struct rdsx_device *device = rdsx_port_device(port, NULL);
	bool takes;

	if (IS_ERR(device))
		return false;
	takes = rdsx_device_takes_loans(device);
	rdsx_device_put(device);
	return takes;
}

/* A MSG_ZEROCOPY send has succeeded. It has its @receipt at once if the bytes were copied. */
static void note_zerocopy(struct rdsx_port *port, struct rdsx_receipt *receipt)
{
	if (!receipt) {
		rdsx_net_count(port->stats, zerocopy_sends);
		return;
	}
	rdsx_net_count(port->stats, zerocopy_copied);
	rdsx_receipt_promise(port, receipt);
	rdsx_receipt_give(receipt);
}

/* @receipt is NULL but for MSG_ZEROCOPY. On success it is promised, or given already. */
static __always_inline int send_message(struct rdsx_sock *rs, struct msghdr *msg, size_t len,
					const struct rdsx_address *addr, u16 dport,
					const struct rdsx_cmsgs *cmsgs,
					struct rdsx_receipt *receipt)
{
	bool nonblocking = msg->msg_flags & MSG_DONTWAIT, more = msg->msg_flags & MORE_FLAGS;
	struct rdsx_message *message;
	struct rdsx_sender *sender;
	bool loopback, lent;
	int err;

	if (len > LONGEST_SEND || len > rdsx_port_send_limit(&rs->port))
		return -EMSGSIZE;
	sender = rdsx_sock_sender(rs, addr);
	if (IS_ERR(sender))
		return PTR_ERR(sender);
	if (rdsx_peer_refuses_length(rdsx_peer_of_sender(sender), len))
		return -EMSGSIZE;
	loopback = rdsx_peer_of_sender(sender)->loopback;
	if (loopback && cmsgs && (cmsgs->has_rdma || cmsgs->has_atomic || cmsgs->has_map))
		return -EOPNOTSUPP;
	err = admit_message(rs, sender, dport, cmsgs ? rdsx_cmsgs_features(&rs->port, cmsgs) : 0,
			    nonblocking);
	if (err)
		return err;

	message = rdsx_message_create(rs->port.shelf, len, GFP_KERNEL_ACCOUNT);
	if (!message)
		return -ENOMEM;
	message->header.sport = rs->port.key.number;
	message->header.dport = dport;
	if (receipt && !loopback && may_lend(&rs->port))
		err = rdsx_message_borrow(message, &msg->msg_iter);
	else
		err = rdsx_payload_fill(&message->payload, &msg->msg_iter, GFP_KERNEL_ACCOUNT);
	if (!err && cmsgs)
		err = rdsx_cmsgs_apply(rs, cmsgs, message, rdsx_peer_of_sender(sender),
				       nonblocking);
	if (err) {
		rdsx_message_put(message);
		return err;
	}

	end_batch(rs, sender);
	lent = receipt && message->loan;
	if (lent) {
		message->receipt = receipt;
		rdsx_receipt_promise(&rs->port, receipt);
	}
	if (unlikely(loopback)) {
		err = send_in_memory(rs, sender, message, nonblocking);
	} else {
		rdsx_lane_send(sender, message, more);
		if (more)
			WRITE_ONCE(rs->deferred, sender);
	}
	if (receipt && !err)
		note_zerocopy(&rs->port, lent ? NULL : receipt);
	return err;
}

/* Out of line, so that a plain datagram pays neither for its checks nor for its stack frame. */
static noinline int send_with_extras(struct rdsx_sock *rs, struct msghdr *msg, size_t len,
				     const struct rdsx_address *addr, u16 dport)
{
	struct rdsx_receipt *receipt = NULL;
	struct rdsx_cmsgs cmsgs = {};
	int err = rdsx_cmsgs_parse(&cmsgs, msg, len);

	if (err)
		return err;
	if (msg->msg_flags & MSG_ZEROCOPY) {
		if (!sock_flag(&rs->port.sk, SOCK_ZEROCOPY))
			return -EINVAL;
		receipt = kmalloc(sizeof(*receipt), GFP_KERNEL_ACCOUNT);
		if (!receipt)
			return -ENOMEM;
		receipt->cookie = cmsgs.zcopy_cookie;
	}
	err = send_message(rs, msg, len, addr, dport, &cmsgs, receipt);
	if (err)
		kfree(receipt);
	return err;
}

int rdsx_sendmsg(struct socket *sock, struct msghdr *msg, size_t len)
{
	struct rdsx_sock *rs = rdsx_sock(sock);
	struct rdsx_address addr;
	u16 dport;
	int err;

	rdsx_congestion_take_hints(&rs->port);
	err = msg->msg_flags & ~KNOWN_FLAGS ? -EOPNOTSUPP :
	      rdsx_destination(rs, msg->msg_name, msg->msg_namelen, &addr, &dport);
	if (!err && (msg->msg_controllen || msg->msg_flags & MSG_ZEROCOPY))
		err = send_with_extras(rs, msg, len, &addr, dport);
	else if (!err)
		err = send_message(rs, msg, len, &addr, dport, NULL, NULL);
	if (err) {
		/* io_uring tries again with the same iterator. */
		iov_iter_revert(&msg->msg_iter, len - iov_iter_count(&msg->msg_iter));
		end_batch(rs, NULL);
		return err;
	}

	if (unlikely(timer_pending(&rs->port.stall)))
		rdsx_budget_resume(&rs->port);
	rdsx_net_count(rs->port.stats, datagrams_queued);
	rdsx_net_count_n(rs->port.stats, bytes_from_user, len);
	return len;
}
