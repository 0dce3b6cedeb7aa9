/* SPDX-License-Identifier: GPL-2.0-only */
/**
 * DOC: librdsx
 *
 * librdsx is the C library for the AF_RDS sockets of rdsx. It builds and reads
 * their control messages, so that a program need not. rdsx(7) has the rules
 * that the kernel applies, and the errors that it gives.
 *
 * It has no call for the RDS_INFO tables, which rdsx(8) shows, and none that reads
 * a setting back.
 *
 * A call that fails returns a negative errno. One that succeeds returns 0,
 * unless it says otherwise. A socket is a plain descriptor, which you may pass
 * to poll(), connect() and close(). Time-outs are in milliseconds, and a
 * negative one never expires, unless you have set SO_RCVTIMEO. The library
 * keeps no state of its own, so threads may share a socket, but not the reader
 * or writer of a snapshot.
 */
#ifndef LIBRDSX_H
#define LIBRDSX_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <linux/rdsx.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * DOC: Addresses
 *
 * An address names a host by IPv4 or IPv6, and a port on that host.
 * rdsx_address_parse() and arrivals fill in all bytes of one, so memcmp() can
 * compare those.
 */

/**
 * union rdsx_address - a host and a port
 * @any: its sa_family says which of the others is meant
 * @v4: for AF_INET
 * @v6: for AF_INET6
 */
union rdsx_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Enough for any text of rdsx_address_format(). */
#define RDSX_ADDRESS_TEXT 72

/**
 * rdsx_address_parse() - make an address from text
 * @host: a numeric address, such as 10.0.0.1, fd00::1 or fe80::1%eth0
 * @port: in the host's byte order
 * @address: receives the address
 *
 * Blanks around @host are ignored, and so are brackets. An IPv4-mapped address
 * becomes an IPv4 one. For a host's name, copy what getaddrinfo() gives.
 *
 * Return: 0, or -EINVAL if @host is no such address or @port is above 65535.
 */
int rdsx_address_parse(const char *host, unsigned int port, union rdsx_address *address);

/**
 * rdsx_address_format() - write an address as text
 * @address: the address
 * @text: room for RDSX_ADDRESS_TEXT bytes
 *
 * The forms are 10.0.0.1:4000 and [fd00::1]:4000. With port 0, it is the host
 * alone.
 *
 * Return: @text, which is a question mark if @address is of neither family.
 */
char *rdsx_address_format(const union rdsx_address *address, char *text);

/**
 * rdsx_address_port() - get the port of an address
 * @address: the address
 *
 * Return: the port, in the host's byte order.
 */
uint16_t rdsx_address_port(const union rdsx_address *address);

/**
 * rdsx_address_set_port() - change the port of an address
 * @address: the address
 * @port: in the host's byte order
 */
void rdsx_address_set_port(union rdsx_address *address, uint16_t port);

/**
 * rdsx_address_size() - get the size that socket calls expect
 * @address: the address
 *
 * Return: the size of the member that is in use, as for connect().
 */
socklen_t rdsx_address_size(const union rdsx_address *address);

/**
 * DOC: Sockets
 *
 * One socket talks to any number of peers. The module makes the connections to
 * them, and mends those that break.
 */

/**
 * rdsx_socket() - open a socket and bind it
 * @local: an address of an RDMA device, or a loopback address. Port 0 is
 *	replaced by the port that was chosen. NULL leaves the socket unbound,
 *	which is enough for rdsx_reset() and rdsx_forget().
 *
 * If rdsx is not loaded, most kernels load their own RDS for this call.
 *
 * Return: the descriptor, which is blocking and closes on exec; -EAFNOSUPPORT
 * if there is no RDS at all; -EADDRNOTAVAIL if no RDMA device has the address;
 * -EADDRINUSE if the port is taken; or -EINVAL for a wildcard address or for
 * port 1, which RDS keeps for itself.
 */
int rdsx_socket(union rdsx_address *local);

/**
 * enum rdsx_option - what rdsx_set_option() can set
 * @RDSX_OPTION_TOS: the type of service, from 0 to 255. Set it once, before the
 *	first send.
 * @RDSX_OPTION_SEND_BUFFER: how many bytes may be unacknowledged, and so the
 *	size of the longest datagram. net.core.wmem_max caps it.
 * @RDSX_OPTION_RECEIVE_BUFFER: how many unread bytes make the port congested.
 *	net.core.rmem_max caps it.
 * @RDSX_OPTION_SEND_TIMEOUT_MS: how long a blocking send may wait; 0 is for ever
 * @RDSX_OPTION_LINGER_S: how many seconds close() waits for unacknowledged
 *	datagrams. 0 discards them. With -1, the default, they are sent after
 *	close() has returned.
 * @RDSX_OPTION_BUSY_POLL_US: for how many microseconds a receive polls the
 *	device before it sleeps. Raising it may need CAP_NET_ADMIN.
 * @RDSX_OPTION_ZEROCOPY: 1 allows MSG_ZEROCOPY
 * @RDSX_OPTION_REPORT_ERRORS: 1 gives a status to each operation that fails,
 *	even without RDSX_NOTIFY. Being cancelled is no failure.
 * @RDSX_OPTION_CONGESTION_MONITOR: 1 reports when congested ports have cleared
 * @RDSX_OPTION_UNREAD: 1 tells with each datagram how many bytes wait behind it
 * @RDSX_OPTION_TIMESTAMPS: 1 tells with each datagram when it came
 * @RDSX_OPTION_STAGES: 1 tells with each datagram how long it took to receive
 * @RDSX_OPTION_IO_URING: 1 suits the socket to io_uring; see rdsx_prepare()
 */
enum rdsx_option {
	RDSX_OPTION_TOS,
	RDSX_OPTION_SEND_BUFFER,
	RDSX_OPTION_RECEIVE_BUFFER,
	RDSX_OPTION_SEND_TIMEOUT_MS,
	RDSX_OPTION_LINGER_S,
	RDSX_OPTION_BUSY_POLL_US,
	RDSX_OPTION_ZEROCOPY,
	RDSX_OPTION_REPORT_ERRORS,
	RDSX_OPTION_CONGESTION_MONITOR,
	RDSX_OPTION_UNREAD,
	RDSX_OPTION_TIMESTAMPS,
	RDSX_OPTION_STAGES,
	RDSX_OPTION_IO_URING,
};

/**
 * rdsx_set_option() - change how a socket behaves
 * @fd: the socket
 * @option: which one
 * @value: as enum rdsx_option says
 *
 * Return: 0; -ENOPROTOOPT for an unknown option; or -EINVAL for a value that is
 * out of range.
 */
int rdsx_set_option(int fd, enum rdsx_option option, int value);

/**
 * rdsx_get_device() - describe the device that serves a socket
 * @fd: a bound socket
 * @info: receives the device's name and limits, and who does its atomics; see
 *	<linux/rdsx.h>
 *
 * Return: 0; -EOPNOTSUPP for a loopback address; or -ENODEV while the device is
 * removed.
 */
int rdsx_get_device(int fd, struct rdsx_device_info *info);

/**
 * rdsx_unacknowledged() - tell how much a socket's peers have yet to acknowledge
 * @fd: the socket
 *
 * Return: the payload bytes of its datagrams that are queued or on their way.
 */
int rdsx_unacknowledged(int fd);

/**
 * rdsx_connect_peer() - connect to a peer in advance, and subscribe to its events
 * @fd: a bound socket
 * @peer: the peer; its port is ignored
 * @flags: RDSX_PEER_EVENTS, or 0 to hear no events of this peer
 *
 * The call does not wait, and the connection is kept up until the socket is
 * closed. Sending needs no such call. Events say that the peer is up, down or
 * restarted, and rdsx_collect() brings them as RDSX_ITEM_PEERS.
 *
 * Return: 0, or -EOPNOTSUPP if @peer is of the other family.
 */
int rdsx_connect_peer(int fd, const union rdsx_address *peer, unsigned int flags);

/**
 * rdsx_cancel() - take back what a socket has queued for one destination
 * @fd: a bound socket
 * @to: the host and port
 *
 * Datagrams and operations wait for a dead host without limit, and this is how a
 * program gives up on them. Each that asked for a status still gets one:
 * RDS_RDMA_CANCELED, or RDS_RDMA_DROPPED for an operation that may have run. The
 * call waits for operations that are under way, and breaks their connection once
 * that has made no progress for 2 s. When it returns, the device has finished
 * with their buffers, and their statuses can be collected. Cancelling only
 * datagrams neither waits nor breaks anything. A datagram that was on its way may
 * still arrive.
 *
 * Return: 0, even if nothing was queued.
 */
int rdsx_cancel(int fd, const union rdsx_address *to);

/**
 * rdsx_reset() - break connections, so that they are made anew
 * @fd: any socket of the network namespace
 * @local: their address on this host; its port is ignored
 * @peer: their other end, or NULL for all connections of @local
 * @tos: their type of service, if there is a @peer
 *
 * No datagram is lost, but operations in flight may be dropped.
 *
 * Return: 0, even if nothing matched; -EPERM without CAP_NET_ADMIN; or -EINVAL
 * if the addresses are of two families.
 */
int rdsx_reset(int fd, const union rdsx_address *local, const union rdsx_address *peer,
	       uint8_t tos);

/**
 * rdsx_forget() - free all that this host keeps for a peer that has left
 * @fd: any socket of the network namespace
 * @peer: the peer; its port is ignored
 *
 * A peer that is still there may then deliver some datagrams a second time.
 *
 * Return: 0; -EPERM without CAP_NET_ADMIN; -EBUSY while an open socket uses the
 * peer; or -ENOENT if it is not known.
 */
int rdsx_forget(int fd, const union rdsx_address *peer);

/**
 * rdsx_now_ms() - read the clock that time-outs run on
 *
 * Return: the milliseconds of CLOCK_MONOTONIC.
 */
int64_t rdsx_now_ms(void);

/**
 * DOC: Regions
 *
 * A region is memory that peers may read or write by RDMA, and its cookie is
 * the number by which they name it.
 */

/**
 * rdsx_register() - make memory available to peers
 * @fd: a bound socket
 * @addr: the first byte
 * @length: in bytes
 * @flags: 0 allows Reads, Writes and atomics. RDSX_REGION_READ_ONLY or
 *	RDSX_REGION_WRITE_ONLY narrows that. RDSX_REGION_USE_ONCE frees the region
 *	when the datagram of a Read or Write on it arrives. RDSX_REGION_EVENTS
 *	reports immediate Writes, and RDSX_REGION_EVENT_RANGES also their bytes.
 * @cookie: receives the region's cookie
 *
 * The memory is pinned, and peers see what it holds now. After later stores,
 * call rdsx_sync(), or send the cookie again in a request's cookie field.
 * Mainline RDS lacks this call; RDSX_LEND works there too.
 *
 * Return: 0; -ENOMEM or -EPERM if RLIMIT_MEMLOCK is too low; -EFAULT if the
 * memory is not mapped, or is not writable though peers may write to it; or
 * -EOPNOTSUPP for a loopback address.
 */
int rdsx_register(int fd, void *addr, size_t length, unsigned int flags,
		  rds_rdma_cookie_t *cookie);

/**
 * rdsx_free() - end a region, and take its memory back
 * @fd: the socket that owns the region
 * @cookie: the region
 *
 * No peer can reach the memory once this has returned. close() frees all of a
 * socket's regions.
 *
 * Return: 0; -EINVAL if the socket has no such region; or -EBUSY while it is
 * the local region of an operation.
 */
int rdsx_free(int fd, rds_rdma_cookie_t cookie);

/**
 * rdsx_sync() - hand bytes of a region to the CPU or to the device
 * @fd: the socket that owns the region
 * @cookie: the region
 * @offset: from the start of the region
 * @length: in bytes
 * @direction: RDSX_SYNC_FOR_CPU before you load what peers have written
 *	silently, or RDSX_SYNC_FOR_DEVICE after you have stored what they will read
 *
 * Return: 0, or -EINVAL if the socket has no such region or the bytes are not
 * within it.
 */
int rdsx_sync(int fd, rds_rdma_cookie_t cookie, size_t offset, size_t length,
	      unsigned int direction);

/**
 * DOC: Sending
 *
 * A request describes a datagram, or an operation on a peer's region and the
 * datagram that follows it. Fields that are left zero ask for nothing.
 */

/**
 * enum rdsx_request_kind - what a request does
 * @RDSX_DATAGRAM: sends the payload
 * @RDSX_LEND: registers the local buffer as a region, and sends its cookie with
 *	the payload
 * @RDSX_READ: copies from the peer's region to the local buffer
 * @RDSX_WRITE: copies from the local buffer to the peer's region
 * @RDSX_FETCH_ADD: adds to a word of 64 bits in the peer's region
 * @RDSX_COMPARE_SWAP: replaces such a word if it has a given value
 * @RDSX_MASKED_FETCH_ADD: adds to several fields of such a word at once
 * @RDSX_MASKED_COMPARE_SWAP: compares some bits of it, and replaces some
 */
enum rdsx_request_kind {
	RDSX_DATAGRAM,
	RDSX_LEND,
	RDSX_READ,
	RDSX_WRITE,
	RDSX_FETCH_ADD,
	RDSX_COMPARE_SWAP,
	RDSX_MASKED_FETCH_ADD,
	RDSX_MASKED_COMPARE_SWAP,
};

/**
 * enum rdsx_request_flag - how a request is done
 * @RDSX_FENCE: makes mainline RDS finish an operation before it sends the
 *	datagram. rdsx always does.
 * @RDSX_INVALIDATE: makes mainline RDS kill the key of a lent region as soon as
 *	that ends. rdsx always does.
 * @RDSX_USE_ONCE: a region that is lent ends when the datagram of a Read or
 *	Write on it arrives
 * @RDSX_NOTIFY: the request ends in a status, which carries its token. For a
 *	datagram, success means that the peer's kernel has acknowledged it.
 * @RDSX_SILENT: an operation with no payload is followed by no datagram, so the
 *	peer's program hears nothing of it
 * @RDSX_REMOTE_COMPLETE: a Read or Write has succeeded only once the peer has
 *	acknowledged its datagram too
 * @RDSX_IMMEDIATE: a Write with no payload raises a region event at the peer,
 *	in place of a datagram
 * @RDSX_REPEATABLE: a Write may land twice, so a broken connection need not
 *	drop it
 */
enum rdsx_request_flag {
	RDSX_FENCE = 0x2,
	RDSX_INVALIDATE = 0x4,
	RDSX_USE_ONCE = 0x8,
	RDSX_NOTIFY = 0x20,
	RDSX_SILENT = 0x40,
	RDSX_REMOTE_COMPLETE = 0x80,
	RDSX_IMMEDIATE = 0x100,
	RDSX_REPEATABLE = 0x200,
};

/**
 * struct rdsx_request - a datagram or an operation
 * @kind: what to do
 * @flags: any of enum rdsx_request_flag that apply to that kind
 * @to: the peer's socket, or NULL after connect(). For an operation it should be the
 *	one that owns the region, or its datagram does not sync that.
 * @token: any number; it comes back in the status
 * @data: the datagram's payload
 * @length: its size in bytes, which may be 0
 * @data_vectors: the payload in pieces, in place of @data and @length
 * @data_count: how many pieces, up to 1024
 * @cookie: for an operation, the peer's region. For RDSX_DATAGRAM, 0 or a region
 *	of this socket, which is synced for the device and whose cookie is sent along.
 * @offset: where the operation begins in the peer's region. An atomic's word
 *	must lie at a multiple of 8 in the peer's memory.
 * @local: the buffer here of a Read or Write, or the memory to lend
 * @local_length: its size in bytes, and so how many a Read or Write moves
 * @local_vectors: the buffer of a Read or Write in pieces, in place of @local and
 *	@local_length. Each has an addr, which is a pointer cast to uintptr_t, and bytes.
 * @local_count: how many pieces, up to 1024
 * @local_cookie: in place of @local, a region of this socket that holds the buffer.
 *	That saves pinning it for each Read or Write.
 * @local_offset: where the buffer begins in that region
 * @new_cookie: unless NULL, receives the cookie of the region that is lent
 * @old_value: receives the word as an atomic found it; aligned to 8 bytes
 * @add: what to add to the word
 * @nocarry_mask: for a masked add, the bits from which nothing is carried upwards
 * @compare: the value that the word must have for a swap
 * @compare_mask: for a masked swap, the bits that are compared
 * @swap: the value that it then gets
 * @swap_mask: for a masked swap, the bits that are replaced
 * @completion: with MSG_ZEROCOPY, any number; it comes back in the completion
 * @reserved: zero
 */
struct rdsx_request {
	enum rdsx_request_kind kind;
	unsigned int flags;
	const union rdsx_address *to;
	uint64_t token;

	const void *data;
	size_t length;
	const struct iovec *data_vectors;
	size_t data_count;

	rds_rdma_cookie_t cookie;
	uint64_t offset;

	void *local;
	size_t local_length;
	const struct rds_iovec *local_vectors;
	size_t local_count;
	rds_rdma_cookie_t local_cookie;
	uint64_t local_offset;
	rds_rdma_cookie_t *new_cookie;

	uint64_t *old_value;
	uint64_t add;
	uint64_t nocarry_mask;
	uint64_t compare;
	uint64_t compare_mask;
	uint64_t swap;
	uint64_t swap_mask;

	uint32_t completion;
	uint32_t reserved[7];
};

/**
 * rdsx_submit() - send a datagram, or start an operation
 * @fd: a bound socket
 * @request: what to do
 * @flags: 0, or any of MSG_DONTWAIT, MSG_MORE and MSG_ZEROCOPY
 *
 * The call returns once the request is queued. The request, its lists of pieces
 * and its payload may then be used again. But the local buffer of a Read or
 * Write, and an atomic's old_value, are the kernel's until the operation ends.
 * Set RDSX_NOTIFY to learn when that is: rdsx_collect() then brings a status.
 *
 * MSG_MORE says that another request follows at once, so the device is told of
 * both together. MSG_ZEROCOPY needs RDSX_OPTION_ZEROCOPY, and sends the payload
 * from where it is: leave it alone until rdsx_collect() brings its completion.
 *
 * Return: 0; -EINVAL if a flag does not apply to the kind, or a buffer is given
 * in two ways; or an error of sendmsg(), as rdsx(7) lists them. With
 * MSG_DONTWAIT, -EAGAIN says that the socket is full, and -ENOBUFS that the
 * destination is congested. Those two can pass, and so can -EINTR, -ETIMEDOUT,
 * -ENOMEM, -EBUSY, -ENOSPC and -ENODEV; any other comes back until the request, a
 * limit or the peer's RDS changes. After an error nothing was queued, no status
 * will come, and the socket still works.
 */
int rdsx_submit(int fd, const struct rdsx_request *request, int flags);

/**
 * rdsx_submit_batch() - submit several requests with few system calls
 * @fd: a bound socket
 * @requests: in the order in which they are to be done
 * @count: how many
 * @flags: as for rdsx_submit(), and for each of them
 *
 * It stops at the first request that fails. Submit that one again to learn why.
 * Mainline RDS refuses batches, and MSG_MORE too.
 *
 * Return: how many requests were queued, or the error of the first.
 */
int rdsx_submit_batch(int fd, const struct rdsx_request *requests, unsigned int count, int flags);

/**
 * struct rdsx_prepared - a request as the kernel takes it
 * @header: for sendmsg(). It points into this structure, which so must not move.
 * @payload: the library's own
 * @local: likewise
 * @control: likewise
 */
struct rdsx_prepared {
	struct msghdr header;
	struct iovec payload;
	struct rds_iovec local;
	uint64_t control[32];
};

/**
 * rdsx_prepare() - turn a request into a message header, for io_uring
 * @request: what to do
 * @flags: those that it will be sent with
 * @prepared: receives the header, for IORING_OP_SENDMSG
 *
 * Keep @prepared, and all that @request points to, until io_uring has completed
 * the send. The socket should have RDSX_OPTION_IO_URING.
 *
 * Return: 0, or -EINVAL or -EMSGSIZE as from rdsx_submit().
 */
int rdsx_prepare(const struct rdsx_request *request, int flags, struct rdsx_prepared *prepared);

/**
 * DOC: Receiving
 *
 * Datagrams and notifications, such as statuses, come from the same socket by
 * the same call. Each arrival is one datagram, or notifications of one kind.
 */

/**
 * enum rdsx_item_kind - what has arrived
 * @RDSX_ITEM_DATAGRAM: a datagram
 * @RDSX_ITEM_STATUSES: requests have ended
 * @RDSX_ITEM_EVENTS: regions have been written by immediate Writes
 * @RDSX_ITEM_CONGESTION: congested ports have cleared
 * @RDSX_ITEM_PEERS: peers are up, down or restarted
 * @RDSX_ITEM_COMPLETIONS: payloads that were sent with MSG_ZEROCOPY are free
 */
enum rdsx_item_kind {
	RDSX_ITEM_DATAGRAM,
	RDSX_ITEM_STATUSES,
	RDSX_ITEM_EVENTS,
	RDSX_ITEM_CONGESTION,
	RDSX_ITEM_PEERS,
	RDSX_ITEM_COMPLETIONS,
};

/* The most notifications in one arrival. */
#define RDSX_ITEM_BATCH 32

/**
 * struct rdsx_peer_news - an event of a peer
 * @address: which peer, with port 0
 * @event: RDSX_PEER_UP, RDSX_PEER_DOWN or RDSX_PEER_RESTARTED
 */
struct rdsx_peer_news {
	union rdsx_address address;
	unsigned int event;
};

/**
 * struct rdsx_arrival - a datagram, or some notifications
 * @kind: says which of the other fields are set
 * @count: how many @statuses, @events, @peers or @completions there are
 * @from: a datagram's sender
 * @length: a datagram's whole size. What did not fit the buffer is lost.
 * @cookie: the cookie that a datagram carried, or 0
 * @unread: with RDSX_OPTION_UNREAD, the payload bytes that are left to read
 * @time_ns: with RDSX_OPTION_TIMESTAMPS, when a datagram came, since the Epoch
 * @stage_ns: with RDSX_OPTION_STAGES, how long a datagram took to be begun, to be
 *	put together, and to be read
 * @uncongested: RDS_CONG_MONITOR_MASK() of each port that has cleared
 * @reserved: for later releases
 * @statuses: each has a request's token as its 64-bit user_token, and an int
 *	status: RDS_RDMA_SUCCESS or a failure; see rdsx_status_name()
 * @events: each has a region's cookie. With RDSX_EVENT_RANGE among its flags, its
 *	offset and length say which bytes were written.
 * @peers: oldest first
 * @completions: the completion field of each request
 */
struct rdsx_arrival {
	enum rdsx_item_kind kind;
	unsigned int count;
	union rdsx_address from;
	size_t length;
	rds_rdma_cookie_t cookie;
	size_t unread;
	int64_t time_ns;
	uint64_t stage_ns[3];
	uint64_t uncongested;
	uint64_t reserved[4];
	struct rds_rdma_notify statuses[RDSX_ITEM_BATCH];
	struct rdsx_region_event events[RDSX_ITEM_BATCH];
	struct rdsx_peer_news peers[RDSX_ITEM_BATCH];
	uint32_t completions[RDSX_ITEM_BATCH];
};

/**
 * rdsx_collect() - wait for the next datagram or notifications
 * @fd: a bound socket
 * @buffer: for a datagram's payload
 * @size: of @buffer, which may be 0
 * @arrival: receives what came
 * @timeout_ms: 0 does not wait
 *
 * Notifications come before datagrams, so an operation's status comes before
 * the peer's answer to it. Look at the kind of every arrival, and at all of its
 * entries.
 *
 * Return: 0; -ETIMEDOUT if nothing came; or -EINTR after a signal handler ran.
 * With no time-out, a handler that has SA_RESTART does not end the wait.
 */
int rdsx_collect(int fd, void *buffer, size_t size, struct rdsx_arrival *arrival, int timeout_ms);

/**
 * rdsx_collect_vectors() - collect into several buffers, or only look
 * @fd: a bound socket
 * @vectors: a datagram's payload fills them in order
 * @count: how many, up to 1024
 * @flags: 0, or MSG_PEEK to leave what has come for the next call
 * @arrival: receives what came
 * @timeout_ms: 0 does not wait
 *
 * Return: as rdsx_collect().
 */
int rdsx_collect_vectors(int fd, const struct iovec *vectors, size_t count, int flags,
			 struct rdsx_arrival *arrival, int timeout_ms);

/**
 * rdsx_collect_batch() - collect several arrivals with one system call
 * @fd: a bound socket
 * @buffers: one for each of @arrivals
 * @arrivals: receive what came
 * @count: how many of each there are. One call fills at most 16.
 * @timeout_ms: how long to wait for the first; 0 does not wait
 *
 * Return: how many arrivals it has filled, or an error as from rdsx_collect().
 */
int rdsx_collect_batch(int fd, const struct iovec *buffers, struct rdsx_arrival *arrivals,
		       unsigned int count, int timeout_ms);

/* The control buffer that rdsx_decode() expects. Align it as a struct cmsghdr. */
#define RDSX_CONTROL_BYTES (RDSX_ITEM_BATCH * CMSG_SPACE(sizeof(struct rds_rdma_notify)))

/**
 * rdsx_decode() - read what a receive of your own has brought, for io_uring
 * @header: as recvmsg() or IORING_OP_RECVMSG has left it. It had room for a union
 *	rdsx_address, and a control buffer of RDSX_CONTROL_BYTES.
 * @length: what that returned. Receive with MSG_TRUNC to get a datagram's whole size.
 * @arrival: receives what came
 *
 * Return: 0; -EINVAL if there are more control bytes than RDSX_CONTROL_BYTES; or
 * -EMSGSIZE if the buffer was too short for them.
 */
int rdsx_decode(const struct msghdr *header, size_t length, struct rdsx_arrival *arrival);

/**
 * rdsx_status_name() - describe a status
 * @status: RDS_RDMA_SUCCESS; RDS_RDMA_REMOTE_ERROR for a dead cookie, or a wrong
 *	range or rights; RDS_RDMA_DROPPED if all, some or none of the operation has
 *	happened; RDS_RDMA_CANCELED; or RDS_RDMA_OTHER_ERROR
 *
 * Return: a few words for people, which need not be freed.
 */
const char *rdsx_status_name(int status);

/**
 * DOC: Snapshots
 *
 * A writer publishes values into a reader's memory by silent Writes, and the
 * reader always gets a whole one. There is one writer at a time, and both sides
 * must give the same capacity.
 */

/* The largest value of a snapshot, in bytes. */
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
 *
 * Return: 0; -EMSGSIZE above RDSX_SNAPSHOT_MAX_CAPACITY, which is 120 KiB; or an
 * error of rdsx_register().
 */
int rdsx_reader_open(int fd, size_t capacity, struct rdsx_reader **reader);

/**
 * rdsx_reader_cookie() - get the cookie that the writer needs
 * @reader: the reader
 *
 * Return: the cookie. Pass it on as payload, or in a request's cookie field.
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
 *
 * Return: 0; -EMSGSIZE above RDSX_SNAPSHOT_MAX_CAPACITY; or -ENOMEM.
 */
int rdsx_writer_open(int fd, const struct rdsx_writer_config *config,
		     struct rdsx_writer **writer);

/**
 * rdsx_writer_open_to() - prepare to publish, over IPv4 or IPv6
 * @fd: as for rdsx_writer_open()
 * @to: the reader's socket
 * @config: the rest of the reader; its own address is ignored
 * @writer: receives the writer
 *
 * Return: as rdsx_writer_open().
 */
int rdsx_writer_open_to(int fd, const union rdsx_address *to,
			const struct rdsx_writer_config *config, struct rdsx_writer **writer);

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
 *
 * Return: the number that the reader will find in its struct rdsx_snapshot.
 */
uint64_t rdsx_writer_sequence(const struct rdsx_writer *writer);

/**
 * rdsx_writer_close() - free the writer, without flushing
 * @writer: the writer
 */
void rdsx_writer_close(struct rdsx_writer *writer);

/**
 * DOC: Short forms for IPv4
 *
 * These do the most common things with a struct sockaddr_in. They may be mixed
 * with the calls above, on the same socket.
 */

/**
 * rdsx_open() - open a socket and bind it to an IPv4 address
 * @local: an RDMA device's address; port 0 is replaced by the port chosen
 *
 * Return: as rdsx_socket().
 */
int rdsx_open(struct sockaddr_in *local);

/**
 * rdsx_subscribe() - connect to an IPv4 peer, and subscribe to its events
 * @fd: a bound socket
 * @peer: its port is ignored
 *
 * Return: as rdsx_connect_peer().
 */
int rdsx_subscribe(int fd, const struct sockaddr_in *peer);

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
 * rdsx_send() - send a datagram over IPv4
 * @fd: a bound socket
 * @message: the datagram
 *
 * Return: as rdsx_submit().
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
 *
 * Return: as rdsx_submit().
 */
int rdsx_send_map(int fd, const struct rdsx_message *message, void *addr,
		  size_t length, unsigned int flags, rds_rdma_cookie_t *cookie);

/**
 * rdsx_send_cookie() - sync a region for the device and send its cookie
 * @fd: the socket that owns the region
 * @message: the datagram that carries the cookie
 * @cookie: the region
 *
 * Return: as rdsx_submit().
 */
int rdsx_send_cookie(int fd, const struct rdsx_message *message,
		     rds_rdma_cookie_t cookie);

/* As RDSX_REPEATABLE, among the flags of a struct rdsx_operation. */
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
 * rdsx_post() - start a Read or a Write over IPv4
 * @fd: a bound socket
 * @message: names the peer, and follows the operation unless that is silent
 *	or immediate
 * @operation: what to move
 *
 * Return: as rdsx_submit().
 */
int rdsx_post(int fd, const struct rdsx_message *message,
	      const struct rdsx_operation *operation);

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
 * rdsx_receive() - wait for the next datagram or notification over IPv4
 * @fd: a bound socket
 * @buffer: for a datagram's payload
 * @size: of @buffer
 * @item: receives what came
 * @timeout_ms: 0 does not wait
 *
 * The ranges of region events and the numbers of completions need rdsx_collect().
 *
 * Return: 0, -ETIMEDOUT if nothing came, or -EINTR after a signal handler ran.
 */
int rdsx_receive(int fd, void *buffer, size_t size, struct rdsx_item *item,
		 int timeout_ms);

#ifdef __cplusplus
}
#endif

#endif
