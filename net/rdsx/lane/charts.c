// SPDX-License-Identifier: GPL-2.0-only
/*
 * The keys of peers' charted regions. Nobody says when such a region is released. Its
 * keys are then refused as any dead one is, and that break ends the charts.
 *
 * On an indirect connection every region has charts. A small one's cookie can soon come
 * again for another region, so its chart is brief.
 */

#include "lane/charts.h"

/* Of one lane: enough for 128 GiB in windows of 1 MiB. */
#define MOST_BYTES	SZ_4M
/* Of all lanes. Each may still have the answers to all its slots. */
#define MOST_HOST_BYTES	SZ_64M
#define LEAST_BYTES	SZ_256K

struct chart_window {
	u64 end;
	u32 key;
};

/**
 * struct rdsx_chart - see charts.h
 * @node: in the tree
 * @use_node: in the list
 * @cookie: that was looked up
 * @origin: the address that it stands for. The others here count from that.
 * @start: of the first window, or 0
 * @region_end: of the whole region
 * @asked_at: when its lookup was posted, in jiffies
 * @flags: RDSX_CHART_*
 * @nr_windows: at least 1
 * @windows: each begins where the one before ends
 */
struct rdsx_chart {
	struct rb_node node;
	struct list_head use_node;
	u64 cookie;
	u64 origin;
	u64 start;
	u64 region_end;
	unsigned long asked_at;
	u8 flags;
	u8 nr_windows;
	struct chart_window windows[];
};

struct chart_place {
	u64 cookie;
	u64 offset;
};

static atomic_long_t host_bytes;

static size_t chart_bytes(const struct rdsx_chart *chart)
{
	return struct_size(chart, windows, chart->nr_windows);
}

static u64 chart_end(const struct rdsx_chart *chart)
{
	return chart->windows[chart->nr_windows - 1].end;
}

static u64 from_origin(const struct rdsx_answer *answer, u64 addr)
{
	return addr - min(addr, answer->value);
}

/* Returns the chart in an answer; -ENOMEM; or -EBADMSG unless it has the byte at @offset. */
struct rdsx_chart *rdsx_chart_create(u64 cookie, u64 offset, const struct rdsx_answer *answer,
				     const void *payload)
{
	struct rdsx_chart *chart;
	u64 addr = answer->start;

	if (!answer->nr_windows || answer->start > answer->end || answer->value > answer->end ||
	    answer->end >> RDSX_ADDRESS_BITS)
		return ERR_PTR(-EBADMSG);
	chart = kmalloc(struct_size(chart, windows, answer->nr_windows), GFP_ATOMIC | __GFP_NOWARN);
	if (!chart)
		return ERR_PTR(-ENOMEM);
	*chart = (struct rdsx_chart) {
		.cookie = cookie,
		.origin = answer->value,
		.start = from_origin(answer, answer->start),
		.region_end = from_origin(answer, answer->end),
		.flags = answer->flags,
		.nr_windows = answer->nr_windows,
	};
	for (unsigned int i = 0; i < answer->nr_windows; i++) {
		struct rdsx_chart_entry entry = rdsx_chart_entry_decode(payload, i);

		addr += entry.len;
		chart->windows[i] = (struct chart_window) { from_origin(answer, addr), entry.key };
	}
	if (addr <= answer->end && offset >= chart->start && offset < chart_end(chart))
		return chart;
	kfree(chart);
	return ERR_PTR(-EBADMSG);
}

static int chart_compare(const void *wanted, const struct rb_node *node)
{
	const struct rdsx_chart *chart = rb_entry(node, struct rdsx_chart, node);
	const struct chart_place *place = wanted;

	if (place->cookie != chart->cookie)
		return place->cookie < chart->cookie ? -1 : 1;
	return place->offset < chart->start ? -1 : place->offset >= chart_end(chart);
}

/* Two that overlap count as equal. */
static int chart_compare_with(struct rb_node *node, const struct rb_node *other)
{
	const struct rdsx_chart *chart = rb_entry(node, struct rdsx_chart, node);

	if (chart_compare(&(struct chart_place) { chart->cookie, chart->start }, other) > 0)
		return 1;
	return min(chart_compare(&(struct chart_place) { chart->cookie, chart_end(chart) - 1 },
				 other), 0);
}

static void charts_remove(struct rdsx_charts *charts, struct rdsx_chart *chart)
{
	rb_erase(&chart->node, &charts->tree);
	list_del(&chart->use_node);
	charts->bytes -= chart_bytes(chart);
	atomic_long_sub(chart_bytes(chart), &host_bytes);
	kfree(chart);
}

static void charts_shrink_to(struct rdsx_charts *charts, size_t bytes)
{
	while (charts->bytes > bytes)
		charts_remove(charts, list_first_entry(&charts->by_use, struct rdsx_chart,
						       use_node));
}

/* Takes over @chart, in place of any that it overlaps. @asked_at: when its lookup was posted. */
void rdsx_charts_add(struct rdsx_charts *charts, struct rdsx_chart *chart, unsigned long asked_at)
{
	struct rb_node *old;

	chart->asked_at = asked_at;
	while ((old = rb_find_add(&chart->node, &charts->tree, chart_compare_with)))
		charts_remove(charts, rb_entry(old, struct rdsx_chart, node));
	list_add_tail(&chart->use_node, &charts->by_use);
	charts->bytes += chart_bytes(chart);
	if (atomic_long_add_return(chart_bytes(chart), &host_bytes) > MOST_HOST_BYTES)
		charts_shrink_to(charts, LEAST_BYTES);
	charts_shrink_to(charts, MOST_BYTES);
}

void rdsx_charts_clear(struct rdsx_charts *charts)
{
	charts_shrink_to(charts, 0);
}

static const struct chart_window *chart_window_at(const struct rdsx_chart *chart, u64 offset)
{
	unsigned int low = 0, high = chart->nr_windows - 1;

	while (low < high) {
		unsigned int middle = (low + high) / 2;

		if (offset < chart->windows[middle].end)
			high = middle;
		else
			low = middle + 1;
	}
	return &chart->windows[low];
}

/* The whole of @op is judged, so that a wrong one changes nothing. */
static bool chart_allows(const struct rdsx_chart *chart, const struct rdsx_op *op)
{
	u8 needed = (op->kind != RDSX_OP_WRITE ? RDSX_CHART_READS : 0) |
		    (op->kind != RDSX_OP_READ ? RDSX_CHART_WRITES : 0);

	/* Half way, the cookie may have come to mean another region. */
	if (op->charted && op->remote_addr != chart->origin + op->offset)
		return false;
	return !(needed & ~chart->flags) && op->len <= chart->region_end - op->offset;
}

/* Whether it serves an operation that has made no lookup of its own. */
static bool chart_is_for_all(const struct rdsx_chart *chart)
{
	return !(chart->flags & RDSX_CHART_ONCE) &&
	       (rdsx_cookie_offset(chart->cookie) & RDSX_OFFSET_CHARTED ||
		time_in_range(jiffies, chart->asked_at,
			      chart->asked_at + msecs_to_jiffies(RDSX_BRIEF_CHART_MS)));
}

/* Aims @op at the window of its next byte. Returns 0, -ENOENT without a chart, or -EACCES. */
int rdsx_charts_aim(struct rdsx_charts *charts, struct rdsx_op *op)
{
	struct chart_place place = { op->cookie, op->offset + op->posted.bytes };
	struct rb_node *node = rb_find(&place, &charts->tree, chart_compare);
	const struct chart_window *window;
	struct rdsx_chart *chart;

	if (!node)
		return -ENOENT;
	chart = rb_entry(node, struct rdsx_chart, node);
	if (!op->checked && !chart_is_for_all(chart))
		return -ENOENT;
	if (!chart_allows(chart, op))
		return -EACCES;
	list_move_tail(&chart->use_node, &charts->by_use);

	window = chart_window_at(chart, place.offset);
	op->charted = true;
	op->tells_range = chart->flags & RDSX_CHART_RANGES;
	op->relayed |= chart->flags & RDSX_CHART_SYNCS && op->kind == RDSX_OP_WRITE;
	op->owes_sync = op->relayed;
	op->remote_addr = chart->origin + op->offset;
	op->key = window->key;
	op->reach = min_t(u64, op->len, window->end - op->offset);
	return 0;
}
