// SPDX-License-Identifier: GPL-2.0-only
/*
 * Why a connection has failed, in words for the operator. A reason is a static
 * string, and those that a tool can act on are told by their address.
 */

#include <rdma/ib_cm.h>

#include "lane/paths.h"
#include "link/cause.h"

const char * const rdsx_no_answer = "the peer does not answer";
const char * const rdsx_our_bad_cookie = "this host used a bad cookie or range";
const char * const rdsx_their_bad_cookie = "the peer used a bad cookie or range";
const char * const rdsx_peer_is_silent = "the peer is silent";
const char * const rdsx_path_is_silent = "the path is silent";
const char * const rdsx_device_is_removed = "device removed";
const char * const rdsx_device_has_no_link = "its device has lost a link";
const char * const rdsx_reset_by_program = "reset by a program";
const char * const rdsx_reset_by_operator = "reset by the operator";
const char * const rdsx_replaced = "replaced by the peer";
const char * const rdsx_namespace_is_idle = "no socket is left in the namespace";
static const char rejected[] = "the peer rejected the request";
static const char disconnected[] = "the peer disconnected";
static const char unresolved[] = "the peer's address does not resolve";
static const char no_listener[] = "nothing listens for RDS at the peer";

/* For an event that ends a connection. */
const char *rdsx_explain_event(const struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
		return unresolved;
	case RDMA_CM_EVENT_UNREACHABLE:
		return rdsx_no_answer;
	case RDMA_CM_EVENT_REJECTED:
		/* iWARP's errnos do not tell a missing listener from a reset. */
		if (event->status == IB_CM_REJ_INVALID_SERVICE_ID)
			return no_listener;
		return rejected;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return rdsx_device_is_removed;
	case RDMA_CM_EVENT_DISCONNECTED:
		return disconnected;
	default:
		return rdma_event_msg(event->event);
	}
}

/* For an error of rdma_connect(), which on siw is that of TCP. */
const char *rdsx_explain_connect(int err)
{
	if (err == -ECONNREFUSED)
		return no_listener;
	if (err == -EHOSTUNREACH || err == -ETIMEDOUT)
		return rdsx_no_answer;
	return "cannot send a request";
}

enum rdsx_cause rdsx_cause_of(const char *why)
{
	if (why == unresolved)
		return RDSX_CAUSE_UNRESOLVED;
	if (why == rdsx_no_answer)
		return RDSX_CAUSE_NO_ANSWER;
	if (why == rdsx_our_bad_cookie)
		return RDSX_CAUSE_OUR_BAD_COOKIE;
	if (why == rdsx_their_bad_cookie)
		return RDSX_CAUSE_PEER_BAD_COOKIE;
	return why == no_listener ? RDSX_CAUSE_NO_LISTENER : RDSX_CAUSE_OTHER;
}

/* For a connection that was up. @qp_failed: that was the first sign of its end. */
enum rdsx_reset_cause rdsx_reset_cause_of(const char *why, bool qp_failed)
{
	if (why == rdsx_our_bad_cookie)
		return RDSX_RESET_OUR_BAD_COOKIE;
	if (why == rdsx_their_bad_cookie)
		return RDSX_RESET_PEER_BAD_COOKIE;
	if (why == rdsx_reset_by_program || why == rdsx_reset_by_operator ||
	    why == rdsx_namespace_is_idle)
		return RDSX_RESET_ON_REQUEST;
	if (why == rdsx_peer_is_silent || why == rdsx_path_is_silent)
		return RDSX_RESET_SILENCE;
	if (why == rdsx_device_is_removed || why == rdsx_device_has_no_link ||
	    why == rdsx_rail_is_down)
		return RDSX_RESET_DEVICE;
	if (why == disconnected || why == rdsx_replaced || why == rdsx_path_is_given_up)
		return RDSX_RESET_BY_PEER;
	return qp_failed ? RDSX_RESET_TRANSPORT : RDSX_RESET_OTHER;
}

/* The nearest of the reasons that Oracle's rds-info can print. */
enum rds_drop_reason rdsx_drop_reason_of(const char *why)
{
	if (!why)
		return RDS_DROP_NONE;
	if (why == rdsx_reset_by_program || why == rdsx_reset_by_operator)
		return RDS_DROP_USER_RESET;
	if (why == rdsx_peer_is_silent || why == rdsx_path_is_silent)
		return RDS_DROP_HEARTBEAT_TIMEOUT;
	if (why == rdsx_no_answer)
		return RDS_DROP_CONNECT_TIMEOUT;
	if (why == rdsx_replaced)
		return RDS_DROP_REPLACED;
	if (why == unresolved)
		return RDS_DROP_ADDRESS_ERROR;
	if (why == rejected || why == no_listener)
		return RDS_DROP_REJECTED;
	return why == disconnected ? RDS_DROP_DISCONNECTED : RDS_DROP_QP_EVENT;
}
