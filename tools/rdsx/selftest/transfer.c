// SPDX-License-Identifier: GPL-2.0-only
/* Reads and Writes of patterns. Their buffers stay mapped: a faulty adapter may be late. */
#include "../lib/pages.h"
#include "trial.h"

/* So that a buffer starts and ends at odd addresses. */
#define LEAD		131
#define UNREAD_SEED	2

void add_vector(struct transfer *transfer, void *bytes, size_t length)
{
	transfer->vectors[transfer->count++] = (struct iovec){ bytes, length };
	transfer->length += length;
}

struct transfer plain_transfer(bool writes, uint64_t offset, size_t length, uint64_t seed)
{
	struct transfer transfer = { .writes = writes, .offset = offset, .seed = seed };

	add_vector(&transfer, need(rdsx_map_pages(LEAD + length)) + LEAD, length);
	return transfer;
}

/* Asks whether the target has the bytes of @write. */
struct packet comparison(const struct transfer *write, unsigned int flags)
{
	return (struct packet){
		.type = ASK_COMPARE, .flags = flags, .offset = write->offset,
		.length = write->length, .value = write->seed,
	};
}

static void fill_vectors(const struct transfer *transfer, struct rds_iovec *list)
{
	uint64_t position = transfer->offset;

	for (unsigned int i = 0; i < transfer->count; i++) {
		const struct iovec *vector = &transfer->vectors[i];

		pattern_fill(vector->iov_base, vector->iov_len,
			     transfer->writes ? transfer->seed : UNREAD_SEED, position);
		position += vector->iov_len;
		list[i] = (struct rds_iovec){ (uintptr_t)vector->iov_base, vector->iov_len };
	}
}

/* Without a @message it is silent, unless it is immediate. */
bool try_transfer(struct trial *trial, const struct transfer *transfer, struct packet *message,
		  int *status)
{
	struct rds_iovec list[MOST_VECTORS];
	struct rdsx_request request = {
		.kind = transfer->writes ? RDSX_WRITE : RDSX_READ,
		.flags = RDSX_NOTIFY,
		.cookie = trial->cookie,
		.offset = transfer->offset,
		.local_cookie = transfer->local_cookie,
	};

	if (!message)
		request.flags |= transfer->immediate ? RDSX_IMMEDIATE : RDSX_SILENT;
	fill_vectors(transfer, list);
	if (transfer->local_cookie) {
		request.local_length = transfer->length;
	} else {
		request.local_vectors = list;
		request.local_count = transfer->count;
	}
	return exchange(trial, message, (struct parcel){ .request = request }, status);
}

/* The Write's own message asks for the comparison, so it must not overtake the bytes. */
bool write_and_compare(struct trial *trial, const struct transfer *write, unsigned int flags)
{
	struct packet message = comparison(write, flags);
	int status;

	return try_transfer(trial, write, &message, &status) &&
	       is_success(trial, "the Write", status) && answer_matches(trial);
}

bool write_silently(struct trial *trial, const struct transfer *write)
{
	int status;

	return try_transfer(trial, write, NULL, &status) && is_success(trial, "the Write", status);
}

bool read_and_compare(struct trial *trial, const struct transfer *read)
{
	uint64_t position = read->offset;
	struct mismatch mismatch = {};
	int status;

	if (!try_transfer(trial, read, NULL, &status) || !is_success(trial, "the Read", status))
		return false;
	for (unsigned int i = 0; i < read->count; position += read->vectors[i++].iov_len)
		pattern_compare(read->vectors[i].iov_base, read->vectors[i].iov_len, read->seed,
				position, &mismatch);
	return found_no_mismatch(trial, "in what was read", &mismatch);
}

/* The bytes were right. That is a pass only if the adapter was given the requests. */
bool passed_by_adapter(struct trial *trial, bool writes, const char *what)
{
	uint64_t direct = counted(trial, writes ? "writes_direct" : "reads_direct");
	uint64_t registered = counted(trial, writes ? "writes_registered" : "reads_registered");
	const char *way = "a region's key";

	if (!counted(trial, writes ? "write_requests" : "read_requests"))
		return skipped(trial, "the bytes are right, but no request reached the adapter");
	if (registered)
		way = direct ? "registrations and the local DMA key" : "a registration";
	else if (direct)
		way = "the local DMA key";
	return passed(trial, format("%s, through %s%s", what, way,
				    counted(trial, "lanes_failed_over") ||
				    counted(trial, "sockets_moved") ?
				    "; some may have gone by another rail" : ""));
}
