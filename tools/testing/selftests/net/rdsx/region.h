/* SPDX-License-Identifier: GPL-2.0-only */
/* Regions and operations on them. Side a is the initiator, side b the target. */
#ifndef RDSX_TEST_REGION_H
#define RDSX_TEST_REGION_H

#include "link.h"

#define WRITE		RDS_RDMA_READWRITE
#define SILENT_WRITE	(RDS_RDMA_READWRITE | RDS_RDMA_SILENT)
#define READ		RDS_RDMA_FENCE
#define SILENT_READ	RDS_RDMA_SILENT
/* Not the kernel's flag: it stands for RDSX_CMSG_RDMA_OPTIONS. */
#define IMMEDIATE	_BITULL(32)

#define MAX_IOVECS	1024

/* The seeds of the patterns, by who wrote them. */
enum { BLANK, ORIGINAL, WRITTEN, REWRITTEN, EDITED };

enum registration { BY_MAP, BY_GET_MR, BY_GET_MR_FOR_DEST, BY_REGISTER };

struct region {
	struct link link;
	__u8 *data;		/* on side a, a local buffer of the same size */
	size_t length;
	rds_rdma_cookie_t cookie;
};

/* One side only. */
struct region new_region(struct link link, size_t page_offset, size_t length);
int try_register(const struct region *region, enum registration how,
		 __u64 flags, rds_rdma_cookie_t *cookie);
int try_map(const struct region *region, __u64 flags, rds_rdma_cookie_t *cookie,
	    int send_flags);
int try_free(const struct region *region, __u64 flags);
int try_sync(const struct region *region, size_t offset, size_t length,
	     unsigned int direction);
int try_hand_over(const struct region *region);

struct rds_rdma_args operation(const struct region *region, size_t offset,
			       const struct rds_iovec *local, size_t count,
			       __u64 flags);
int try_post(const struct link *link, struct rds_rdma_args args, int send_flags);
int try_transfer(const struct region *region, size_t offset, size_t length,
		 __u64 flags, int send_flags);
int try_from_region(const struct region *region, rds_rdma_cookie_t local,
		    size_t offset, size_t length, __u64 flags);
void expect_status(const struct link *link, __u64 token, int status);
void expect_access_error(const struct link *link);
size_t spread_iovecs(struct rds_iovec *local, size_t count);
void verify_iovecs(const struct rds_iovec *local, size_t count, unsigned int seed);

struct rds_atomic_args atomic_on(const struct region *region, size_t offset,
				 __u64 *old, __u64 flags);
int try_atomic(const struct link *link, int type, const struct rds_atomic_args *args);
ssize_t try_write_and_add(const struct region *region, size_t length,
			  const struct rds_atomic_args *add);

/* Both sides call these together; each returns once both are done. */
size_t long_length(void);
void publish(struct region *region, enum registration how, __u64 flags);
struct region offer(size_t length, enum registration how, __u64 flags);
struct region rdsx_offer(size_t length, __u64 flags);
void hand_over(const struct region *region);
void release(const struct region *region);
void sync_range(const struct region *region, size_t offset, size_t length,
		unsigned int direction);
void run(const struct link *link, struct rds_rdma_args args);
void write_range(const struct region *region, size_t offset, size_t length,
		 unsigned int seed, __u64 flags);
void read_range(const struct region *region, size_t offset, size_t length,
		unsigned int seed, __u64 flags);
void expect_refused(const struct region *region, size_t offset, size_t length,
		    __u64 flags);
void expect_dead(const struct region *region);
void expect_event(const struct region *region);
void break_connection(const struct link *link);
void need_atomics(const struct link *link);
void need_adapter_atomics(const struct link *link);

/* The target's own loads and stores; they do nothing on side a. */
void target_sees(const struct region *region, size_t offset, size_t length,
		 unsigned int seed);
void target_edits(const struct region *region, size_t offset, size_t length);

#endif
