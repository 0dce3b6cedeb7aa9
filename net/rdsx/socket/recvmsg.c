// SPDX-License-Identifier: GPL-2.0-only
/* Each call returns one kind of thing: notifications first, then a datagram. */

#include <linux/compat.h>
#include <linux/rdsx.h>
#include <linux/sched/clock.h>

#include "base/stats.h"
#include "lane/retire.h"
#include "port/congestion.h"
#include "port/inbox.h"
#include "port/receipt.h"
#include "port/regions.h"
#include "port/watch.h"
#include "socket/recvmsg.h"
#include "socket/stamps.h"

/* The sizes that a 32-bit program sees. */
#define COMPAT_CMSG_HEADER	(3 * sizeof(u32))
#define COMPAT_STATUS		ALIGN(offsetofend(struct rds_rdma_notify, status), \
				      __alignof__(compat_u64))

static bool control_has_room(const struct msghdr *msg, size_t len)
{
	if (msg->msg_flags & MSG_CMSG_COMPAT)
		return msg->msg_controllen >= COMPAT_CMSG_HEADER + len;
	return msg->msg_controllen >= CMSG_LEN(len);
}

enum entry_fate {
	ENTRY_STAYS,	/* after a peek or a fault */
	ENTRY_IS_LAST,	/* it is given, and no other fits */
	ENTRY_LEAVES_ROOM,
};

/* *@result is -EAGAIN before the first entry. A fault after that only ends the list. */
static __always_inline enum entry_fate give_entry(struct msghdr *msg, int type, void *entry,
						  int size, bool peek, int *result)
{
	if (put_cmsg(msg, SOL_RDS, type, size, entry)) {
		*result = *result ? -EFAULT : 0;
		return ENTRY_STAYS;
	}
	*result = 0;
	if (peek)
		return ENTRY_STAYS;
	return control_has_room(msg, size) ? ENTRY_LEAVES_ROOM : ENTRY_IS_LAST;
}

/*
 * These five return -EAGAIN if they have nothing. They give as many entries as
 * fit, and the first in any case: if that is cut, MSG_CTRUNC says so, and the
 * datagrams behind it can still be read. A peek gives one and leaves it.
 */

static int give_statuses(struct rdsx_port *port, struct msghdr *msg, bool peek)
{
	struct rds_rdma_notify status;
	int size = msg->msg_flags & MSG_CMSG_COMPAT ? COMPAT_STATUS : sizeof(status);
	enum entry_fate fate = ENTRY_LEAVES_ROOM;
	struct rdsx_notice *notice;
	int err = -EAGAIN;

	memset(&status, 0, sizeof(status));
	while (fate == ENTRY_LEAVES_ROOM && (notice = rdsx_inbox_notice(port))) {
		status.user_token = notice->token;
		status.status = notice->status;
		fate = give_entry(msg, RDS_CMSG_RDMA_STATUS, &status, size, peek, &err);
		if (fate != ENTRY_STAYS) {
			rdsx_notice_heard(notice);
			rdsx_inbox_consume_notice(port, notice);
		}
	}
	return err;
}

static int give_events(struct rdsx_port *port, struct msghdr *msg, bool peek)
{
	enum entry_fate fate = ENTRY_LEAVES_ROOM;
	struct rdsx_region *region;
	struct rdsx_range range;
	int err = -EAGAIN;

	while (fate == ENTRY_LEAVES_ROOM && (region = rdsx_port_take_event(port, &range))) {
		struct rdsx_region_event event = { .cookie = region->cookie };

		if (region->ranges) {
			event.flags = RDSX_EVENT_RANGE;
			event.offset = range.offset;
			event.length = range.len;
		}
		fate = give_entry(msg, RDSX_CMSG_REGION_EVENT, &event, sizeof(event), peek, &err);
		if (fate == ENTRY_STAYS)
			rdsx_port_raise_event(port, region, range, NULL);
		rdsx_region_put(region);
	}
	return err;
}

static int give_news(struct rdsx_port *port, struct msghdr *msg, bool peek)
{
	enum entry_fate fate = ENTRY_LEAVES_ROOM;
	struct rdsx_news *news;
	int err = -EAGAIN;

	while (fate == ENTRY_LEAVES_ROOM && (news = rdsx_news_take(port))) {
		struct rdsx_peer_event event;

		memset(&event, 0, sizeof(event));
		rdsx_addr_to_sockaddr(&event.addr, &news->watch->remote, 0);
		event.event = news->event;
		fate = give_entry(msg, RDSX_CMSG_PEER_EVENT, &event, sizeof(event), peek, &err);
		if (fate == ENTRY_STAYS)
			rdsx_news_put_back(news);
	}
	return err;
}

static int give_receipts(struct rdsx_port *port, struct msghdr *msg, bool peek)
{
	struct rds_zcopy_cookies cookies = {};

	if (list_empty(&port->receipts))
		return -EAGAIN;
	rdsx_receipts_peek(port, &cookies,
			   control_has_room(msg, sizeof(cookies)) ? RDS_MAX_ZCOOKIES : 1);
	if (put_cmsg(msg, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION, sizeof(cookies), &cookies))
		return -EFAULT;
	if (!peek)
		rdsx_receipts_consume(port, cookies.num);
	return 0;
}

static int give_cleared_ports(struct rdsx_port *port, struct msghdr *msg, bool peek)
{
	u64 cleared = READ_ONCE(port->ports_cleared);

	if (!cleared || !READ_ONCE(port->congestion_monitor))
		return -EAGAIN;
	if (put_cmsg(msg, SOL_RDS, RDS_CMSG_CONG_UPDATE, sizeof(cleared), &cleared))
		return -EFAULT;
	if (!peek)
		rdsx_congestion_consume(port, cleared);
	return 0;
}

/* Out of line, so that reading a datagram does not pay for its stack frame. */
static noinline int give_notification(struct rdsx_port *port, struct msghdr *msg, bool peek)
{
	int ret = give_statuses(port, msg, peek);

	if (ret == -EAGAIN)
		ret = give_events(port, msg, peek);
	if (ret == -EAGAIN)
		ret = give_news(port, msg, peek);
	if (ret == -EAGAIN)
		ret = give_receipts(port, msg, peek);
	if (ret == -EAGAIN)
		ret = give_cleared_ports(port, msg, peek);
	/* An event makes way for a status that has just come. */
	return ret == -EAGAIN ? give_statuses(port, msg, peek) : ret;
}

/* RDSX_SO_INQ. @leaving bytes are being read. */
static noinline int give_unread_bytes(struct rdsx_port *port, struct msghdr *msg, u32 leaving)
{
	int unread;

	spin_lock_bh(&port->lock);
	unread = min_t(size_t, rdsx_port_unread_bytes(port) - leaving, INT_MAX);
	spin_unlock_bh(&port->lock);
	return put_cmsg(msg, SOL_RDS, RDSX_CMSG_INQ, sizeof(unread), &unread);
}

static int give_datagram(struct rdsx_sock *rs, struct rdsx_datagram *datagram,
			 struct msghdr *msg, size_t size, int flags)
{
	struct rdsx_view view = rdsx_datagram_first(datagram);
	u32 copied = min_t(size_t, view.len, size);
	struct rdsx_port *port = &rs->port;

	rdsx_inbox_prepare(port, datagram);
	if (rdsx_payload_read(&datagram->payload, view.at, copied, &msg->msg_iter))
		return -EFAULT;
	if (datagram->cookie &&
	    put_cmsg(msg, SOL_RDS, RDS_CMSG_RDMA_DEST, sizeof(datagram->cookie),
		     &datagram->cookie))
		return -EFAULT;
	if (unlikely(datagram->queued_at || rs->trace.rx_traces) &&
	    rdsx_stamps_give(rs, msg, datagram))
		return -EFAULT;
	if (unlikely(READ_ONCE(rs->tells_unread)) &&
	    give_unread_bytes(port, msg, flags & MSG_PEEK ? 0 : view.len))
		return -EFAULT;
	if (copied < view.len)
		msg->msg_flags |= MSG_TRUNC;
	if (msg->msg_name)
		msg->msg_namelen = rdsx_addr_to_sockaddr(msg->msg_name, &datagram->from,
							 view.sport);

	rdsx_net_count_n(port->stats, bytes_to_user, copied);
	if (!(flags & MSG_PEEK)) {
		rdsx_inbox_consume_datagram(port, datagram, &view);
		rdsx_net_count(port->stats, datagrams_read);
	}
	return flags & MSG_TRUNC ? view.len : copied;
}

static int give_next_item(struct rdsx_sock *rs, struct msghdr *msg, size_t size, int flags)
{
	struct rdsx_port *port = &rs->port;
	struct rdsx_datagram *datagram;
	int ret = -EAGAIN;

	/* Its holder may be stuck on a page fault. */
	if (mutex_lock_killable(&rs->recv_mutex))
		return -EINTR;
	/* First, or it could arrive with its status after we have looked for that. */
	datagram = rdsx_inbox_datagram(port);
	if (rdsx_inbox_has_notifications(port))
		ret = give_notification(port, msg, flags & MSG_PEEK);
	if (ret == -EAGAIN && datagram)
		ret = give_datagram(rs, datagram, msg, size, flags);
	mutex_unlock(&rs->recv_mutex);
	return ret;
}

/* io_uring takes a result of 0 for the end of a multishot receive. */
static int give_filler(struct msghdr *msg)
{
	if (msg->msg_flags & MSG_TRUNC)
		return 0;
	msg->msg_flags |= RDSX_MSG_EMPTY;
	/* The item is gone, so a fault here can only be told by the length. */
	return iov_iter_zero(1, &msg->msg_iter);
}

/* SO_BUSY_POLL. Polls once even with no *@timeout, and takes its time off that. */
static noinline void poll_for_item(struct rdsx_port *port, long *timeout)
{
	u64 end = local_clock() + (u64)rdsx_port_poll_us(port) * NSEC_PER_USEC;
	unsigned long start = jiffies;
	u32 id = READ_ONCE(port->poller);
	bool sleeps;

	if (id != READ_ONCE(port->polled))
		rdsx_poller_leave(READ_ONCE(port->polled), false);
	while (rdsx_poller_poll(id, port) && !rdsx_inbox_readable(port) &&
	       jiffies - start < *timeout && local_clock() < end && !signal_pending(current)) {
		if (need_resched() || id != READ_ONCE(port->poller)) {
			rdsx_poller_leave(id, id == READ_ONCE(port->poller));
			cond_resched();
			id = READ_ONCE(port->poller);
		}
		cpu_relax();
	}
	WRITE_ONCE(port->polled, id);
	sleeps = (*timeout && !rdsx_inbox_readable(port)) || rdsx_port_has_sleeper(port);
	rdsx_poller_leave(id, !sleeps);
	if (*timeout && *timeout != MAX_SCHEDULE_TIMEOUT)
		*timeout = max_t(long, *timeout - (jiffies - start), 1);
}

/* Returns 0 once there may be something to read, or the error of recvmsg(). */
static noinline int await_item(struct rdsx_port *port, long *timeout, bool nonblocking)
{
	wait_queue_head_t *queue = sk_sleep(&port->sk);
	DEFINE_WAIT(wait);

	if (rdsx_port_poll_us(port))
		poll_for_item(port, timeout);
	if (!*timeout)
		return rdsx_inbox_readable(port) ? 0 : nonblocking ? -EAGAIN : -ETIMEDOUT;
	if (signal_pending(current))
		return rdsx_inbox_readable(port) ? 0 : sock_intr_errno(*timeout);
	prepare_to_wait(queue, &wait, TASK_INTERRUPTIBLE);
	if (!rdsx_inbox_readable(port))
		*timeout = schedule_timeout(*timeout);
	finish_wait(queue, &wait);
	return 0;
}

int rdsx_recvmsg(struct socket *sock, struct msghdr *msg, size_t size, int flags)
{
	long timeout = sock_rcvtimeo(sock->sk, flags & MSG_DONTWAIT);
	struct rdsx_sock *rs = rdsx_sock(sock);
	struct rdsx_port *port = &rs->port;
	bool nonblocking = !timeout;
	int ret;

	if (unlikely(flags & (MSG_OOB | MSG_ERRQUEUE)))
		return flags & MSG_OOB ? -EOPNOTSUPP : -EAGAIN;
	do {
		rdsx_congestion_take_hints(port);
		while (!rdsx_inbox_readable(port)) {
			ret = await_item(port, &timeout, nonblocking);
			if (ret)
				return ret;
		}
		ret = give_next_item(rs, msg, size, flags);
	} while (ret == -EAGAIN && !nonblocking);
	return unlikely(!ret && READ_ONCE(port->for_io_uring)) ? give_filler(msg) : ret;
}
