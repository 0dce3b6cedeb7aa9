/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_BASE_COMPAT_H
#define RDSX_BASE_COMPAT_H

/* All that differs between the kernels we build for. */

#ifdef __CHECKER__	/* sparse has no __has_include() */
#include <linux/unaligned.h>
#elif __has_include("linux/unaligned.h")
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#ifdef __KERNEL__	/* wire/ is built for the host as well */
#include <linux/highmem.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/net.h>
#include <linux/sockptr.h>
#include <linux/uio.h>
#include <net/genetlink.h>
#include <rdma/rdma_cm.h>

/* Each RDSX_HAS_ name, made from probes.c. A macro needs no probe. */
#include "probes.out"

/* OFED can bring guard() without these two kinds. */
#if !RDSX_HAS_GUARDS
static inline struct mutex *rdsx_guard_lock(struct mutex *mutex)
{
	mutex_lock(mutex);
	return mutex;
}

static inline void rdsx_guard_unlock(struct mutex **mutex)
{
	mutex_unlock(*mutex);
}

static inline int rdsx_guard_rcu_lock(void)
{
	rcu_read_lock();
	return 0;
}

static inline void rdsx_guard_rcu_unlock(int *unused)
{
	rcu_read_unlock();
}

#define RDSX_GUARD_mutex	struct mutex *__UNIQUE_ID(guard) __maybe_unused \
				__attribute__((__cleanup__(rdsx_guard_unlock))) = rdsx_guard_lock
#define RDSX_GUARD_rcu		int __UNIQUE_ID(guard) __maybe_unused \
				__attribute__((__cleanup__(rdsx_guard_rcu_unlock))) = \
				rdsx_guard_rcu_lock
#undef guard
#define guard(kind)		RDSX_GUARD_##kind
#endif

#ifndef lockdep_assert
#ifdef CONFIG_LOCKDEP
#define lockdep_assert(condition)	WARN_ON(debug_locks && !(condition))
#else
#define lockdep_assert(...)		do { } while (0)
#endif
#endif

#ifndef memset_startat
#define memset_startat(object, byte, member) ({					\
	typeof(object) __object = (object);					\
	size_t __start = offsetof(typeof(*__object), member);			\
										\
	memset((u8 *)__object + __start, byte, sizeof(*__object) - __start);	\
})
#endif

#if !RDSX_HAS_TEST_BIT_ACQUIRE
static inline bool test_bit_acquire(unsigned long bit, const unsigned long *bits)
{
	/* Pairs with the barrier before the bit is set. */
	return smp_load_acquire(&bits[BIT_WORD(bit)]) & BIT_MASK(bit);
}
#endif

#if !RDSX_HAS_GET_RANDOM_U8
#define get_random_u8()		((u8)get_random_u32())
#define get_random_u16()	((u16)get_random_u32())
#endif

#if !RDSX_HAS_RB_FIND
static inline struct rb_node *rb_find(const void *key, const struct rb_root *tree,
				      int (*compare)(const void *, const struct rb_node *))
{
	struct rb_node *at = tree->rb_node;
	int order;

	while (at && (order = compare(key, at)))
		at = order < 0 ? at->rb_left : at->rb_right;
	return at;
}

static inline void rb_add(struct rb_node *node, struct rb_root *tree,
			  bool (*is_less)(struct rb_node *, const struct rb_node *))
{
	struct rb_node **place, *above = NULL;

	for (place = &tree->rb_node; *place;
	     place = is_less(node, above) ? &above->rb_left : &above->rb_right)
		above = *place;
	rb_link_node(node, above, place);
	rb_insert_color(node, tree);
}

static inline struct rb_node *rb_find_add(struct rb_node *node, struct rb_root *tree,
					  int (*compare)(struct rb_node *, const struct rb_node *))
{
	struct rb_node **place, *above = NULL;
	int order;

	for (place = &tree->rb_node; *place;
	     place = order < 0 ? &above->rb_left : &above->rb_right) {
		above = *place;
		order = compare(node, above);
		if (!order)
			return above;
	}
	rb_link_node(node, above, place);
	rb_insert_color(node, tree);
	return NULL;
}
#endif

#if !RDSX_HAS_TIMER_DELETE
#define timer_delete		del_timer
#endif

#if !RDSX_HAS_TIMER_DELETE_SYNC
#define timer_delete_sync	del_timer_sync
#endif

/* Too much only for the two sizes of slab that are no power of two. */
#if !RDSX_HAS_KMALLOC_SIZE_ROUNDUP
#define kmalloc_size_roundup	roundup_pow_of_two
#endif

/* set_active_memcg() for a task. In older kernels that one needs an unexported symbol. */
static inline struct mem_cgroup *rdsx_set_task_memcg(struct mem_cgroup *memcg)
{
#ifdef CONFIG_MEMCG
	swap(current->active_memcg, memcg);
#endif
	return memcg;
}

/* So nothing may sleep between these two. */
#if !RDSX_HAS_KMAP_LOCAL_PAGE
#define kmap_local_page		kmap_atomic
#define kunmap_local		kunmap_atomic
#endif

#if !RDSX_HAS_MEMCPY_TO_PAGE
static inline void memcpy_from_page(char *to, struct page *page, size_t offset, size_t len)
{
	char *bytes = kmap_local_page(page);

	memcpy(to, bytes + offset, len);
	kunmap_local(bytes);
}

static inline void memcpy_to_page(struct page *page, size_t offset, const char *from, size_t len)
{
	char *bytes = kmap_local_page(page);

	memcpy(bytes + offset, from, len);
	kunmap_local(bytes);
	flush_dcache_page(page);
}
#endif

/* The pages are all of one huge page, which is dirty as a whole. */
#if !RDSX_HAS_UNPIN_RANGE
static inline void unpin_user_page_range_dirty_lock(struct page *first, unsigned long count,
						    bool dirty)
{
	while (--count)
		unpin_user_page(first + count);
	unpin_user_pages_dirty_lock(&first, 1, dirty);
}
#endif

#if !RDSX_HAS_SG_SEGMENT
#define sg_alloc_table_from_pages_segment(table, pages, count, offset, size, segment, gfp) \
	PTR_ERR_OR_ZERO(__sg_alloc_table_from_pages(table, pages, count, offset, size, segment, \
						    NULL, 0, gfp))
#endif

#if !RDSX_HAS_IOMMU_IS_DMA_DOMAIN
#define iommu_is_dma_domain(domain)	((domain)->type == IOMMU_DOMAIN_DMA)
#endif

#if !RDSX_HAS_COPY_SAFE_FROM_SOCKPTR
static inline int copy_safe_from_sockptr(void *to, size_t size, sockptr_t from, unsigned int len)
{
	if (len < size)
		return -EINVAL;
	return copy_from_sockptr(to, from, size) ? -EFAULT : 0;
}
#endif

#if !RDSX_HAS_CHECK_ZEROED_SOCKPTR
static inline int check_zeroed_sockptr(sockptr_t from, size_t offset, size_t size)
{
	return sockptr_is_kernel(from) ? !memchr_inv(from.kernel + offset, 0, size) :
					 check_zeroed_user(from.user + offset, size);
}
#endif

/* In the initializer of a struct proto that accounts for memory. */
#if RDSX_HAS_PER_CPU_FW_ALLOC
#define RDSX_PER_CPU_FW_ALLOC(counter)	.per_cpu_fw_alloc = (counter),
#else
#define RDSX_PER_CPU_FW_ALLOC(...)
#endif

#ifndef GENL_REQ_ATTR_CHECK
static inline bool GENL_REQ_ATTR_CHECK(struct genl_info *info, int type)
{
	if (!info->attrs[type])
		GENL_SET_ERR_MSG(info, "an attribute is missing");
	return !info->attrs[type];
}
#endif

/* What bind() and connect() are given. */
#if !RDSX_HAS_SOCKADDR_UNSIZED
#define sockaddr_unsized	sockaddr
#endif

/* An enumerator in newer kernels, and part of their ABI. */
#define RDSX_DRIVER_IONIC	21

#if !RDSX_HAS_DRIVER_IRDMA
#define RDMA_DRIVER_IRDMA	RDMA_DRIVER_I40IW
#endif

/* Call both: where the CM cannot be told the timer, it is changed on the connected QP. */
static inline void rdsx_rnr_timer_before_connect(struct rdma_cm_id *id, u8 timer)
{
#if RDSX_HAS_SET_MIN_RNR_TIMER
	rdma_set_min_rnr_timer(id, timer);
#endif
}

static inline void rdsx_rnr_timer_after_connect(struct rdma_cm_id *id, u8 timer)
{
#if !RDSX_HAS_SET_MIN_RNR_TIMER
	struct ib_qp_attr attr = { .min_rnr_timer = timer };

	/* If this fails, a sender only waits for longer. */
	if (!rdma_protocol_iwarp(id->device, id->port_num))
		ib_modify_qp(id->qp, &attr, IB_QP_MIN_RNR_TIMER);
#endif
}

#if !RDSX_HAS_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifndef ITER_SOURCE
#define ITER_SOURCE		WRITE
#endif

#if !RDSX_HAS_USER_BACKED_ITER
#define user_backed_iter	iter_is_iovec
#endif

#ifndef iter_iov_addr
static inline void __user *iter_iov_addr(const struct iov_iter *iter)
{
#if RDSX_HAS_ITER_UBUF
	if (iter_is_ubuf(iter))
		return iter->ubuf + iter->iov_offset;
#endif
	return iter->iov->iov_base + iter->iov_offset;
}
#endif

#if !RDSX_HAS_WQ_PERCPU
#define WQ_PERCPU	0
#endif

/*
 * While these flags were macros, only a pin for writing kept a private mapping
 * from moving on to another page at the application's first store.
 */
#ifdef FOLL_WRITE
#define RDSX_FOLL_READ_ONLY	(FOLL_WRITE | FOLL_FORCE)
#else
#define RDSX_FOLL_READ_ONLY	0
#endif

/* Without this macro, a table is read up to an empty entry after its last. */
#ifndef register_net_sysctl
#define register_net_sysctl_sz(net, path, table, ...) \
	register_net_sysctl(net, path, table)
#endif
#endif /* __KERNEL__ */

#endif
