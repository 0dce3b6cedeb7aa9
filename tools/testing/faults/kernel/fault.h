/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Included ahead of every file of the variant, in whose source sites.py has
 * turned each fallible call into RDSX_FAULT(). A call that is failed is not
 * made, and so has no side effect.
 */
#ifndef RDSX_FAULT_H
#define RDSX_FAULT_H

#define RDSX_FAULT_MAX_SITES	512

/* Counts a hit, in any context. Returns 0, or the error to fail with. */
int rdsx_fault(unsigned int site);

#define RDSX_FAULT(site, failure, call, ...) ({				\
	int injected = rdsx_fault(site);				\
									\
	injected ? failure(injected, __VA_ARGS__) : call(__VA_ARGS__);	\
})

/* The ways in which calls fail, given the error and the call's arguments. */
#define FAILS_WITH_NULL(...)		NULL
#define FAILS_WITH_ZERO(...)		0
#define FAILS_WITH_ERRNO(err, ...)	(err)
#define FAILS_WITH_ERR_PTR(err, ...)	ERR_PTR(err)
#define FAILS_WITH_XA_ERROR(err, ...)	XA_ERROR(err)
#define FAILS_WITH_BAD_ADDRESS(...)	DMA_MAPPING_ERROR
#define FAILS_WITH_BAD_WR(err, queue, wr, bad_wr) ({	\
	const void **first_bad = (void *)(bad_wr);	\
							\
	(void)(queue);					\
	if (first_bad)					\
		*first_bad = (wr);			\
	(err);						\
})

/* The real one never says yes on rxe and siw, whose mappings cannot fail. */
#define rdsx_fault_mapping_error(ib, addr) ({				\
	u64 mapped = (addr);						\
									\
	mapped == DMA_MAPPING_ERROR || ib_dma_mapping_error(ib, mapped);\
})

#endif
