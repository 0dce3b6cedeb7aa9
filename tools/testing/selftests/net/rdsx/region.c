// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>
#include <unistd.h>

#include "host.h"
#include "pair.h"
#include "region.h"

/* The rest of its first and last pages holds the BLANK pattern. */
struct region new_region(struct link link, size_t page_offset, size_t length)
{
	__u8 *pages = new_pages(page_offset + length + PAGE);
	struct region region = { link, pages + page_offset, length, 0 };

	fill(pages, 0, page_offset, BLANK);
	fill(region.data, 0, length, pair.b ? ORIGINAL : BLANK);
	fill(region.data + length, 0, PAGE, BLANK);
	return region;
}

static struct rds_get_mr_args mr_args(const struct region *region, __u64 flags,
				      rds_rdma_cookie_t *cookie)
{
	return (struct rds_get_mr_args){
		.vec = { (uintptr_t)region->data, region->length },
		.cookie_addr = (uintptr_t)cookie,
		.flags = flags,
	};
}

static int send_note_with(const struct link *link, int type, const void *body,
			  size_t length, int send_flags)
{
	struct message message;

	note_init(&message, link);
	message_add(&message, type, body, length);
	return sendmsg(link->fd, &message.header, send_flags) < 0 ? -1 : 0;
}

int try_map(const struct region *region, __u64 flags, rds_rdma_cookie_t *cookie,
	    int send_flags)
{
	struct rds_get_mr_args args = mr_args(region, flags, cookie);

	return send_note_with(&region->link, RDS_CMSG_RDMA_MAP, &args,
			      sizeof(args), send_flags);
}

/* @flags are RDSX_REGION_* for BY_REGISTER, otherwise RDS_RDMA_*. */
int try_register(const struct region *region, enum registration how,
		 __u64 flags, rds_rdma_cookie_t *cookie)
{
	struct rds_get_mr_args classic = mr_args(region, flags, cookie);
	struct rds_get_mr_for_dest_args for_dest = {
		.vec = classic.vec, .cookie_addr = classic.cookie_addr, .flags = flags,
	};
	struct rdsx_region_args extended = {
		classic.vec.addr, classic.vec.bytes, classic.cookie_addr, flags, {},
	};
	int fd = region->link.fd;

	switch (how) {
	case BY_MAP:
		return try_map(region, flags, cookie, 0);
	case BY_GET_MR:
		return setsockopt(fd, SOL_RDS, RDS_GET_MR, &classic, sizeof(classic));
	case BY_GET_MR_FOR_DEST:
		memcpy(&for_dest.dest_addr, &region->link.peer, sizeof(region->link.peer));
		return setsockopt(fd, SOL_RDS, RDS_GET_MR_FOR_DEST, &for_dest, sizeof(for_dest));
	default:
		return setsockopt(fd, SOL_RDS, RDSX_SO_REGISTER, &extended, sizeof(extended));
	}
}

int try_free(const struct region *region, __u64 flags)
{
	struct rds_free_mr_args args = { region->cookie, flags };

	return setsockopt(region->link.fd, SOL_RDS, RDS_FREE_MR, &args, sizeof(args));
}

int try_sync(const struct region *region, size_t offset, size_t length,
	     unsigned int direction)
{
	struct rdsx_sync_args args = { region->cookie, offset, length, direction, {} };

	return setsockopt(region->link.fd, SOL_RDS, RDSX_SO_SYNC, &args, sizeof(args));
}

int try_hand_over(const struct region *region)
{
	return send_note_with(&region->link, RDS_CMSG_RDMA_DEST, &region->cookie,
			      sizeof(region->cookie), 0);
}

/* Asks for a status, whose token is @offset. */
struct rds_rdma_args operation(const struct region *region, size_t offset,
			       const struct rds_iovec *local, size_t count,
			       __u64 flags)
{
	struct rds_rdma_args args = {
		.cookie = region->cookie,
		.remote_vec.addr = offset,
		.local_vec_addr = (uintptr_t)local,
		.nr_local = count,
		.flags = flags | RDS_RDMA_NOTIFY_ME,
		.user_token = offset,
	};

	for (size_t i = 0; i < count; i++)
		args.remote_vec.bytes += local[i].bytes;
	return args;
}

static bool has_note(__u64 flags)
{
	return !(flags & (RDS_RDMA_SILENT | IMMEDIATE));
}

int try_post(const struct link *link, struct rds_rdma_args args, int send_flags)
{
	struct rdsx_rdma_options options = { .flags = RDSX_RDMA_IMMEDIATE };
	struct message message;

	note_init(&message, link);
	if (!has_note(args.flags))
		message.payload.iov_len = 0;
	if (args.flags & IMMEDIATE)
		message_add(&message, RDSX_CMSG_RDMA_OPTIONS, &options, sizeof(options));
	args.flags &= ~IMMEDIATE;
	message_add(&message, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
	return sendmsg(link->fd, &message.header, send_flags) < 0 ? -1 : 0;
}

static struct rds_iovec part_of(const struct region *region, size_t offset,
				size_t length)
{
	return (struct rds_iovec){ (uintptr_t)region->data + offset, length };
}

/* Between the same offsets of the local buffer and of the region. */
int try_transfer(const struct region *region, size_t offset, size_t length,
		 __u64 flags, int send_flags)
{
	struct rds_iovec local = part_of(region, offset, length);

	return try_post(&region->link, operation(region, offset, &local, 1, flags),
			send_flags);
}

/* As try_transfer(), but the local buffer is the region @local. */
int try_from_region(const struct region *region, rds_rdma_cookie_t local,
		    size_t offset, size_t length, __u64 flags)
{
	struct rdsx_rdma_options options = { local, RDSX_RDMA_LOCAL_REGION, {} };
	struct rds_iovec range = { offset, length };
	struct rds_rdma_args args = operation(region, offset, &range, 1, flags);
	struct message message;

	note_init(&message, &region->link);
	message_add(&message, RDSX_CMSG_RDMA_OPTIONS, &options, sizeof(options));
	message_add(&message, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
	return sendmsg(region->link.fd, &message.header, 0) < 0 ? -1 : 0;
}

void expect_status(const struct link *link, __u64 token, int status)
{
	struct rds_rdma_notify notify = take(link, STATUS).notify;

	CHECK_EQ(notify.status, status);
	CHECK_EQ(notify.user_token, token);
}

/* An iWARP initiator may learn only that the connection has ended. */
void expect_access_error(const struct link *link)
{
	int status = take(link, STATUS).notify.status;

	if (is_iwarp(link))
		CHECK(status != RDS_RDMA_SUCCESS);
	else
		CHECK_EQ(status, names_refused_request(link) ? RDS_RDMA_REMOTE_ERROR :
							       RDS_RDMA_DROPPED);
}

/*
 * Odd sizes at odd addresses, each in a page of its own, that together hold
 * the WRITTEN pattern. Returns their sum.
 */
size_t spread_iovecs(struct rds_iovec *local, size_t count)
{
	__u8 *pages = new_pages(count * PAGE);
	size_t total = 0;

	for (size_t i = 0; i < count; i++) {
		__u8 *data = pages + i * PAGE + (i * 53 % 2048 | 1);

		local[i] = (struct rds_iovec){ (uintptr_t)data, i * 29 % 300 | 1 };
		fill(data, total, local[i].bytes, WRITTEN);
		total += local[i].bytes;
	}
	return total;
}

void verify_iovecs(const struct rds_iovec *local, size_t count, unsigned int seed)
{
	for (size_t i = 0, position = 0; i < count; position += local[i++].bytes)
		verify((__u8 *)(uintptr_t)local[i].addr, position, local[i].bytes, seed);
}

/* Asks for a status, whose token is @offset. The operands are left zero. */
struct rds_atomic_args atomic_on(const struct region *region, size_t offset,
				 __u64 *old, __u64 flags)
{
	return (struct rds_atomic_args){
		.cookie = region->cookie,
		.local_addr = (uintptr_t)old,
		.remote_addr = offset,
		.m_cswp = {},
		.flags = flags | RDS_RDMA_NOTIFY_ME,
		.user_token = offset,
	};
}

int try_atomic(const struct link *link, int type, const struct rds_atomic_args *args)
{
	struct message message;

	note_init(&message, link);
	if (!has_note(args->flags))
		message.payload.iov_len = 0;
	message_add(&message, type, args, sizeof(*args));
	return sendmsg(link->fd, &message.header, 0) < 0 ? -1 : 0;
}

/* One message, so both are posted together, the Write to the start of @region first. */
ssize_t try_write_and_add(const struct region *region, size_t length,
			  const struct rds_atomic_args *add)
{
	struct rds_iovec local = { (uintptr_t)region->data, length };
	struct rds_rdma_args write = operation(region, 0, &local, 1, WRITE);
	struct message message;

	note_init(&message, &region->link);
	message_add(&message, RDS_CMSG_RDMA_ARGS, &write, sizeof(write));
	message_add(&message, RDS_CMSG_ATOMIC_FADD, add, sizeof(*add));
	return sendmsg(region->link.fd, &message.header, 0);
}

/* The largest operation, or the largest region if side b's device ends there. */
size_t long_length(void)
{
	struct link link = bound_link(pair.local);
	size_t most = (size_t)link.device.max_region_pages * PAGE;

	CHECK(!close(link.fd));
	return value_of(pair.b, pair.rdsx && most < MIB ? most : MIB);
}

/* Registers on side b and gives side a the cookie, with no further sync. */
void publish(struct region *region, enum registration how, __u64 flags)
{
	if (pair.b)
		CHECK(!try_register(region, how, flags, &region->cookie));
	region->cookie = value_of(pair.b, region->cookie);
	if (pair.a && how == BY_MAP)
		CHECK_EQ(take_note(&region->link).cookie, region->cookie);
	meet();
}

/* A page-aligned region on sockets of its own, with the connection up. */
struct region offer(size_t length, enum registration how, __u64 flags)
{
	struct region region = new_region(connected_link(), 0, length);

	publish(&region, how, flags);
	return region;
}

/* The same through RDSX_SO_REGISTER; skips unless both sides run rdsx. */
struct region rdsx_offer(size_t length, __u64 flags)
{
	need_rdsx_pair();
	return offer(length, BY_REGISTER, flags);
}

void hand_over(const struct region *region)
{
	if (pair.b)
		CHECK(!try_hand_over(region));
	else
		CHECK_EQ(take_note(&region->link).cookie, region->cookie);
	meet();
}

/* Mainline keeps a region, and cannot reconnect, unless told to invalidate. */
void release(const struct region *region)
{
	if (pair.b)
		CHECK(!try_free(region, pair.rdsx ? 0 : RDS_RDMA_INVALIDATE));
	meet();
}

void sync_range(const struct region *region, size_t offset, size_t length,
		unsigned int direction)
{
	if (pair.b)
		CHECK(!try_sync(region, offset, length, direction));
	meet();
}

/* Waits for success on side a and for the message, if there is one, on b. */
void run(const struct link *link, struct rds_rdma_args args)
{
	meet();
	if (pair.a) {
		CHECK(!try_post(link, args, 0));
		expect_status(link, args.user_token, RDS_RDMA_SUCCESS);
	} else if (has_note(args.flags)) {
		take_note(link);
	}
	meet();
}

void write_range(const struct region *region, size_t offset, size_t length,
		 unsigned int seed, __u64 flags)
{
	struct rds_iovec local = part_of(region, offset, length);

	if (pair.a)
		fill(region->data + offset, offset, length, seed);
	run(&region->link, operation(region, offset, &local, 1, flags));
}

/* Checks that the Read brings the pattern of @seed. */
void read_range(const struct region *region, size_t offset, size_t length,
		unsigned int seed, __u64 flags)
{
	struct rds_iovec local = part_of(region, offset, length);

	if (pair.a)
		fill(region->data + offset, offset, length, BLANK);
	run(&region->link, operation(region, offset, &local, 1, flags));
	if (pair.a)
		verify(region->data + offset, offset, length, seed);
}

/* The operation fails, its message never arrives, and the connection recovers. */
void expect_refused(const struct region *region, size_t offset, size_t length,
		    __u64 flags)
{
	struct region stranger = *region;

	meet();
	if (pair.a) {
		/* After a refusal, a socket's next operation would not reach the device. */
		stranger.link = bound_link(region->link.self.sin_addr);
		stranger.link.peer = region->link.peer;
		CHECK(!try_transfer(&stranger, offset, length, flags, 0));
		/* A Read is repeated, so the target names it where the device does not. */
		if (!(flags & WRITE) && !is_iwarp(&stranger.link))
			CHECK_EQ(take(&stranger.link, STATUS).notify.status, RDS_RDMA_REMOTE_ERROR);
		else
			expect_access_error(&stranger.link);
		close(stranger.link.fd);
	}
	round_trip(&region->link);
}

/*
 * On bounce buffers a live key changes nothing that the target can see, so
 * only the status tells. Silent, or the message might itself kill the key.
 */
void expect_dead(const struct region *region)
{
	expect_refused(region, 0, 16, SILENT_WRITE);
}

void expect_event(const struct region *region)
{
	if (pair.b) {
		CHECK_EQ(poll_link(&region->link, POLLIN, WAIT_SECONDS * 1000), POLLIN);
		CHECK_EQ(take(&region->link, REGION_EVENT).event.cookie, region->cookie);
	}
	meet();
}

/* Returns when a new connection has carried datagrams on @link. */
void break_connection(const struct link *link)
{
	meet();
	if (leading_rdsx_side())
		reset_connection();
	round_trip(link);
}

void need_atomics(const struct link *link)
{
	skip_unless(link->device.flags & (RDSX_DEVICE_ATOMICS | RDSX_DEVICE_PEER_ATOMICS),
		    "a device with atomics, or this module at both ends");
}

void need_adapter_atomics(const struct link *link)
{
	skip_unless(link->device.flags & RDSX_DEVICE_ATOMICS, "an adapter that does atomics");
}

void target_sees(const struct region *region, size_t offset, size_t length,
		 unsigned int seed)
{
	if (pair.b)
		verify(region->data + offset, offset, length, seed);
}

void target_edits(const struct region *region, size_t offset, size_t length)
{
	if (pair.b)
		fill(region->data + offset, offset, length, EDITED);
}
