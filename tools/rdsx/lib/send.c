// SPDX-License-Identifier: GPL-2.0-only
/* Requests, as sendmsg() takes them. */
#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "../librdsx.h"

/* How many requests one system call takes. Each needs its room on the stack. */
#define SEND_BATCH	32

/* The flags that the kernel takes as they are. */
static_assert(RDSX_FENCE == RDS_RDMA_FENCE && RDSX_NOTIFY == RDS_RDMA_NOTIFY_ME &&
	      RDSX_INVALIDATE == RDS_RDMA_INVALIDATE && RDSX_USE_ONCE == RDS_RDMA_USE_ONCE &&
	      RDSX_SILENT == RDS_RDMA_SILENT && RDSX_REMOTE_COMPLETE == RDSX_RDMA_REMOTE_COMPLETE,
	      "a request's flags are the kernel's");
#define LOAN_FLAGS	(RDSX_INVALIDATE | RDSX_USE_ONCE)
#define ATOMIC_FLAGS	(RDSX_FENCE | RDSX_NOTIFY | RDSX_SILENT)
#define READ_FLAGS	(ATOMIC_FLAGS | RDSX_REMOTE_COMPLETE)

static void add_control(struct rdsx_prepared *prepared, int type, const void *body, size_t size)
{
	struct cmsghdr header = {
		.cmsg_len = CMSG_LEN(size),
		.cmsg_level = SOL_RDS,
		.cmsg_type = type,
	};
	char *at = (char *)prepared->control + prepared->header.msg_controllen;

	memcpy(at, &header, sizeof(header));
	memcpy(at + CMSG_LEN(0), body, size);
	memset(at + CMSG_LEN(size), 0, CMSG_SPACE(size) - CMSG_LEN(size));
	prepared->header.msg_control = prepared->control;
	prepared->header.msg_controllen += CMSG_SPACE(size);
}

static void add_send_status(const struct rdsx_request *request, struct rdsx_prepared *prepared)
{
	struct rdsx_send_args args = { request->token, RDSX_SEND_NOTIFY_ME };

	if (request->flags & RDSX_NOTIFY)
		add_control(prepared, RDSX_CMSG_SEND_STATUS, &args, sizeof(args));
}

static int add_datagram(const struct rdsx_request *request, struct rdsx_prepared *prepared)
{
	if (request->cookie)
		add_control(prepared, RDS_CMSG_RDMA_DEST, &request->cookie,
			    sizeof(request->cookie));
	add_send_status(request, prepared);
	return 0;
}

static int add_loan(const struct rdsx_request *request, struct rdsx_prepared *prepared)
{
	struct rds_get_mr_args args = {
		.vec = { (uintptr_t)request->local, request->local_length },
		.cookie_addr = (uintptr_t)request->new_cookie,
		.flags = request->flags & LOAN_FLAGS,
	};

	if (request->cookie || request->local_count || request->local_cookie)
		return -EINVAL;
	add_control(prepared, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	add_send_status(request, prepared);
	return 0;
}

static int describe_local_buffer(const struct rdsx_request *request,
				 struct rdsx_prepared *prepared, struct rds_rdma_args *args)
{
	const struct rds_iovec *vectors = &prepared->local;

	if (request->local_count > IOV_MAX)
		return -EMSGSIZE;
	if (!!request->local + !!request->local_count + !!request->local_cookie > 1 ||
	    (request->local_offset && !request->local_cookie))
		return -EINVAL;

	prepared->local.addr = request->local_offset + (uintptr_t)request->local;
	prepared->local.bytes = request->local_length;
	if (request->local_count)
		vectors = request->local_vectors;
	args->local_vec_addr = (uintptr_t)vectors;
	args->nr_local = request->local_count ?: 1;
	for (size_t i = 0; i < args->nr_local; i++)
		args->remote_vec.bytes += vectors[i].bytes;
	return 0;
}

static int add_transfer(const struct rdsx_request *request, struct rdsx_prepared *prepared)
{
	struct rds_rdma_args args = {
		.cookie = request->cookie,
		.remote_vec.addr = request->offset,
		.flags = (request->flags & READ_FLAGS) |
			 (request->kind == RDSX_WRITE ? RDS_RDMA_READWRITE : 0),
		.user_token = request->token,
	};
	struct rdsx_rdma_options options = {
		.local_cookie = request->local_cookie,
		.flags = (request->flags & RDSX_IMMEDIATE ? RDSX_RDMA_IMMEDIATE : 0) |
			 (request->flags & RDSX_REPEATABLE ? RDSX_RDMA_REPEATABLE : 0) |
			 (request->local_cookie ? RDSX_RDMA_LOCAL_REGION : 0),
	};
	int err = describe_local_buffer(request, prepared, &args);

	if (err)
		return err;
	add_control(prepared, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
	/* Mainline refuses this control message, so it goes only when it is needed. */
	if (options.flags)
		add_control(prepared, RDSX_CMSG_RDMA_OPTIONS, &options, sizeof(options));
	return 0;
}

static int add_atomic(const struct rdsx_request *request, struct rdsx_prepared *prepared)
{
	bool adds = request->kind == RDSX_FETCH_ADD || request->kind == RDSX_MASKED_FETCH_ADD;
	bool masked = request->kind == RDSX_MASKED_FETCH_ADD ||
		      request->kind == RDSX_MASKED_COMPARE_SWAP;
	int type = adds ? masked ? RDS_CMSG_MASKED_ATOMIC_FADD : RDS_CMSG_ATOMIC_FADD :
			  masked ? RDS_CMSG_MASKED_ATOMIC_CSWP : RDS_CMSG_ATOMIC_CSWP;
	/* The plain forms have their operands where the masked ones do. */
	struct rds_atomic_args args = {
		.cookie = request->cookie,
		.local_addr = (uintptr_t)request->old_value,
		.remote_addr = request->offset,
		.m_cswp = {
			request->compare, request->swap, request->compare_mask, request->swap_mask,
		},
		.flags = request->flags,
		.user_token = request->token,
	};

	/* A plain atomic would ignore them, and change bits that were to be kept. */
	if (!masked && (request->nocarry_mask || request->compare_mask || request->swap_mask))
		return -EINVAL;
	if (adds) {
		args.m_fadd.add = request->add;
		args.m_fadd.nocarry_mask = request->nocarry_mask;
	}
	add_control(prepared, type, &args, sizeof(args));
	return 0;
}

static const struct {
	int (*add)(const struct rdsx_request *request, struct rdsx_prepared *prepared);
	unsigned int flags;
} kinds[] = {
	[RDSX_DATAGRAM] = { add_datagram, RDSX_NOTIFY },
	[RDSX_LEND] = { add_loan, RDSX_NOTIFY | LOAN_FLAGS },
	[RDSX_READ] = { add_transfer, READ_FLAGS },
	[RDSX_WRITE] = { add_transfer, READ_FLAGS | RDSX_IMMEDIATE | RDSX_REPEATABLE },
	[RDSX_FETCH_ADD] = { add_atomic, ATOMIC_FLAGS },
	[RDSX_COMPARE_SWAP] = { add_atomic, ATOMIC_FLAGS },
	[RDSX_MASKED_FETCH_ADD] = { add_atomic, ATOMIC_FLAGS },
	[RDSX_MASKED_COMPARE_SWAP] = { add_atomic, ATOMIC_FLAGS },
};

static bool is_well_formed(const struct rdsx_request *request)
{
	static const struct rdsx_request zero;

	/* A Read whose kind was forgotten must not pass for a datagram. */
	return (size_t)request->kind < sizeof(kinds) / sizeof(*kinds) &&
	       !(request->flags & ~kinds[request->kind].flags) &&
	       !(request->kind == RDSX_DATAGRAM &&
		 (request->local_length || request->local_count || request->old_value)) &&
	       !(request->data_count && request->length) &&
	       !memcmp(request->reserved, zero.reserved, sizeof(zero.reserved));
}

int rdsx_prepare(const struct rdsx_request *request, int flags, struct rdsx_prepared *prepared)
{
	if (!is_well_formed(request))
		return -EINVAL;
	prepared->payload = (struct iovec){ (void *)request->data, request->length };
	prepared->header = (struct msghdr){
		.msg_name = (void *)request->to,
		.msg_namelen = request->to ? rdsx_address_size(request->to) : 0,
		.msg_iov = request->data_count ? (void *)request->data_vectors : &prepared->payload,
		.msg_iovlen = request->data_count ?: 1,
	};
	if (flags & MSG_ZEROCOPY)
		add_control(prepared, RDS_CMSG_ZCOPY_COOKIE, &request->completion,
			    sizeof(request->completion));
	return kinds[request->kind].add(request, prepared);
}

int rdsx_submit(int fd, const struct rdsx_request *request, int flags)
{
	struct rdsx_prepared prepared;
	int err = rdsx_prepare(request, flags, &prepared);

	if (err)
		return err;
	return sendmsg(fd, &prepared.header, flags) < 0 ? -errno : 0;
}

/* As rdsx_submit_batch(), for no more than SEND_BATCH. */
static int submit_some(int fd, const struct rdsx_request *requests, unsigned int count, int flags)
{
	struct rdsx_prepared prepared[SEND_BATCH];
	struct mmsghdr headers[SEND_BATCH];
	unsigned int ready;
	int result = 0;

	for (ready = 0; ready < count && ready < SEND_BATCH; ready++) {
		result = rdsx_prepare(&requests[ready], flags, &prepared[ready]);
		if (result)
			break;
		headers[ready].msg_hdr = prepared[ready].header;
	}
	if (!ready)
		return result;
	result = sendmmsg(fd, headers, ready, flags);
	return result < 0 ? -errno : result;
}

int rdsx_submit_batch(int fd, const struct rdsx_request *requests, unsigned int count, int flags)
{
	unsigned int done = 0;
	int taken;

	if (count > INT_MAX)
		return -EMSGSIZE;
	do {
		taken = submit_some(fd, requests + done, count - done, flags);
		if (taken < 0)
			return done ? (int)done : taken;
		done += taken;
	} while (taken == SEND_BATCH);
	return done;
}
