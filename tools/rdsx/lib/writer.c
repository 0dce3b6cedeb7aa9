// SPDX-License-Identifier: GPL-2.0-only
/*
 * The side of a snapshot that publishes. Each remote slot has a local twin,
 * which is the kernel's from the Write until its status.
 */
#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "pages.h"
#include "slot.h"

/*
 * On iWARP a bad key can look like any other break, so losses must end
 * somewhere. One break can take a Write from every slot.
 */
#define MAX_LOSSES_IN_A_ROW (3 * RDSX_SLOTS)

#define ALL_SLOTS ((1U << RDSX_SLOTS) - 1)

struct rdsx_writer {
	int fd;
	union rdsx_address to;
	struct rdsx_writer_config config;
	size_t slot_size;
	void *slots;
	unsigned int in_flight;	/* a bit for each slot */
	uint64_t sequence;	/* of the last value */
	size_t last_size;	/* of its encoding */
	bool last_lost;
	unsigned int losses;
	int failure;
};

static uint64_t wall_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

int rdsx_writer_open_to(int fd, const union rdsx_address *to,
			const struct rdsx_writer_config *config, struct rdsx_writer **result)
{
	uint64_t now = wall_clock_ns();
	struct rdsx_writer *writer;

	if (config->capacity > RDSX_SNAPSHOT_MAX_CAPACITY)
		return -EMSGSIZE;
	writer = calloc(1, sizeof(*writer));
	if (!writer)
		return -ENOMEM;
	writer->fd = fd;
	writer->to = *to;
	writer->config = *config;
	writer->sequence = now > config->after ? now : config->after;
	writer->slot_size = rdsx_slot_size(config->capacity);
	writer->slots = rdsx_map_pages(RDSX_SLOTS * writer->slot_size);
	if (!writer->slots) {
		free(writer);
		return -ENOMEM;
	}
	*result = writer;
	return 0;
}

int rdsx_writer_open(int fd, const struct rdsx_writer_config *config,
		     struct rdsx_writer **writer)
{
	return rdsx_writer_open_to(fd, &(union rdsx_address){ .v4 = config->to }, config, writer);
}

static unsigned int slot_bit(uint64_t sequence)
{
	return 1U << (sequence % RDSX_SLOTS);
}

static size_t slot_offset(const struct rdsx_writer *writer, uint64_t sequence)
{
	return sequence % RDSX_SLOTS * writer->slot_size;
}

static void note_status(struct rdsx_writer *writer, const struct rds_rdma_notify *notify)
{
	writer->in_flight &= ~slot_bit(notify->user_token);
	if (notify->status == RDS_RDMA_SUCCESS) {
		writer->losses = 0;
		return;
	}
	if (notify->user_token == writer->sequence)
		writer->last_lost = true;
	if (notify->status == RDS_RDMA_REMOTE_ERROR)
		writer->failure = -EREMOTEIO;
	else if (notify->status == RDS_RDMA_CANCELED)
		writer->failure = -ECANCELED;
	else if (++writer->losses >= MAX_LOSSES_IN_A_ROW && !writer->failure)
		writer->failure = -ECONNRESET;
}

static int wait_for_slots(struct rdsx_writer *writer, unsigned int slots)
{
	while (!writer->failure && (writer->in_flight & slots)) {
		struct rdsx_item item;
		int err = rdsx_receive(writer->fd, NULL, 0, &item, writer->config.timeout_ms);

		if (err)
			return err;
		if (item.kind != RDSX_ITEM_STATUSES)
			continue;
		for (unsigned int i = 0; i < item.count; i++)
			note_status(writer, &item.statuses[i]);
	}
	return writer->failure;
}

static int write_slot(struct rdsx_writer *writer, uint64_t sequence, size_t size)
{
	struct rdsx_request write = {
		.kind = RDSX_WRITE,
		.flags = RDSX_SILENT | RDSX_NOTIFY,
		.to = &writer->to,
		.cookie = writer->config.cookie,
		.offset = slot_offset(writer, sequence),
		.local = writer->slots + slot_offset(writer, sequence),
		.local_length = size,
		.token = sequence,
	};
	int err = rdsx_submit(writer->fd, &write, 0);

	if (err)
		return err;
	writer->in_flight |= slot_bit(sequence);
	writer->sequence = sequence;
	writer->last_size = size;
	writer->last_lost = false;
	return 0;
}

int rdsx_writer_publish(struct rdsx_writer *writer, const void *data, size_t length)
{
	struct rdsx_snapshot value = { writer->sequence + 1, data, length };
	void *slot = writer->slots + slot_offset(writer, value.sequence);
	int err;

	if (length > writer->config.capacity)
		return -EMSGSIZE;
	err = wait_for_slots(writer, slot_bit(value.sequence));
	if (err)
		return err;
	return write_slot(writer, value.sequence,
			  rdsx_slot_encode(slot, writer->config.capacity, &value));
}

int rdsx_writer_flush(struct rdsx_writer *writer)
{
	for (;;) {
		int err = wait_for_slots(writer, ALL_SLOTS);

		if (err || !writer->last_lost)
			return err;
		/* The same bytes again, so no harm if the first Write did land. */
		err = write_slot(writer, writer->sequence, writer->last_size);
		if (err)
			return err;
	}
}

uint64_t rdsx_writer_sequence(const struct rdsx_writer *writer)
{
	return writer->sequence;
}

void rdsx_writer_close(struct rdsx_writer *writer)
{
	munmap(writer->slots, RDSX_SLOTS * writer->slot_size);
	free(writer);
}
