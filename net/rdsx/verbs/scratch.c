// SPDX-License-Identifier: GPL-2.0-only
/*
 * Memory for the Reads that a send queue adds by itself. Empty ones would need
 * none, but siw answers one that has to queue from a stale request.
 */

#include "base/address.h"
#include "verbs/scratch.h"

static int scratch_register(struct rdsx_scratch *scratch, struct rdsx_device *device,
			    struct rdma_cm_id *id)
{
	struct rdsx_address local, remote;
	struct scatterlist sg;

	sg_init_table(&sg, 1);
	sg_dma_address(&sg) = scratch->dma;
	sg_dma_len(&sg) = sizeof(u64);
	if (ib_map_mr_sg(scratch->mr, &sg, 1, NULL, PAGE_SIZE) != 1)
		return -EIO;
	scratch->mr->iova = 0;

	rdsx_addresses_of(id, &local, &remote);
	return rdsx_registrar_register(&device->registrar, id->route.addr.dev_addr.net, &local,
				       scratch->mr, IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE |
						    IB_ACCESS_REMOTE_READ);
}

/* Sets @sink to its first byte. After a failure too, call rdsx_scratch_destroy(). */
int rdsx_scratch_create(struct rdsx_scratch *scratch, struct rdsx_device *device,
			struct rdma_cm_id *id, struct ib_sge *sink)
{
	struct page *page = alloc_page(GFP_KERNEL | __GFP_ZERO);
	struct ib_mr *mr;
	int err;

	if (!page)
		return -ENOMEM;
	scratch->dma = ib_dma_map_page(device->ib, page, 0, PAGE_SIZE,
				       DMA_BIDIRECTIONAL);
	if (ib_dma_mapping_error(device->ib, scratch->dma)) {
		__free_page(page);
		return -ENOMEM;
	}
	scratch->page = page;
	*sink = (struct ib_sge) { scratch->dma, 1, device->pd->local_dma_lkey };
	if (!device->iwarp)
		return 0;

	mr = ib_alloc_mr(device->pd, IB_MR_TYPE_MEM_REG, 1);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	scratch->mr = mr;
	/* Any key byte will do, but a key of 0 means none. */
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey) | 1);
	*sink = (struct ib_sge) { 0, 1, mr->lkey };

	err = scratch_register(scratch, device, id);
	if (err == -EAGAIN)
		err = scratch_register(scratch, device, id);
	return err == -EAGAIN ? -ENODEV : err;
}

void rdsx_scratch_destroy(struct rdsx_scratch *scratch, struct ib_device *ib)
{
	if (scratch->mr)
		ib_dereg_mr(scratch->mr);
	if (scratch->page) {
		ib_dma_unmap_page(ib, scratch->dma, PAGE_SIZE, DMA_BIDIRECTIONAL);
		__free_page(scratch->page);
	}
}
