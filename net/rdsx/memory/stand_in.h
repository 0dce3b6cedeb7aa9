/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_STAND_IN_H
#define RDSX_MEMORY_STAND_IN_H

#include <linux/dma-direction.h>
#include <linux/mutex.h>

/**
 * struct rdsx_stand_in - kernel pages that a device reaches in place of a program's
 * @mutex: held across each sync, so that none overlaps another or the unmapping
 * @dma_device: NULL unless @pages are mapped
 * @direction: of that mapping
 * @dma: the address of each of @pages; the owner's array
 * @user_pages: the program's; the owner's array
 * @agreed: what both held when each byte was last synced
 * @nr_pages: of all of these
 * @pages: the device's
 */
struct rdsx_stand_in {
	struct mutex mutex;	/* see above */
	struct device *dma_device;
	enum dma_data_direction direction;
	const u64 *dma;
	struct page **user_pages;
	u8 *agreed;
	unsigned int nr_pages;
	struct page *pages[];
};

enum rdsx_sync_flags {
	RDSX_FOR_CPU	= BIT(0),	/* otherwise for the device */
	RDSX_CHANGES	= BIT(1),	/* only the bytes that the other side has changed */
};

struct rdsx_stand_in *rdsx_stand_in_create(struct page **user_pages, unsigned int nr_pages);
void rdsx_stand_in_start(struct rdsx_stand_in *stand_in, struct device *dma_device,
			 const u64 *dma, enum dma_data_direction direction);
void rdsx_stand_in_sync(struct rdsx_stand_in *stand_in, u32 at, u32 len, unsigned int flags);
void rdsx_stand_in_stop(struct rdsx_stand_in *stand_in);
void rdsx_stand_in_free_pages(struct rdsx_stand_in *stand_in);

#endif
