/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Stock rxe bypasses the DMA API, so every ib_dma_sync_*() is a no-op on it.
 * Compiled into rxe (-include rxe-dma.h), this makes it
 * map through its NIC's PCI function and access memory by DMA address. With
 * swiotlb=force, a missing sync then leaves stale data.
 *
 * As on real adapters, inline segments stay CPU pointers and no min_align_mask
 * is set. Like mlx5, it also reports a longest scatter list for Reads.
 * Needs a virtio-net-pci netdev and no IOMMU. Kernel consumers only.
 */
#include <linux/netdevice.h>
#include <rdma/ib_verbs.h>

#define RXE_DMA_MAX_SGL_RD	4

static inline int rxe_register_with_dma(struct ib_device *dev, const char *name,
					struct ib_device_attr *attr)
{
	struct net_device *ndev = rcu_dereference_raw(dev->port_data[1].netdev);
	struct device *pci = ndev->dev.parent->parent;

	attr->max_sgl_rd = RXE_DMA_MAX_SGL_RD;
	dma_set_max_seg_size(pci, SZ_64K);
	return ib_register_device(dev, name, pci);
}

#define ib_virt_dma_to_page(addr) pfn_to_page(PHYS_PFN(addr))
#define ib_register_device(dev, name, ...) \
	rxe_register_with_dma(dev, name, &rxe->attr)
