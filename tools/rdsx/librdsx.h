/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A thin layer over AF_RDS sockets, and snapshots on top of it.
 *
 * Functions return a negative errno on failure, and 0 on success unless they
 * say otherwise. A socket is a plain descriptor: poll() and close() it as
 * usual. Plain datagrams are still delivered after close(); see rdsx(7).
 * Time-outs are in milliseconds; a negative one never expires.
 */
#ifndef LIBRDSX_H
#define LIBRDSX_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#include <linux/rdsx.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * rdsx_open() - open a socket and bind it
 * @local: an RDMA device's address; port 0 is replaced by the port chosen
 *
 * Return: the descriptor, which is blocking and closes on exec.
 */
int rdsx_open(struct sockaddr_in *local);

/**
 * rdsx_subscribe() - connect to a peer, and have rdsx_receive() report its events
 * @fd: a bound socket
 * @peer: its port is ignored
 */
int rdsx_subscribe(int fd, const struct sockaddr_in *peer);

/**
 * rdsx_register() - make memory available to peers
 * @fd: a bound socket
 * @addr: the first byte
 * @length: in bytes
 * @flags: RDSX_REGION_*
 * @cookie: receives the region's cookie
 */
int rdsx_register(int fd, void *addr, size_t length, unsigned int flags,
		  rds_rdma_cookie_t *cookie);

/**
 * rdsx_free() - kill a region's key and take its memory back
 * @fd: the socket that owns the region
 * @cookie: from rdsx_register() or rdsx_send_map()
 */
int rdsx_free(int fd, rds_rdma_cookie_t cookie);

/**
 * rdsx_sync() - hand bytes of a region to the CPU or to the device
 * @fd: the socket that owns the region
 * @cookie: the region
 * @offset: from the start of the region
 * @length: in bytes
 * @direction: RDSX_SYNC_FOR_CPU or RDSX_SYNC_FOR_DEVICE
 */
int rdsx_sync(int fd, rds_rdma_cookie_t cookie, size_t offset, size_t length,
	      unsigned int direction);

/**
 * struct rdsx_message - a datagram to send
 * @to: its destination, or NULL on a connected socket
 * @data: its payload
 * @length: the payload's size, which may be 0
 * @flags: for sendmsg(), such as MSG_DONTWAIT
 */
struct rdsx_message {
	const struct sockaddr_in *to;
	const void *data;
	size_t length;
	int flags;
};

/**
 * rdsx_send() - send a datagram
 * @fd: a bound socket
 * @message: the datagram
 */
int rdsx_send(int fd, const struct rdsx_message *message);

/**
 * rdsx_send_map() - register memory and send its cookie with a datagram
 * @fd: a bound socket
 * @message: the datagram
 * @addr: the region's first byte
 * @length: its size in bytes
 * @flags: RDS_RDMA_USE_ONCE, RDS_RDMA_INVALIDATE, RDS_RDMA_READWRITE
 * @cookie: receives the region's cookie, unless NULL
 *
 * Mainline RDS gives -EAGAIN until it has a connection to the peer.
 */
int rdsx_send_map(int fd, const struct rdsx_message *message, void *addr,
		  size_t length, unsigned int flags, rds_rdma_cookie_t *cookie);

/**
 * rdsx_send_cookie() - sync a region for the device and send its cookie
 * @fd: the socket that owns the region
 * @message: the datagram that carries the cookie
 * @cookie: the region
 */
int rdsx_send_cookie(int fd, const struct rdsx_message *message,
		     rds_rdma_cookie_t cookie);

/*
 * Among an operation's flags: the Write may land twice, so a broken connection
 * need not drop it. See RDSX_RDMA_REPEATABLE in rdsx(7). A Read gives -EINVAL,
 * as does a module that lacks the option.
 */
#define RDSX_POST_REPEATABLE 0x80000000U

/**
 * struct rdsx_operation - an RDMA Read or Write
 * @cookie: the peer's region
 * @offset: from the start of that region
 * @local: the buffer here, which is the kernel's until the operation ends
 * @length: bytes to move
 * @flags: RDS_RDMA_READWRITE for a Write; RDS_RDMA_NOTIFY_ME, RDS_RDMA_FENCE,
 *	RDS_RDMA_SILENT, RDSX_POST_REPEATABLE
 * @immediate: announce a Write by a region event; the payload must be empty
 * @token: comes back in the status
 */
struct rdsx_operation {
	rds_rdma_cookie_t cookie;
	uint64_t offset;
	void *local;
	size_t length;
	unsigned int flags;
	bool immediate;
	uint64_t token;
};

/**
 * rdsx_post() - start a Read or a Write
 * @fd: a bound socket
 * @message: names the peer, and follows the operation unless that is silent
 *	or immediate
 * @operation: what to move
 */
int rdsx_post(int fd, const struct rdsx_message *message,
	      const struct rdsx_operation *operation);

enum rdsx_item_kind {
	RDSX_ITEM_DATAGRAM,
	RDSX_ITEM_STATUSES,
	RDSX_ITEM_EVENTS,
	RDSX_ITEM_CONGESTION,
	RDSX_ITEM_PEERS,
};

#define RDSX_ITEM_BATCH 32

/**
 * struct rdsx_item - what one rdsx_receive() brought
 * @kind: says which of the other fields are set
 * @from: a datagram's sender
 * @length: a datagram's full size; what exceeded the buffer is lost
 * @cookie: the cookie that a datagram carried, or 0
 * @count: the number of @statuses, @events or @peers
 * @statuses: operations that have ended
 * @events: regions that may have changed
 * @uncongested: RDS_CONG_MONITOR_MASK() of the ports that have cleared
 * @peers: news of peers, oldest first
 * @peers.address: which peer
 * @peers.event: RDSX_PEER_UP, _DOWN or _RESTARTED
 * @reserved: for later releases, since the caller allocates this
 */
struct rdsx_item {
	enum rdsx_item_kind kind;
	struct sockaddr_in from;
	size_t length;
	rds_rdma_cookie_t cookie;
	unsigned int count;
	struct rds_rdma_notify statuses[RDSX_ITEM_BATCH];
	rds_rdma_cookie_t events[RDSX_ITEM_BATCH];
	uint64_t uncongested;
	struct {
		struct in_addr address;
		unsigned int event;
	} peers[RDSX_ITEM_BATCH];
	uint64_t reserved[16];
};

/**
 * rdsx_receive() - wait for the next datagram or notification
 * @fd: a bound socket
 * @buffer: for a datagram's payload
 * @size: of @buffer
 * @item: receives what came
 * @timeout_ms: 0 does not wait
 *
 * Return: 0, -ETIMEDOUT if nothing came, or -EINTR after a signal handler ran.
 */
int rdsx_receive(int fd, void *buffer, size_t size, struct rdsx_item *item,
		 int timeout_ms);

/**
 * rdsx_status_name() - describe an operation's status
 * @status: RDS_RDMA_SUCCESS or one of the failures
 */
const char *rdsx_status_name(int status);

/** rdsx_now_ms() - read the monotonic clock that time-outs run on */
int64_t rdsx_now_ms(void);

/*
 * Snapshots: one writer at a time publishes values into a reader's memory, by
 * silent Writes alone. Both sides must give the same capacity.
 */
#define RDSX_SNAPSHOT_MAX_CAPACITY (120 * 1024)

struct rdsx_reader;
struct rdsx_writer;

/**
 * struct rdsx_snapshot - a whole value
 * @sequence: larger for every later value; never 0
 * @data: valid until the next call on the reader
 * @length: in bytes
 */
struct rdsx_snapshot {
	uint64_t sequence;
	const void *data;
	size_t length;
};

/**
 * rdsx_reader_open() - allocate and register a region for snapshots
 * @fd: a bound socket, which must outlive the reader
 * @capacity: the largest value, in bytes
 * @reader: receives the reader
 */
int rdsx_reader_open(int fd, size_t capacity, struct rdsx_reader **reader);

/**
 * rdsx_reader_cookie() - get the cookie that the writer needs
 * @reader: the reader
 *
 * Pass it on as payload, or by rdsx_send_cookie().
 */
rds_rdma_cookie_t rdsx_reader_cookie(const struct rdsx_reader *reader);

/**
 * rdsx_reader_read() - get the newest whole value, without waiting
 * @reader: the reader
 * @snapshot: receives the value, which is never older than the one before
 *
 * Return: 1 if the value is new, 0 if it is the one that the last call gave,
 * or -ENODATA if none has arrived yet.
 */
int rdsx_reader_read(struct rdsx_reader *reader, struct rdsx_snapshot *snapshot);

/**
 * rdsx_reader_close() - release the region and free the reader
 * @reader: the reader
 */
void rdsx_reader_close(struct rdsx_reader *reader);

/**
 * struct rdsx_writer_config - where a writer publishes
 * @to: the reader's socket
 * @cookie: from rdsx_reader_cookie()
 * @capacity: as given to rdsx_reader_open()
 * @after: the newest sequence number that the reader has, or 0 if unknown
 * @timeout_ms: the longest wait for a status
 *
 * Sequence numbers start above both @after and the wall clock in nanoseconds,
 * so that a reader sees a restarted writer. Only @after covers a clock that
 * has gone back.
 */
struct rdsx_writer_config {
	struct sockaddr_in to;
	rds_rdma_cookie_t cookie;
	size_t capacity;
	uint64_t after;
	int timeout_ms;
};

/**
 * rdsx_writer_open() - prepare to publish
 * @fd: a bound socket with no other operation in flight; publishing and
 *	flushing discard any datagram that they find on it
 * @config: the reader
 * @writer: receives the writer
 */
int rdsx_writer_open(int fd, const struct rdsx_writer_config *config,
		     struct rdsx_writer **writer);

/**
 * rdsx_writer_publish() - copy a value and start its Write
 * @writer: the writer
 * @data: the value
 * @length: at most the capacity, else -EMSGSIZE
 *
 * Waits only while every slot has a Write in flight. A broken connection may
 * lose the value: call rdsx_writer_flush() before a pause and at the end.
 *
 * Return: 0; -ETIMEDOUT or -EINTR, after which the call may be repeated; or,
 * for good, -EREMOTEIO if the reader's host refused a Write, -ECANCELED if one
 * was cancelled, and -ECONNRESET if many in a row were lost.
 */
int rdsx_writer_publish(struct rdsx_writer *writer, const void *data,
			size_t length);

/**
 * rdsx_writer_flush() - wait until the last value is in the reader's memory
 * @writer: the writer
 *
 * Writes that value again if it was lost.
 *
 * Return: as rdsx_writer_publish().
 */
int rdsx_writer_flush(struct rdsx_writer *writer);

/**
 * rdsx_writer_sequence() - get the sequence number of the last value published
 * @writer: the writer
 */
uint64_t rdsx_writer_sequence(const struct rdsx_writer *writer);

/**
 * rdsx_writer_close() - free the writer, without flushing
 * @writer: the writer
 */
void rdsx_writer_close(struct rdsx_writer *writer);

#ifdef __cplusplus
}
#endif

#endif
