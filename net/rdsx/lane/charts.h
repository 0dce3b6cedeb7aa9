/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef RDSX_LANE_CHARTS_H
#define RDSX_LANE_CHARTS_H

#include <linux/rbtree.h>

#include "memory/operation.h"

/* Some windows of a peer's region, as its answer to a lookup gave them. */
struct rdsx_chart;

/**
 * struct rdsx_charts - what a lane has learnt on its present connection
 * @tree: by cookie and offset
 * @by_use: the last to be used is the last
 * @bytes: their memory
 */
struct rdsx_charts {
	struct rb_root tree;
	struct list_head by_use;
	size_t bytes;
};

/* None of these sleeps. A chart that was never added ends by kfree(). */
struct rdsx_chart *rdsx_chart_create(u64 cookie, u64 offset, const struct rdsx_answer *answer,
				     const void *payload);
void rdsx_charts_add(struct rdsx_charts *charts, struct rdsx_chart *chart, unsigned long asked_at);
int rdsx_charts_aim(struct rdsx_charts *charts, struct rdsx_op *op);
void rdsx_charts_clear(struct rdsx_charts *charts);

#endif
