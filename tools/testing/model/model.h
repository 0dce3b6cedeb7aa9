/* SPDX-License-Identifier: GPL-2.0-only */
/* A layer between the RDMA core and rxe or siw that keeps an adapter's rules. */
#ifndef RDMA_MODEL_H
#define RDMA_MODEL_H

#include "hooks.h"

#define TRAIT(name) unsigned int name

struct model_traits {
#include "traits_list.h"
};

#undef TRAIT

/* Constant while its device exists. */
struct model {
	typeof_member(struct ib_device, ops) driver;
	struct model_traits traits;
};

static inline bool is_siw(const struct ib_device *ib)
{
	return ib->node_type == RDMA_NODE_RNIC;
}

const struct model *model_of(const struct ib_device *ib);
void model_wrap_queues(struct ib_device *ib);
int model_use_dma(struct device *pci, const struct model_traits *traits);
int model_map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int count,
		    unsigned int *offset);
void model_note_registration(const struct ib_mr *mr);
u64 model_local_address(const struct ib_qp *qp, const struct ib_sge *sge);

/* The consumer has broken a rule. It may well recover, but the lab sees this line. */
#define model_complain(format, ...) \
	pr_err_ratelimited("BUG: rdma_model: " format "\n", ##__VA_ARGS__)

#endif
