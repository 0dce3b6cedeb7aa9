/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_MEMORY_STAND_IN_H
#define RDSX_MEMORY_STAND_IN_H

#include "memory/page_map.h"

/**
 * struct rdsx_stand_in - kernel pages that a device reaches in place of a program's
 * @map: of @pages; the owner's
 * @user_pages: the program's; the owner's array
 * @agreed: what both held when each byte was last synced
 * @nr_pages: of all of these
 * @pages: the device's
 */
struct rdsx_stand_in {
	const struct rdsx_page_map *map;
	struct page **user_pages;
	u8 *agreed;
	unsigned int nr_pages;
	struct page *pages[];
};

enum rdsx_sync_flags {
	RDSX_FOR_CPU	= BIT(0),	/* otherwise for the device */
	RDSX_CHANGES	= BIT(1),	/* only the bytes that the other side has changed */
};

struct rdsx_stand_in *rdsx_stand_in_create(struct page **user_pages, unsigned int nr_pages,
					   const struct rdsx_page_map *map);
void rdsx_stand_in_sync(struct rdsx_stand_in *stand_in, u32 at, u32 len, unsigned int flags);
void rdsx_stand_in_destroy(struct rdsx_stand_in *stand_in);

#endif
