// SPDX-License-Identifier: GPL-2.0-only
#include <sys/mman.h>

#include "pattern.h"

/* Small pages, not yet touched, that last as long as the test. */
__u8 *new_pages(size_t length)
{
	void *pages = mmap(NULL, length, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	CHECK(pages != MAP_FAILED);
	/* EINVAL: this kernel has no huge pages anyway. */
	CHECK(!madvise(pages, length, MADV_NOHUGEPAGE) || errno == EINVAL);
	return pages;
}

static __u8 byte_at(__u32 position, unsigned int seed)
{
	return ((position + (seed >> 8)) * 0x9e3779b1u >> 24) + seed;
}

/* @data stands for the pattern's bytes from @position on. */
void fill(__u8 *data, size_t position, size_t length, unsigned int seed)
{
	for (size_t i = 0; i < length; i++)
		data[i] = byte_at(position + i, seed);
}

void verify(const __u8 *data, size_t position, size_t length,
	    unsigned int seed)
{
	for (size_t i = 0; i < length; i++) {
		__u8 found = data[i] - byte_at(position + i, 0);

		if (data[i] != byte_at(position + i, seed))
			fail("byte %zu of %zu+%zu: expected pattern %u, got %#x as in %u",
			     position + i, position, length, seed, data[i], found);
	}
}
