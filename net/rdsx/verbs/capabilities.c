// SPDX-License-Identifier: GPL-2.0-only
/* What a device can do for us, by its attributes and its driver's quirks. */

#include <linux/dma-mapping.h>
#include <linux/sizes.h>

#include "verbs/capabilities.h"
#include "verbs/recv_pool.h"
#include "verbs/send_queue.h"

/* Of one key. Earlier releases announce only 32 bits of an address. */
#define MAX_KEY_BYTES		SZ_1G
/* Reads and atomics in flight; some adapters share few among all their QPs. */
#define MAX_READS		32

/* One request is kept to drain with. */
static u32 max_send_depth(const struct ib_device *ib)
{
	return rdsx_quirks_of(ib)->waits_block_answers ? ib->attrs.max_qp_init_rd_atom :
							 max(ib->attrs.max_qp_wr, 1) - 1;
}

/* Of the entries of an MR: the largest size that fits a page, or 0 if none does. */
static u32 mr_page_size(const struct ib_device *ib)
{
	u32 sizes = ib->attrs.page_size_cap & (2 * PAGE_SIZE - 1);

	return sizes ? rounddown_pow_of_two(sizes) : 0;
}

static bool is_iwarp(const struct ib_device *ib)
{
	return rdma_protocol_iwarp(ib, rdma_start_port(ib));
}

/* Returns what its attributes lack for us, or NULL. */
const char *rdsx_device_lack(const struct ib_device *ib)
{
	const struct ib_device_attr *attrs = &ib->attrs;

	if (!ib->kverbs_provider)
		return "no verbs for the kernel";
	if (!(attrs->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS) ||
	    !attrs->max_fast_reg_page_list_len)
		return "no fast registration";
	/* Where the RDMA core registers memory, it does so in the host's pages. */
	if (!mr_page_size(ib) ||
	    (mr_page_size(ib) != PAGE_SIZE && (is_iwarp(ib) || attrs->max_sgl_rd)))
		return "it cannot register pages of this kernel's size";
	if (attrs->max_send_sge < 2 || attrs->max_recv_sge < 2)
		return "fewer than two segments in a request";
	if (max_send_depth(ib) < RDSX_MIN_SEND_DEPTH)
		return "too short a send queue";
	return NULL;
}

static void limit_reads(struct rdsx_device *device)
{
	const struct ib_device_attr *attrs = &device->ib->attrs;
	int reads = device->quirks->waits_block_answers ? U8_MAX : MAX_READS;

	device->max_reads_posted = min(attrs->max_qp_init_rd_atom, reads);
	device->max_reads_served = min(attrs->max_qp_rd_atom, reads);
}

/* @device has its ib_device, which lacks nothing, and its PD. */
void rdsx_read_capabilities(struct rdsx_device *device)
{
	struct ib_device *ib = device->ib;
	const struct ib_device_attr *attrs = &ib->attrs;
	u32 pages = attrs->max_fast_reg_page_list_len;

	device->quirks = rdsx_quirks_of(ib);
	device->numa_node = ibdev_to_node(ib);
	device->max_send_depth = max_send_depth(ib);
	pages = min_not_zero(pages, (u32)device->quirks->max_mr_pages);
	device->iwarp = is_iwarp(ib);
	device->names_refusals = !device->iwarp && !device->quirks->misplaces_errors;
	device->mr_page_size = mr_page_size(ib);
	device->max_region_pages = min3(pages, 1U << (RDSX_MR_CLASSES - 1),
					MAX_KEY_BYTES / device->mr_page_size) /
				   (PAGE_SIZE / device->mr_page_size);
	if (device->quirks->fixed_iova)
		device->max_region_pages = 0;
	device->large_pages = device->quirks->takes_large_pages &&
			      attrs->page_size_cap & RDSX_LARGE_PAGE;
	device->max_rw_pages = min_t(u32, pages, RDSX_RW_MR_PAGES);
	device->max_direct_read = device->iwarp ? 0 :
				  attrs->max_sgl_rd ?: U32_MAX;
	limit_reads(device);

	device->max_segment = ib_dma_max_seg_size(ib);
	device->bounces = !ib_uses_virt_dma(ib) && dma_max_mapping_size(ib->dma_device) != SIZE_MAX;
	if (device->bounces)
		device->max_segment = min_t(size_t, device->max_segment,
					    dma_max_mapping_size(ib->dma_device));

	device->atomics = attrs->atomic_cap != IB_ATOMIC_NONE &&
			  !device->quirks->cannot_post_atomics;
	device->masked_atomics = device->atomics &&
				 attrs->masked_atomic_cap != IB_ATOMIC_NONE &&
				 device->quirks->posts_masked_atomics;

	/* iWARP needs credits, and those cannot be granted from a shared queue. */
	device->can_share_recv = !device->iwarp && !device->quirks->no_last_wqe_event &&
				 rdsx_recv_can_share(device->pd);
}
