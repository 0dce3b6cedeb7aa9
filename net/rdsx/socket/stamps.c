// SPDX-License-Identifier: GPL-2.0-only
/* The control messages that say when a datagram came, and how long it took. */

#include <linux/compat.h>

#include "socket/stamps.h"

#define NR_STAGES	RDS_MSG_RX_DGRAM_TRACE_MAX

struct compat_rx_trace {
	struct rds_rx_trace_so stages;
	compat_u64 nanoseconds[NR_STAGES];
};

static void set_trace(struct rdsx_sock *rs, const struct rds_rx_trace_so *trace)
{
	int change = !!trace->rx_traces - !!rs->trace.rx_traces;

	if (change)
		atomic_add(change, &rdsx_tracing_sockets);
	rs->trace = *trace;
}

/* SO_RDS_MSG_RXPATH_LATENCY */
int rdsx_stamps_trace(struct rdsx_sock *rs, const struct rds_rx_trace_so *trace)
{
	if (trace->rx_traces > NR_STAGES)
		return -EINVAL;
	for (int i = 0; i < trace->rx_traces; i++)
		if (trace->rx_trace_pos[i] >= NR_STAGES)
			return -EINVAL;

	if (mutex_lock_killable(&rs->recv_mutex))
		return -EINTR;
	set_trace(rs, trace);
	mutex_unlock(&rs->recv_mutex);
	return 0;
}

void rdsx_stamps_close(struct rdsx_sock *rs)
{
	set_trace(rs, &(struct rds_rx_trace_so) {});
}

/* All four forms are seconds and a fraction. put_cmsg() narrows the old ones. */
static int give_time(const struct sock *sk, struct msghdr *msg, ktime_t time)
{
	bool nano = sock_flag(sk, SOCK_RCVTSTAMPNS);
	struct timespec64 when = ktime_to_timespec64(time);
	long fraction = nano ? when.tv_nsec : when.tv_nsec / NSEC_PER_USEC;
	struct __kernel_timespec wide = { when.tv_sec, fraction };
	struct __kernel_old_timespec old = { when.tv_sec, fraction };

	if (sock_flag(sk, SOCK_TSTAMP_NEW))
		return put_cmsg(msg, SOL_SOCKET,
				nano ? SO_TIMESTAMPNS_NEW : SO_TIMESTAMP_NEW,
				sizeof(wide), &wide);
	return put_cmsg(msg, SOL_SOCKET, nano ? SO_TIMESTAMPNS_OLD : SO_TIMESTAMP_OLD,
			sizeof(old), &old);
}

/* 0 for a stage that began before anyone asked. */
static u64 stage_duration(const struct rdsx_datagram *datagram, unsigned int stage)
{
	u64 began = datagram->stage_began[stage];
	u64 ended = stage + 1 < NR_STAGES ? datagram->stage_began[stage + 1] :
					    ktime_get_ns();

	return began && ended ? ended - began : 0;
}

static int give_trace(const struct rds_rx_trace_so *stages, struct msghdr *msg,
		      const struct rdsx_datagram *datagram)
{
	union {
		struct rds_cmsg_rx_trace native;
		struct compat_rx_trace compat;
	} trace;
	bool compat = msg->msg_flags & MSG_CMSG_COMPAT;

	memset(&trace, 0, sizeof(trace));
	trace.native.stages.rx_traces = stages->rx_traces;
	for (int i = 0; i < stages->rx_traces; i++) {
		u8 stage = stages->rx_trace_pos[i];

		trace.native.stages.rx_trace_pos[i] = stage;
		if (compat)
			trace.compat.nanoseconds[i] = stage_duration(datagram, stage);
		else
			trace.native.nanoseconds[i] = stage_duration(datagram, stage);
	}
	return put_cmsg(msg, SOL_RDS, RDS_CMSG_RXPATH_LATENCY,
			compat ? sizeof(trace.compat) : sizeof(trace.native), &trace);
}

/* Adds what the socket has asked for. Under its recv_mutex. */
int rdsx_stamps_give(struct rdsx_sock *rs, struct msghdr *msg,
		     const struct rdsx_datagram *datagram)
{
	const struct sock *sk = &rs->port.sk;
	int err = 0;

	if (datagram->queued_at && sock_flag(sk, SOCK_RCVTSTAMP))
		err = give_time(sk, msg, datagram->queued_at);
	if (!err && rs->trace.rx_traces)
		err = give_trace(&rs->trace, msg, datagram);
	return err;
}
