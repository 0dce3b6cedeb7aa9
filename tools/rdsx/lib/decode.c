// SPDX-License-Identifier: GPL-2.0-only
/* Datagrams and notifications, as recvmsg() gives them. */
#include <errno.h>
#include <string.h>
#include <time.h>

#include "../librdsx.h"

const char *rdsx_status_name(int status)
{
	switch (status) {
	case RDS_RDMA_SUCCESS:
		return "success";
	case RDS_RDMA_REMOTE_ERROR:
		return "remote access error";
	case RDS_RDMA_CANCELED:
		return "cancelled";
	case RDS_RDMA_DROPPED:
		return "dropped with its connection";
	default:
		return "device error";
	}
}

/* A later kernel may give more than @size. */
static int copy_body(void *to, size_t size, const struct cmsghdr *cmsg)
{
	if (cmsg->cmsg_len < CMSG_LEN(size))
		return -EMSGSIZE;
	memcpy(to, CMSG_DATA(cmsg), size);
	return 0;
}

static int decode_peer_event(const struct cmsghdr *cmsg, struct rdsx_peer_news *news)
{
	struct rdsx_peer_event event = {};
	int err = copy_body(&event, sizeof(event), cmsg);

	memcpy(&news->address, &event.addr, sizeof(news->address));
	news->event = event.event;
	return err;
}

/* A receive brings one such control message at most. */
static int decode_completions(const struct cmsghdr *cmsg, struct rdsx_arrival *arrival)
{
	struct rds_zcopy_cookies cookies = {};
	int err = copy_body(&cookies, sizeof(cookies), cmsg);

	arrival->count = cookies.num;
	memcpy(arrival->completions, cookies.cookies, sizeof(cookies.cookies));
	return err;
}

static int decode_unread(const struct cmsghdr *cmsg, struct rdsx_arrival *arrival)
{
	int unread = 0, err = copy_body(&unread, sizeof(unread), cmsg);

	arrival->unread = unread;
	return err;
}

static int decode_stages(const struct cmsghdr *cmsg, struct rdsx_arrival *arrival)
{
	struct rds_cmsg_rx_trace trace = {};
	int err = copy_body(&trace, sizeof(trace), cmsg);

	for (int i = 0; i < trace.rx_traces && i < RDS_MSG_RX_DGRAM_TRACE_MAX; i++)
		if (trace.rx_trace_pos[i] < RDS_MSG_RX_DGRAM_TRACE_MAX)
			arrival->stage_ns[trace.rx_trace_pos[i]] = trace.rx_trace[i];
	return err;
}

static int decode_time(const struct cmsghdr *cmsg, struct rdsx_arrival *arrival)
{
	struct timespec time = {};
	int err = copy_body(&time, sizeof(time), cmsg);

	arrival->time_ns = time.tv_sec * 1000000000LL + time.tv_nsec;
	return err;
}

/* No notification is smaller than a status, so RDSX_CONTROL_BYTES bounds the count. */
static int decode_rds(const struct cmsghdr *cmsg, struct rdsx_arrival *arrival)
{
	switch (cmsg->cmsg_type) {
	case RDS_CMSG_RDMA_DEST:
		return copy_body(&arrival->cookie, sizeof(arrival->cookie), cmsg);
	case RDSX_CMSG_INQ:
		return decode_unread(cmsg, arrival);
	case RDS_CMSG_RXPATH_LATENCY:
		return decode_stages(cmsg, arrival);
	case RDS_CMSG_RDMA_STATUS:
		arrival->kind = RDSX_ITEM_STATUSES;
		return copy_body(&arrival->statuses[arrival->count++], sizeof(*arrival->statuses),
				 cmsg);
	case RDSX_CMSG_REGION_EVENT:
		arrival->kind = RDSX_ITEM_EVENTS;
		return copy_body(&arrival->events[arrival->count++], sizeof(*arrival->events),
				 cmsg);
	case RDSX_CMSG_PEER_EVENT:
		arrival->kind = RDSX_ITEM_PEERS;
		return decode_peer_event(cmsg, &arrival->peers[arrival->count++]);
	case RDS_CMSG_ZCOPY_COMPLETION:
		arrival->kind = RDSX_ITEM_COMPLETIONS;
		return decode_completions(cmsg, arrival);
	case RDS_CMSG_CONG_UPDATE:
		arrival->kind = RDSX_ITEM_CONGESTION;
		return copy_body(&arrival->uncongested, sizeof(arrival->uncongested), cmsg);
	default:
		return 0;
	}
}

int rdsx_decode(const struct msghdr *header, size_t length, struct rdsx_arrival *arrival)
{
	struct cmsghdr *cmsg;
	int err = 0;

	if (header->msg_controllen > RDSX_CONTROL_BYTES)
		return -EINVAL;
	/* Not the lists, which are most of it. */
	memset(arrival, 0, offsetof(struct rdsx_arrival, statuses));
	if (header->msg_name && header->msg_namelen <= sizeof(arrival->from))
		memcpy(&arrival->from, header->msg_name, header->msg_namelen);
	if (!(header->msg_flags & RDSX_MSG_EMPTY))
		arrival->length = length;

	for (cmsg = CMSG_FIRSTHDR(header); cmsg && !err;
	     cmsg = CMSG_NXTHDR((struct msghdr *)header, cmsg))
		if (cmsg->cmsg_level == SOL_RDS)
			err = decode_rds(cmsg, arrival);
		else if (cmsg->cmsg_level == SOL_SOCKET && cmsg->cmsg_type == SO_TIMESTAMPNS)
			err = decode_time(cmsg, arrival);
	return err ?: header->msg_flags & MSG_CTRUNC ? -EMSGSIZE : 0;
}
