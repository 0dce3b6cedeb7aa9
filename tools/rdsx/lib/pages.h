/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LIB_PAGES_H
#define RDSX_LIB_PAGES_H

#include <stddef.h>
#include <sys/mman.h>

/*
 * Zeroed, page-aligned memory for RDMA, or NULL. Unlike free(), munmap() is
 * safe while the device still has the pages: nothing else can reuse them.
 */
static inline void *rdsx_map_pages(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return pages == MAP_FAILED ? NULL : pages;
}

#endif
