// SPDX-License-Identifier: GPL-2.0-only
/* The side of a snapshot that owns the region. */
#include <errno.h>
#include <stdlib.h>

#include "pages.h"
#include "slot.h"

struct rdsx_reader {
	int fd;
	size_t capacity;
	size_t region_size;
	void *region;
	rds_rdma_cookie_t cookie;
	struct rdsx_snapshot value;
	uint8_t copies[];
};

static int create_region(struct rdsx_reader *reader)
{
	int err;

	reader->region = rdsx_map_pages(reader->region_size);
	if (!reader->region)
		return -ENOMEM;
	err = rdsx_register(reader->fd, reader->region, reader->region_size,
			    RDSX_REGION_WRITE_ONLY, &reader->cookie);
	if (err)
		munmap(reader->region, reader->region_size);
	return err;
}

int rdsx_reader_open(int fd, size_t capacity, struct rdsx_reader **result)
{
	struct rdsx_reader *reader;
	int err;

	if (capacity > RDSX_SNAPSHOT_MAX_CAPACITY)
		return -EMSGSIZE;
	reader = calloc(1, sizeof(*reader) + 2 * rdsx_slot_size(capacity));
	if (!reader)
		return -ENOMEM;
	reader->fd = fd;
	reader->capacity = capacity;
	reader->region_size = RDSX_SLOTS * rdsx_slot_size(capacity);
	err = create_region(reader);
	if (err)
		free(reader);
	else
		*result = reader;
	return err;
}

rds_rdma_cookie_t rdsx_reader_cookie(const struct rdsx_reader *reader)
{
	return reader->cookie;
}

int rdsx_reader_read(struct rdsx_reader *reader, struct rdsx_snapshot *snapshot)
{
	bool changed;
	int err;

	/* Never back to the device: on bounce buffers that would undo Writes. */
	err = rdsx_sync(reader->fd, reader->cookie, 0, reader->region_size, RDSX_SYNC_FOR_CPU);
	if (err)
		return err;
	changed = rdsx_slot_take_newest(reader->region, reader->capacity, reader->copies,
					&reader->value);
	if (!reader->value.sequence)
		return -ENODATA;
	*snapshot = reader->value;
	return changed;
}

void rdsx_reader_close(struct rdsx_reader *reader)
{
	rdsx_free(reader->fd, reader->cookie);
	munmap(reader->region, reader->region_size);
	free(reader);
}
