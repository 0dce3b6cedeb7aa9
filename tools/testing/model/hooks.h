/* SPDX-License-Identifier: GPL-2.0-only */
/* Comes before each file of the lab's rxe and siw. drivers.py adds the calls. */
#ifndef RDMA_MODEL_HOOKS_H
#define RDMA_MODEL_HOOKS_H

#include <linux/highmem.h>
#include <rdma/ib_pack.h>
#include <rdma/ib_verbs.h>

/* drivers.py defines it for that kernel. */
#ifdef RDMA_MODEL_5_10
/* Follows the struct ib_qp in the driver's QP. */
struct rdma_model_qp_room {
	u64 words[96];
};

void rdma_model_forget_qp(struct ib_qp *qp);
#endif

/* They travel in a longer header than RoCE's. */
struct rdma_model_masks {
	u64 compare_add;
	u64 swap;
} __packed;

struct rxe_mr;
typedef int (*rdma_model_atomic_fn)(struct rxe_mr *mr, u64 iova, int opcode,
				    u64 compare, u64 swap_add, u64 *old);

int rdma_model_register(struct ib_device *ib, const char *name, struct device *dma);
struct ib_device *rdma_model_find(struct net_device *netdev, struct module *driver);
bool rdma_model_is_adapter(const struct ib_device *ib);

void *rdma_model_dma_to_virt(u64 addr);
void rdma_model_be_late(const struct ib_device *ib);
void rdma_model_stall_write(void);
bool rdma_model_defers_input(struct sock *sk);
bool rdma_model_loses_answer(void);
bool rdma_model_hold_packet(struct ib_qp *qp, struct sk_buff *skb);
struct sk_buff *rdma_model_late_packet(struct ib_qp *qp);
void rdma_model_await_accesses(const struct ib_device *ib, const struct kref *mr);

struct rdma_model_masks rdma_model_masks_of(struct ib_qp *qp, u64 wr_id, bool swaps);
int rdma_model_do_atomic(rdma_model_atomic_fn plain, struct rdma_model_masks masks,
			 struct rxe_mr *mr, u64 iova, int opcode, u64 compare,
			 u64 swap_add, u64 *old);

#ifndef RDMA_MODEL_5_10
/*
 * rxe keeps an MR's pages from the time of mapping. It is given their DMA
 * addresses in disguise, so that each access is translated as an adapter's is.
 */
static inline struct page *rdma_model_disguise(u64 addr)
{
	return (struct page *)(uintptr_t)((addr & PAGE_MASK) | 1);
}

static inline void *rdma_model_kmap(struct page *page)
{
	uintptr_t addr = (uintptr_t)page;

	return addr & 1 ? rdma_model_dma_to_virt(addr - 1) : kmap_local_page(page);
}
#endif

#endif
