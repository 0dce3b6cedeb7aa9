/* SPDX-License-Identifier: GPL-2.0-only */
/* For debugging: not a stable interface. No event shows a key. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rdsx

#if !defined(_TRACE_RDSX_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_RDSX_H

#include <linux/tracepoint.h>

/* Every layer includes this. Only admin/trace.c looks inside them. */
struct rdsx_conn;
struct rdsx_datagram;
struct rdsx_view;
struct rdsx_header;
struct rdsx_op;
struct rdsx_peer_key;
struct rdsx_port;
struct rdsx_region;

#define RDSX_TRACE_ADDRESS	sizeof(struct sockaddr_in6)
#define RDSX_TRACE_NAME		16
#define RDSX_TRACE_REASON	48

#define rdsx_show_status(status)				\
	__print_symbolic(status,				\
			 { RDS_RDMA_SUCCESS, "success" },	\
			 { RDS_RDMA_REMOTE_ERROR, "remote_error" }, \
			 { RDS_RDMA_CANCELED, "canceled" },	\
			 { RDS_RDMA_DROPPED, "dropped" },	\
			 { RDS_RDMA_OTHER_ERROR, "other_error" })

#define rdsx_show_drop(err)					\
	__print_symbolic(err,					\
			 { EALREADY, "duplicate" },		\
			 { EPIPE, "no_port" },			\
			 { ENOBUFS, "socket_full" },		\
			 { ENOMEM, "no_memory" })

/* What @detail means, each event's format says. */
DECLARE_EVENT_CLASS(rdsx_datagram,
		    TP_PROTO(const struct rdsx_peer_key *key,
			     const struct rdsx_header *header, int detail),
		    TP_ARGS(key, header, detail),
		    TP_STRUCT__entry(__array(u8, local, RDSX_TRACE_ADDRESS)
				     __array(u8, remote, RDSX_TRACE_ADDRESS)
				     __field(u64, seq)
				     __field(u32, len)
				     __field(int, detail)
				     __field(u16, sport)
				     __field(u16, dport)),
		    TP_fast_assign(rdsx_trace_address(__entry->local, &key->local);
				   rdsx_trace_address(__entry->remote, &key->remote);
				   __entry->seq = header->seq;
				   __entry->len = header->len;
				   __entry->detail = abs(detail);
				   __entry->sport = header->sport;
				   __entry->dport = header->dport;),
		    TP_printk("local=%pISc remote=%pISc sport=%u dport=%u seq=%llu len=%u",
			      __entry->local, __entry->remote, __entry->sport,
			      __entry->dport, __entry->seq, __entry->len));

#define RDSX_DATAGRAM_EVENT(name)						\
	DEFINE_EVENT(rdsx_datagram, name,					\
		     TP_PROTO(const struct rdsx_peer_key *key,			\
			      const struct rdsx_header *header, int detail),	\
		     TP_ARGS(key, header, detail))

#define RDSX_DATAGRAM_EVENT_WITH(name, format, value)				\
	DEFINE_EVENT_PRINT(rdsx_datagram, name,					\
		TP_PROTO(const struct rdsx_peer_key *key,			\
			 const struct rdsx_header *header, int detail),		\
		TP_ARGS(key, header, detail),					\
		TP_printk("local=%pISc remote=%pISc sport=%u dport=%u seq=%llu len=%u " format, \
			  __entry->local, __entry->remote, __entry->sport,	\
			  __entry->dport, __entry->seq, __entry->len, value))

RDSX_DATAGRAM_EVENT(rdsx_datagram_queued);
RDSX_DATAGRAM_EVENT_WITH(rdsx_datagram_posted, "again=%d", __entry->detail);
RDSX_DATAGRAM_EVENT_WITH(rdsx_datagram_retired, "status=%s", rdsx_show_status(__entry->detail));
RDSX_DATAGRAM_EVENT(rdsx_datagram_received);
RDSX_DATAGRAM_EVENT_WITH(rdsx_datagram_dropped, "why=%s", rdsx_show_drop(__entry->detail));

TRACE_EVENT(rdsx_datagram_read,
	    TP_PROTO(const struct rdsx_port *port, const struct rdsx_datagram *datagram,
		     const struct rdsx_view *view),
	    TP_ARGS(port, datagram, view),
	    TP_STRUCT__entry(__array(u8, local, RDSX_TRACE_ADDRESS)
			     __array(u8, remote, RDSX_TRACE_ADDRESS)
			     __field(u64, seq)
			     __field(u32, len)
			     __field(u16, sport)
			     __field(u16, dport)),
	    TP_fast_assign(rdsx_trace_address(__entry->local, &port->key.addr);
			   rdsx_trace_address(__entry->remote, &datagram->from);
			   __entry->seq = view->seq;
			   __entry->len = view->len;
			   __entry->sport = view->sport;
			   __entry->dport = port->key.number;),
	    TP_printk("local=%pISc remote=%pISc sport=%u dport=%u seq=%llu len=%u",
		      __entry->local, __entry->remote, __entry->sport, __entry->dport,
		      __entry->seq, __entry->len));

DECLARE_EVENT_CLASS(rdsx_op,
		    TP_PROTO(const struct rdsx_peer_key *key, const struct rdsx_op *op,
			     int status),
		    TP_ARGS(key, op, status),
		    TP_STRUCT__entry(__field(const void *, op)
				     __array(u8, remote, RDSX_TRACE_ADDRESS)
				     __array(char, kind, RDSX_TRACE_NAME)
				     __field(u32, len)
				     __field(u32, segments)
				     __field(int, status)),
		    TP_fast_assign(__entry->op = op;
				   rdsx_trace_address(__entry->remote, &key->remote);
				   strscpy_pad(__entry->kind, rdsx_op_kinds[op->kind],
					       RDSX_TRACE_NAME);
				   __entry->len = op->len;
				   __entry->segments = op->own.nr_sg;
				   __entry->status = status;),
		    TP_printk("op=%p remote=%pISc kind=%s len=%u segments=%u", __entry->op,
			      __entry->remote, __entry->kind, __entry->len, __entry->segments));

DEFINE_EVENT(rdsx_op, rdsx_op_posted,
	     TP_PROTO(const struct rdsx_peer_key *key, const struct rdsx_op *op, int status),
	     TP_ARGS(key, op, status));

DEFINE_EVENT_PRINT(rdsx_op, rdsx_op_ended,
		   TP_PROTO(const struct rdsx_peer_key *key, const struct rdsx_op *op,
			    int status),
		   TP_ARGS(key, op, status),
		   TP_printk("op=%p remote=%pISc kind=%s len=%u status=%s", __entry->op,
			     __entry->remote, __entry->kind, __entry->len,
			     rdsx_show_status(__entry->status)));

TRACE_EVENT(rdsx_region_state,
	    TP_PROTO(const struct rdsx_region *region),
	    TP_ARGS(region),
	    TP_STRUCT__entry(__field(const void *, region)
			     __array(char, state, RDSX_TRACE_NAME)
			     __field(u64, len)
			     __field(u32, flags)),
	    TP_fast_assign(__entry->region = region;
			   strscpy_pad(__entry->state, rdsx_region_states[region->state],
				       RDSX_TRACE_NAME);
			   __entry->len = region->area.len;
			   __entry->flags = region->flags;),
	    TP_printk("region=%p len=%llu flags=%s state=%s", __entry->region, __entry->len,
		      __print_flags(__entry->flags, "|",
				    { RDSX_REGION_READ_ONLY, "read_only" },
				    { RDSX_REGION_WRITE_ONLY, "write_only" },
				    { RDSX_REGION_USE_ONCE, "use_once" },
				    { RDSX_REGION_EVENTS, "events" },
				    { RDSX_REGION_EVENT_RANGES, "event_ranges" }),
		      __entry->state));

DECLARE_EVENT_CLASS(rdsx_conn,
		    TP_PROTO(const struct rdsx_conn *conn),
		    TP_ARGS(conn),
		    TP_STRUCT__entry(__field(const void *, conn)
				     __array(u8, local, RDSX_TRACE_ADDRESS)
				     __array(u8, remote, RDSX_TRACE_ADDRESS)
				     __array(char, state, RDSX_TRACE_NAME)
				     __array(char, why, RDSX_TRACE_REASON)
				     __field(u8, tos)
				     __field(u8, lane)),
		    TP_fast_assign(const struct rdsx_peer_key *key = rdsx_trace_key(conn);

				   __entry->conn = conn;
				   rdsx_trace_address(__entry->local, &key->local);
				   rdsx_trace_address(__entry->remote, &key->remote);
				   strscpy_pad(__entry->state, rdsx_conn_states[conn->state],
					       RDSX_TRACE_NAME);
				   strscpy_pad(__entry->why,
					       READ_ONCE(conn->channel.error) ?: "not wanted",
					       RDSX_TRACE_REASON);
				   __entry->tos = key->tos;
				   __entry->lane = conn->channel.lane->number;),
		    TP_printk("conn=%p local=%pISc remote=%pISc tos=%u lane=%u state=%s",
			      __entry->conn, __entry->local, __entry->remote, __entry->tos,
			      __entry->lane, __entry->state));

DEFINE_EVENT(rdsx_conn, rdsx_conn_state,
	     TP_PROTO(const struct rdsx_conn *conn),
	     TP_ARGS(conn));

DEFINE_EVENT_PRINT(rdsx_conn, rdsx_conn_ended,
		   TP_PROTO(const struct rdsx_conn *conn),
		   TP_ARGS(conn),
		   TP_printk("conn=%p local=%pISc remote=%pISc tos=%u lane=%u state=%s why=%s",
			     __entry->conn, __entry->local, __entry->remote, __entry->tos,
			     __entry->lane, __entry->state, __entry->why));

#endif /* _TRACE_RDSX_H */

#include <trace/define_trace.h>
