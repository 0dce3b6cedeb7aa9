/* SPDX-License-Identifier: GPL-2.0-only */
/* Included wherever TRAIT() has been given a meaning. Model in models.py explains each. */

TRAIT(adapter);
TRAIT(driver_id);
TRAIT(iommu);
TRAIT(max_segment);
TRAIT(max_sgl_rd);
TRAIT(send_sges);
TRAIT(recv_sges);
TRAIT(shared_sges);
TRAIT(read_sges);
TRAIT(inline_bytes);
TRAIT(pages);
TRAIT(sound_pages);
TRAIT(page_sizes);
TRAIT(atomics);
TRAIT(refused_opcodes);
TRAIT(refuses_atomic_right);
TRAIT(refuses_shared);
TRAIT(refuses_ipv6);
TRAIT(refuses_self);
TRAIT(refuses_high_sl);
TRAIT(no_last_wqe);
TRAIT(blames_oldest);
TRAIT(lazy_invalidation);
TRAIT(lkey_ignores_iova);
TRAIT(steers_interrupts);
TRAIT(swaps_operands);
TRAIT(ignores_invalidation);
TRAIT(tangled_entry);
