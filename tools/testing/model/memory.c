// SPDX-License-Identifier: GPL-2.0-only
/* How the device reaches memory: DMA addresses, keys, and masked atomics. */

#include <linux/delay.h>
#include <linux/iommu.h>
#include <linux/module.h>

#include "model.h"

#define LATE_US		300

/* rxe's, if it is behind an IOMMU. */
static struct iommu_domain *domain;
/* By a key's index: what to add to a local address. Only for lkey_ignores_iova. */
static u64 shifts[4096];

/* A test sets it to 1. The next atomic clears it, and gets a plain ack for its answer. */
static unsigned int lose_answer;
module_param(lose_answer, uint, 0644);

/* A test sets it to 1. It is 2 while a packet is held, and 0 once that has gone on. */
static unsigned int late_packet;
module_param(late_packet, uint, 0644);
static struct ib_qp *held_for;
static struct sk_buff *held;

int model_use_dma(struct device *pci, const struct model_traits *traits)
{
	domain = traits->iommu ? iommu_get_domain_for_dev(pci) : NULL;
	/* The type that flushes at each unmap. */
	if (traits->iommu && (!domain || domain->type != IOMMU_DOMAIN_DMA)) {
		dev_err(pci, "is not behind a strict IOMMU\n");
		return -ENODEV;
	}
	dma_set_max_seg_size(pci, traits->max_segment);
	return 0;
}

void *rdma_model_dma_to_virt(u64 addr)
{
	static u8 nowhere[PAGE_SIZE];
	phys_addr_t phys = domain ? iommu_iova_to_phys(domain, addr) : addr;

	if (phys)
		return phys_to_virt(phys);
	model_complain("access to %#llx, which is not mapped", addr);
	return nowhere + offset_in_page(addr);
}
EXPORT_SYMBOL_GPL(rdma_model_dma_to_virt);

static u64 *shift_of(u32 key)
{
	return &shifts[(key >> 8) % ARRAY_SIZE(shifts)];
}

/* A second call undoes the first. Both entries are whole pages, or nothing is done. */
static void tangle_list(struct scatterlist *sg, int count, unsigned int entry)
{
	if (!entry || entry >= count)
		return;
	while (--entry)
		sg = sg_next(sg);
	if (sg_dma_len(sg) == PAGE_SIZE && sg_dma_len(sg_next(sg)) == PAGE_SIZE)
		swap(sg_dma_address(sg), sg_dma_address(sg_next(sg)));
}

/* An adapter would take such a list without a word, and register wrong pages. */
int model_map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int count,
		    unsigned int *offset)
{
	const struct model *model = model_of(mr->device);
	int mapped;

	tangle_list(sg, count, model->traits.tangled_entry);
	mapped = model->driver.map_mr_sg(mr, sg, count, offset);
	tangle_list(sg, count, model->traits.tangled_entry);
	if (!(mr->page_size & model->traits.page_sizes))
		model_complain("the device has no pages of %u bytes", mr->page_size);
	if (model->traits.sound_pages && mr->length / mr->page_size > model->traits.sound_pages)
		model_complain("a page list of more than %u entries", model->traits.sound_pages);
	if (model->traits.lkey_ignores_iova)
		*shift_of(mr->lkey) = -mr->iova;
	return mapped;
}

void model_note_registration(const struct ib_mr *mr)
{
	if (model_of(mr->device)->traits.lkey_ignores_iova)
		*shift_of(mr->lkey) += mr->iova;
}

/* What the driver has to be given, to do with @sge as the adapter would. */
u64 model_local_address(const struct ib_qp *qp, const struct ib_sge *sge)
{
	if (!model_of(qp->device)->traits.lkey_ignores_iova ||
	    sge->lkey == qp->pd->local_dma_lkey)
		return sge->addr;
	return sge->addr + *shift_of(sge->lkey);
}

/* Before a registration or an invalidation, for those who do not wait for it. */
void rdma_model_be_late(const struct ib_device *ib)
{
	if (rdma_model_is_adapter(ib))
		udelay(LATE_US);
}
EXPORT_SYMBOL_GPL(rdma_model_be_late);

/* As if the ack of a repeated Send had overtaken the answer. */
bool rdma_model_loses_answer(void)
{
	return xchg(&lose_answer, 0);
}
EXPORT_SYMBOL_GPL(rdma_model_loses_answer);

/* A request has passed rxe's checks. Its CPU may now be held up for any time. */
bool rdma_model_hold_packet(struct ib_qp *qp, struct sk_buff *skb)
{
	if (qp->qp_type != IB_QPT_RC || cmpxchg(&late_packet, 1, 2) != 1)
		return false;
	held = skb;
	smp_store_release(&held_for, qp); /* pairs with rdma_model_late_packet() */
	return true;
}
EXPORT_SYMBOL_GPL(rdma_model_hold_packet);

/* It arrives at the worst time: a reset has drained the QP, whose tasks are off. */
struct sk_buff *rdma_model_late_packet(struct ib_qp *qp)
{
	if (cmpxchg(&held_for, qp, NULL) != qp)
		return NULL;
	WRITE_ONCE(late_packet, 0);
	return held;
}
EXPORT_SYMBOL_GPL(rdma_model_late_packet);

static u64 masked_result(u64 value, struct rdma_model_masks masks, int opcode,
			 u64 compare, u64 swap_add)
{
	u64 ends = masks.compare_add;

	/* No carry leaves a bit that ends a field. */
	if (opcode == IB_OPCODE_RC_FETCH_ADD)
		return ((value & ~ends) + (swap_add & ~ends)) ^ ((value ^ swap_add) & ends);
	if ((value ^ compare) & masks.compare_add)
		return value;
	return (value & ~masks.swap) | (swap_add & masks.swap);
}

/* Any atomic, made of rxe's @plain compare-and-swap. */
int rdma_model_do_atomic(rdma_model_atomic_fn plain, struct rdma_model_masks masks,
			 struct rxe_mr *mr, u64 iova, int opcode, u64 compare,
			 u64 swap_add, u64 *old)
{
	u64 guess;
	int err;

	do {
		guess = *old;
		err = plain(mr, iova, IB_OPCODE_RC_COMPARE_SWAP, guess,
			    masked_result(guess, masks, opcode, compare, swap_add), old);
	} while (!err && *old != guess);
	return err;
}
EXPORT_SYMBOL_GPL(rdma_model_do_atomic);
