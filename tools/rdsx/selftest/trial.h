/* SPDX-License-Identifier: GPL-2.0-only */
/* The checks of one device, and what they share. They run once, so strings stay allocated. */
#ifndef RDSX_SELFTEST_TRIAL_H
#define RDSX_SELFTEST_TRIAL_H

#include "../cli/pattern.h"
#include "channel.h"
#include "look.h"

/* Fits one key on every device, so that its cookie needs no lookup. */
#define SMALL_REGION	60000
#define MOST_VECTORS	64

/**
 * struct trial - a run of all checks
 * @association: its own. The remote port is the listener's, and then the session's.
 * @with_peer: the target is 'rdsx selftest --listen', and no thread of this process
 * @large_bytes: the size of the large region
 * @patience_ms: the longest wait for one thing
 * @device: the local one
 * @obstacle: why no further check can run, or NULL
 * @no_regions: why none can that needs a region of the target, or NULL
 * @keeper: a socket that uses the association from the first hello to the end
 * @session: tells its packets from those of other runs
 * @serial: of the last request
 * @fd: the present check's socket. After a refusal, a socket's operations are
 *	checked by the peer's kernel, so each check has a new one.
 * @cookie: of the region that is lent to it
 * @started_ms: when it began
 * @counters: as they were then
 * @counters_after: as they were once it had asked for them, or NULL
 * @verdict: its result
 * @answer: the last one
 * @arrival: what came last
 */
struct trial {
	struct association association;
	bool with_peer;
	uint64_t large_bytes;
	int patience_ms;
	struct rdsx_device_info device;
	const char *obstacle;
	const char *no_regions;
	int keeper;
	uint64_t session;
	uint64_t serial;

	int fd;
	rds_rdma_cookie_t cookie;
	int64_t started_ms;
	json_object *counters;
	json_object *counters_after;
	json_object *verdict;
	struct packet answer;
	struct arrival arrival;
};

/**
 * struct transfer - a Read or Write on the lent region
 * @writes: it is a Write
 * @offset: in the region
 * @length: of all vectors
 * @seed: the pattern that a Write sends, or that a Read should bring
 * @count: of @vectors
 * @vectors: the local buffers
 * @immediate: the Write raises an event
 * @local_cookie: 0, or a local region that is the one vector
 */
struct transfer {
	bool writes;
	uint64_t offset;
	size_t length;
	uint64_t seed;
	unsigned int count;
	struct iovec vectors[MOST_VECTORS];
	bool immediate;
	rds_rdma_cookie_t local_cookie;
};

/* All that return a bool give false once the check has its verdict. */
bool passed(struct trial *trial, const char *detail);
bool skipped(struct trial *trial, const char *reason);
bool failed(struct trial *trial, const char *problem, const char *expected, const char *seen);
bool found_no_mismatch(struct trial *trial, const char *where, const struct mismatch *mismatch);
bool has_registered(struct trial *trial, enum outcome outcome, const char *whose);
uint64_t counted(struct trial *trial, const char *counter);

bool exchange(struct trial *trial, struct packet *request, struct parcel parcel, int *status);
bool ask(struct trial *trial, struct packet request);
bool ask_to(struct trial *trial, enum request type);
bool is_success(struct trial *trial, const char *what, int status);
bool answer_matches(struct trial *trial);
bool borrow(struct trial *trial, uint64_t length, unsigned int flags);

void add_vector(struct transfer *transfer, void *bytes, size_t length);
struct transfer plain_transfer(bool writes, uint64_t offset, size_t length, uint64_t seed);
struct packet comparison(const struct transfer *write, unsigned int flags);
bool try_transfer(struct trial *trial, const struct transfer *transfer, struct packet *message,
		  int *status);
bool write_and_compare(struct trial *trial, const struct transfer *write, unsigned int flags);
bool write_silently(struct trial *trial, const struct transfer *write);
bool read_and_compare(struct trial *trial, const struct transfer *read);
bool passed_by_adapter(struct trial *trial, bool writes, const char *what);

#endif
