// SPDX-License-Identifier: GPL-2.0-only
/*
 * An adapter's atomics are not atomic against a CPU's. So where peers' adapters may
 * do them on a region, this host does its own through the adapter too.
 */

#include "verbs/own_atomic.h"

/* Each failure means that another atomic has succeeded. Firmware could also just fail. */
#define MOST_SWAPS	1000

/* Few devices have the masked opcodes, so they are for real masks only. */
struct ib_atomic_wr rdsx_atomic_request(const struct rdsx_operands *operands, u32 key, u64 addr,
					struct ib_sge *result)
{
	static const enum ib_wr_opcode opcodes[2][2] = {
		{ IB_WR_ATOMIC_FETCH_AND_ADD, IB_WR_MASKED_ATOMIC_FETCH_AND_ADD },
		{ IB_WR_ATOMIC_CMP_AND_SWP, IB_WR_MASKED_ATOMIC_CMP_AND_SWP },
	};

	return (struct ib_atomic_wr) {
		.wr.opcode = opcodes[operands->swaps][rdsx_operands_are_masked(operands)],
		.wr.sg_list = result,
		.wr.num_sge = 1,
		.remote_addr = addr,
		.rkey = key,
		.compare_add = operands->compare_add,
		.compare_add_mask = operands->compare_add_mask,
		.swap = operands->swap,
		.swap_mask = operands->swap_mask,
	};
}

static int own_atomic_post(const struct rdsx_own_word *word, const struct rdsx_operands *operands,
			   u64 *old)
{
	struct rdsx_device *device = word->device;
	struct ib_sge sge = { .length = sizeof(*old), .lkey = device->pd->local_dma_lkey };
	struct ib_atomic_wr request = rdsx_atomic_request(operands, word->key, word->addr, &sge);
	int err;

	sge.addr = ib_dma_map_single(device->ib, old, sizeof(*old), DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(device->ib, sge.addr))
		return -ENOMEM;
	err = rdsx_registrar_submit(&device->atomic_link, word->net, word->local, &request.wr);
	ib_dma_unmap_single(device->ib, sge.addr, sizeof(*old), DMA_FROM_DEVICE);
	return err;
}

/* A masked atomic, made of plain compare-and-swaps. */
static int own_atomic_by_swaps(const struct rdsx_own_word *word,
			       const struct rdsx_operands *operands, u64 *old)
{
	struct rdsx_operands swap = {
		.swaps = true, .compare_add_mask = U64_MAX, .swap_mask = U64_MAX,
	};
	int err;

	for (int i = 0; i < MOST_SWAPS; i++) {
		swap.swap = rdsx_operands_result(operands, swap.compare_add);
		err = own_atomic_post(word, &swap, old);
		if (err || *old == swap.compare_add || *old == rdsx_operands_result(operands, *old))
			return err;
		swap.compare_add = *old;
	}
	return -EBUSY;
}

/*
 * Does an atomic through the adapter, and sets *@old. The device can post plain ones.
 * Sleeps. After -EIO it may have run, and after any other error it has not.
 */
int rdsx_own_atomic(const struct rdsx_own_word *word, const struct rdsx_operands *operands,
		    u64 *old)
{
	u64 *result = kzalloc(sizeof(*result), GFP_KERNEL);
	int err;

	if (!result)
		return -ENOMEM;
	down_read(&word->device->isolation);
	if (rdsx_device_posts_atomic(word->device, operands))
		err = own_atomic_post(word, operands, result);
	else
		err = own_atomic_by_swaps(word, operands, result);
	up_read(&word->device->isolation);
	*old = *result;
	kfree(result);
	return err;
}
