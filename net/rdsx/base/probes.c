// SPDX-License-Identifier: GPL-2.0-only
/*
 * What compat.h needs to know of the kernel. A version number does not tell, since
 * vendors backport. This file is no part of the module: the Makefile compiles it
 * once, and defines each name as 0 if its line has an error, and otherwise as 1.
 *
 * So a probe takes one line, and names nothing that another probe may miss.
 */

#include <linux/highmem.h>
#include <linux/hrtimer.h>
#include <linux/iommu.h>
#include <linux/mm.h>
#include <linux/random.h>
#include <linux/rbtree.h>
#include <linux/scatterlist.h>
#include <linux/slab.h>
#include <linux/sockptr.h>
#include <linux/timer.h>
#include <linux/uio.h>
#include <linux/workqueue.h>
#include <net/sock.h>
#include <rdma/rdma_cm.h>

#define PROBE(name, ...)	int name __maybe_unused = sizeof(typeof(__VA_ARGS__) *)

static void __maybe_unused probes(void *p, unsigned long *bits, sockptr_t optval)
{
	PROBE(RDSX_HAS_CHECK_ZEROED_SOCKPTR, check_zeroed_sockptr(optval, 0, 0));
	PROBE(RDSX_HAS_COPY_SAFE_FROM_SOCKPTR, copy_safe_from_sockptr(p, 0, optval, 0));
	PROBE(RDSX_HAS_DRIVER_IRDMA, RDMA_DRIVER_IRDMA);
	PROBE(RDSX_HAS_GET_RANDOM_U8, get_random_u8());
	PROBE(RDSX_HAS_GUARDS, sizeof(class_mutex_t) + sizeof(class_rcu_t));
	PROBE(RDSX_HAS_HRTIMER_SETUP, hrtimer_setup(p, p, 0, 0));
	PROBE(RDSX_HAS_IOMMU_IS_DMA_DOMAIN, iommu_is_dma_domain(p));
	PROBE(RDSX_HAS_ITER_UBUF, iter_is_ubuf(p));
	PROBE(RDSX_HAS_KMALLOC_SIZE_ROUNDUP, kmalloc_size_roundup(0));
	PROBE(RDSX_HAS_KMAP_LOCAL_PAGE, kmap_local_page(p));
	PROBE(RDSX_HAS_MEMCPY_TO_PAGE, memcpy_to_page(p, 0, p, 0));
	PROBE(RDSX_HAS_PER_CPU_FW_ALLOC, ((struct proto *)p)->per_cpu_fw_alloc);
	PROBE(RDSX_HAS_RB_FIND, rb_find(p, p, p));
	PROBE(RDSX_HAS_SET_MIN_RNR_TIMER, rdma_set_min_rnr_timer(p, 0));
	PROBE(RDSX_HAS_SG_SEGMENT, sg_alloc_table_from_pages_segment(p, p, 0, 0, 0, 0, 0));
	PROBE(RDSX_HAS_SOCKADDR_UNSIZED, sizeof(struct sockaddr_unsized));
	PROBE(RDSX_HAS_TEST_BIT_ACQUIRE, test_bit_acquire(0, bits));
	PROBE(RDSX_HAS_TIMER_DELETE, timer_delete(p));
	PROBE(RDSX_HAS_TIMER_DELETE_SYNC, timer_delete_sync(p));
	PROBE(RDSX_HAS_UNPIN_RANGE, unpin_user_page_range_dirty_lock(p, 0, false));
	PROBE(RDSX_HAS_USER_BACKED_ITER, user_backed_iter(p));
	PROBE(RDSX_HAS_WQ_PERCPU, WQ_PERCPU);

	/* This error shows that the compiler got here, and reports what is missing. */
	PROBE(RDSX_HAS_NO_SUCH_THING, rdsx_no_such_thing());
}
