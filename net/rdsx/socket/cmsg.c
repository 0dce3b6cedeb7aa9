// SPDX-License-Identifier: GPL-2.0-only
/* The control messages of sendmsg(): operations, cookies and statuses. */

#include <linux/uio.h>

#include "base/stats.h"
#include "port/budget.h"
#include "port/regions.h"
#include "socket/cmsg.h"
#include "verbs/own_atomic.h"

static size_t body_len(const struct cmsghdr *cmsg)
{
	return cmsg->cmsg_len - CMSG_LEN(0);
}

static int copy_cmsg_once(void *to, size_t size, bool *seen, const struct cmsghdr *cmsg)
{
	if (*seen || body_len(cmsg) < size)
		return -EINVAL;
	memcpy(to, CMSG_DATA(cmsg), size);
	*seen = true;
	return 0;
}

static int parse_options(struct rdsx_cmsgs *cmsgs, const struct cmsghdr *cmsg)
{
	const size_t used = offsetof(struct rdsx_rdma_options, reserved);

	if (copy_cmsg_once(&cmsgs->options, sizeof(cmsgs->options), &cmsgs->has_options, cmsg) ||
	    cmsgs->options.flags & ~(RDSX_RDMA_IMMEDIATE | RDSX_RDMA_LOCAL_REGION |
				     RDSX_RDMA_REPEATABLE) ||
	    memchr_inv(CMSG_DATA(cmsg) + used, 0, body_len(cmsg) - used))
		return -EINVAL;
	return 0;
}

static int parse_oracle_atomic(struct rdsx_cmsgs *cmsgs, const struct cmsghdr *cmsg)
{
	struct rds_atomic_args *args = &cmsgs->atomic;
	struct rds_atomic_args_oracle given;

	if (copy_cmsg_once(&given, sizeof(given), &cmsgs->has_atomic, cmsg))
		return -EINVAL;
	*args = (struct rds_atomic_args) {
		.cookie = given.cookie,
		.local_addr = given.local_addr,
		.remote_addr = given.remote_addr,
		.flags = given.flags,
		.user_token = given.user_token,
	};
	if (cmsg->cmsg_type == RDS_CMSG_ATOMIC_CSWP) {
		args->compare = given.compare;
		args->swap = given.swap_or_add;
		return 0;
	}
	args->add = given.swap_or_add;
	return cmsg->cmsg_type == RDS_CMSG_ATOMIC_FADD && !given.compare ? 0 : -EINVAL;
}

static int parse_cmsg(struct rdsx_cmsgs *cmsgs, const struct cmsghdr *cmsg)
{
	switch (cmsg->cmsg_type) {
	case RDS_CMSG_RDMA_ARGS:
		return copy_cmsg_once(&cmsgs->rdma, sizeof(cmsgs->rdma), &cmsgs->has_rdma, cmsg);
	case RDS_CMSG_RDMA_DEST:
		return copy_cmsg_once(&cmsgs->dest, sizeof(cmsgs->dest), &cmsgs->has_dest, cmsg);
	case RDS_CMSG_RDMA_MAP:
		return copy_cmsg_once(&cmsgs->map, sizeof(cmsgs->map), &cmsgs->has_map, cmsg);
	case RDS_CMSG_ATOMIC_FADD:
	case RDS_CMSG_ATOMIC_CSWP:
	case RDS_CMSG_MASKED_ATOMIC_FADD:
	case RDS_CMSG_MASKED_ATOMIC_CSWP:
		cmsgs->atomic_type = cmsg->cmsg_type;
		if (body_len(cmsg) == sizeof(struct rds_atomic_args_oracle))
			return parse_oracle_atomic(cmsgs, cmsg);
		return copy_cmsg_once(&cmsgs->atomic, sizeof(cmsgs->atomic), &cmsgs->has_atomic,
				      cmsg);
	case RDSX_CMSG_RDMA_OPTIONS:
		return parse_options(cmsgs, cmsg);
	case RDSX_CMSG_SEND_STATUS:
		return copy_cmsg_once(&cmsgs->status, sizeof(cmsgs->status), &cmsgs->has_status,
				      cmsg);
	case RDS_CMSG_ZCOPY_COOKIE:
		return copy_cmsg_once(&cmsgs->zcopy_cookie, sizeof(cmsgs->zcopy_cookie),
				      &cmsgs->has_zcopy, cmsg);
	default:
		return -EINVAL;
	}
}

static int check_rdma(const struct rdsx_cmsgs *cmsgs, size_t len)
{
	const struct rds_rdma_args *args = &cmsgs->rdma;

	if (args->remote_vec.bytes > RDSX_MAX_TRANSFER ||
	    args->nr_local > UIO_MAXIOV)
		return -EMSGSIZE;
	if (cmsgs->options.flags & RDSX_RDMA_LOCAL_REGION ? args->nr_local != 1 :
	    !args->nr_local || cmsgs->options.local_cookie)
		return -EINVAL;
	if (cmsgs->options.flags & RDSX_RDMA_IMMEDIATE &&
	    (len || cmsgs->has_atomic || !(args->flags & RDS_RDMA_READWRITE)))
		return -EINVAL;
	if (cmsgs->options.flags & RDSX_RDMA_REPEATABLE && !(args->flags & RDS_RDMA_READWRITE))
		return -EINVAL;
	return 0;
}

/* Checks all that needs no user memory. @cmsgs is zeroed. @len is that of the payload. */
int rdsx_cmsgs_parse(struct rdsx_cmsgs *cmsgs, struct msghdr *msg, size_t len)
{
	struct cmsghdr *cmsg;
	int err;

	for_each_cmsghdr(cmsg, msg) {
		if (!CMSG_OK(msg, cmsg))
			return -EINVAL;
		err = cmsg->cmsg_level == SOL_RDS ? parse_cmsg(cmsgs, cmsg) : 0;
		if (err)
			return err;
	}

	/* A header has room for a cookie or for an operation. */
	if (cmsgs->has_map + cmsgs->has_dest +
	    (cmsgs->has_rdma || cmsgs->has_atomic) > 1)
		return -EINVAL;
	if (cmsgs->has_status && (cmsgs->has_rdma || cmsgs->has_atomic))
		return -EINVAL;
	if (cmsgs->has_zcopy && !(msg->msg_flags & MSG_ZEROCOPY))
		return -EINVAL;
	if (cmsgs->has_rdma)
		return check_rdma(cmsgs, len);
	return cmsgs->has_options ? -EINVAL : 0;
}

/* Leaves *@notice alone if nobody wants to hear of any outcome. */
static int prepare_notice(struct rdsx_sock *rs, struct rdsx_notice **notice,
			  u64 token, bool always)
{
	if (!always && !READ_ONCE(rs->report_errors))
		return 0;
	*notice = kzalloc(sizeof(**notice), GFP_KERNEL_ACCOUNT);
	if (!*notice)
		return -ENOMEM;
	(*notice)->token = token;
	(*notice)->failure_only = !always;
	return 0;
}

/* Takes over @op, which may be an error, and aims it. */
static int attach_op(struct rdsx_sock *rs, struct rdsx_attachment *attachment,
		     struct rdsx_op *op, u64 cookie, u64 offset, u64 flags, u64 token)
{
	if (IS_ERR(op))
		return PTR_ERR(op);
	rdsx_op_aim(op, cookie, offset);
	attachment->op = op;
	return prepare_notice(rs, &attachment->notice, token,
			      flags & RDS_RDMA_NOTIFY_ME);
}

static bool vectors_fit(const struct rds_iovec *iov, unsigned int count, u64 room)
{
	for (; count--; iov++) {
		if (!iov->bytes || iov->bytes > room ||
		    iov->addr + iov->bytes < iov->addr)
			return false;
		room -= iov->bytes;
	}
	return true;
}

static int attach_transfer(struct rdsx_sock *rs, struct rdsx_device *device,
			   const struct rdsx_cmsgs *cmsgs,
			   struct rdsx_attachment *attachment)
{
	const struct rds_rdma_args *args = &cmsgs->rdma;
	enum rdsx_op_kind kind = args->flags & RDS_RDMA_READWRITE ?
				 RDSX_OP_WRITE : RDSX_OP_READ;
	const void __user *vectors = u64_to_user_ptr(args->local_vec_addr);
	struct rds_iovec only, *iov = &only;
	struct rdsx_op *op;

	if (args->nr_local > 1)
		iov = vmemdup_user(vectors, args->nr_local * sizeof(*iov));
	else if (copy_from_user(&only, vectors, sizeof(only)))
		return -EFAULT;
	if (IS_ERR(iov))
		return PTR_ERR(iov);
	if (!vectors_fit(iov, args->nr_local, args->remote_vec.bytes))
		op = ERR_PTR(-EINVAL);
	else if (cmsgs->options.flags & RDSX_RDMA_LOCAL_REGION)
		op = rdsx_port_borrow_region(&rs->port, cmsgs->options.local_cookie,
					     kind, iov);
	else
		op = rdsx_op_create(device, kind, iov, args->nr_local, &rs->port.spare_op);
	if (iov != &only)
		kvfree(iov);

	return attach_op(rs, attachment, op, args->cookie, args->remote_vec.addr,
			 args->flags, args->user_token);
}

static struct rdsx_operands operands_of(const struct rdsx_cmsgs *cmsgs)
{
	const struct rds_atomic_args *args = &cmsgs->atomic;

	switch (cmsgs->atomic_type) {
	case RDS_CMSG_ATOMIC_FADD:
		return (struct rdsx_operands) { .compare_add = args->add };
	case RDS_CMSG_MASKED_ATOMIC_FADD:
		return (struct rdsx_operands) {
			.compare_add = args->add,
			.compare_add_mask = args->nocarry_mask,
		};
	case RDS_CMSG_ATOMIC_CSWP:
		return (struct rdsx_operands) { true, args->compare, U64_MAX, args->swap, U64_MAX };
	default:
		return (struct rdsx_operands) {
			true, args->compare, args->compare_mask, args->swap, args->swap_mask,
		};
	}
}

/* The slow half of rdsx_cmsgs_features(). A device that is gone is told of later. */
u8 __rdsx_cmsgs_features(struct rdsx_port *port, const struct rdsx_cmsgs *cmsgs)
{
	struct rdsx_device *device = rdsx_port_device(port, NULL);
	struct rdsx_operands operands = operands_of(cmsgs);
	bool posts;

	if (IS_ERR(device))
		return 0;
	posts = rdsx_device_posts_atomic(device, &operands);
	rdsx_device_put(device);
	return posts ? 0 : RDSX_FEATURE_CALLS;
}

static int attach_atomic(struct rdsx_sock *rs, struct rdsx_device *device,
			 const struct rdsx_cmsgs *cmsgs,
			 struct rdsx_attachment *attachment)
{
	const struct rds_atomic_args *args = &cmsgs->atomic;
	struct rds_iovec result = { args->local_addr, sizeof(u64) };
	struct rdsx_op *op;

	if (!IS_ALIGNED(args->local_addr, sizeof(u64)))
		return -EFAULT;
	if (!IS_ALIGNED(rdsx_cookie_offset(args->cookie) + args->remote_addr,
			sizeof(u64)))
		return -EINVAL;

	op = rdsx_op_create(device, RDSX_OP_ATOMIC, &result, 1, &rs->port.spare_op);
	if (!IS_ERR(op)) {
		op->operands = operands_of(cmsgs);
		op->awaits_writes = READ_ONCE(rs->repeats_writes);
	}
	return attach_op(rs, attachment, op, args->cookie, args->remote_addr,
			 args->flags, args->user_token);
}

/*
 * Programs follow silent Writes by one with a message, and count on the target
 * to sync them all. So the messages of a socket that does so say that.
 */
static void note_silent_write(struct rdsx_sock *rs, const struct rdsx_op *op)
{
	u64 mark, old;

	if (!op || op->kind == RDSX_OP_READ)
		return;
	mark = RDSX_SILENT_ONE_KEY | op->key;
	old = atomic64_read(&rs->silent_key) ?:
	      atomic64_cmpxchg(&rs->silent_key, 0, mark);
	if (old && old != mark && old != RDSX_SILENT_ANY_KEY)
		atomic64_set(&rs->silent_key, RDSX_SILENT_ANY_KEY);
}

static struct rdsx_access access_of(struct rdsx_sock *rs, const struct rdsx_op *op)
{
	struct rdsx_access access = { .key = op->key, .addr = op->remote_addr,
				      .len = op->len };
	u64 silent = atomic64_read(&rs->silent_key);

	if (op->kind == RDSX_OP_ATOMIC)
		access.kind = RDSX_ACCESS_ATOMIC;
	else if (silent == (RDSX_SILENT_ONE_KEY | op->key) ||
		 silent == RDSX_SILENT_ANY_KEY)
		access.kind = RDSX_ACCESS_AFTER_SILENT;
	else
		access.kind = op->kind == RDSX_OP_WRITE ? RDSX_ACCESS_WRITE :
							  RDSX_ACCESS_READ;
	if (access.kind == RDSX_ACCESS_AFTER_SILENT && op->kind == RDSX_OP_READ)
		access.len = 0;
	return access;
}

/* Decides how the target hears of the operations. */
static void plan_announcement(struct rdsx_sock *rs, const struct rdsx_cmsgs *cmsgs,
			      struct rdsx_message *message)
{
	const struct rdsx_op *transfer = message->attached[0].op;
	const struct rdsx_op *atomic = message->attached[1].op;

	message->immediate = cmsgs->options.flags & RDSX_RDMA_IMMEDIATE;
	message->repeatable = cmsgs->options.flags & RDSX_RDMA_REPEATABLE;
	message->silent = message->immediate ||
		(!message->payload.len &&
		 (!transfer || cmsgs->rdma.flags & RDS_RDMA_SILENT) &&
		 (!atomic || cmsgs->atomic.flags & RDS_RDMA_SILENT));

	if (message->silent)
		note_silent_write(rs, transfer);
	if (message->silent || transfer)
		note_silent_write(rs, atomic);
	if (message->immediate)
		message->header.access.key = transfer->key;
	if (message->silent)
		return;

	message->header.access = access_of(rs, transfer ?: atomic);
	message->awaits_ack = cmsgs->rdma.flags & RDSX_RDMA_REMOTE_COMPLETE &&
			      message->attached[0].notice;
	message->use_once = transfer && rdsx_cookie_offset(cmsgs->rdma.cookie) &
					RDSX_OFFSET_USE_ONCE;
}

static void count_transfer(struct rdsx_sock *rs, const struct rdsx_op *op)
{
	rdsx_net_count(rs->port.stats, transfers);
	if (op->kind == RDSX_OP_WRITE)
		rdsx_net_count_n(rs->port.stats, bytes_written, op->len);
	else
		rdsx_net_count_n(rs->port.stats, bytes_read, op->len);
}

static int attach_ops(struct rdsx_sock *rs, const struct rdsx_cmsgs *cmsgs,
		      struct rdsx_message *message)
{
	struct rdsx_device *device = rdsx_port_device(&rs->port, NULL);
	int err = 0;

	if (IS_ERR(device))
		return PTR_ERR(device);
	if (cmsgs->options.flags & RDSX_RDMA_REPEATABLE)
		WRITE_ONCE(rs->repeats_writes, true);
	if (cmsgs->has_rdma)
		err = attach_transfer(rs, device, cmsgs, &message->attached[0]);
	if (!err && cmsgs->has_atomic)
		err = attach_atomic(rs, device, cmsgs, &message->attached[1]);
	rdsx_device_put(device);

	if (err)
		return err;
	message->aimed_at = ktime_get_boottime_ns();
	plan_announcement(rs, cmsgs, message);
	if (cmsgs->has_rdma)
		count_transfer(rs, message->attached[0].op);
	return 0;
}

static int attach_region(struct rdsx_port *port, const struct rds_get_mr_args *args,
			 struct rdsx_message *message, const struct rdsx_peer *peer,
			 bool nonblocking)
{
	struct rdsx_region_spec spec = rdsx_classic_spec(args);
	int err;

	spec.for_older_peer = !rdsx_peer_may_look_up(peer);
	err = rdsx_port_add_region(port, &spec, &message->header.cookie);
	if (err != -ENOBUFS)
		return err;
	if (!nonblocking || !atomic_read(&port->nr_regions))
		return -ENOMEM;
	/* Existing programs die of ENOMEM, though a reply will free a region. */
	rdsx_budget_stall(port, RDSX_RETRY_STALL);
	return -EAGAIN;
}

/* The last step of sendmsg() that can fail, so a new region needs no undoing. */
int rdsx_cmsgs_apply(struct rdsx_sock *rs, const struct rdsx_cmsgs *cmsgs,
		     struct rdsx_message *message, const struct rdsx_peer *peer, bool nonblocking)
{
	if (cmsgs->has_status &&
	    prepare_notice(rs, &message->notice, cmsgs->status.user_token,
			   cmsgs->status.flags & RDSX_SEND_NOTIFY_ME))
		return -ENOMEM;
	if (cmsgs->has_rdma || cmsgs->has_atomic)
		return attach_ops(rs, cmsgs, message);
	if (cmsgs->has_map)
		return attach_region(&rs->port, &cmsgs->map, message, peer, nonblocking);
	if (!cmsgs->has_dest)
		return 0;
	message->header.cookie = cmsgs->dest;
	return rdsx_port_pass_region(&rs->port, cmsgs->dest, rdsx_peer_may_look_up(peer));
}
